"""fc1(s) = Σₚ Wₚ·bₚ + Σₚ Wₚ·(f(s, p) − bₚ), where bₚ is the background's features at place p.

The second sum has a term only where the state differs from the background. All features are rows
of a `table`, whose row 0 is zeros. `weight` is units × places × channels.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from symprobe.agents.fast.features import Grids
from symprobe.agents.fast.vectors import (
    BLOCK,
    Width,
    add_to,
    compiled,
    load,
    maximum,
    store,
    totals,
    zeros,
)
from symprobe.support.arrays import Floats, Ints

ONE_BLOCK = (0,) * BLOCK


class Entries(NamedTuple):
    """The terms of fc1's sums, sorted by place.

    Entry e adds `(table[row[e]] − table[base[e]]) @ weight[unit, place[e]]` to `state[e]`. State 0
    is the background, which is added to all the others and has an entry at every place. Indices
    are unsigned, which spares the loops a check for negative ones.
    """

    place: Ints
    state: Ints
    row: Ints
    base: Ints


class Sums(NamedTuple):
    own: Floats
    """States × units, without the background's. It may have more columns than units."""
    background: Floats
    peaks: Floats
    """Each unit's highest sum in `own`."""


@dataclass(frozen=True)
class Corrections:
    entries: Entries
    n_states: int
    channels: Width

    @classmethod
    def of(cls, grids: Grids, n_states: int, channels: int) -> Self:
        background = grids.background.ravel()
        nothing = np.zeros_like(background)
        shared = np.arange(len(background)), nothing, background, nothing
        own = grids.place, grids.state + 1, grids.row, background[grids.place]
        columns = np.hstack([shared, own]).astype(np.uint32)
        by_place = columns.take(np.argsort(columns[0], kind="stable"), axis=1)
        return cls(Entries(*by_place), n_states, (0,) * channels)

    @property
    def size(self) -> int:
        return len(self.entries.place)

    def within(self, states: Ints) -> "Corrections":
        """Those of some distinct states, which are numbered anew in this order."""
        numbers = np.full(self.n_states + 1, -1, np.int32)
        numbers[0], numbers[states + 1] = 0, np.arange(1, len(states) + 1)
        kept = np.empty((4, self.size), np.uint32)
        count = _select(self.entries, numbers, kept)
        return Corrections(Entries(*kept[:, :count]), len(states), self.channels)

    def sums(self, table: Floats, weight: Floats, units: Ints) -> Sums:
        padded = np.zeros(len(units) + -len(units) % BLOCK, np.int64)
        padded[: len(units)] = units
        padded[len(units) :] = padded[:1]  # a unit that is read anyway
        sums = np.zeros((self.n_states + 1, len(padded)), np.float32)
        _weighted_sums(self.entries, table, weight, padded, self.channels, sums)
        own, background, peaks = sums[1:], sums[0, : len(units)], sums[1].copy()
        _highest(own, peaks)
        return Sums(own, background, peaks[: len(units)])

    def backward(
        self, table: Floats, weight: Floats, units: Ints, by_sum: Floats, by_weight: Floats
    ) -> Floats:
        """Fill the first rows of `by_weight`, one for each unit, and return the table's gradient.

        `by_sum` is states × units, after a first row with its sums, which is the background's.
        """
        by_table = np.zeros(table.shape, np.float32)
        scratch = np.empty((len(by_sum), len(self.channels)), np.float32)
        _through_sums(
            self.entries, table, weight, units, by_sum, self.channels, scratch, by_weight, by_table
        )
        return by_table


@compiled
def _select(entries: Entries, numbers: Ints, out: Ints) -> int:
    """Keep the entries of states whose new number is not negative. Returns how many there are."""
    place, state, row, base = entries
    count = np.uint64(0)
    for entry in range(len(place)):
        # Each is written and perhaps overwritten, which is faster than a branch.
        number = numbers[state[entry]]
        out[0, count], out[1, count] = place[entry], number
        out[2, count], out[3, count] = row[entry], base[entry]
        count += np.uint64(number >= 0)
    return int(count)


@compiled
def _weighted_sums(
    entries: Entries, table: Floats, weight: Floats, units: Ints, channels: Width, out: Floats
) -> None:
    """Add to `out`, states × `units`, of which there is a multiple of `BLOCK`."""
    place, state, row, base = entries
    blocks, places = len(units) // BLOCK, weight.shape[1]
    for block in range(blocks):
        first = block * BLOCK
        a, b = units[first] * places, units[first + 1] * places
        c, d = units[first + 2] * places, units[first + 3] * places
        e, f = units[first + 4] * places, units[first + 5] * places
        g, h = units[first + 6] * places, units[first + 7] * places
        for entry in range(len(place)):
            at = place[entry]
            features = load(table, row[entry], channels) - load(table, base[entry], channels)
            products = (
                features * load(weight, a + at, channels),
                features * load(weight, b + at, channels),
                features * load(weight, c + at, channels),
                features * load(weight, d + at, channels),
                features * load(weight, e + at, channels),
                features * load(weight, f + at, channels),
                features * load(weight, g + at, channels),
                features * load(weight, h + at, channels),
            )
            add_to(out, state[entry] * blocks + block, totals(products))


@compiled
def _highest(sums: Floats, out: Floats) -> None:
    """Raise `out` to each column's highest value. There is a multiple of `BLOCK` columns."""
    blocks = sums.shape[1] // BLOCK
    for block in range(blocks):
        peaks = load(out, block, ONE_BLOCK)
        for row in range(sums.shape[0]):
            peaks = maximum(load(sums, row * blocks + block, ONE_BLOCK), peaks)
        store(out, block, peaks)


@compiled
def _through_sums(
    entries: Entries,
    table: Floats,
    weight: Floats,
    units: Ints,
    by_sum: Floats,
    channels: Width,
    scratch: Floats,
    by_weight: Floats,
    by_table: Floats,
) -> None:
    """From `by_sum`, states × `units`, fill `by_weight` for these units and add to `by_table`.

    Each place needs two small products of matrices. Both are formed two rows at a time.
    `scratch` is states × channels.
    """
    place, state, row, base = entries
    places, n_units, start = weight.shape[1], len(units), 0
    for at in range(places):
        stop = start
        while stop < len(place) and place[stop] == at:
            stop += 1
        for entry in range(start, stop):
            difference = load(table, row[entry], channels) - load(table, base[entry], channels)
            store(scratch, entry - start, difference)
        for unit in range(0, n_units, 2):
            other = unit + (unit + 1 < n_units)
            one = two = zeros(channels)
            for entry in range(start, stop):
                own, features = state[np.uint64(entry)], load(scratch, entry - start, channels)
                one += by_sum[own, np.uint64(unit)] * features
                two += by_sum[own, np.uint64(other)] * features
            store(by_weight, unit * places + at, one)
            store(by_weight, other * places + at, two)
        for entry in range(start, stop, 2):
            other = entry + (entry + 1 < stop)
            one = two = zeros(channels)
            for unit in range(n_units):
                weights = load(weight, units[unit] * places + at, channels)
                one += by_sum[state[entry], unit] * weights
                two += by_sum[state[other], unit] * weights
            add_to(by_table, row[entry], one)
            add_to(by_table, base[entry], np.float32(-1) * one)
            if other > entry:
                add_to(by_table, row[other], two)
                add_to(by_table, base[other], np.float32(-1) * two)
        start = stop
