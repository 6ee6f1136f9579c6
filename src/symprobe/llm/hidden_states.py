"""Hidden states of a causal model, with what the prompts share computed once."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from symprobe.llm import precision
from symprobe.llm.encoding import Encoded, batches, check_length, common_start
from symprobe.support.arrays import Floats

ROUNDED_PROMPTS = 4  # on which rounding is measured
MOST_TOKENS = 768  # in a pass of several prompts, which keeps every layer's state at every token
# Their hidden states end with the last layer twice, where others' begin with the embeddings.
WITHOUT_EMBEDDINGS = ("mamba", "mamba2", "falcon_mamba")


class HiddenStates(NamedTuple):
    """`states` is (layers, prompts, units), and `logits` (prompts, answers)."""

    states: Floats
    logits: Floats


Passes = Iterator[tuple[list[int], HiddenStates]]
"""For each forward pass, the rows of its prompts and what was read from them."""


@dataclass
class Tree:
    """Prompts laid end to end, with the tokens of a common beginning only once.

    Attributes:
        nodes: From a token and the place of the one before it, to its own place.
        paths: By a prompt's row, the places of its tokens.
    """

    nodes: dict[tuple[int, int], int] = field(default_factory=dict)
    paths: dict[int, list[int]] = field(default_factory=dict)

    def add(self, row: int, tokens: Sequence[int]) -> None:
        place, self.paths[row] = -1, []
        for token in tokens:
            place = self.nodes.setdefault((token, place), len(self.nodes))
            self.paths[row].append(place)

    def visible(self) -> torch.Tensor:
        """(places, places). A token sees itself and those that lead to it."""
        sees = np.eye(len(self.nodes), dtype=bool)
        for (_, before), place in self.nodes.items():
            if before >= 0:
                sees[place] |= sees[before]
        return torch.from_numpy(sees)


class Reader:
    """Reads in the fastest way that gives this model's states as a plain pass does.

    The beginning that all prompts share goes into the model's cache, and the rest runs as trees.
    Sliding windows and ALiBi allow only one prompt in a tree, and recurrent layers may ignore the
    cache. As they do so without an error, a shortcut's results are checked.
    """

    def __init__(self, model: Any, batch_size: int) -> None:
        self._model, self._batch_size = model, batch_size
        self._dtype, self._arithmetic = precision.arithmetic_of(model)
        # Of several residual streams, Gemma 3n has the axis first, and others after the tokens'.
        self._streams_first = hasattr(model.config.get_text_config(), "altup_num_inputs")
        self.tree_sizes = sorted({batch_size, 1}, reverse=True)  # those not yet seen to fail
        self._checked = (0, 0)  # the most tokens in a prompt, and in a pass

    def read(self, encoded: Encoded) -> HiddenStates:
        check_length(self._model.config, encoded.ids)
        with _evaluating(self._model), self._arithmetic:
            reading = self._fastest(encoded)
            if self._dtype in precision.SHORT:
                few = encoded.take(range(len(encoded.ids))[:ROUNDED_PROMPTS])
                with precision.rounding_afresh(self._model):
                    again = _gathered(self._plainly(few), few).states
                spreads = precision.spread(reading.states)
                first = reading.states[:, :ROUNDED_PROMPTS]
                precision.check_rounding(first, again, spreads, self._dtype)
        return reading

    def _fastest(self, encoded: Encoded) -> HiddenStates:
        shared = min(len(common_start(encoded.ids)), *encoded.positions)
        mostly_shared = 2 * shared > np.mean(list(map(len, encoded.ids)))
        while self.tree_sizes and (self.tree_sizes[0] > 1 or mostly_shared):
            with suppress(RuntimeError, ValueError, TypeError, LookupError, AttributeError):
                trees = _trees(encoded, shared, self.tree_sizes[0])
                fast = _gathered(self._by_trees(encoded, shared, trees), encoded)
                if self._is_right(fast, encoded, shared, trees):
                    return fast
            del self.tree_sizes[0]
            self._checked = (0, 0)
        return _gathered(self._plainly(encoded), encoded)

    def _is_right(
        self, fast: HiddenStates, encoded: Encoded, shared: int, trees: list[Tree]
    ) -> bool:
        """Faults show in the longest prompt, or in the one that lies furthest into a pass."""
        longest = int(np.argmax(list(map(len, encoded.ids))))
        widest = max(trees, key=lambda tree: len(tree.nodes))
        sizes = len(encoded.ids[longest]), shared + len(widest.nodes)
        if all(size <= checked for size, checked in zip(sizes, self._checked, strict=True)):
            return True
        self._checked = max(sizes[0], self._checked[0]), max(sizes[1], self._checked[1])
        rows = sorted({longest, list(widest.paths)[-1]})
        few = encoded.take(rows)
        plain = _gathered(self._plainly(few), few).states
        errors = np.linalg.norm(fast.states[:, rows] - plain, axis=2)
        rounding = max(1e-4, 4 * torch.finfo(self._dtype).eps) * np.linalg.norm(plain, axis=2)
        harmless = precision.MOST_ERROR * precision.spread(fast.states)[:, None]
        return bool((errors <= np.minimum(rounding, harmless)).all())

    def _plainly(self, encoded: Encoded) -> Passes:
        for rows in batches(encoded.ids, self._batch_size, MOST_TOKENS):
            batch = encoded.take(rows)
            output = self._forward(batch.ids, use_cache=False, logits_to_keep=1)
            states = self._states_at(output, list(range(len(rows))), batch.positions)
            yield rows, HiddenStates(states, _floats(output.logits[:, -1, encoded.answers]))

    def _by_trees(self, encoded: Encoded, shared: int, trees: list[Tree]) -> Passes:
        takes = inspect.signature(self._model.base_model.forward).parameters
        keyword, cache = "cache" if "cache" in takes else "past_key_values", None
        if shared:
            start = torch.tensor([encoded.ids[0][:shared]], device=self._model.device)
            cache = getattr(self._model.base_model(start, use_cache=True), keyword)
        for tree in trees:
            reads = [path[encoded.positions[row] - shared] for row, path in tree.paths.items()]
            ends = torch.tensor([path[-1] for path in tree.paths.values()])
            output = self._forward(
                [[token for token, _ in tree.nodes]],
                logits_to_keep=ends,  # left on the CPU, from where it can index on any GPU
                **{keyword: copy.deepcopy(cache)},  # a forward pass adds to it
                **(self._kept_apart(shared, tree) if len(ends) > 1 else {}),
            )
            logits = _floats(output.logits[0, -len(ends) :, encoded.answers])
            yield list(tree.paths), HiddenStates(self._states_at(output, [0], reads), logits)

    def _forward(self, ids: list[list[int]], **inputs: Any) -> Any:
        tokens = torch.tensor(ids, device=self._model.device)
        if self._streams_first:  # it would leave out the state after its final norm
            inputs["tie_last_hidden_states"] = True
        return self._model(tokens, output_hidden_states=True, return_dict=True, **inputs)

    def _states_at(self, output: Any, sequences: list[int], positions: list[int]) -> Floats:
        """One for each layer. A narrower one, such as OPT's last, is filled up with zeros."""
        *hidden, normed = output.hidden_states
        hidden = hidden[:-1] if self._model.config.model_type in WITHOUT_EMBEDDINGS else hidden[1:]
        hidden = [own.movedim(0, 2) for own in hidden] if self._streams_first else hidden
        layers = [own[sequences, positions].flatten(1).float().cpu().T for own in (*hidden, normed)]
        return _floats(pad_sequence(layers, batch_first=True).transpose(1, 2))

    def _kept_apart(self, shared: int, tree: Tree) -> dict[str, torch.Tensor]:
        visible = tree.visible()
        mask = torch.zeros(len(visible), shared + len(visible), dtype=self._dtype)
        mask[:, shared:].masked_fill_(~visible, torch.finfo(mask.dtype).min)
        inputs = {
            "attention_mask": mask[None, None],
            "position_ids": shared - 1 + visible.sum(1)[None],
        }
        return {name: tensor.to(self._model.device) for name, tensor in inputs.items()}


@contextmanager
def _evaluating(model: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in model.modules()]
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for part, training in modes:
            part.training = training


def _trees(encoded: Encoded, shared: int, size: int) -> list[Tree]:
    """In sorted order, prompts that begin alike fall into one tree."""
    trees = [Tree()]
    for row in sorted(range(len(encoded.ids)), key=encoded.ids.__getitem__):
        if len(trees[-1].paths) == size or len(trees[-1].nodes) >= MOST_TOKENS:
            trees.append(Tree())
        trees[-1].add(row, encoded.ids[row][shared:])
    return trees


def _floats(tensor: torch.Tensor) -> Floats:
    return tensor.float().cpu().numpy()


def _gathered(passes: Passes, encoded: Encoded) -> HiddenStates:
    count = len(encoded.ids)
    states, logits = None, np.empty((count, len(encoded.answers)), np.float32)
    for rows, part in passes:
        if states is None:
            states = np.empty((len(part.states), count, part.states.shape[2]), np.float32)
        states[:, rows], logits[rows] = part
    assert states is not None
    return HiddenStates(states, logits)
