"""Regressors over pairs of states, each the likeness that some family of codes would give."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial.distance import pdist

from symprobe.analysis.pairs import Pairs
from symprobe.support.types import Array, Floats, Ints

MAX_CROSSED_LABELS = 8
TUNING_WIDTHS = (0.01, 0.025, 0.06, 0.15, 0.4)  # as shares of the range
SATURATION_GAINS = (3.0, 100.0)
KNOT_SAMPLE = 200_000
FIELD_WIDTHS = (0.3, 0.6, 0.15)  # as shares of the mean distance; small tasks use the first few


def splines(distances: Floats, knots: int) -> Iterator[Array]:
    """A piecewise linear basis, with its knots closest together where tuning curves are steep."""
    sample = distances[:: math.ceil(len(distances) / KNOT_SAMPLE)]
    positive = sample[sample > 1e-6 * sample.max()]
    if len(positive):
        for knot in np.unique(np.quantile(positive, np.geomspace(0.01, 1, knots), method="lower")):
            yield (np.minimum(distances, knot) / knot).astype(np.float32)


def inner(features: Floats, pairs: Pairs) -> Array:
    """The inner products of a wide linear layer on (states, k) features."""
    centred = features - features.mean(axis=0)
    centred = centred / (np.abs(centred).max() or 1.0)
    return pairs.of(centred @ centred.T).astype(np.float32)


def distances_between(features: Floats, pairs: Pairs) -> Floats:
    """Euclidean distances. Many features go through one matrix product, which is far faster."""
    if features.shape[1] <= 16:
        return np.asarray(pdist(features))
    products = features @ features.T
    squares = np.diagonal(products)
    return np.asarray(np.sqrt(pairs.of(squares[:, None] + squares - 2 * products).clip(0)))


def fields(distances: Floats, count: int, pairs: Pairs) -> Iterator[Array]:
    """Place fields on every landmark, from (states, landmarks). Near walls, distance is off."""
    typical = distances.mean() or 1.0
    for width in FIELD_WIDTHS[:count]:
        yield inner(np.exp(-0.5 * (distances / (width * typical)) ** 2), pairs)


def tuning(quantity: Floats, landmarks: slice, pairs: Pairs) -> Iterator[Array]:
    """Cells that each prefer the (states,) quantity of one landmark, with several widths."""
    gaps = np.abs(quantity[:, None] - quantity[landmarks]) / (np.ptp(quantity) or 1.0)
    for width in TUNING_WIDTHS:
        yield inner(np.exp(-0.5 * (gaps / width) ** 2), pairs)


def ramps(features: Floats, pairs: Pairs) -> Array:
    """The inner products that a wide, untrained ReLU layer on these features would have.

    This is the arc-cosine kernel (Cho and Saul 2009), with a constant feature for the bias.
    """
    centred = features - features.mean(axis=0)
    inputs = np.column_stack([centred / (centred.std() or 1.0), np.ones(len(features))])
    norms = np.linalg.norm(inputs, axis=1)
    sizes = pairs.of(np.outer(norms, norms))
    angle = np.arccos((pairs.of(inputs @ inputs.T) / sizes).clip(-1, 1))
    kernel = sizes * (np.sin(angle) + (np.pi - angle) * np.cos(angle))
    return np.asarray(kernel / kernel.max(), dtype=np.float32)


def saturations(features: Floats, pairs: Pairs) -> Iterator[Array]:
    """Likewise for layers that saturate, as tanh does: the arcsine kernel (Williams 1997)."""
    centred = features - features.mean(axis=0)
    products = centred @ centred.T / ((centred**2).sum(axis=1).mean() or 1.0)
    for gain in SATURATION_GAINS:
        sizes = np.sqrt(1 / gain + np.diagonal(products))
        yield np.arcsin(pairs.of(products / sizes / sizes[:, None]).clip(-1, 1)).astype(np.float32)


def products(place: Floats, pairs: Pairs) -> Iterator[Array]:
    """Span the inner products of every code that is linear in a few coordinates."""
    if place.shape[1] <= 4:
        for one, other in combinations_with_replacement(place.T, 2):
            yield inner((one + other)[:, None], pairs)


def crossed(labels: Ints, pairs: Pairs) -> list[Array]:
    """An indicator for each unordered pair of labels, if there are few enough."""
    count = len(np.unique(labels))
    if count > min(MAX_CROSSED_LABELS, pairs.n // 3):
        return []
    blocks = pairs.blocks(labels)
    return [blocks == block for block in range(count * (count + 1) // 2)]
