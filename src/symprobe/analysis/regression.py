"""Least squares over all pairs of states, done on the regressors' Gram matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from symprobe.analysis.pairs import FixedEffects, Pairs, indicators
from symprobe.support.types import Array, Floats, Ints

COLLINEAR = 1e-9  # controls overlap freely
TRANSPOSED_AT_ONCE = 2_048  # pairs; they then stay in the processor's cache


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
    """The regression on some of a model's columns."""

    def __init__(self, model: Stratified, columns: Sequence[int]) -> None:
        self.model = model
        chosen = np.array(columns, dtype=np.int64)
        self._kept, self._factor = chosen, np.empty((0, 0))
        if len(chosen):
            sizes = model.sizes[chosen]
            scaled = model.gram[chosen][:, chosen] / np.outer(sizes, sizes)
            factor, pivots, rank, _ = lapack.dpstrf(scaled, tol=COLLINEAR)
            rank = rank if scaled.diagonal().max() > COLLINEAR else 0  # LAPACK skips the first test
            self._kept = chosen[pivots[:rank] - 1]
            self._factor = np.asfortranarray(factor[:rank, :rank])
        self.rank = len(self._kept) + model.fixed.rank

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
