"""The distinct receptive fields of a task's observations, found without drawing them in full."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from symprobe.agents.shapes import KERNEL
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.tasks.finite.pixels import Scenes


class Grids(NamedTuple):
    """Which row of a table each state has at each place. Row 0 is zeros, as around an image.

    That is the `background`'s row, height × width, except that `state[i]` has `row[i]` at the flat
    index `place[i]`.
    """

    background: Ints
    state: Ints
    place: Ints
    row: Ints


def pixel_grids(scenes: Scenes) -> tuple[Floats, Grids]:
    """The table of distinct pixels × channels, and where they are."""
    pixels, shared, own = _tabulate(scenes.background, scenes.pixel)
    shape = scenes.shape[1:] if scenes.are_images else (1, -1)
    return pixels, Grids(shared.reshape(shape), scenes.state, scenes.place, own)


def window_grids(grids: Grids, stride: int) -> tuple[Ints, Grids]:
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
    rows = np.vstack([shared, own])
    numbers = pd.DataFrame(rows).groupby(list(range(rows.shape[1])), sort=False).ngroup()
    index = numbers.to_numpy() + 1
    table = np.zeros((index.max() + 1, rows.shape[1]), rows.dtype)
    table[index] = rows
    return table, index[: len(shared)], index[len(shared) :]
