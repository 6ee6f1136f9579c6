"""The exact fast path: the same function of the same weights, without the repeated work.

Observations of a finite task differ little from each other. So each convolution is computed once
per distinct receptive field, and fc1 as the background's response plus a correction from the few
places where a state differs from it.
"""

from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn.functional import linear

from symprobe.agents.fast import kernels
from symprobe.agents.fast.dormancy import Dormancy
from symprobe.agents.fast.patches import distinct_windows
from symprobe.agents.network import Network
from symprobe.agents.tabulated import TabulatedNetwork
from symprobe.support.types import Array, Floats, Ints

KERNEL = 3
PADDING = 0  # the id of the zeros around an image; rows of a table are numbered from 1


class FastNetwork(TabulatedNetwork):
    def __init__(self, network: Network, observations: Floats, weight_decay: float) -> None:
        super().__init__(network, observations, weight_decay)
        pixels = np.moveaxis(observations, 1, -1)
        if not network.convolutions:
            pixels = pixels.reshape(len(pixels), -1, 1)
        values, grid = _distinct_pixels(pixels)
        self._pixels = torch.from_numpy(values)
        self._gathers = []
        rows, channels = values.shape
        for convolution in network.convolutions.values():
            assert isinstance(convolution, nn.Conv2d)
            padded = np.pad(grid + 1, ((0, 0), (1, 1), (1, 1)), constant_values=PADDING)
            windows, grid = distinct_windows(padded, KERNEL, convolution.stride[0])
            self._gathers.append(_window_sums(windows, rows))
            rows, channels = len(windows), convolution.out_channels
        self._corrections = Corrections(grid.reshape(len(grid), -1), rows, channels)
        trios = zip(self.weights.values(), self.means, self.squares, strict=True)
        self._views = [[tensor.detach().numpy().ravel() for tensor in trio] for trio in trios]
        self._idle = np.zeros(network.fc1.out_features, np.int64)
        self._scratch = np.empty(self._corrections.unit_shape, np.float32)
        self._dormancy = None if weight_decay else Dormancy(self._idle)

    def __call__(self) -> dict[str, Tensor]:
        table, network = self._pixels, self.network
        for convolution, gather in zip(network.convolutions.values(), self._gathers, strict=True):
            assert isinstance(convolution, nn.Conv2d) and convolution.bias is not None
            # What each row would add at each place of the kernel; a window sums nine of these.
            shares = table @ convolution.weight.permute(1, 2, 3, 0).flatten(1)
            table = (gather(shares.view(-1, convolution.out_channels)) + convolution.bias).relu_()
        active, activations = self._corrections(table, network.fc1, self._dormancy)
        fc1 = torch.zeros(network.fc1.out_features, activations.shape[1])
        fc2 = linear(activations.T, network.fc2.weight.index_select(1, active), network.fc2.bias)
        return {"fc1": fc1.index_copy_(0, active, activations).T} | network.from_fc2(fc2)

    def fc1_gradient(self) -> Tensor:
        """fc1's weights get no `.grad`: it is formed unit by unit, where it is used."""
        factors, whole = self._corrections.gradient, torch.zeros_like(self.network.fc1.weight)
        for index, unit in enumerate(factors.active):
            whole[unit] = torch.from_numpy(kernels.unit_gradient(factors, index, self._scratch))
        return whole

    def step(self, number: int, rate: float, max_norm: float | None = None) -> None:
        fc1 = self._corrections.gradient, self._scratch
        gradients = [
            None if w.grad is None else w.grad.numpy().ravel() for w in self.weights.values()
        ]
        scale = 1.0
        if max_norm is not None:
            others = sum(g @ g for g in gradients if g is not None)
            scale = min(1.0, max_norm / ((kernels.squared_norm(*fc1) + others) ** 0.5 + 1e-6))
        constants = kernels.adam_constants(number, rate, self.weight_decay, scale)
        for gradient, (weight, mean, square) in zip(gradients, self._views, strict=True):
            if gradient is None:
                kernels.adamw_by_units(*fc1, self._idle, weight, mean, square, constants)
            else:
                kernels.adamw(gradient, weight, mean, square, constants)
        for parameter in self.weights.values():
            parameter.grad = None

    def optimiser_state(self) -> list[Tensor]:
        return [*super().optimiser_state(), torch.from_numpy(self._idle)]

    def frozen_copy(self) -> Self:
        twin = super().frozen_copy()
        twin._dormancy = None  # its weights go on moving after the leader's have come to rest
        return twin


class SparseMap:
    """Multiplication by a fixed sparse matrix, with its transpose kept ready for gradients."""

    def __init__(self, values: Array, rows: Ints, columns: Ints, shape: tuple[int, int]) -> None:
        matrix = sparse.csr_array((values.astype(np.float32), (rows, columns)), shape)
        self._parts = [
            [torch.from_numpy(part) for part in (m.indices, m.indptr[:-1], m.data)]
            for m in (matrix, matrix.T.tocsr())
        ]

    def __call__(self, dense: Tensor) -> Tensor:
        product: Tensor = _SparseProduct.apply(dense, self)  # type: ignore[no-untyped-call]
        return product

    def times(self, dense: Tensor, transposed: bool = False) -> Tensor:
        indices, starts, values = self._parts[transposed]
        return torch.embedding_bag(dense.detach(), indices, starts, False, 0, False, values)[0]


class _SparseProduct(Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: SparseMap) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(dense)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.times(gradients[0], transposed=True), None


class Corrections:
    """fc1(s) = Σₚ Wₚ·bₚ + Σₚ Wₚ·(f(s, p) − bₚ), where bₚ is the commonest features at place p.

    There is one entry for each term that is not zero, sorted by place. The background counts as
    one more state, after the real ones.
    """

    def __init__(self, grid: Ints, rows: int, channels: int) -> None:
        n_states, places = grid.shape
        background = np.array([np.bincount(column).argmax() for column in grid.T])
        grid = np.vstack([grid, background])
        differs = grid != background
        differs[-1] = True
        place, state = np.nonzero(differs.T)
        entries, real = np.arange(len(place)), state < n_states
        self._differences = SparseMap(
            np.concatenate([np.ones(len(place)), -np.ones(real.sum())]),
            np.concatenate([entries, entries[real]]),
            np.concatenate([grid[state, place], background[place[real]]]),
            (len(place), rows),
        )
        # Unsigned indices spare the compiled loops a check for negative ones.
        self.entries = kernels.Entries(
            place.astype(np.uint32), state.astype(np.uint32), n_states, (0,) * channels
        )
        self.unit_shape = places, channels
        self.gradient: kernels.Gradient

    def __call__(
        self, table: Tensor, fc1: nn.Linear, dormancy: Dormancy | None
    ) -> tuple[Tensor, Tensor]:
        """The units that are on in some state, and their activations: units × states."""
        weight = fc1.weight.detach().numpy().reshape(-1, *self.unit_shape)
        differences, bias = self._differences(table), fc1.bias.detach().numpy()
        rows = differences.detach().numpy()
        if dormancy:
            units, sums = dormancy.weighted_sums(self.entries, rows, weight, bias)
        else:
            units = np.arange(len(bias))
            sums = kernels.weighted_sums(self.entries, rows, weight, units)
        parts = self, rows, weight, *kernels.rectified(sums, bias, units)
        return _Rectified.apply(differences, fc1.bias, parts)  # type: ignore[no-untyped-call, no-any-return]


class _Rectified(Function):
    """Ties the activations that the kernels have computed to `differences` and `bias`."""

    @staticmethod
    def forward(
        ctx: Any, differences: Tensor, bias: Tensor, parts: tuple[Any, ...]
    ) -> tuple[Tensor, Tensor]:
        ctx.parts = parts
        *_, active, activations = parts
        return torch.from_numpy(active), torch.from_numpy(activations)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        owner, rows, weight, active, activations = ctx.parts
        by_row, by_state = kernels.backward(
            owner.entries, weight, active, activations, gradients[1].contiguous().numpy()
        )
        owner.gradient = kernels.Gradient(owner.entries, rows, active, by_state)
        by_bias = np.zeros(len(weight), np.float32)
        by_bias[active] = by_state[:, -1]
        return torch.from_numpy(by_row), torch.from_numpy(by_bias), None


def _distinct_pixels(pixels: Floats) -> tuple[Floats, Ints]:
    """The distinct vectors along the last axis, and which of them each place holds."""
    ids = np.zeros(pixels.shape[:-1], np.int64)
    for channel in np.moveaxis(pixels, -1, 0):
        levels = np.unique(channel)
        ids = ids * len(levels) + np.searchsorted(levels, channel)
        ids = np.searchsorted(np.unique(ids), ids)
    values = np.zeros((ids.max() + 1, pixels.shape[-1]), np.float32)
    values[ids] = pixels
    return values, ids


def _window_sums(windows: Ints, rows: int) -> SparseMap:
    window, place = np.nonzero(windows != PADDING)
    columns = (windows[window, place] - 1) * KERNEL**2 + place
    return SparseMap(np.ones(len(window)), window, columns, (len(windows), rows * KERNEL**2))
