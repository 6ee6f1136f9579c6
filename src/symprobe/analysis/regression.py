"""Least squares over all pairs of states, done on the regressors' Gram matrix."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack

from symprobe.analysis.pairs import FixedEffects
from symprobe.support.types import Array, Floats, Ints

CHUNK = 1 << 16
MAX_KEPT_NUMBERS = 1 << 26  # beyond this, no float64 copy of the columns is kept
COLLINEAR = 1e-9  # controls overlap freely


class Regressors:
    """Columns over pairs, followed by an indicator for each of the `levels` that pairs are in."""

    def __init__(self, columns: list[Array], levels: Ints | None) -> None:
        self.columns, self.levels = columns, levels
        small = len(columns) * len(columns[0]) <= MAX_KEPT_NUMBERS
        self._whole = np.array(columns, dtype=np.float64) if small else None
        self.gram: Floats = np.asarray(sum(chunk @ chunk.T for _, chunk in self._chunks()))
        if levels is not None:
            sums = np.array([np.bincount(levels, column) for column in columns])
            self.gram = np.block([[self.gram, sums], [sums.T, np.diag(np.bincount(levels))]])

    @property
    def level_columns(self) -> list[int]:
        return list(range(len(self.columns), len(self.gram)))

    def project(self, values: Floats) -> Floats:
        """(pairs,) to (regressors,)."""
        moments = np.asarray(sum(chunk @ values[span] for span, chunk in self._chunks()))
        if self.levels is None:
            return moments
        return np.concatenate([moments, np.bincount(self.levels, values)])

    def combine(self, coefficients: Floats) -> Floats:
        """(k, regressors) to (k, pairs)."""
        plain, of_levels = np.hsplit(coefficients, [len(self.columns)])
        combined = np.empty((len(coefficients), len(self.columns[0])))
        for span, chunk in self._chunks():
            combined[:, span] = plain @ chunk
        if self.levels is not None:
            for row, terms in zip(combined, of_levels, strict=True):
                row += terms[self.levels]
        return combined

    def _chunks(self) -> Iterator[tuple[slice, Floats]]:
        if self._whole is not None:
            yield slice(None), self._whole
            return
        for start in range(0, len(self.columns[0]), CHUNK):
            span = slice(start, start + CHUNK)
            yield span, np.array([column[span] for column in self.columns], dtype=np.float64)


class Moments(NamedTuple):
    """An outcome's products with each regressor and with itself, less the fixed effects."""

    products: Floats
    squares: float


class Stratified:
    """The regressors once a set of fixed effects is taken out of them."""

    def __init__(self, regressors: Regressors, fixed: FixedEffects) -> None:
        self.fixed, self.sizes = fixed, np.sqrt(np.diagonal(regressors.gram)).clip(1)
        self._fitted = np.array([fixed.coordinates(column) for column in regressors.columns])
        explained = self._fitted @ self._fitted.T
        self._levels = None
        if regressors.levels is not None:
            self._levels = blocks, states = fixed.level_coordinates(regressors.levels)
            mixed = self._of_levels(self._fitted.T)
            own = (blocks @ blocks.T).toarray() + states @ states.T
            explained = np.block([[explained, mixed.T], [mixed, own]])
        self.gram = regressors.gram - explained

    def moments(self, outcome: Floats, projected: Floats) -> Moments:
        fitted = self.fixed.coordinates(outcome)
        explained = np.concatenate([self._fitted @ fitted, self._of_levels(fitted)])
        return Moments(projected - explained, float(outcome @ outcome - fitted @ fitted))

    def _of_levels(self, coordinates: Floats) -> Floats:
        if self._levels is None:
            return np.empty(0)
        blocks, states = self._levels
        split = blocks.shape[1]
        return np.asarray(blocks @ coordinates[:split] + states @ coordinates[split:])


class Fit:
    """The regression on some of a model's columns."""

    def __init__(self, model: Stratified, columns: Sequence[int]) -> None:
        self.model = model
        chosen = np.array(columns, dtype=np.int64)
        self._kept, self._factor = chosen, np.empty((0, 0))
        if len(chosen):
            sizes = model.sizes[chosen]
            scaled = model.gram[np.ix_(chosen, chosen)] / np.outer(sizes, sizes)
            factor, pivots, rank, _ = lapack.dpstrf(scaled, tol=COLLINEAR)
            rank = rank if scaled.diagonal().max() > COLLINEAR else 0  # LAPACK skips the first test
            self._kept = chosen[pivots[:rank] - 1]
            self._factor = np.asfortranarray(factor[:rank, :rank])
        self.rank = len(self._kept) + model.fixed.rank

    def coefficients(self, products: Floats) -> Floats:
        """From an outcome's `Moments.products`, one for each regressor of the model."""
        coefficients, sizes = np.zeros(len(products)), self.model.sizes[self._kept]
        if len(self._kept):
            scaled = products[self._kept] / sizes
            solved = cho_solve((self._factor, False), scaled, check_finite=False)
            coefficients[self._kept] = solved / sizes
        return coefficients

    def contrast(self, target: int) -> Floats:
        """The combination of regressors that is the target minus its fit."""
        contrast = -self.coefficients(self.model.gram[target])
        contrast[target] += 1
        return contrast

    def unexplained(self, target: int) -> float:
        return float(self.contrast(target) @ self.model.gram[target])
