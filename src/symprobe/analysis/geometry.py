"""A layer's activations, reduced to the inner products between states."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from symprobe.analysis.relation import encode_labels
from symprobe.support.types import Array, Floats, Ints

# A unit that varies by less than this share of its size shows float32 rounding, not a signal.
CONSTANT_TOLERANCE = 5e-7
SPARSE_DENSITY = 0.05


class Geometry:
    """One row per state, centred across states and scaled to a mean squared norm of 1.

    Attributes:
        gram: (states, states). The inner products.
        norms: (states,). The length of each state's vector.
        scale: The mean squared norm before scaling.
        varies: (units,). Which units are not constant. The others are left out.
    """

    def __init__(self, activations: Array) -> None:
        self.activations = activations.reshape(len(activations), -1)
        high, low = (f(self.activations, axis=0).astype(float) for f in (np.max, np.min))
        varies = high - low > CONSTANT_TOLERANCE * np.maximum(np.abs(high), np.abs(low))
        self.varies, self.n_units = varies, int(varies.sum())
        self._shifted = _without_background(self.activations[:, varies])

        gram = double_centred(_dense(self._shifted @ self._shifted.T))
        self.scale = float(np.trace(gram)) / len(gram) or 1.0
        self.gram: Floats = gram / self.scale
        self.norms: Floats = np.sqrt(np.diagonal(self.gram).clip(0))
        self.self_cosines: Floats = np.empty(0)

    @cached_property
    def vectors(self) -> Floats:
        shifted = _dense(self._shifted)
        return np.asarray((shifted - shifted.mean(axis=0)) / np.sqrt(self.scale))

    @cached_property
    def cosine(self) -> Floats:
        """A state that sits at the mean has no direction, and a cosine of 0 with every other."""
        norms = np.where(self.norms > 1e-6, self.norms, np.inf)
        return self.gram / norms / norms[:, None]

    @cached_property
    def unit_shares(self) -> Floats:
        """Each unit's share of the variance."""
        shifted = self._shifted
        variance = (shifted * shifted).mean(axis=0) - shifted.mean(axis=0) ** 2
        return np.asarray(variance / self.scale)

    def unit_contributions(self, weights: Floats) -> Floats:
        """Each unit's part of Σ_{i<j} w_ij·gram_ij, for symmetric weights whose rows sum to 0."""
        return _quadratic_forms(self._shifted / np.sqrt(self.scale), weights)


class Repeats:
    """Which rows are visits to which state, in which trial. One serves every layer.

    Attributes:
        visit: (rows,). The rows of one state in one trial are averaged into one visit.
        state: (visits,).
        trials: For each trial with several visits: those, and their block of a Gram matrix.
        visits: (states,). How many each has.
        apart: (states, states). Whether two states were ever seen in different trials.
        counts: (states, states). The products of visits that each inner product is the mean of.
    """

    def __init__(self, state: Ints, trials: Sequence[str] | None) -> None:
        trial = np.arange(len(state)) if trials is None else encode_labels(trials)
        (trial, self.state), self.visit = np.unique([trial, state], axis=1, return_inverse=True)
        by_trial = np.split(np.arange(len(trial)), np.flatnonzero(np.diff(trial)) + 1)
        self.trials = [
            (own, np.ix_(self.state[own], self.state[own])) for own in by_trial if len(own) > 1
        ]
        self.visits = np.bincount(self.state).astype(float)
        together = np.zeros((len(self.visits), len(self.visits)))
        for _, block in self.trials:
            together[block] += 1
        np.fill_diagonal(together, self.visits)
        # Two states seen only in one and the same trial keep their plain product.
        products = np.outer(self.visits, self.visits)
        self.apart = products > together
        self.counts = products - together * self.apart


class RepeatedGeometry(Geometry):
    """States measured several times. Only rows from different trials are multiplied together.

    Noise and drift that a trial's rows share then cannot make states look alike. `self_cosines`
    holds the cosine of each repeated state with itself across trials.
    """

    def __init__(self, activations: Array, repeats: Repeats) -> None:
        rows = group_means(activations.reshape(len(activations), -1), repeats.visit)
        super().__init__(group_means(rows, repeats.state))
        rows = (rows - self.activations.mean(axis=0))[:, self.varies] / np.sqrt(self.scale)
        self._repeats, self._rows = repeats, rows

        shared = np.zeros_like(self.gram)
        for visits, block in repeats.trials:
            vectors = rows[visits]
            shared[block] += vectors @ vectors.T
        np.fill_diagonal(shared, np.bincount(repeats.state, (rows**2).sum(axis=1)))
        sums = self.gram * np.outer(repeats.visits, repeats.visits) - shared * repeats.apart
        # Centred again, since noise common to all states of a trial lowers every product.
        self.gram = double_centred(sums / repeats.counts)
        self.self_cosines = np.diagonal(self.cosine)[np.diagonal(repeats.apart)]

    def unit_contributions(self, weights: Floats) -> Floats:
        repeats = self._repeats
        weights = weights / repeats.counts
        total = _quadratic_forms(self.vectors * repeats.visits[:, None], weights)
        weights = weights * repeats.apart
        for visits, block in repeats.trials:
            total = total - _quadratic_forms(self._rows[visits], weights[block])
        return total


def double_centred(gram: Floats) -> Floats:
    """The inner products of the same vectors after subtracting their mean."""
    mean_row = gram.mean(axis=0)
    return np.asarray(gram - mean_row[:, None] - (mean_row - mean_row.mean()))


def group_means(rows: Array, group: Ints) -> Floats:
    members = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    return np.asarray(members @ rows.astype(np.float64) / np.bincount(group)[:, None])


def _without_background(activations: Array) -> Any:
    """Subtract a typical row. A convolution's response to a small object is then sparse."""
    typical = np.median(activations[[0, len(activations) // 2, -1]].astype(np.float64), axis=0)
    differs = activations != typical.astype(activations.dtype)
    if np.count_nonzero(differs) >= SPARSE_DENSITY * differs.size:
        return activations - typical
    row, unit = np.divmod(np.flatnonzero(differs), differs.shape[1])
    return sparse.csr_array((activations[row, unit] - typical[unit], (row, unit)), differs.shape)


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def _quadratic_forms(columns: Any, weights: Floats) -> Floats:
    """zᵀWz / 2 for each column z."""
    if not sparse.issparse(columns):
        columns = columns.astype(weights.dtype, copy=False)
        return np.asarray(np.einsum("su,su->u", columns, weights @ columns, dtype=float) / 2)
    entries = columns.tocoo()
    products = entries.data * (columns.T @ weights)[entries.col, entries.row]
    return np.bincount(entries.col, products, columns.shape[1]) / 2
