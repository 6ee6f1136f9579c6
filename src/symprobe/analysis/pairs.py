"""Vectors with one entry per unordered pair of states."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from symprobe.analysis.relation import UNLABELLED, Relation, classes_of
from symprobe.support.types import Array, Bools, Floats, Ints

CLOSEST_SHARE = 0.2  # of all pairs, which a relation by degree relates


class Pairs:
    """The pairs i < j of `n` states, in the order of SciPy's condensed distance matrices."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.first, self.second = np.triu_indices(n, 1)

    def __len__(self) -> int:
        return len(self.first)

    def of(self, matrix: Array) -> Array:
        return np.asarray(squareform(matrix, checks=False))

    def related(self, labels: Ints) -> Bools:
        return self.of((labels[:, None] == labels) & (labels != UNLABELLED))

    def of_relation(self, relation: Relation) -> Bools:
        if relation.points is None:
            return self.related(relation.labels)
        distances = pdist(relation.points)
        return np.asarray(distances <= np.quantile(distances, CLOSEST_SHARE))

    def blocks(self, labels: Ints) -> Ints:
        """A number for each unordered pair of labels."""
        labels = np.unique(labels, return_inverse=True)[1]
        low, high = np.minimum.outer(labels, labels), np.maximum.outer(labels, labels)
        return self.of(high * (high + 1) // 2 + low)

    def state_sums(self, values: Array) -> Floats:
        """For each state, the sum over the pairs that it is in."""
        return np.asarray(squareform(values).sum(axis=1, dtype=np.float64))


def between_classes(distances: Array, labels: Ints) -> Array:
    """(states, states). The least distance between any members of two states' classes."""
    classes = classes_of(labels)
    order = np.argsort(classes, kind="stable")
    starts = np.searchsorted(classes[order], np.arange(classes.max() + 1))
    to_class = np.minimum.reduceat(distances[order], starts, axis=0)
    nearest = np.minimum.reduceat(to_class[:, order], starts, axis=1)
    return np.asarray(nearest[np.ix_(classes, classes)])


class FixedEffects:
    """One term per unordered pair of levels and one per state, fitted in closed form.

    Once the mean of each pair of levels is removed, the state terms a_i sum to zero within every
    level. The remaining row sums are then (n − 2)·a_i, so nothing has to be solved.
    """

    def __init__(self, pairs: Pairs, levels: Ints) -> None:
        self._pairs = pairs
        self._levels = np.unique(levels, return_inverse=True)[1]
        self._level_sizes = np.bincount(self._levels)
        self._block = pairs.blocks(levels)
        sizes = np.bincount(self._block)
        self._block_sizes = np.maximum(sizes, 1)
        self.rank = int(np.count_nonzero(sizes)) + pairs.n - len(self._level_sizes)

    def remove(self, values: Array) -> Floats:
        block_means, state_terms = self._fit(values)
        fitted = block_means[self._block] + self._pairs.of(state_terms[:, None] + state_terms)
        return np.asarray(values - fitted)

    def coordinates(self, values: Array) -> Floats:
        """The fitted part in an orthonormal basis, so that inner products of fits come cheap."""
        block_means, state_terms = self._fit(values)
        return np.concatenate(
            [block_means * np.sqrt(self._block_sizes), state_terms * np.sqrt(self._pairs.n - 2)]
        )

    def level_coordinates(self, levels: Ints) -> tuple[sparse.csr_array, Floats]:
        """`coordinates` for the indicator of each level at once: of the blocks, of the states."""
        pairs, count = self._pairs, int(levels.max()) + 1
        scaled = 1 / np.sqrt(self._block_sizes[self._block])
        blocks = sparse.csr_array((scaled, (levels, self._block)), (count, len(self._block_sizes)))
        sums = sum(
            np.bincount(levels * pairs.n + side, minlength=count * pairs.n)
            for side in (pairs.first, pairs.second)
        )
        sums = np.reshape(sums, (count, pairs.n)).astype(float)
        members = sparse.csr_array((np.ones(pairs.n), (np.arange(pairs.n), self._levels)))
        level_means = sums @ members / self._level_sizes
        return blocks, (sums - level_means[:, self._levels]) / np.sqrt(max(pairs.n - 2, 1))

    def _fit(self, values: Array) -> tuple[Floats, Floats]:
        sums = self._pairs.state_sums(values)
        level_means = np.bincount(self._levels, sums) / self._level_sizes
        block_means = np.bincount(self._block, values) / self._block_sizes
        return block_means, (sums - level_means[self._levels]) / max(self._pairs.n - 2, 1)
