"""Compiled loops of the fast path: fc1 and its optimiser step, one place of the image at a time.

Place p has a block of weights (channels × units) and the entries `start[p]:start[p + 1]`. Entry e
adds `rows[e] @ block` to the state `state[e]`. A block fits the processor's first cache, so its
gradient is made and used there and never travels to memory.
"""

import numpy as np
from numba import njit

from symprobe.agents.table import BETA1, BETA2, EPSILON, WEIGHT_DECAY
from symprobe.support.types import Floats, Ints

compiled = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)


@compiled
def forward(
    start: Ints, state: Ints, rows: Floats, blocks: Floats, bias: Floats, n_states: int
) -> Floats:
    units = len(bias)
    sums = np.zeros((n_states + 1, units), np.float32)
    scratch = np.empty((np.diff(start).max(), units), np.float32)
    for place in range(len(blocks)):
        first, stop = start[place], start[place + 1]
        np.dot(rows[first:stop], blocks[place], scratch[: stop - first])
        for entry in range(first, stop):
            _add(sums[state[entry]], scratch[entry - first])
    _add(sums[n_states], bias)
    for row in range(n_states):
        _add(sums[row], sums[n_states])
    return sums[:n_states]


@compiled
def backward(start: Ints, state: Ints, blocks: Floats, by_state: Floats) -> Floats:
    """The gradient of `rows`, from that of each state's result."""
    by_entry = np.empty((len(state), blocks.shape[1]), np.float32)
    scratch = np.empty((np.diff(start).max(), by_state.shape[1]), np.float32)
    for place in range(len(blocks)):
        first, stop = start[place], start[place + 1]
        np.dot(_take(by_state, state[first:stop], scratch), blocks[place].T, by_entry[first:stop])
    return by_entry


@compiled
def gradient(start: Ints, state: Ints, rows: Floats, by_state: Floats) -> Floats:
    blocks = np.empty((len(start) - 1, rows.shape[1], by_state.shape[1]), np.float32)
    scratch = np.empty((np.diff(start).max(), by_state.shape[1]), np.float32)
    for place in range(len(blocks)):
        _block_gradient(place, start, state, rows, by_state, scratch, blocks[place])
    return blocks


@compiled
def squared_norm(start: Ints, state: Ints, rows: Floats, by_state: Floats) -> float:
    block = np.empty((rows.shape[1], by_state.shape[1]), np.float32)
    scratch = np.empty((np.diff(start).max(), by_state.shape[1]), np.float32)
    total = 0.0
    for place in range(len(start) - 1):
        _block_gradient(place, start, state, rows, by_state, scratch, block)
        total += np.dot(block.reshape(-1), block.reshape(-1))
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
def adamw_by_blocks(
    start: Ints,
    state: Ints,
    rows: Floats,
    by_state: Floats,
    weight: Floats,
    mean: Floats,
    square: Floats,
    constants: Floats,
) -> None:
    block = np.empty((rows.shape[1], by_state.shape[1]), np.float32)
    scratch = np.empty((np.diff(start).max(), by_state.shape[1]), np.float32)
    for place in range(len(start) - 1):
        _block_gradient(place, start, state, rows, by_state, scratch, block)
        span = slice(place * block.size, (place + 1) * block.size)
        adamw(block.reshape(-1), weight[span], mean[span], square[span], constants)


@compiled
def _block_gradient(
    place: int,
    start: Ints,
    state: Ints,
    rows: Floats,
    by_state: Floats,
    scratch: Floats,
    block: Floats,
) -> None:
    first, stop = start[place], start[place + 1]
    np.dot(rows[first:stop].T, _take(by_state, state[first:stop], scratch), block)


@compiled
def _take(table: Floats, indices: Ints, scratch: Floats) -> Floats:
    for row, index in enumerate(indices):
        for unit in range(table.shape[1]):
            scratch[row, unit] = table[index, unit]
    return scratch[: len(indices)]


@njit(cache=True, fastmath=True, inline="always")
def _add(total: Floats, term: Floats) -> None:
    for unit in range(len(total)):
        total[unit] += term[unit]
