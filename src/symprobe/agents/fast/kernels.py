"""Compiled loops of the fast path: fc1 and its optimiser step, one unit at a time.

`weight` is units × places × channels. Entry e adds `rows[e] @ weight[unit, place[e]]` to the state
`state[e]`. The last state is the background, which is added to all the others.

Most ReLUs of fc1 are off in every state. They have no gradient, so only the forward pass and the
weight decay visit them.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from symprobe.agents.fast.vectors import add_scaled
from symprobe.agents.tabulated import BETA1, BETA2, EPSILON, WEIGHT_DECAY
from symprobe.support.types import Floats, Ints

# After this many steps with no gradient, momentum is 1e-9 of what it was, and moves no float32.
COASTING_STEPS = 200

compiled = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
inlined = njit(cache=True, fastmath=True, inline="always")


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
def forward(entries: Entries, rows: Floats, weight: Floats, bias: Floats) -> tuple[Ints, Floats]:
    """The units that are on in some state, and their activations: units × states."""
    sums = np.zeros((len(bias), entries.n_states + 1), np.float32)
    for unit in range(0, len(bias), 4):  # four units share each read of a row
        for entry in range(len(rows)):
            place, state = entries.place[entry], entries.state[entry]
            a = b = c = d = np.float32(0)
            for channel in range(len(entries.channels)):
                feature = rows[entry, channel]
                a += feature * weight[unit, place, channel]
                b += feature * weight[unit + 1, place, channel]
                c += feature * weight[unit + 2, place, channel]
                d += feature * weight[unit + 3, place, channel]
            sums[unit, state] += a
            sums[unit + 1, state] += b
            sums[unit + 2, state] += c
            sums[unit + 3, state] += d
    active, count = np.empty(len(bias), np.int64), 0
    activations = np.empty((len(bias), entries.n_states), np.float32)
    for unit in range(len(bias)):
        shared, on = sums[unit, -1] + bias[unit], False
        for state in range(entries.n_states):
            activations[count, state] = max(sums[unit, state] + shared, np.float32(0))
            on |= activations[count, state] > 0
        active[count] = unit
        count += on
    return active[:count], activations[:count]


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


def adam_constants(number: int, rate: float, gradient_scale: float) -> Floats:
    """What AdamW's step `number` needs, with both bias corrections folded in."""
    root = (1 - BETA2**number) ** 0.5
    step = rate * root / (1 - BETA1**number)
    return np.array([gradient_scale, 1 - rate * WEIGHT_DECAY, step, EPSILON * root], np.float32)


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
            _scale(weight[own], constants[1])
        elif idle[unit]:
            adamw(scratch.reshape(-1), weight[own], mean[own], square[own], constants)


@inlined
def _scale(numbers: Floats, factor: float) -> None:
    for i in range(len(numbers)):
        numbers[i] *= np.float32(factor)
