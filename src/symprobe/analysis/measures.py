"""Descriptive measures of a relation in a layer. Each gives (similarity, baseline)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from symprobe.analysis.decoding import equivariance_fit, information_bound
from symprobe.analysis.design import Design
from symprobe.analysis.geometry import Geometry, double_centred
from symprobe.analysis.relation import UNLABELLED
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import Measure
from symprobe.support.types import Floats, Ints

SHUFFLES = 5


def measure(
    name: Measure, code: Geometry, design: Design, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """(similarity, baseline) for each relation that the measure applies to.

    The baseline of a measure on pairs is its mean over all pairs. That of the others is their
    value for shuffled states.
    """
    relations = [relation for relation, test in design.tests.items() if test.related.any()]
    if name in PAIRWISE:
        values = design.pairs.of(PAIRWISE[name](code))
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
            scores = [kernel_alignment(code.gram, _label_kernel(labels[o])) for o in orders]
        elif name == "information":
            scores = [information_bound(code.cosine, labels[order], rng) for order in orders]
        elif (image := state_map(design.space, relation)) is not None:
            scores = [equivariance_fit(code.vectors[order], image, rng) for order in orders[:2]]
        else:
            continue
        results[relation] = scores[0], float(np.mean(scores[1:]))
    return results


def correlation(code: Geometry) -> Floats:
    """Pearson's r across units, with no centring across states."""
    rows = code.activations - code.activations.mean(axis=1, keepdims=True, dtype=np.float64)
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    rows = rows / np.where(norms > 0, norms, np.inf)
    return np.asarray(rows @ rows.T)


def euclidean(code: Geometry) -> Floats:
    """Distance, in units of the states' root-mean-square distance from their mean."""
    squares = np.diagonal(code.gram)
    return np.asarray(np.sqrt((squares[:, None] + squares - 2 * code.gram).clip(0)))


PAIRWISE: dict[str, Callable[[Geometry], Floats]] = {
    "cosine": lambda code: code.cosine,
    "correlation": correlation,
    "euclidean": euclidean,
}


def linear_cka(first: ArrayLike, second: ArrayLike) -> float:
    """Linear centred kernel alignment (Kornblith et al. 2019) of two arrays with matching rows."""
    return kernel_alignment(Geometry(np.asarray(first)).gram, Geometry(np.asarray(second)).gram)


def kernel_alignment(first: Floats, second: Floats) -> float:
    """⟨K, L⟩ / (‖K‖·‖L‖) for the doubly centred K and L."""
    first, second = double_centred(first), double_centred(second)
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second) / size) if size else np.nan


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
