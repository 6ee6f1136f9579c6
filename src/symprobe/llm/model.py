"""Hidden states of a causal language model. Remote code and pickled weights are never loaded."""

import copy
from collections.abc import Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from symprobe.llm.prompts import Prompt
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Floats

CUE = "Next move:"
HEADROOM = 1.2


class Encoded(NamedTuple):
    """Token ids per prompt, the position to read in each, and the first token of each answer."""

    ids: list[list[int]]
    positions: list[int]
    answers: list[int]


def check_model(name: str) -> None:
    """Stop before any weights are downloaded if the model is unavailable or too large."""
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config, trust_remote_code=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise _unavailable(name, error) from error
    gpus = range(torch.cuda.device_count())
    needed = model.num_parameters() * (2 if gpus else 4) * HEADROOM
    free = sum(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus) or psutil.virtual_memory().available
    if needed > free:
        raise SymprobeError(
            f"{name} needs about {needed / 1e9:.0f} GB, and "
            f"{'the GPUs have' if gpus else 'this machine has'} {free / 1e9:.0f} GB free. Choose "
            "a smaller model with --model, or use --slurm with --gpus."
        )


class LanguageModel:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer

    @classmethod
    def load(cls, name: str) -> "LanguageModel":
        """Spread over the GPUs in bfloat16 if there are any, or else in float32."""
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        on_gpus = {"dtype": torch.bfloat16, "device_map": "auto"}
        where: Any = on_gpus if torch.cuda.is_available() else {"dtype": torch.float32}
        try:
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = AutoModelForCausalLM.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, **where
            )
        except (OSError, ValueError) as error:
            raise _unavailable(name, error) from error
        return cls(model, tokenizer)

    def encode(
        self, prompts: Sequence[Prompt], answers: Sequence[str], readout: str, chat: bool
    ) -> Encoded:
        texts = [self._wrapped(prompt.text, chat) for prompt in prompts]
        # A chat template brings its own special tokens.
        tokens = self.tokenizer(texts, add_special_tokens=not chat, return_offsets_mapping=True)
        options = self.tokenizer(
            [f"{CUE} {answer}" for answer in answers], add_special_tokens=False
        ).input_ids
        cue, fork = (
            len(self.tokenizer(CUE, add_special_tokens=False).input_ids),
            len(_shared(options)),
        )
        firsts = [option[fork] for option in options if len(option) > fork]
        if len(set(firsts)) < len(answers):
            raise SymprobeError(
                f"The actions {list(answers)} begin with the same tokens. Rename them."
            )
        ids = [own + options[0][cue:fork] for own in tokens.input_ids]
        limit = getattr(self.model.config, "max_position_embeddings", None)
        if limit and max(map(len, ids)) > limit:
            raise SymprobeError(
                f"A prompt has {max(map(len, ids)):,} tokens, and the model takes {limit:,}. "
                "Use a smaller task or a shorter format."
            )
        positions = [len(own) - 1 for own in ids]
        if readout == "answer":
            return Encoded(ids, positions, firsts)
        for row, prompt in enumerate(prompts):
            # Counted back from the prompt's end, since a template may trim its start.
            whole, unread = prompt.text.strip(), len(prompt.text) - prompt.ends[readout]
            end = texts[row].rindex(whole) + len(whole) - unread
            positions[row] = max(
                i for i, (a, b) in enumerate(tokens.offset_mapping[row]) if a < min(b, end)
            )
        return Encoded(ids, positions, firsts)

    def token_count(self, text: str) -> int:
        return len(self.tokenizer(text, add_special_tokens=False).input_ids)

    @torch.inference_mode()
    def read(self, encoded: Encoded, batch_size: int = 32) -> tuple[Floats, Floats]:
        """Hidden states (layers × prompts × units) and each answer's logit (prompts × answers).

        The shared prefix runs once. A batch of the remainders is laid end to end, so that it needs
        no padding and no copies of the cache. Each sees only the prefix and itself.
        """
        device, shared = self.model.device, min(len(_shared(encoded.ids)), *encoded.positions)
        prefix = torch.tensor([encoded.ids[0][:shared]], device=device)
        cache = self.model.base_model(prefix, use_cache=True).cache
        states, logits = [], []
        for start in range(0, len(encoded.ids), batch_size):
            rests = [own[shared:] for own in encoded.ids[start : start + batch_size]]
            lengths = torch.tensor([len(rest) for rest in rests])
            stops = lengths.cumsum(0)
            reads = (
                stops
                - lengths
                + torch.tensor(encoded.positions[start : start + batch_size])
                - shared
            )
            output = self.model(
                torch.tensor([list(chain(*rests))], device=device),
                cache=copy.deepcopy(cache),  # a forward pass adds to it
                output_hidden_states=True,
                logits_to_keep=(stops - 1).to(device),
                **(self._kept_apart(shared, lengths) if len(rests) > 1 else {}),
            )
            states.append(
                torch.stack([h[0, reads].float().cpu() for h in output.hidden_states[1:]])
            )
            logits.append(output.logits[0, -len(rests) :, encoded.answers].float().cpu())
        return torch.cat(states, dim=1).numpy(), np.asarray(torch.cat(logits))

    def safe_batch_size(self, encoded: Encoded, wanted: int) -> int:
        """1 for a model that does not keep a batch apart: recurrent, windowed or with ALiBi."""
        few = Encoded(encoded.ids[:3], encoded.positions[:3], encoded.answers)
        alone, _ = self.read(few, 1)
        try:
            together, _ = self.read(few, 3)
        except (RuntimeError, ValueError, TypeError):
            return 1
        tolerance = max(1e-4, 4 * torch.finfo(self.model.dtype).eps)
        errors = np.linalg.norm(together - alone, axis=2) / np.linalg.norm(alone, axis=2)
        return wanted if errors.max() < tolerance else 1

    def _kept_apart(self, shared: int, lengths: torch.Tensor) -> dict[str, torch.Tensor]:
        owner = torch.repeat_interleave(lengths)
        visible = (owner[:, None] == owner).tril()
        mask = torch.zeros(len(owner), shared + len(owner), dtype=self.model.dtype)
        mask[:, shared:].masked_fill_(~visible, torch.finfo(mask.dtype).min)
        inputs = {
            "attention_mask": mask[None, None],
            "position_ids": shared - 1 + visible.sum(1)[None],
        }
        return {name: tensor.to(self.model.device) for name, tensor in inputs.items()}

    def _wrapped(self, text: str, chat: bool) -> str:
        if not chat:
            return f"{text}\n{CUE}"
        if not self.tokenizer.chat_template:
            raise SymprobeError(
                f"{self.tokenizer.name_or_path} has no chat template. Leave out --chat-template."
            )
        turn = [{"role": "user", "content": text}]
        text = self.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        return f"{text}{CUE}"


def _shared(sequences: list[list[int]]) -> Sequence[int]:
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def _unavailable(name: str, error: Exception) -> SymprobeError:
    return SymprobeError(
        f"Could not load {name!r} as a causal language model with safetensors weights and no "
        "remote code. Check the name or folder, the connection and your access. "
        f"({str(error).splitlines()[0]})"
    )
