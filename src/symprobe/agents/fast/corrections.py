"""fc1(s) = Σₚ Wₚ·bₚ + Σₚ Wₚ·(f(s, p) − bₚ), where bₚ is the background's features at place p.

The second sum has a term only where the state differs from the background. All features are rows
of a `table`, whose row 0 is zeros.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from symprobe.agents.fast import kernels
from symprobe.agents.fast.grids import Grids
from symprobe.agents.fast.vectors import BLOCK
from symprobe.support.arrays import Floats, Ints


class Sums(NamedTuple):
    own: Floats
    """States × units, without the background's. It may have more columns than units."""
    background: Floats
    peaks: Floats
    """Each unit's highest sum in `own`."""


@dataclass(frozen=True)
class Corrections:
    entries: kernels.Entries
    n_states: int
    channels: kernels.Width

    @classmethod
    def of(cls, grids: Grids, n_states: int, channels: int) -> Self:
        background = grids.background.ravel()
        nothing = np.zeros_like(background)
        shared = np.arange(len(background)), nothing, background, nothing
        own = grids.place, grids.state + 1, grids.row, background[grids.place]
        columns = np.hstack([shared, own]).astype(np.uint32)
        by_place = columns.take(np.argsort(columns[0], kind="stable"), axis=1)
        return cls(kernels.Entries(*by_place), n_states, (0,) * channels)

    @property
    def size(self) -> int:
        return len(self.entries.place)

    def within(self, states: Ints) -> "Corrections":
        """Those of some distinct states, which are numbered anew in this order."""
        numbers = np.full(self.n_states + 1, -1, np.int32)
        numbers[0], numbers[states + 1] = 0, np.arange(1, len(states) + 1)
        kept = np.empty((4, self.size), np.uint32)
        count = kernels.select(self.entries, numbers, kept)
        return Corrections(kernels.Entries(*kept[:, :count]), len(states), self.channels)

    def sums(self, table: Floats, weight: Floats, units: Ints) -> Sums:
        padded = np.zeros(len(units) + -len(units) % BLOCK, np.int64)
        padded[: len(units)] = units
        padded[len(units) :] = padded[:1]  # a unit that is read anyway
        sums = np.zeros((self.n_states + 1, len(padded)), np.float32)
        kernels.weighted_sums(self.entries, table, weight, padded, self.channels, sums)
        own, background, peaks = sums[1:], sums[0, : len(units)], sums[1].copy()
        kernels.highest(own, peaks)
        return Sums(own, background, peaks[: len(units)])

    def backward(
        self, table: Floats, weight: Floats, units: Ints, by_sum: Floats, by_weight: Floats
    ) -> Floats:
        """Fill the first rows of `by_weight`, one for each unit, and return the table's gradient.

        `by_sum` is states × units, after a first row with its sums, which is the background's.
        """
        by_table = np.zeros(table.shape, np.float32)
        scratch = np.empty((len(by_sum), len(self.channels)), np.float32)
        kernels.through_sums(
            self.entries, table, weight, units, by_sum, self.channels, scratch, by_weight, by_table
        )
        return by_table

    def farthest_move(self, table: Floats, before: Floats) -> float:
        """The farthest that any state's difference from the background has moved."""
        squares = np.zeros((self.n_states + 1, len(self.channels)), np.float32)
        kernels.squared_moves(self.entries, table, before, self.channels, squares)
        return math.sqrt(np.einsum("sc->s", squares).max())
