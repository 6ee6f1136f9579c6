"""Find the distinct patches of a batch of images, so that each is convolved only once.

Most of a maze or an Atari screen is background, so most patches are copies of each other.
"""

import numpy as np
from numba import njit

from symprobe.support.arrays import Array, Ints
from symprobe.support.compiling import CAN_CACHE

TILE = 4  # pixels: the first convolution's stride, and the bytes in a uint32


def distinct_tiles(frames: Array) -> tuple[Array, Ints]:
    """Cut uint8 images (batch, channel, y, x) into 4×4 tiles.

    Returns the distinct tiles (tile, channel, 4, 4) and each place's tile (batch, y/4, x/4).
    """
    words = np.ascontiguousarray(frames).view(np.uint32)
    tiles, grid = _distinct_rows(_tile_rows(words))
    batch, channels, height, width = frames.shape
    return (
        tiles.view(np.uint8).reshape(-1, channels, TILE, TILE),
        grid.reshape(batch, height // TILE, width // TILE),
    )


def distinct_windows(grid: Ints, size: int, stride: int) -> tuple[Ints, Ints]:
    """Slide a window over grids of ids (batch, y, x).

    Returns the distinct windows (window, size²) and each place's window (batch, y', x').
    """
    rows = _window_rows(grid, size, stride)
    windows, places = _distinct_rows(rows.reshape(-1, size * size))
    return windows.astype(np.int64), places.reshape(rows.shape[:3])


@njit(cache=CAN_CACHE)
def _tile_rows(words: Array) -> Array:
    batch, channels, height, columns = words.shape
    rows = np.empty((batch, height // TILE, columns, channels * TILE), np.uint32)
    for image in range(batch):
        for channel in range(channels):
            for y in range(height):
                source, target = words[image, channel, y], rows[image, y // TILE]
                slot = channel * TILE + y % TILE
                for x in range(columns):
                    target[x, slot] = source[x]
    return rows.reshape(-1, channels * TILE)


@njit(cache=CAN_CACHE)
def _window_rows(grid: Array, size: int, stride: int) -> Array:
    batch, height, width = grid.shape
    shape = (batch, (height - size) // stride + 1, (width - size) // stride + 1, size * size)
    rows = np.empty(shape, np.uint32)
    for image in range(batch):
        for y in range(shape[1]):
            for dy in range(size):
                source, target = grid[image, y * stride + dy], rows[image, y]
                for dx in range(size):
                    for x in range(shape[2]):
                        target[x, dy * size + dx] = source[x * stride + dx]
    return rows


@njit(cache=CAN_CACHE)
def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    """`np.unique(rows, axis=0, return_inverse=True)` by hashing, in order of appearance."""
    n_rows = len(rows)
    bits = int(np.log2(n_rows)) + 2
    table = np.full(1 << bits, -1, np.int32)
    first = np.empty(n_rows, np.int64)
    ids = np.empty(n_rows, np.int64)
    found = 0
    for row in range(n_rows):
        if row and _same(rows, row, row - 1):
            ids[row] = ids[row - 1]
            continue
        code = np.uint64(0)
        for column in range(rows.shape[1]):
            code = (code + np.uint64(rows[row, column])) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(code >> np.uint64(64 - bits))
        while table[slot] >= 0 and not _same(rows, row, first[table[slot]]):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], first[found] = found, row
            found += 1
        ids[row] = table[slot]
    return rows[first[:found]], ids


@njit(cache=CAN_CACHE, inline="always")
def _same(rows: Array, one: int, other: int) -> bool:
    difference = 0
    for column in range(rows.shape[1]):
        difference |= rows[one, column] ^ rows[other, column]
    return difference == 0
