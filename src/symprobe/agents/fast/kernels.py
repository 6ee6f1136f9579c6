"""Compiled loops of the fast path: fc1 and its optimiser step, one unit at a time.

`weight` is units × places × channels. Entry e adds `rows[e] @ weight[unit, place[e]]` to the state
`state[e]`. The last state is the background, which is added to all the others.

Most ReLUs of fc1 are off in every state. They have no gradient, so only the forward pass and the
weight decay visit them. Without weight decay, `dormancy` spares them most forward passes too.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from symprobe.agents.fast.vectors import add_scaled
from symprobe.agents.tabulated import BETA1, BETA2, EPSILON
from symprobe.support.compiling import CAN_CACHE
from symprobe.support.types import Floats, Ints

# After this many steps with no gradient, momentum is 1e-9 of what it was, and moves no float32.
COASTING_STEPS = 200

compiled = njit(cache=CAN_CACHE, fastmath=True, error_model="numpy", nogil=True)
inlined = njit(cache=CAN_CACHE, fastmath=True, inline="always")


class Entries(NamedTuple):
    place: Ints
    state: Ints
    n_states: int
    channels: tuple[int, ...]
    """Only its length matters. That is part of its type, so loops over channels are unrolled."""


class Gradient(NamedTuple):
    """The factors of fc1's gradient: `by_state` has a row for each of the `active` units."""

    entries: Entries
    rows: Floats
    active: Ints
    by_state: Floats


@compiled
def weighted_sums(entries: Entries, rows: Floats, weight: Floats, units: Ints) -> Floats:
    """`units` × states, with the background last and not yet added to the others."""
    sums = np.zeros((len(units) + 3, entries.n_states + 1), np.float32)
    last = len(units) - 1
    for first in range(0, len(units), 4):  # four units share each read of a row
        unit_a, unit_b = weight[units[first]], weight[units[min(first + 1, last)]]
        unit_c, unit_d = weight[units[min(first + 2, last)]], weight[units[min(first + 3, last)]]
        for entry in range(len(rows)):
            place, state = entries.place[entry], entries.state[entry]
            a = b = c = d = np.float32(0)
            for channel in range(len(entries.channels)):
                feature = rows[entry, channel]
                a += feature * unit_a[place, channel]
                b += feature * unit_b[place, channel]
                c += feature * unit_c[place, channel]
                d += feature * unit_d[place, channel]
            sums[first, state] += a
            sums[first + 1, state] += b
            sums[first + 2, state] += c
            sums[first + 3, state] += d
    return sums[: len(units)]


@compiled
def rectified(sums: Floats, bias: Floats, units: Ints) -> tuple[Ints, Floats]:
    """Those of `units` that are on in some state, and their activations: units × states."""
    n_states = sums.shape[1] - 1
    active, count = np.empty(len(units), np.int64), 0
    activations = np.empty((len(units), n_states), np.float32)
    for index, unit in enumerate(units):
        shared, on = sums[index, -1] + bias[unit], False
        for state in range(n_states):
            activations[count, state] = max(sums[index, state] + shared, np.float32(0))
            on |= activations[count, state] > 0
        active[count] = unit
        count += on
    return active[:count], activations[:count]


@compiled
def farthest_move(entries: Entries, rows: Floats, before: Floats) -> float:
    """A bound on the Euclidean distance that any state's features have moved."""
    squares = np.zeros(entries.n_states + 1, np.float32)
    for entry in range(len(rows)):
        total = np.float32(0)
        for channel in range(len(entries.channels)):
            total += (rows[entry, channel] - before[entry, channel]) ** 2
        squares[entries.state[entry]] += total
    return float(np.sqrt(squares[-1]) + np.sqrt(squares[:-1].max()))


@compiled
def backward(
    entries: Entries, weight: Floats, active: Ints, activations: Floats, by_activation: Floats
) -> tuple[Floats, Floats]:
    """The gradients of `rows`, and of each active unit's sum in each state."""
    by_row = np.zeros((len(entries.state), len(entries.channels)), np.float32)
    by_state = np.zeros((len(active), entries.n_states + 1), np.float32)
    for index, unit in enumerate(active):
        total = np.float32(0)
        for state in range(entries.n_states):
            by_state[index, state] = by_activation[index, state] * (activations[index, state] > 0)
            total += by_state[index, state]
        by_state[index, -1] = total
        own = weight[unit]
        for entry in range(len(by_row)):
            factor = by_state[index, entries.state[entry]]
            if factor:
                add_scaled(by_row, entry, factor, own, entries.place[entry], entries.channels)
    return by_row, by_state


@compiled
def unit_gradient(gradient: Gradient, index: int, out: Floats) -> Floats:
    """Fill `out`, places × channels, for the active unit number `index`. Returns it flat."""
    entries, rows, _, by_state = gradient
    out.fill(0)
    for entry in range(len(rows)):
        factor = by_state[index, entries.state[entry]]
        if factor:
            add_scaled(out, entries.place[entry], factor, rows, entry, entries.channels)
    return out.reshape(-1)


@compiled
def squared_norm(gradient: Gradient, scratch: Floats) -> float:
    total = 0.0
    for index in range(len(gradient.active)):
        flat = unit_gradient(gradient, index, scratch)
        total += np.dot(flat, flat)
    return total


def adam_constants(number: int, rate: float, decay: float, gradient_scale: float) -> Floats:
    """What AdamW's step `number` needs, with both bias corrections folded in."""
    root = (1 - BETA2**number) ** 0.5
    step = rate * root / (1 - BETA1**number)
    return np.array([gradient_scale, 1 - rate * decay, step, EPSILON * root], np.float32)


@compiled
def adamw(
    gradient: Floats, weight: Floats, mean: Floats, square: Floats, constants: Floats
) -> None:
    scale, keep, step, epsilon = constants[0], constants[1], constants[2], constants[3]
    for i in range(len(gradient)):
        g = gradient[i] * scale
        m = mean[i] + np.float32(1 - BETA1) * (g - mean[i])
        v = square[i] + np.float32(1 - BETA2) * (g * g - square[i])
        mean[i], square[i] = m, v
        weight[i] = keep * weight[i] - step * m / (np.sqrt(v) + epsilon)


@compiled
def adamw_by_units(
    gradient: Gradient,
    scratch: Floats,
    idle: Ints,
    weight: Floats,
    mean: Floats,
    square: Floats,
    constants: Floats,
) -> None:
    """`idle` counts each unit's steps since its last gradient.

    Once it has coasted to a stop, its moments are left alone, and decay all at once if it wakes.
    """
    idle += 1
    for index, unit in enumerate(gradient.active):
        own = slice(unit * scratch.size, (unit + 1) * scratch.size)
        missed = idle[unit] - 1 - COASTING_STEPS
        if missed > 0:
            _scale(mean[own], BETA1**missed)
            _scale(square[own], BETA2**missed)
        idle[unit] = 0
        flat = unit_gradient(gradient, index, scratch)
        adamw(flat, weight[own], mean[own], square[own], constants)
    scratch.fill(0)
    for unit in range(len(idle)):
        own = slice(unit * scratch.size, (unit + 1) * scratch.size)
        if idle[unit] > COASTING_STEPS:
            if constants[1] < 1:
                _scale(weight[own], constants[1])
        elif idle[unit]:
            adamw(scratch.reshape(-1), weight[own], mean[own], square[own], constants)


@inlined
def _scale(numbers: Floats, factor: float) -> None:
    for i in range(len(numbers)):
        numbers[i] *= np.float32(factor)
