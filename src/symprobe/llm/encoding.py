"""Prompts as a model's tokens, with the position at which each is read."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from symprobe.support.errors import SymprobeError

if TYPE_CHECKING:
    from symprobe.llm.prompts import Prompt

CUE = "Next move:"


class Encoded(NamedTuple):
    """Token ids per prompt, the position to read in each, and the first token of each answer."""

    ids: list[list[int]]
    positions: list[int]
    answers: list[int]

    def take(self, rows: Sequence[int]) -> "Encoded":
        return Encoded([self.ids[r] for r in rows], [self.positions[r] for r in rows], self.answers)


def encode_texts(tokenizer: Any, texts: Sequence[str], chat: bool) -> Encoded:
    """Each is read at its last token, and not at an end mark that the tokenizer appends."""
    shown = [_as_turn(tokenizer, text) if chat else text for text in texts]
    ids = _tokens(tokenizer, shown, chat).input_ids
    if empty := [text for text, own in zip(texts, ids, strict=True) if not own]:
        raise SymprobeError(f"The model's tokenizer makes no tokens of the prompt {empty[0]!r}.")
    return Encoded(ids, [len(own) - 1 for own in ids], [])


def encode_puzzle(
    tokenizer: Any, prompts: Sequence["Prompt"], answers: Sequence[str], readout: str, chat: bool
) -> Encoded:
    """Each prompt is followed by the cue, and by any tokens that all answers begin with."""
    texts = [f"{_as_turn(tokenizer, p.text)}{CUE}" if chat else f"{p.text}\n{CUE}" for p in prompts]
    tokens = _tokens(tokenizer, texts, chat, return_offsets_mapping=readout != "answer")
    options = tokenizer([f"{CUE} {a}" for a in answers], add_special_tokens=False).input_ids
    cue, fork = token_count(tokenizer, CUE), len(common_start(options))
    firsts = [option[fork] for option in options if len(option) > fork]
    if len(set(firsts)) < len(answers):
        raise SymprobeError(f"The actions {list(answers)} begin with the same tokens. Rename them.")
    ids = [own + options[0][cue:fork] for own in tokens.input_ids]
    if readout == "answer":
        return Encoded(ids, [len(own) - 1 for own in ids], firsts)

    positions = []
    for prompt, text, spans in zip(prompts, texts, tokens.offset_mapping, strict=True):
        # Counted back from the prompt's end, since a template may trim its start.
        whole, unread = prompt.text.strip(), len(prompt.text) - prompt.ends[readout]
        end = text.rindex(whole) + len(whole) - unread
        positions.append(max(i for i, (start, stop) in enumerate(spans) if start < min(stop, end)))
    return Encoded(ids, positions, firsts)


def token_count(tokenizer: Any, text: str) -> int:
    return len(tokenizer(text, add_special_tokens=False).input_ids)


def check_length(config: Any, encoded: Encoded) -> None:
    limit, longest = getattr(config, "max_position_embeddings", 0), max(map(len, encoded.ids))
    if limit and 0 < limit < longest:
        raise SymprobeError(
            f"A prompt has {longest:,} tokens, and the model takes {limit:,}. Use shorter prompts, "
            "or another model."
        )


def common_start(sequences: Sequence[Sequence[int]]) -> list[int]:
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def _tokens(tokenizer: Any, texts: Sequence[str], chat: bool, **wanted: bool) -> Any:
    # A chat template brings its own special tokens.
    tokens = tokenizer(
        texts, add_special_tokens=not chat, return_special_tokens_mask=True, **wanted
    )
    for ids, added in zip(tokens.input_ids, tokens.special_tokens_mask, strict=True):
        while ids and added[len(ids) - 1]:
            ids.pop()
    return tokens


def _as_turn(tokenizer: Any, text: str) -> str:
    if not tokenizer.chat_template:
        raise SymprobeError(
            f"{tokenizer.name_or_path} has no chat template. Leave out --chat-template."
        )
    turn = [{"role": "user", "content": text}]
    return str(tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True))
