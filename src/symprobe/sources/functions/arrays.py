"""Arrays and dicts of arrays, on their way into a network and out of it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array

WIDE = 16_384  # units, above which a layer's maps of a picture are averaged


def each(function: Callable[[Array], Any], observations: Any) -> Any:
    """Applied to an array, or to every array of a dict."""
    if isinstance(observations, dict):
        return {key: each(function, part) for key, part in observations.items()}
    return function(observations)


def rows_of(observations: Any, rows: Any) -> Any:
    return each(lambda part: part[rows], observations)


def count_of(observations: Any) -> int:
    if isinstance(observations, dict):
        return count_of(next(iter(observations.values())))
    return len(observations)


def unflattened(space: spaces.Space[Any], rows: Array) -> Any:
    """From (rows, flat) to an array of the space's observations, or a dict of such arrays."""
    if not isinstance(space, spaces.Dict):
        return np.array([spaces.unflatten(space, row) for row in rows])
    ends = np.cumsum([spaces.flatdim(part) for part in space.values()])
    pieces = np.split(rows, ends[:-1], axis=1)
    return {key: unflattened(space[key], piece) for key, piece in zip(space, pieces, strict=True)}


def flattened(observations: Any) -> Array:
    if not isinstance(observations, dict):
        return np.asarray(observations)
    parts = [flattened(part) for part in observations.values()]
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def as_array(part: Any) -> Array:
    """A copy in NumPy, from torch, JAX or any other library. Half precision becomes single."""
    if hasattr(part, "detach"):
        part = part.detach().cpu()
        part = (part.float() if part.is_floating_point() and part.itemsize < 4 else part).numpy()
    array = np.array(part)
    return array.astype(np.float32) if "float16" in array.dtype.name else array


def numbered(names: Iterable[str]) -> Iterator[str]:
    """
    >>> list(numbered(["relu", "fc", "relu"]))
    ['relu', 'fc', 'relu#2']
    """
    uses = Counter[str]()
    for name in names:
        uses[name] += 1
        yield name if uses[name] == 1 else f"{name}#{uses[name]}"


def coarse(layer: Array) -> Array:
    """Wide maps (rows, channels, height, width) as their means over the cells of a grid.

    Flips and quarter turns move the cells onto each other, so an equivariant layer stays so.

    >>> coarse(np.ones((2, 1024, 14, 14))).shape
    (2, 1024, 4, 4)
    """
    if layer.ndim != 4 or layer[0].size <= WIDE:
        return layer
    cells = max(int(np.sqrt(WIDE / layer.shape[1])), 2)

    def means(size: int) -> Array:
        edges, places = np.linspace(0, size, min(cells, size) + 1)[:, None], np.arange(size)
        overlap = (np.minimum(edges[1:], places + 1) - np.maximum(edges[:-1], places)).clip(0)
        return np.asarray(overlap / overlap.sum(axis=1, keepdims=True), np.float32)

    return np.asarray(means(layer.shape[2]) @ layer @ means(layer.shape[3]).T)
