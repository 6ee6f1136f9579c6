"""Where each layer holds its rows, and the proof that a row depends on no other."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError

# Two batches with some examples in common, in other places and in other company.
LARGER, SMALLER = np.arange(7), np.array([5, 2, 6, 0, 3])
TRIALS = LARGER, LARGER, SMALLER
TOLERANCE = 1e-3  # of a layer's largest value: the batch's size changes the order of its sums
HALF_TOLERANCE = 0.05  # in 16 bits


class BatchAxis(NamedTuple):
    """The axis that the rows are on. If they share it with tokens, those may change slowest."""

    axis: int
    tokens_first: bool = False

    def rows(self, array: Array, count: int) -> Array:
        """(count, ...)"""
        if count == 1:  # its axis may have been squeezed away
            return array.reshape(1, -1)
        moved = np.moveaxis(array, self.axis, 0)
        if len(moved) == count:
            return moved
        if self.tokens_first:
            return moved.reshape(-1, count, *moved.shape[1:]).swapaxes(0, 1)
        return moved.reshape(count, -1, *moved.shape[1:])


BatchAxes: TypeAlias = Mapping[str, BatchAxis]


def far_apart(count: int) -> Ints:
    """Which of `count` observations to try a network on: as many as `LARGER` has, far apart."""
    return np.linspace(0, count - 1, len(LARGER)).round().astype(np.int64)


def find_batch_axes(
    trials: Sequence[Mapping[str, Array]], tolerance: float = TOLERANCE
) -> BatchAxes:
    """From the arrays that each of `TRIALS` gave.

    Those that are the same for any batch, such as position embeddings, are left out.
    """
    larger, again, smaller = trials
    axes = {}
    for name, array in larger.items():
        if name not in again or not close(array, again[name], tolerance):
            raise SymprobeError(
                f"Layer {name!r} answers the same observations differently a second time, so the "
                "network is random or keeps a state of its own. Switch its noise off, or have it "
                "take the state as a second argument, `memory`, and return the new one last."
            )
        other = smaller.get(name, np.zeros(0))
        if not close(array, other, tolerance):
            axes[name] = _batch_axis(name, array, other, tolerance)
    return axes


def arranged(arrays: Mapping[str, Array], axes: BatchAxes, count: int) -> dict[str, Array]:
    """Each array that has an axis as (count, ...)."""
    return {name: axes[name].rows(a, count) for name, a in arrays.items() if name in axes}


def _batch_axis(name: str, larger: Array, smaller: Array, tolerance: float) -> BatchAxis:
    for axis, (long, short) in enumerate(zip(larger.shape, smaller.shape, strict=False)):
        if long and long % len(LARGER) == 0 and long * len(SMALLER) == short * len(LARGER):
            for place in BatchAxis(axis), BatchAxis(axis, tokens_first=True):
                ours = place.rows(larger, len(LARGER))[SMALLER]
                if close(ours, place.rows(smaller, len(SMALLER)), tolerance):
                    return place
    raise SymprobeError(
        f"In layer {name!r}, a state's activations depend on the other states in the batch. "
        "Look for a mean over the whole batch, or for an RNN or a transformer that reads the batch "
        "as one sequence. Give that a time axis, and an RNN its memory, as in\n"
        "  symprobe.Network(module, call=lambda module, x, memory: module(x[None], memory))"
    )


def close(one: Array, other: Array, tolerance: float) -> bool:
    if one.shape != other.shape:
        return False
    if np.array_equal(one, other):
        return True
    one, other = one.astype(float), other.astype(float)
    size = np.abs(one[np.isfinite(one)]).max(initial=0)
    return np.allclose(one, other, rtol=0, atol=tolerance * size, equal_nan=True)
