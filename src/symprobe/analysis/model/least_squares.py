"""Least squares over kernels, from their inner products `normal` (kernels, kernels) alone."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import brentq, nnls

from symprobe.support.arrays import Array, Bools, Floats

JITTER = 1e-7  # many kernels are nearly sums of others, and single precision blurs the rest
ROWS_AT_ONCE = 16
BINDING = 1e3  # how much more a constraint weighs than the data


def inner_products(matrices: Array) -> Floats:
    """(k, k), of (k, n, n) symmetric matrices, in double precision.

    A few rows at a time stay in the cache, and what lies below the diagonal is not read.
    """
    count, size, _ = matrices.shape
    normal = np.zeros((count, count))
    for start in range(0, size, ROWS_AT_ONCE):
        rows = matrices[:, start : start + ROWS_AT_ONCE, start:].astype(float)
        rows[:, :, ROWS_AT_ONCE:] *= np.sqrt(2)
        flat = rows.reshape(count, rows.shape[1] * rows.shape[2])
        normal += flat @ flat.T
    return normal


def weighted_sum(weights: Floats, matrices: Array) -> Array:
    """Only a few weights are not zero, so only their matrices are read."""
    used = np.flatnonzero(weights)
    if 2 * len(used) < len(weights):
        weights, matrices = weights[used], matrices[used]
    return np.tensordot(weights.astype(matrices.dtype), matrices, 1)


def imitation(normal: Floats, weights: Floats, by: Bools) -> Floats:
    """The weights, of either sign, with which the kernels `by` come closest to a sum of others."""
    sizes, scaled = _scaled(normal, by)
    found = np.zeros(len(weights))
    found[by] = np.linalg.solve(scaled, normal[by] @ weights / sizes) / sizes
    return found


class NonNegative:
    """Weights of at least zero for the `allowed` kernels.

    Args:
        moments: (kernels,). Their inner products with what is to be fitted.
    """

    def __init__(self, normal: Floats, moments: Floats, allowed: Bools) -> None:
        self._sizes, scaled = _scaled(normal, allowed)
        self._allowed, self._factor = allowed, cholesky(scaled)
        self._target = solve_triangular(self._factor, moments[allowed] / self._sizes, trans="T")
        self.weights, self._misfit = self._solved(self._factor, self._target)

    def extremes(self, own: Bools, slack: float) -> list[Floats]:
        """The weights with the least and the most of `own`, within `slack` of the best misfit."""

        def with_share(share: float) -> tuple[Floats, float]:
            row = (own - share)[self._allowed] / self._sizes
            row *= BINDING / (np.abs(row).max() or 1.0)
            return self._solved(np.vstack([self._factor, row]), np.append(self._target, 0))

        def excess(share: float) -> float:
            return with_share(share)[1] - self._misfit - slack

        best = float(self.weights[own].sum() / (self.weights.sum() or 1.0))
        if excess(best) >= 0:  # the slack is below what can be resolved
            return [self.weights, self.weights]
        ends = (end if excess(end) <= 0 else brentq(excess, end, best, xtol=1e-3) for end in (0, 1))
        return [with_share(share)[0] for share in ends]

    def _solved(self, factor: Floats, target: Floats) -> tuple[Floats, float]:
        found, residual = nnls(factor, target, maxiter=100 * len(target))
        weights = np.zeros(len(self._allowed))
        weights[self._allowed] = found / self._sizes
        return weights, float(residual**2)


def _scaled(normal: Floats, chosen: Bools) -> tuple[Floats, Floats]:
    sizes = np.sqrt(np.diagonal(normal)[chosen])
    correlations = normal[np.ix_(chosen, chosen)] / np.outer(sizes, sizes)
    return sizes, correlations + JITTER * np.eye(len(sizes))
