"""The measures that can be asked for beside the paper's. Each gives (similarity, baseline)."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from symprobe.analysis.controls.kernels import same
from symprobe.analysis.geometry.abstraction import ccgp, contexts_of, parallelism
from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.join import Join
from symprobe.analysis.relation import UNLABELLED, Pairs
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import MOST_TABULATED_STATES, Measure
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.support.tables.ids import paired

SHUFFLES = 5
ACROSS_CONTEXTS = {"ccgp": ccgp, "parallelism": parallelism}
MOST_DECODED_STATES = 256
FOLDS = 5
TEMPERATURES = (0.003, 0.01, 0.03, 0.1, 0.3)
PRIOR_SHARES = (0.01, 0.1, 0.5, 1.0)
RIDGES = np.logspace(-7, 1, 9)


class FurtherMeasures:
    """They look at every pair, so a sample stands in for very many states."""

    def __init__(self, space: StateSpace, join: Join, seed: int) -> None:
        self._whole, self._whole_join, self._seed = space, join, seed

    def __call__(
        self, name: Measure, activations: Array, relations: Sequence[str]
    ) -> dict[str, tuple[float, ...]]:
        """(similarity, baseline) for each relation that the measure applies to.

        The baseline of a measure on pairs is its mean over all pairs. That of the others is their
        value for shuffled states, or the mean of their null, whose 95th percentile then follows.
        """
        if name in ACROSS_CONTEXTS:
            return dict(self._across_contexts(name, activations, relations))
        geometry = self._join.geometry(activations)
        if name not in PAIRWISE:
            scores = {r: self._shuffled(name, geometry, r) for r in relations}
            return {r: (own[0], float(np.mean(own[1:]))) for r, own in scores.items() if own}
        pairs = Pairs(len(geometry))
        values = pairs.of(PAIRWISE[name](geometry))
        related = {r: pairs.of_relation(self._space.relation(r)) for r in relations}
        return {
            relation: (float(values[chosen].mean()), float(values.mean()))
            for relation, chosen in related.items()
            if chosen.any()
        }

    def _across_contexts(
        self, name: Measure, activations: Array, relations: Sequence[str]
    ) -> Iterator[tuple[str, tuple[float, ...]]]:
        join = self._whole_join.sampled(MOST_DECODED_STATES)
        space, (rows, state) = self._whole.take(join.states), join.rows
        for relation in relations:
            labels, contexts = space.relations[relation], contexts_of(space, relation)
            rng = np.random.default_rng(self._seed)
            scores = ACROSS_CONTEXTS[name](activations[rows], state, labels, contexts, rng)
            if len(scores):
                score, null = scores[0], scores[1:]
                yield relation, (score, null.mean(), float(np.quantile(null, 0.95)))

    def _shuffled(self, name: Measure, geometry: Geometry, relation: str) -> list[float]:
        """The score, and then those for shuffled states."""
        rng, count = np.random.default_rng(self._seed), len(geometry)
        orders = [np.arange(count), *(rng.permutation(count) for _ in range(SHUFFLES))]
        labels = self._space.relations[relation]
        if name == "cka":
            return [kernel_alignment(geometry.gram, same(labels[o])) for o in orders]
        if name == "information":
            return [information_bound(geometry.cosine, labels[order], rng) for order in orders]
        if (image := state_map(self._space, relation)) is None:
            return []
        return [equivariance_fit(geometry.vectors[order], image, rng) for order in orders[:2]]

    @cached_property
    def _join(self) -> Join:
        return self._whole_join.sampled(MOST_TABULATED_STATES)

    @cached_property
    def _space(self) -> StateSpace:
        return self._whole.take(self._join.states)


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
    "correlation": correlation,
    "euclidean": euclidean,
}


def linear_cka(first: ArrayLike, second: ArrayLike) -> float:
    """Linear centred kernel alignment (Kornblith et al. 2019) of two arrays with matching rows.

    It uses the unbiased estimator of Song et al. (2012), so unrelated arrays give about 0 however
    wide they are.

    Args:
        first: (rows, ...), with at least 4 rows.
        second: The same rows, with any number of columns. If both name their rows, as DataFrames
            and xarrays do, they are matched by those names.
    """
    first, second = paired(first, second)
    if len(first) != len(second) or len(first) < 4:
        raise SymprobeError(
            f"CKA needs the same rows, at least 4, on both sides: {len(first)} and {len(second)}."
        )
    return kernel_alignment(Geometry(first).gram, Geometry(second).gram)


def kernel_alignment(first: Floats, second: Floats) -> float:
    """The cosine of two Gram matrices' pairs, once a term for each row is taken out."""
    first, second = _without_row_terms(first), _without_row_terms(second)
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size > 1e-12 else np.nan


def _without_row_terms(gram: Floats) -> Floats:
    """(pairs,). What a constant and a term for each of the two rows leave of each product."""
    count, sums = len(gram), gram.sum(axis=1) - np.diagonal(gram)
    terms = (sums - sums.mean()) / max(count - 2, 1)
    return np.asarray(Pairs.of(gram - terms[:, None] - terms) - sums.mean() / (count - 1))


def state_map(space: StateSpace, relation: str) -> Ints | None:
    """Where the relation's symmetry sends each state. Classes of two imply a swap."""
    if maps := space.relation(relation).maps:
        return maps[0]
    partners = same(space.relations[relation]) - np.eye(len(space.states))
    if partners.sum(axis=1).max() > 1:
        return None
    return np.where(partners.any(axis=1), partners.argmax(axis=1), -1)


def information_bound(cosine: Floats, labels: Ints, rng: np.random.Generator) -> float:
    """A lower bound in bits: I(class; z) ≥ H(class) − E[−log₂ q(class | z)] for any decoder q.

    Ours is a soft vote of the other states, by cosine. Its two settings are chosen on one half of
    the states and scored on the other. States alone in their class cannot be decoded and are
    left out.
    """
    same = (labels[:, None] == labels) & (labels != UNLABELLED)
    kept = np.flatnonzero(same.sum(axis=1) > 1)
    same, cosine = same[np.ix_(kept, kept)], cosine[np.ix_(kept, kept)]
    np.fill_diagonal(cosine, -np.inf)
    prior = same.mean(axis=1)
    votes = [(softmax(cosine / t, axis=1) * same).sum(axis=1) for t in TEMPERATURES]
    gains = np.log2([(1 - share) * v / prior + share for v in votes for share in PRIOR_SHARES])
    half = rng.permutation(len(kept)) % 2 == 0
    held_out = sum(
        gains[gains[:, ~part].sum(axis=1).argmax(), part].sum() for part in (half, ~half)
    )
    return max(float(held_out) / len(kept), 0.0)


def equivariance_fit(vectors: Floats, image: Ints, rng: np.random.Generator) -> float:
    """Held-out R² of the ridge regression z(g·s) ≈ W·z(s), where g·s is `image[s]`.

    A state and its image share a fold, or the fit would have seen the answer in reverse.
    """
    moved = np.flatnonzero((image >= 0) & (image != np.arange(len(image))))
    if len(moved) < 2 * FOLDS:
        return np.nan
    orbit = np.unique(np.minimum(moved, image[moved]), return_inverse=True)[1]
    fold = rng.permutation(orbit.max() + 1)[orbit] % FOLDS
    inputs, targets = vectors[moved], vectors[image[moved]]
    error = 0.0
    for test in (fold == k for k in range(FOLDS)):
        error += ((targets[test] - _ridge(inputs[~test], targets[~test], inputs[test])) ** 2).sum()
    total = ((targets - targets.mean(axis=0)) ** 2).sum()
    return float(1 - error / total) if total else np.nan


def _ridge(inputs: Floats, targets: Floats, queries: Floats) -> Floats:
    """Ridge predictions, with the penalty chosen by generalised cross-validation."""
    input_mean, target_mean = inputs.mean(axis=0), targets.mean(axis=0)
    left, singular, right = np.linalg.svd(inputs - input_mean, full_matrices=False)
    loadings = left.T @ (targets - target_mean)
    explained = (loadings**2).sum(axis=1)
    beyond = max(((targets - target_mean) ** 2).sum() - explained.sum(), 0.0)

    penalties = RIDGES[:, None] * max(singular[0] ** 2, 1e-12)
    kept = singular**2 / (singular**2 + penalties)
    spare = len(inputs) - 1 - kept.sum(axis=1)
    penalty = penalties[np.argmin((beyond + (1 - kept) ** 2 @ explained) / spare**2)]
    coordinates = (queries - input_mean) @ right.T * (singular / (singular**2 + penalty))
    return np.asarray(coordinates @ loadings + target_mean)
