"""The distinct receptive fields of a task's observations, and the convolutions on them."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from symprobe.agents.fast.convolution import Windows, distinct_rows
from symprobe.agents.fast.dense import Dense
from symprobe.settings.training import CHANNELS, KERNEL
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.tasks.finite.observations import Scenes

CONV1, CONV2 = "convolutions.conv1", "convolutions.conv2"


class Grids(NamedTuple):
    """Which row of a table each state has at each place. Row 0 is zeros, as around an image.

    That is the `background`'s row, height × width, except that `state[i]` has `row[i]` at the flat
    index `place[i]`.
    """

    background: Ints
    state: Ints
    place: Ints
    row: Ints


class Features:
    """The table of fc1's distinct inputs at a place: conv2's outputs, or else the pixels.

    Attributes:
        grids: Where each state has which row of that table.
    """

    def __init__(self, scenes: Scenes, stride: int) -> None:
        self._pixels, shared, own = _tabulate(scenes.background, scenes.pixel)
        shape = scenes.shape[1:] if scenes.are_images else (1, -1)
        self.grids = Grids(shared.reshape(shape), scenes.state, scenes.place, own)
        self.channels = CHANNELS[-1] if scenes.are_images else 1
        if scenes.are_images:
            patches, self.grids = _window_grids(self.grids, stride)
            self._patches = self._pixels[patches].swapaxes(1, 2).reshape(len(patches), -1)
            windows, self.grids = _window_grids(self.grids, stride)
            self._windows = Windows(windows, len(patches))

    def forward(self, layers: Mapping[str, Dense]) -> list[Floats]:
        """The table of each convolution. The last is fc1's input."""
        if CONV1 not in layers:
            return [self._pixels]
        first = layers[CONV1].rectified(self._patches)
        first[0] = 0
        second = self._windows.forward(first, _kernel(layers[CONV2]), layers[CONV2].bias)
        second[0] = 0
        return [first, second]

    def backward(self, layers: Mapping[str, Dense], tables: list[Floats], by_table: Floats) -> None:
        if CONV1 not in layers:
            return
        (first, second), conv2 = tables, layers[CONV2]
        by_first, by_kernel, conv2.by_bias[:] = self._windows.backward(
            first, _kernel(conv2), second, by_table, to_table=True
        )
        conv2.by_weight[:] = by_kernel.reshape(-1, self.channels).T
        layers[CONV1].backward(self._patches, first, by_first)


def _kernel(convolution: Dense) -> Floats:
    """Its weights as inputs × offsets × outputs."""
    return convolution.weight.T.copy().reshape(-1, KERNEL**2, len(convolution.bias))


def _window_grids(grids: Grids, stride: int) -> tuple[Ints, Grids]:
    """The table of a convolution's distinct windows × 9 rows of `grids`, and where they are."""
    views = sliding_window_view(np.pad(grids.background, 1), (KERNEL, KERNEL))[::stride, ::stride]
    height, width = views.shape[:2]
    shared = views.reshape(height * width, -1).astype(np.int32)

    # Each difference falls into up to nine windows, at another position in each.
    y, x = np.divmod(grids.place, grids.background.shape[1])
    keys, rows = [], []
    for down, right in product(range(KERNEL), repeat=2):
        (top, off_y), (left, off_x) = divmod(y + 1 - down, stride), divmod(x + 1 - right, stride)
        hit = (off_y == 0) & (off_x == 0) & (top >= 0) & (left >= 0)
        hit &= (top < height) & (left < width)
        keys.append(grids.state[hit] * len(shared) + top[hit] * width + left[hit])
        rows.append(grids.row[hit])
    touched = np.unique(np.concatenate(keys))
    state, place = np.divmod(touched, len(shared))
    own = shared[place]
    for position, (key, row) in enumerate(zip(keys, rows, strict=True)):
        own[touched.searchsorted(key), position] = row

    windows, shared_rows, own_rows = _tabulate(shared, own)
    return windows, Grids(shared_rows.reshape(height, width), state, place, own_rows)


def _tabulate(shared: Array, own: Array) -> tuple[Array, Ints, Ints]:
    """A row of zeros and then the distinct rows of both, and where in that each of theirs is."""
    distinct, index = distinct_rows(np.vstack([shared, own]))
    return np.pad(distinct, ((1, 0), (0, 0))), index[: len(shared)] + 1, index[len(shared) :] + 1
