"""A network's parameters as NumPy arrays that share their memory, with gradients and moments."""

import math

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.fast import adam
from symprobe.agents.fast.layers import Layer
from symprobe.agents.network import Network
from symprobe.support.arrays import Floats, Ints

FC1 = "fc1.weight"
CACHE_LINE, PAGE = 16, 1024  # in float32s
ONLY_ROW = np.zeros(1, np.int64)


class Parameters:
    """fc1's weights are stepped unit by unit. All the others lie in one row, and take one step.

    fc1's gradient has only the rows of the active units, at its start. Memory that is never
    written to takes no room, so a network that never steps pays for its weights alone.

    Attributes:
        layers: By the names of their activations.
        idle: Each unit of fc1's steps since its last gradient.
    """

    def __init__(self, network: Network) -> None:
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
        self.layers = {name: self._layer(path) for name, path in network.paths().items()}
        self.idle = np.full(len(weights[FC1]), adam.COASTING_STEPS + 1)  # nothing moves them yet
        self._active: Ints = self.idle[:0]

    def clear_gradients(self, active: Ints) -> None:
        """Make ready for a gradient that reaches these units of fc1."""
        self._others[1], self._active = 0, active

    def gradients(self) -> dict[str, Floats]:
        whole = np.zeros_like(self._fc1[1])
        whole[self._active] = self._fc1[1, : len(self._active)]
        return {name: part[1] for name, part in self._parts.items()} | {FC1: whole}

    def gradient_norm(self) -> float:
        fc1, others = self._fc1[1, : len(self._active)].ravel(), self._others[1, 0]
        return math.sqrt(fc1 @ fc1 + others @ others)

    def step(self, constants: Floats) -> None:
        weight, gradient, mean, square = self._fc1
        adam.step_rows(gradient, self._active, self.idle, weight, mean, square, constants)
        weight, gradient, mean, square = self._others
        adam.step_rows(gradient, ONLY_ROW, ONLY_ROW.copy(), weight, mean, square, constants)

    def follow(self, leader: "Parameters", rate: float) -> None:
        for own, ahead in (self._fc1, leader._fc1), (self._others, leader._others):
            torch.from_numpy(own[0]).lerp_(torch.from_numpy(ahead[0]), rate)

    def optimiser_state(self) -> list[Tensor]:
        moments = [part[kind] for kind in (2, 3) for part in self._parts.values()]
        return [torch.from_numpy(array) for array in (*moments, self.idle)]

    def _layer(self, path: str) -> Layer:
        weights, biases = self._parts[f"{path}.weight"], self._parts[f"{path}.bias"]
        weights = weights.reshape(4, biases.shape[1], -1)
        return Layer(weights[0], biases[0], weights[1], biases[1])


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
