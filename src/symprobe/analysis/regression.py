"""Least squares over all pairs of states, done on the regressors' Gram matrix."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from symprobe.analysis.pairs import FixedEffects, Pairs, indicators
from symprobe.support.types import Array, Floats, Ints

COLLINEAR = 1e-9  # controls overlap freely
TRANSPOSED_AT_ONCE = 1_000  # pairs. They stay in the processor's cache, unless it is a power of 2.


class Regressors:
    """Columns over pairs, followed by an indicator for each of the `levels` that pairs are in.

    Attributes:
        columns: (pairs, columns).
        levels: (pairs, levels), sparse.
    """

    def __init__(self, pairs: Pairs, columns: list[Array], levels: Ints | None) -> None:
        self.pairs, self.columns = pairs, np.empty((len(pairs), len(columns)))
        for start in range(0, len(pairs), TRANSPOSED_AT_ONCE):
            span = slice(start, start + TRANSPOSED_AT_ONCE)
            self.columns[span] = np.array([column[span] for column in columns], np.float32).T
        if levels is None:
            self.levels = indicators(np.empty((len(pairs), 0), np.int64), 0).T
        else:
            self.levels = indicators(levels[:, None], int(levels.max()) + 1).T
        self.column_sums = pairs.state_sums(self.columns)
        self.level_sums = (pairs.incidence @ self.levels).toarray()
        mixed, counts = self.levels.T @ self.columns, np.diag(self.level_sums.sum(axis=0) / 2)
        self.gram: Floats = np.block([[self.columns.T @ self.columns, mixed.T], [mixed, counts]])

    @property
    def level_columns(self) -> list[int]:
        return list(range(self.columns.shape[1], len(self.gram)))

    def project(self, values: Floats) -> Floats:
        """(pairs, k) to (regressors, k)."""
        return np.vstack([(values.T @ self.columns).T, self.levels.T @ values])

    def combine(self, coefficients: Floats) -> Floats:
        """(k, regressors) to (k, pairs)."""
        plain, of_levels = np.hsplit(coefficients, [self.columns.shape[1]])
        combined = plain @ self.columns.T
        if of_levels.any():
            combined += of_levels[:, self.levels.indices]
        return np.asarray(combined)


class Moments(NamedTuple):
    """Outcomes' products, less the fixed effects: (regressors, k) with those, (k,) with itself."""

    products: Floats
    squares: Floats


class Stratified:
    """The regressors once a set of fixed effects is taken out of them."""

    def __init__(self, regressors: Regressors, fixed: FixedEffects) -> None:
        self.fixed, self.sizes = fixed, np.sqrt(np.diagonal(regressors.gram)).clip(1)
        self._pairs = regressors.pairs
        self._fitted = np.vstack(fixed.coordinates(regressors.columns, regressors.column_sums))
        self._levels = blocks, states = fixed.coordinates(regressors.levels, regressors.level_sums)
        mixed, own = self._of_levels(self._fitted), (blocks.T @ blocks).toarray()
        explained = [[self._fitted.T @ self._fitted, mixed.T], [mixed, own + states.T @ states]]
        self.gram = regressors.gram - np.block(explained)

    def moments(self, outcomes: Floats, projected: Floats) -> Moments:
        """From (pairs, k) and its `Regressors.project`."""
        fitted = np.vstack(self.fixed.coordinates(outcomes, self._pairs.state_sums(outcomes)))
        explained = np.vstack([self._fitted.T @ fitted, self._of_levels(fitted)])
        squares = np.einsum("pk,pk->k", outcomes, outcomes) - (fitted**2).sum(axis=0)
        return Moments(projected - explained, squares)

    def _of_levels(self, coordinates: Floats) -> Floats:
        blocks, states = self._levels
        split = blocks.shape[0]
        return np.asarray(blocks.T @ coordinates[:split] + states.T @ coordinates[split:])


class Fit:
    """The regression on some of a model's columns, less those that the others already span."""

    def __init__(self, model: Stratified, columns: Sequence[int]) -> None:
        self.model = model
        self._kept, self._factor = np.empty(0, np.int64), np.empty((0, 0), order="F")
        self._add(np.array(columns, dtype=np.int64))

    @property
    def rank(self) -> int:
        return len(self._kept) + self.model.fixed.rank

    def extended(self, columns: Sequence[int]) -> "Fit":
        """With these too. Only their part of the Cholesky factor is computed."""
        fit = copy.copy(self)
        fit._add(np.array(columns, dtype=np.int64))
        return fit

    def _add(self, columns: Ints) -> None:
        if not len(columns):
            return
        sizes, old = self.model.sizes, len(self._kept)
        rows = self.model.gram[columns] / sizes[columns, None]
        shared = (rows[:, self._kept] / sizes[self._kept]).T
        if old:
            shared, _ = lapack.dtrtrs(self._factor, shared, trans=1)
        rest = rows[:, columns] / sizes[columns] - shared.T @ shared
        if rest.diagonal().max() <= COLLINEAR:  # LAPACK skips this first test
            return
        corner, pivots, rank, _ = lapack.dpstrf(rest, tol=COLLINEAR)
        chosen, factor = pivots[:rank] - 1, np.zeros((old + rank, old + rank), order="F")
        factor[:old, :old], factor[:old, old:] = self._factor, shared[:, chosen]
        factor[old:, old:] = corner[:rank, :rank]
        self._kept, self._factor = np.concatenate([self._kept, columns[chosen]]), factor

    def coefficients(self, products: Floats) -> Floats:
        """(regressors, k), from `Moments.products`."""
        coefficients, sizes = np.zeros(products.shape), self.model.sizes[self._kept, None]
        if len(self._kept):
            solved, _ = lapack.dpotrs(self._factor, products[self._kept] / sizes)
            coefficients[self._kept] = solved / sizes
        return coefficients

    def contrast(self, target: int) -> Floats:
        """The combination of regressors that is the target minus its fit."""
        contrast = -self.coefficients(self.model.gram[:, [target]])[:, 0]
        contrast[target] += 1
        return contrast

    def unexplained(self, target: int) -> float:
        return float(self.contrast(target) @ self.model.gram[target])
