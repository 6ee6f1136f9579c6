"""Regressors over pairs of states, each the likeness that some family of codes would give.

`landmarks` always holds the same quantity as the first argument, in the terrain's landmarks.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial.distance import pdist

from symprobe.analysis.pairs import Pairs
from symprobe.support.types import Array, Floats, Ints

MAX_CROSSED_LABELS = 8
TUNING_WIDTHS = (0.01, 0.025, 0.06, 0.15, 0.4)  # as shares of the range
SATURATION_GAINS = (3.0, 100.0)
FIELD_WIDTHS = (0.3, 0.6, 0.15)  # as shares of the mean distance; small tasks use the first few
FAINTEST = 50.0  # a squared distance in widths. Beyond it lie denormal numbers, which are slow.


def gaussian(distances: Array, width: float) -> Array:
    exponent = np.square(distances, dtype=np.float32)
    exponent *= np.float32(-0.5 / width**2)
    return np.asarray(np.exp(exponent.clip(-FAINTEST / 2, 0, out=exponent), out=exponent))


def splines(distances: Floats, knots: int) -> Iterator[Array]:
    """A piecewise linear basis, with its knots closest together where tuning curves are steep."""
    scaled = (distances / (distances.max() or 1.0)).astype(np.float32)
    ordered = np.sort(scaled)
    positive = ordered[np.searchsorted(ordered, np.float32(1e-6), side="right") :]
    if len(positive):
        ranks = ((len(positive) - 1) * np.geomspace(0.01, 1, knots)).astype(np.int64)
        for knot in np.unique(positive[ranks]):
            yield np.minimum(scaled, knot) / knot


def inner(features: Array, pairs: Pairs) -> Array:
    """The inner products of a wide linear layer on (states, k) features."""
    centred = features - features.mean(axis=0)
    centred /= max(centred.max(), -centred.min()) or 1.0
    centred = centred.astype(np.float32, copy=False)
    return pairs.of(centred @ centred.T)


def distances_between(features: Floats, pairs: Pairs) -> Floats:
    """Euclidean distances. Many features go through one matrix product, which is far faster."""
    if features.shape[1] <= 16:
        return np.asarray(pdist(features))
    products = features @ features.T
    squares = np.diagonal(products)
    return np.asarray(np.sqrt(pairs.of(squares[:, None] + squares - 2 * products).clip(0)))


def fields(distances: Floats, count: int, pairs: Pairs) -> Iterator[Array]:
    """Place fields on every landmark, from (states, landmarks). Near walls, distance is off."""
    relative = (distances / (distances.mean() or 1.0)).astype(np.float32)
    for width in FIELD_WIDTHS[:count]:
        yield inner(gaussian(relative, width), pairs)


def tuning(quantity: Floats, landmarks: Floats, pairs: Pairs) -> Iterator[Array]:
    """Cells that each prefer the (states,) quantity of one landmark, with several widths."""
    preferred, counts = np.unique(landmarks, return_counts=True)
    gaps = ((quantity[:, None] - preferred) / (np.ptp(preferred) or 1.0)).astype(np.float32)
    for width in TUNING_WIDTHS:
        yield inner(gaussian(gaps, width) * np.sqrt(counts, dtype=np.float32), pairs)


def ramps(features: Array, landmarks: Array, pairs: Pairs) -> Array:
    """The inner products that a wide, untrained ReLU layer on these features would have.

    This is the arc-cosine kernel (Cho and Saul 2009), with a constant feature for the bias.
    """
    centre, spread = landmarks.mean(axis=0), np.sqrt(landmarks.var(axis=0).mean()) or 1.0
    inputs = np.column_stack([(features - centre) / spread, np.ones(len(features))])
    inputs = inputs.astype(np.float32)
    norms = np.linalg.norm(inputs, axis=1)
    sizes = pairs.of(np.outer(norms, norms))
    cosine = (pairs.of(inputs @ inputs.T) / sizes).clip(-1, 1)
    sine = np.sqrt((1 - cosine) * (1 + cosine))
    kernel = sizes * (sine + np.arctan2(sine, -cosine) * cosine)
    return np.asarray(kernel / kernel.max())


def saturations(features: Floats, landmarks: Floats, pairs: Pairs) -> Iterator[Array]:
    """Likewise for layers that saturate, as tanh does: the arcsine kernel (Williams 1997)."""
    centred = (features - landmarks.mean(axis=0)) / (np.sqrt(landmarks.var(axis=0).sum()) or 1.0)
    for gain in SATURATION_GAINS:
        shrunk = centred / np.sqrt(1 / gain + (centred**2).sum(axis=1, keepdims=True))
        yield np.arcsin(pairs.of(shrunk @ shrunk.T).astype(np.float32).clip(-1, 1))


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
