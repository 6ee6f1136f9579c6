"""Compiled loops of the fast path's layers. They write to `out`, which NumPy has allocated.

fc1's `weight` is units × places × channels, and `channels` is a tuple of that length.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from symprobe.agents.fast.vectors import BLOCK, add_to, load, maximum, store, totals, zeros
from symprobe.support.arrays import Floats, Ints
from symprobe.support.compiling import CAN_CACHE

compiled = njit(cache=CAN_CACHE, fastmath=True, error_model="numpy", nogil=True)
Width = tuple[int, ...]
ONE_BLOCK, FOUR_BLOCKS = (0,) * BLOCK, (0,) * (4 * BLOCK)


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


@compiled
def rectify(sums: Floats, bias: Floats) -> None:
    """Add the bias to each row and apply the ReLU, in place."""
    for row in range(sums.shape[0]):
        for unit in range(sums.shape[1]):
            total = sums[row, unit] + bias[unit]
            sums[row, unit] = np.float32(0) if total < 0 else total


@compiled
def rectify_columns(sums: Floats, columns: Ints, bias: Floats, out: Floats) -> None:
    for row in range(out.shape[0]):
        for index in range(out.shape[1]):
            unit = np.uint64(columns[index])
            out[row, index] = np.maximum(sums[row, unit] + bias[unit], np.float32(0))


@compiled
def through_relu(gradient: Floats, activations: Floats, by_bias: Floats) -> None:
    """The reverse of `rectify`, in place. Adds to `by_bias`."""
    for row in range(gradient.shape[0]):
        for unit in range(gradient.shape[1]):
            kept = gradient[row, unit] * np.float32(activations[row, unit] > 0)
            gradient[row, unit] = kept
            by_bias[unit] += kept


@compiled
def through_head(
    inputs: Floats,
    weight: Floats,
    by_outputs: Floats,
    by_weight: Floats,
    by_bias: Floats,
    by_inputs: Floats,
) -> None:
    """Add a linear layer's gradients to the last three. With few outputs, BLAS is slower."""
    parts = inputs.shape[1] // len(FOUR_BLOCKS)
    for row in range(by_outputs.shape[0]):
        for output in range(by_outputs.shape[1]):
            slope = by_outputs[row, output]
            if slope:
                by_bias[output] += slope
                for part in range(parts):
                    of_row, of_output = row * parts + part, output * parts + part
                    add_to(by_weight, of_output, slope * load(inputs, of_row, FOUR_BLOCKS))
                    add_to(by_inputs, of_row, slope * load(weight, of_output, FOUR_BLOCKS))


@compiled
def window_sums(windows: Ints, shares: Floats, channels: Width, out: Floats) -> None:
    """Each window's sum of the rows of `shares` that it lists."""
    for window in range(windows.shape[0]):
        total = zeros(channels)
        for position in range(windows.shape[1]):
            total += load(shares, windows[window, position], channels)
        store(out, window, total)


@compiled
def through_windows(windows: Ints, gradient: Floats, channels: Width, out: Floats) -> None:
    for window in range(windows.shape[0]):
        own = load(gradient, window, channels)
        for position in range(windows.shape[1]):
            add_to(out, windows[window, position], own)


@compiled
def select(entries: Entries, numbers: Ints, out: Ints) -> int:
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
def weighted_sums(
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
def highest(sums: Floats, out: Floats) -> None:
    """Raise `out` to each column's highest value. There is a multiple of `BLOCK` columns."""
    blocks = sums.shape[1] // BLOCK
    for block in range(blocks):
        peaks = load(out, block, ONE_BLOCK)
        for row in range(sums.shape[0]):
            peaks = maximum(load(sums, row * blocks + block, ONE_BLOCK), peaks)
        store(out, block, peaks)


@compiled
def through_sums(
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


@compiled
def squared_moves(
    entries: Entries, table: Floats, before: Floats, channels: Width, out: Floats
) -> None:
    """Add to `out`, states × channels, the squares of how far the corrections have moved."""
    _, state, row, base = entries
    for entry in range(len(state)):
        if state[entry]:
            now = load(table, row[entry], channels) - load(table, base[entry], channels)
            then = load(before, row[entry], channels) - load(before, base[entry], channels)
            add_to(out, state[entry], (now - then) * (now - then))


@compiled
def add_rows(factors: Floats, matrix: Floats, out: Floats) -> None:
    """Add `factors @ matrix`, reading no row whose factor is zero."""
    for row in range(len(factors)):
        factor = factors[row]
        if factor:
            for column in range(len(out)):
                out[column] += factor * matrix[row, column]
