"""A layer's activations, as the inner products between states."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import get_lapack_funcs

from symprobe.analysis.relation import Classes
from symprobe.support.arrays import Array, Bools, Floats, Ints

# A unit that varies by less than this share of its size shows float32 rounding, not a signal.
CONSTANT_TOLERANCE = 5e-7
SINGLE_STEP, DOUBLE_TOLERANCE = 2e-8, 1e-13  # likewise: below float32's grid; float64's rounding
SPARSE_DENSITY = 0.05
NUMBERS_AT_ONCE = 1_000_000
FEW_STATES = 512  # all their inner products cost little
MOST_TABULATED = 1_024  # states whose every inner product is worked out, where that saves
SAMPLED_LANDMARKS = 256
NO_DIRECTION = 1e-6  # the length below which a state sits at the mean
MOST_LOUD = 3  # more than these are no outliers, but the code itself
LOUDER_BY = 10.0
LEAST_SHARE = 0.1


class Geometry:
    """One row per state, centred across states and scaled to a mean squared norm of 1.

    Only `gram` and `cosine` cost more than in proportion to the states.

    Args:
        scale: For a part of a layer, that of the whole.

    Attributes:
        norms: (states,). The length of each state's vector.
        scale: The mean squared norm before scaling.
        varies: (units,). Which units are not constant. The others are left out.
    """

    def __init__(self, activations: Array, scale: float | None = None) -> None:
        self.activations = activations.reshape(len(activations), -1)
        count, units = self.activations.shape
        reduced = _compressed if count < min(units, MOST_TABULATED) else _without_background
        self._points, self.varies, self._unit_variances = reduced(self.activations)
        self.n_units = int(self.varies.sum())
        self._mean = np.asarray(self._points.mean(axis=0)) if self.n_units else np.empty(0)
        self._along_mean = self._points @ self._mean
        squares = squared_rows(self._points) - 2 * self._along_mean + self._mean @ self._mean
        self.scale = scale or float(squares.mean()) or 1.0
        self.norms: Floats = np.sqrt(squares.clip(0) / self.scale)

    def __len__(self) -> int:
        return len(self.norms)

    @cached_property
    def gram(self) -> Floats:
        """(states, states). The inner products."""
        return self._centred(self._points @ self._points.T, slice(None), slice(None))

    @cached_property
    def squares(self) -> Floats:
        """(states,). The diagonal of `gram`."""
        return self.norms**2

    @property
    def noise(self) -> Floats:
        """(states, states). The covariance of what does not repeat across trials, in the means."""
        return np.zeros((len(self), len(self)))

    @property
    def spare_visits(self) -> float:
        """How many visits a typical state has beyond its first, if noise is known from those."""
        return np.inf

    @cached_property
    def offset_share(self) -> float:
        """How much of the rows' variance is the baselines of runs that hold different states."""
        return 0.0

    @cached_property
    def self_cosines(self) -> Floats:
        """The cosine of each repeated state with itself across trials."""
        return np.empty(0)

    @cached_property
    def vectors(self) -> Floats:
        """(states, k). Points with the layer's geometry. Their columns need not be its units."""
        return np.asarray((as_dense(self._points) - self._mean) / np.sqrt(self.scale))

    @cached_property
    def inverse_norms(self) -> Floats:
        """A state that sits at the mean has no direction, and a cosine of 0 with every other."""
        return 1 / np.where(self.norms > NO_DIRECTION, self.norms, np.inf)

    @cached_property
    def cosine(self) -> Floats:
        return self.gram * self.inverse_norms * self.inverse_norms[:, None]

    @property
    def unit_shares(self) -> Floats:
        """Each varying unit's share of the variance."""
        return self._unit_variances / self.scale

    def part(self, rows: Ints) -> "Geometry":
        """Only these states, on the scale of the whole."""
        part = Geometry(as_dense(self._points[rows]), self.scale)
        # The points may have fewer dimensions than the layer has units.
        part.n_units = self.n_units if part.norms.max() > NO_DIRECTION else 0
        return part

    def products(self, rows: Ints, columns: Ints | slice = slice(None)) -> Floats:
        """A block of `gram`."""
        if len(self) <= FEW_STATES:
            return np.asarray(self.gram[rows][:, columns])
        return self._centred(self._points[rows] @ self._points[columns].T, rows, columns)

    def pair_sum(self, classes: Classes, weights: Floats) -> float:
        """Σ w_i·w_j·gram_ij over the ordered pairs of different states in one class."""
        sums, totals = classes.sums(self._points, weights), classes.totals(weights)
        centring = totals @ (totals * (self._mean @ self._mean) - 2 * (sums @ self._mean))
        with_diagonal = (squared_rows(sums).sum() + centring) / self.scale
        return float(with_diagonal - weights**2 @ self.norms**2)

    def _centred(self, products: Any, rows: Ints | slice, columns: Ints | slice) -> Floats:
        block = as_dense(products)
        block -= self._along_mean[columns]
        block -= self._along_mean[rows, None] - self._mean @ self._mean
        block /= self.scale
        return block


def landmarks_of(count: int) -> Ints:
    """The states that stand for all: every one of a few, or else a fixed sample."""
    if count <= FEW_STATES:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, SAMPLED_LANDMARKS, replace=False))


def double_centred(gram: Floats) -> Floats:
    """The inner products of the same vectors after subtracting their mean."""
    mean_row = gram.mean(axis=0)
    return np.asarray(gram - mean_row[:, None] - (mean_row - mean_row.mean()))


def group_means(rows: Array, group: Ints) -> Floats:
    members = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    sums = np.empty((members.shape[0], rows.shape[1]))
    for units in unit_blocks(rows):
        sums[:, units] = members @ np.ascontiguousarray(rows[:, units], np.float64)
    sums /= np.bincount(group)[:, None]
    return sums


def unit_blocks(rows: Array) -> Iterator[slice]:
    """Columns of (rows, units), so few at a time that a copy of them is small."""
    width = max(NUMBERS_AT_ONCE // len(rows), 16)
    return (slice(start, start + width) for start in range(0, rows.shape[1], width))


def squared_rows(matrix: Any) -> Floats:
    if sparse.issparse(matrix):
        return np.asarray(matrix.power(2).sum(axis=1))
    return np.asarray(np.einsum("su,su->s", matrix, matrix))


def square_root(gram: Array, negligible: float | None = None) -> Array:
    """(states, rank). Points with these inner products, by a pivoted Cholesky factorisation.

    Args:
        negligible: A squared length that may be left out. By default, only rounding is.
    """
    factorise = get_lapack_funcs("pstrf", [gram])
    factor, order, rank, _ = factorise(gram, tol=negligible or -1.0, lower=True)
    return np.asarray(np.tril(factor[:, :rank])[np.argsort(order)])


def _compressed(activations: Array) -> tuple[Any, Bools, Floats]:
    """As `_without_background`, in no more columns than states, and with no copy of the layer."""
    gram, varies, variances = np.zeros((len(activations), len(activations))), [], []
    for units in unit_blocks(activations):
        points, varying, variance = _without_background(activations[:, units])
        gram += as_dense(points @ points.T)
        varies.append(varying)
        variances.append(variance)
    return square_root(gram), np.concatenate(varies), np.concatenate(variances)


def _without_background(activations: Array) -> tuple[Any, Bools, Floats]:
    """The units that vary, less a typical row; which those are; and their variances.

    A convolution's response to a small object is then sparse.
    """
    typical = typical_row(activations)
    differs = activations != typical
    moves, typical = differs.any(axis=0), typical.astype(np.float64)
    if np.count_nonzero(differs) >= SPARSE_DENSITY * len(differs) * moves.sum():
        varies = varying_units(activations, activations.max(axis=0), activations.min(axis=0))
        kept = activations if varies.all() else activations.compress(varies, axis=1)
        points = kept - typical[varies]
    else:
        row, unit = np.divmod(np.flatnonzero(differs), differs.shape[1])
        entries = activations[row, unit].astype(np.float64)
        high, low = typical.copy(), typical.copy()
        np.maximum.at(high, unit, entries)
        np.minimum.at(low, unit, entries)
        varies = varying_units(activations, high, low)
        starts = np.searchsorted(row, np.arange(len(differs) + 1))
        points = sparse.csr_array((entries - typical[unit], unit, starts), differs.shape)[:, varies]
    return points, varies, unit_variances(points)


def typical_row(activations: Array) -> Array:
    """(units,). The median of three rows, which is the background wherever there is one."""
    return np.asarray(np.sort(activations[[0, len(activations) // 2, -1]], axis=0)[1])


def unit_variances(points: Any) -> Floats:
    """Of dense or sparse (states, units)."""
    count = points.shape[0]
    return np.asarray(squared_rows(points.T) / count - (points.sum(axis=0) / count) ** 2)


def varying_units(activations: Any, high: Array, low: Array) -> Bools:
    """Whether each unit varies by more than rounding, given its highest and lowest values.

    The `activations` may be sparse, and may lack a constant for each unit.
    """
    high, low = high.astype(float), low.astype(float)
    size = np.maximum(np.abs(high), np.abs(low))
    varies = high - low > CONSTANT_TOLERANCE * size
    # Doubles may have been singles once. Not so if they take finer steps than singles can.
    doubtful = np.flatnonzero(~varies & (high - low > DOUBLE_TOLERANCE * size))
    steps = np.diff(np.sort(as_dense(activations[:, doubtful]).astype(float), axis=0), axis=0)
    varies[doubtful] = ((steps > 0) & (steps < SINGLE_STEP * size[doubtful])).any(axis=0)
    return np.asarray(varies)


def as_dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def loud_units(geometry: Geometry) -> tuple[Ints, float]:
    """Their columns in the layer, and their share of its variance."""
    shares = geometry.unit_shares
    loud = _outliers(shares)
    return np.flatnonzero(geometry.varies)[loud], float(shares[loud].sum())


def loud_states(geometry: Geometry) -> tuple[Ints, float]:
    """Their rows, and their share of the variance."""
    shares = geometry.norms**2 / len(geometry.norms)
    loud = _outliers(shares)
    return loud, float(shares[loud].sum())


def _outliers(shares: Floats) -> Ints:
    if len(shares) < 2 * MOST_LOUD:
        return np.empty(0, np.int64)
    # Judged against the ordinary ones alone, so that the loudest cannot hide the next.
    ordinary = np.sort(shares)[:-MOST_LOUD]
    return np.flatnonzero(shares > max(LOUDER_BY * ordinary[-1], LEAST_SHARE * ordinary.sum()))
