"""What could imitate a relation, as regressors over pairs of states."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist, pdist

from symprobe.analysis.pairs import Pairs
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace, value_levels
from symprobe.support.types import Array, Floats, Ints

MAX_KNOTS = 10
MAX_CROSSED_LABELS = 8
MAX_LANDMARKS = 500
VALUE_BINS = 12
FIELD_WIDTHS = (0.3, 0.6, 0.15)  # as shares of the mean distance; small tasks use the first few


def control_columns(space: StateSpace, pairs: Pairs) -> dict[str, list[Array]]:
    """The regressors of each confound. Those of the other relations come from `rival_columns`."""
    knots = int(np.clip(pairs.n // 4, 2, MAX_KNOTS))
    columns: dict[str, list[Array]] = {}
    if space.value is not None:
        # Exact levels need no columns: they are fixed effects.
        gaps = pdist(space.value[:, None]) if space.continuous_value else None
        columns["value"] = [] if gaps is None else [*_splines(gaps, knots)]
    landmarks = slice(None, None, math.ceil(pairs.n / MAX_LANDMARKS))
    if space.place is not None:
        columns["place"] = [
            *_splines(pdist(space.place), knots),
            *_fields(cdist(space.place, space.place[landmarks]), knots, pairs),
            *_products(space.place, pairs),
            _ramps(space.place, pairs),
        ]
    if space.links is not None:
        distances = path_distances(space)
        columns["path"] = [
            *_splines(pairs.of(distances), knots),
            *_fields(distances[:, landmarks], knots, pairs),
            _inner(distances[:, landmarks], pairs),
        ]
    for name, control in space.controls.items():
        if control.dtype.kind == "f":
            scores = control.reshape(pairs.n, -1)
            columns[name] = [
                *_splines(pdist(scores), knots // 2),
                _inner(scores, pairs),
                _ramps(scores, pairs),
            ]
        else:
            columns[name] = [pairs.related(control), *_crossed(control, pairs)]
    for name, bases in space.profiles.items():
        columns[name] = [_inner(basis, pairs) for basis in bases]
    return columns


def rival_columns(relation: Relation, space: StateSpace, pairs: Pairs) -> dict[str, list[Array]]:
    """A relation's `indicator`, and what else it needs as a control: `alone` and `with value`."""
    related = pairs.of_relation(relation)
    columns: dict[str, list[Array]] = {"indicator": [related], "alone": [], "with value": []}
    if relation.is_action:
        columns["alone"] = _crossed(relation.labels, pairs)
        if space.value is not None:
            columns["with value"] = [related & pairs.related(strata(space))]
    return columns


def strata(space: StateSpace) -> Ints:
    """The levels of value, or bins of neighbouring levels if it is continuous."""
    if space.value is None:
        return np.zeros(len(space.states), dtype=np.int64)
    levels = value_levels(space.value)
    if not space.continuous_value:
        return levels
    bins = int(np.clip(len(levels) // 10, 1, VALUE_BINS))
    return np.searchsorted(np.quantile(levels, np.arange(1, bins) / bins), levels)


def path_distances(space: StateSpace) -> Floats:
    """Steps between states along links in either direction; unreachable counts as farthest."""
    nodes = space.graph_nodes
    # In batches, because the graph may be far larger than the states taken from it.
    batches = np.array_split(nodes, math.ceil(len(nodes) / 64))
    distances = np.vstack(
        [
            shortest_path(space.links, "D", False, unweighted=True, indices=b)[:, nodes]
            for b in batches
        ]
    )
    reachable = np.isfinite(distances)
    return np.where(reachable, distances, distances[reachable].max() + 1)


def _splines(distances: Floats, knots: int) -> Iterator[Array]:
    """A piecewise linear basis, with its knots closest together where tuning curves are steep."""
    sample = distances[:: math.ceil(len(distances) / 200_000)]
    positive = sample[sample > 1e-9 * sample.max()]
    if len(positive):
        for knot in np.unique(np.quantile(positive, np.geomspace(0.01, 1, knots), method="lower")):
            yield (np.minimum(distances, knot) / knot).astype(np.float32)


def _inner(features: Floats, pairs: Pairs) -> Array:
    centred = features - features.mean(axis=0)
    centred = centred / (np.abs(centred).max() or 1.0)
    return pairs.of(centred @ centred.T).astype(np.float32)


def _fields(distances: Floats, knots: int, pairs: Pairs) -> Iterator[Array]:
    """The inner products of place fields on every landmark. Near walls, distance alone is off."""
    typical = distances.mean() or 1.0
    for width in FIELD_WIDTHS[: knots // 3]:
        yield _inner(np.exp(-0.5 * (distances / (width * typical)) ** 2), pairs)


def _ramps(features: Floats, pairs: Pairs) -> Array:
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


def _products(place: Floats, pairs: Pairs) -> Iterator[Array]:
    """Span the inner products of every code that is linear in a few coordinates."""
    if place.shape[1] <= 4:
        for one, other in combinations_with_replacement(place.T, 2):
            yield _inner((one + other)[:, None], pairs)


def _crossed(labels: Ints, pairs: Pairs) -> list[Array]:
    """An indicator for each unordered pair of labels, if there are few enough."""
    count = len(np.unique(labels))
    if count > min(MAX_CROSSED_LABELS, pairs.n // 3):
        return []
    blocks = pairs.blocks(labels)
    return [blocks == block for block in range(count * (count + 1) // 2)]
