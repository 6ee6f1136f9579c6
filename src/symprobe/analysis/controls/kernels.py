"""Kernels: the inner products between states that a wide layer of some kind would have."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from symprobe.analysis.relation import classes_of
from symprobe.support.arrays import Array, Floats, Ints

FAINTEST = -25.0  # an exponent. Beyond it lie denormal numbers, which are slow.
MOST_CENTRES = 2_000
TUNING_WIDTHS = (0.03, 0.1, 0.3)  # as shares of the largest distance
# A ReLU with little bias is linear plus an absolute value, which no negation changes.
OTHER_BIASES = (0.05, 0.4, 2.5)


def centres(rows: Ints, count: int) -> Ints:
    """The states that fields are centred on: all `count` of them, or among very many the `rows`."""
    return np.arange(count) if count <= MOST_CENTRES else rows


def same(labels: Ints) -> Array:
    """A random pattern for each label, and for each unlabelled state."""
    classes = classes_of(labels)
    return np.asarray(classes[:, None] == classes, np.float32)


def linear(features: Array) -> Array:
    """Random mixtures of (states, k) features."""
    centred = features - features.mean(axis=0)
    centred = (centred / (np.abs(centred).max() or 1.0)).astype(np.float32)
    return np.asarray(centred @ centred.T)


def gaussian(distances: Array, width: float) -> Array:
    """Cells with bell-shaped tuning, whose preferences are spread evenly and beyond the states."""
    exponent = np.square(distances / width, dtype=np.float32) * np.float32(-0.5)
    return np.asarray(np.exp(exponent.clip(FAINTEST)))


def fields(distances: Array, width: float) -> Array:
    """Likewise, from (states, centres), for cells that each prefer one of the centres."""
    return linear(gaussian(distances, width))


def rectified(features: Array, bias: float = 1.0) -> Array:
    """An untrained ReLU layer: the arc-cosine kernel (Cho and Saul 2009).

    Args:
        bias: The size of its biases, beside that of a typical state's input.
    """
    products = linear(features).astype(float)
    products += bias**2 * (np.diagonal(products).mean() or 1.0)
    norms = np.sqrt(np.diagonal(products))
    sizes = np.outer(norms, norms)
    cosine = (products / sizes).clip(-1, 1)
    return np.asarray(sizes * (np.sqrt(1 - cosine**2) + np.arccos(-cosine) * cosine))


def distances_between(features: Array) -> Floats:
    """Euclidean. Many features go through one matrix product, which is far faster."""
    if features.shape[1] <= 16:
        return np.asarray(cdist(features, features))
    centred = features - features.mean(axis=0, dtype=float)
    products = centred @ centred.T
    squares = np.diagonal(products)
    return np.asarray(np.sqrt((squares[:, None] + squares - 2 * products).clip(0)))


def tuned(features: Array, widths: Sequence[float] = TUNING_WIDTHS) -> Iterator[Array]:
    """The usual codes for (states,) or (states, k) quantities: linear, rectified and tuned."""
    features = features.reshape(len(features), -1)
    distances = distances_between(features)
    if largest := distances.max():
        yield linear(features)
        yield rectified(features)
        yield from (gaussian(distances, width * largest) for width in widths)
