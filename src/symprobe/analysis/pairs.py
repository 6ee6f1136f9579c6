"""Vectors with one entry per unordered pair of states."""

from functools import cached_property
from typing import Any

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

    @staticmethod
    def of(matrix: Array) -> Array:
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
        """(pairs, ...) to (states, ...): for each state, the sum over the pairs that it is in."""
        return np.asarray(self.incidence @ values)

    @cached_property
    def incidence(self) -> sparse.csc_array:
        """(states, pairs)."""
        return indicators(np.column_stack([self.first, self.second]), self.n)


def indicators(members: Ints, count: int) -> sparse.csc_array:
    """(count, pairs), with a 1 in each row that the (pairs, k) `members` name."""
    starts = np.arange(len(members) + 1) * members.shape[1]
    return sparse.csc_array((np.ones(members.size), members.ravel(), starts), (count, len(members)))


def between_classes(distances: Array, labels: Ints) -> Array:
    """(states, states). The least distance between any members of two states' classes."""
    classes = classes_of(labels)
    order = np.argsort(classes, kind="stable")
    starts = np.searchsorted(classes[order], np.arange(classes.max() + 1))
    to_class = np.minimum.reduceat(distances[order], starts, axis=0)
    nearest = np.minimum.reduceat(to_class.T[order], starts, axis=0)
    return np.asarray(nearest[classes][:, classes])


class FixedEffects:
    """One term per unordered pair of levels and one per state, fitted in closed form.

    Once the mean of each pair of levels is removed, the state terms a_i sum to zero within every
    level. The remaining row sums are then (n − 2)·a_i, so nothing has to be solved.
    """

    def __init__(self, pairs: Pairs, levels: Ints) -> None:
        self._pairs = pairs
        self._levels = np.unique(levels, return_inverse=True)[1]
        self._level_sizes = np.bincount(self._levels)
        self._in_level = indicators(self._levels[:, None], len(self._level_sizes))
        self._block = pairs.blocks(levels)
        sizes = np.bincount(self._block)
        self._block_sizes = np.maximum(sizes, 1)
        self._in_block = indicators(self._block[:, None], len(sizes))
        self.rank = int(np.count_nonzero(sizes)) + pairs.n - len(self._level_sizes)

    def remove(self, values: Array) -> Floats:
        """(pairs,) to what the terms leave of it."""
        pairs, means = self._pairs, self._in_block @ values / self._block_sizes
        terms = self._within_levels(pairs.state_sums(values)[:, None])[:, 0] / max(pairs.n - 2, 1)
        return np.asarray(values - means[self._block] - pairs.of(terms[:, None] + terms))

    def coordinates(self, columns: Any, state_sums: Floats) -> tuple[Any, Floats]:
        """The fitted part in an orthonormal basis, so that inner products of fits come cheap.

        Args:
            columns: (pairs, k), dense or sparse.
            state_sums: Their `Pairs.state_sums`.

        Returns:
            (blocks, k), sparse if the columns are, and (states, k).
        """
        scaling = sparse.diags_array(self._block_sizes**-0.5)
        of_states = self._within_levels(state_sums) / np.sqrt(max(self._pairs.n - 2, 1))
        return scaling @ (self._in_block @ columns), of_states

    def _within_levels(self, sums: Floats) -> Floats:
        level_means = self._in_level @ sums / self._level_sizes[:, None]
        return np.asarray(sums - level_means[self._levels])
