"""Descriptive measures of a relation in a layer. Each gives (similarity, baseline)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from symprobe.analysis.decoding import equivariance_fit, information_bound
from symprobe.analysis.design import Design
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.pairs import FixedEffects, Pairs
from symprobe.analysis.relation import UNLABELLED, Relation, classes_of
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import Measure
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Floats, Ints

SHUFFLES = 5


def measure(
    name: Measure, geometry: Geometry, design: Design, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """(similarity, baseline) for each relation that the measure applies to.

    The baseline of a measure on pairs is its mean over all pairs. That of the others is their
    value for shuffled states.
    """
    relations = [relation for relation, test in design.tests.items() if test.related.any()]
    if name in PAIRWISE:
        values = design.pairs.of(PAIRWISE[name](geometry))
        baseline = float(values.mean())
        return {r: (float(values[design.tests[r].related].mean()), baseline) for r in relations}

    results = {}
    for relation in relations:
        rng = np.random.default_rng(seed)
        orders = [
            np.arange(design.pairs.n),
            *(rng.permutation(design.pairs.n) for _ in range(SHUFFLES)),
        ]
        labels = design.space.relations[relation]
        if name == "cka":
            scores = [kernel_alignment(geometry.gram, _label_kernel(labels[o])) for o in orders]
        elif name == "information":
            scores = [information_bound(geometry.cosine, labels[order], rng) for order in orders]
        elif (image := state_map(design.space, relation)) is not None:
            scores = [equivariance_fit(geometry.vectors[order], image, rng) for order in orders[:2]]
        else:
            continue
        results[relation] = scores[0], float(np.mean(scores[1:]))
    return results


def variance_shares(geometry: Geometry, design: Design, relation: Relation) -> dict[str, float]:
    """The variance between values, between classes of one value, and within those classes."""
    total = float(np.trace(geometry.gram))
    if relation.points is not None or total <= 0:
        return {}

    def between(groups: Ints) -> float:
        members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        sums = (members @ geometry.gram)[groups, np.arange(len(groups))]
        return float((sums / np.bincount(groups)[groups]).sum()) / total

    cells = np.unique([design.strata, classes_of(relation.labels)], axis=1, return_inverse=True)[1]
    values, classes = between(design.strata), between(cells)
    return {
        "between_values": values,
        "between_classes": classes - values,
        "within_classes": 1 - classes,
    }


def correlation(geometry: Geometry) -> Floats:
    """Pearson's r across units, with no centring across states."""
    rows = geometry.activations - geometry.activations.mean(axis=1, keepdims=True, dtype=np.float64)
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    rows = rows / np.where(norms > 0, norms, np.inf)
    return np.asarray(rows @ rows.T)


def euclidean(geometry: Geometry) -> Floats:
    """Distance, in units of the states' root-mean-square distance from their mean."""
    squares = np.diagonal(geometry.gram)
    return np.asarray(np.sqrt((squares[:, None] + squares - 2 * geometry.gram).clip(0)))


PAIRWISE: dict[str, Callable[[Geometry], Floats]] = {
    "cosine": lambda geometry: geometry.cosine,
    "correlation": correlation,
    "euclidean": euclidean,
}


def linear_cka(first: ArrayLike, second: ArrayLike) -> float:
    """Linear centred kernel alignment (Kornblith et al. 2019) of two arrays with matching rows.

    It uses the unbiased estimator of Song et al. (2012), so unrelated arrays give about 0 however
    wide they are.

    Args:
        first: (rows, ...), with at least 4 rows.
        second: The same rows, with any number of columns.
    """
    first, second = np.asarray(first), np.asarray(second)
    if len(first) != len(second) or len(first) < 4:
        raise SymprobeError(
            f"CKA needs the same rows, at least 4, on both sides: {len(first)} and {len(second)}."
        )
    return kernel_alignment(Geometry(first).gram, Geometry(second).gram)


def kernel_alignment(first: Floats, second: Floats) -> float:
    """The cosine of two Gram matrices' pairs, once a term for each row is taken out."""
    pairs = Pairs(len(first))
    row_terms = FixedEffects(pairs, np.zeros(pairs.n, np.int64))
    first, second = row_terms.remove(pairs.of(first)), row_terms.remove(pairs.of(second))
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size > 1e-12 else np.nan


def state_map(space: StateSpace, relation: str) -> Ints | None:
    """Where the relation's symmetry sends each state. Classes of two imply a swap."""
    if maps := space.relation(relation).maps:
        return maps[0]
    partners = _label_kernel(space.relations[relation]) - np.eye(len(space.states))
    if partners.sum(axis=1).max() > 1:
        return None
    return np.where(partners.any(axis=1), partners.argmax(axis=1), -1)


def _label_kernel(labels: Ints) -> Floats:
    same = (labels[:, None] == labels) & (labels != UNLABELLED)
    return np.asarray(np.maximum(same, np.eye(len(labels))))
