"""AdamW as a compiled loop, on NumPy arrays that share the memory of a network's parameters.

Most ReLUs of fc1 are off in every state. They have no gradient, so only weight decay visits them.
"""

import math

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.fast.dense import Dense
from symprobe.agents.fast.vectors import compiled
from symprobe.agents.tabulated import BETA1, BETA2, EPSILON
from symprobe.support.arrays import Floats, Ints

# After this many steps with no gradient, momentum is 1e-9 of what it was, and moves no float32.
COASTING_STEPS = 200
FC1 = "fc1.weight"
CACHE_LINE, PAGE = 16, 1024  # in float32s
ONLY_ROW = np.zeros(1, np.int64)


class Parameters:
    """fc1's weights are stepped unit by unit. All the others lie in one row, and take one step.

    fc1's gradient has only the rows of the active units, at its start. Memory that is never
    written to takes no room, so a network that never steps pays for its weights alone.

    Attributes:
        layers: By the paths of their modules.
        idle: Each unit of fc1's steps since its last gradient.
    """

    def __init__(self, network: torch.nn.Module) -> None:
        weights = dict(network.named_parameters())
        others = {name: weight for name, weight in weights.items() if name != FC1}
        ends = np.cumsum([weight.numel() for weight in others.values()])
        # Each holds the weights, the gradient, the mean and the square.
        self._fc1 = _four_arrays(*weights[FC1].shape)
        self._others = _four_arrays(1, ends[-1])
        parts = dict(zip(others, np.split(self._others[:, 0], ends[:-1], axis=1), strict=True))
        parts[FC1] = self._fc1
        self._parts = {name: parts[name].reshape(4, *w.shape) for name, w in weights.items()}
        for name, weight in weights.items():
            weight.data = torch.from_numpy(self._parts[name][0]).copy_(weight.data)
        self.layers = {
            name.removesuffix(".bias"): self._dense(name) for name in weights if "bias" in name
        }
        self.idle = np.full(len(weights[FC1]), COASTING_STEPS + 1)  # nothing moves them yet
        self._active: Ints = self.idle[:0]

    def clear_gradients(self, active: Ints) -> None:
        """Make ready for a gradient that reaches these units of fc1."""
        self._others[1], self._active = 0, active

    def gradients(self) -> dict[str, Floats]:
        whole = np.zeros_like(self._fc1[1])
        whole[self._active] = self._fc1[1, : len(self._active)]
        return {name: part[1] for name, part in self._parts.items()} | {FC1: whole}

    def step(self, number: int, rate: float, keep: float, max_norm: float | None) -> None:
        """Step `number`, counted from 1. Weight decay multiplies the weights by `keep`."""
        clipping = 1.0
        if max_norm is not None:
            fc1, others = self._fc1[1, : len(self._active)].ravel(), self._others[1, 0]
            clipping = min(1.0, max_norm / (math.sqrt(fc1 @ fc1 + others @ others) + 1e-6))
        root = (1 - BETA2**number) ** 0.5  # both bias corrections are folded into the constants
        step = rate * root / (1 - BETA1**number)
        constants = np.array([keep, step, EPSILON * root, clipping], np.float32)
        for (weight, gradient, mean, square), active, idle in (
            (self._fc1, self._active, self.idle),
            (self._others, ONLY_ROW, ONLY_ROW.copy()),
        ):
            _step_rows(weight, gradient, mean, square, active, idle, constants)

    def follow(self, leader: "Parameters", rate: float) -> None:
        for own, ahead in (self._fc1, leader._fc1), (self._others, leader._others):
            torch.from_numpy(own[0]).lerp_(torch.from_numpy(ahead[0]), rate)

    def optimiser_state(self) -> list[Tensor]:
        moments = [part[kind] for kind in (2, 3) for part in self._parts.values()]
        return [torch.from_numpy(array) for array in (*moments, self.idle)]

    def _dense(self, bias: str) -> Dense:
        biases = self._parts[bias]
        weights = self._parts[bias.replace("bias", "weight")].reshape(4, biases.shape[1], -1)
        return Dense(weights[0], biases[0], weights[1], biases[1])


def _four_arrays(rows: int, columns: int) -> Floats:
    """Zeros, 4 × rows × columns. Each starts on a cache line, and elsewhere in a page of memory.

    Otherwise vectors straddle two lines, and the processor takes a write to one array for a write
    to the next one that it reads.
    """
    size = rows * columns
    spacing = size + -size % PAGE + PAGE // 4
    memory = np.zeros(4 * spacing + CACHE_LINE, np.float32)
    start = -(memory.ctypes.data // memory.itemsize) % CACHE_LINE
    spaced = memory[start : start + 4 * spacing].reshape(4, spacing)
    return spaced[:, :size].reshape(4, rows, columns)


@compiled
def _step_rows(
    weight: Floats,
    gradient: Floats,
    mean: Floats,
    square: Floats,
    active: Ints,
    idle: Ints,
    constants: Floats,
) -> None:
    """Step matrices whose gradient is zero but in the `active` rows, which are in order.

    `idle` counts each row's steps since its last gradient. Once it has coasted to a stop, its
    moments are left alone, and decay all at once if it wakes.
    """
    keep, step, epsilon, clipping = constants[0], constants[1], constants[2], constants[3]
    index = 0
    for row in range(len(idle)):
        idle[row] += 1
        if index < len(active) and active[index] == row:
            missed = idle[row] - 1 - COASTING_STEPS
            decays = 1.0 + (missed if missed > 0 else 0)
            source, scale = np.uint64(index), clipping
            idle[row] = 0
            index += 1
        elif idle[row] <= COASTING_STEPS:
            decays, source, scale = 1.0, np.uint64(0), np.float32(0)
        else:
            if keep < 1:
                for i in range(weight.shape[1]):
                    weight[row, i] *= keep
            continue
        keep_mean, keep_square = np.float32(BETA1**decays), np.float32(BETA2**decays)
        for i in range(weight.shape[1]):
            g = gradient[source, i] * scale
            m = keep_mean * mean[row, i] + np.float32(1 - BETA1) * g
            v = keep_square * square[row, i] + np.float32(1 - BETA2) * g * g
            mean[row, i], square[row, i] = m, v
            weight[row, i] = keep * weight[row, i] - step * m / (np.sqrt(v) + epsilon)
