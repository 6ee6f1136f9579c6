"""States that were measured several times. Only rows of different trials are multiplied together.

Noise and drift that a trial's rows share then cannot make states look alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from symprobe.analysis.geometry.gram import (
    MOST_TABULATED,
    Geometry,
    double_centred,
    group_means,
    squared_rows,
    unit_blocks,
)
from symprobe.analysis.model.estimate import Variance
from symprobe.analysis.relation import UNLABELLED, Classes, encode_labels
from symprobe.analysis.verdict import BOUNDS
from symprobe.support.arrays import Array, Bools, Floats, Ints

FEWEST_IN_A_RUN = 4  # with fewer states, a run's mean is much of their signal
PLAINLY_RELIABLE = 0.3
MIN_REPEATED_STATES = 3


class Repeats:
    """Which rows are visits to which state, in which trial. One serves every layer.

    Attributes:
        visit: (rows,). The rows of one state in one trial are averaged into one visit. None if
            the rows are the visits already.
        state, trial: (visits,).
        visits: (states,). How many each has.
    """

    def __init__(self, state: Ints, trials: Sequence[str] | None) -> None:
        trial = np.arange(len(state)) if trials is None else encode_labels(trials)
        count = int(state.max()) + 1
        visits, visit = np.unique(trial * count + state, return_inverse=True)
        self.visit = None if np.array_equal(visit, np.arange(len(state))) else visit
        self.trial, self.state = np.divmod(visits, count)
        self.visits = np.bincount(self.state).astype(float)

    @cached_property
    def trials(self) -> list[tuple[Ints, Any]]:
        """For each trial with several visits: those, and their block of a Gram matrix."""
        _, starts, sizes = np.unique(self.trial, return_index=True, return_counts=True)
        several = sizes > 1
        by_trial = map(np.arange, starts[several], (starts + sizes)[several])
        return [(own, np.ix_(self.state[own], self.state[own])) for own in by_trial]

    def only_trials(self) -> Ints | None:
        """(states,). The trial of each state that shares its only one with another such state.

        None if there are none, or if one trial is all that there is.
        """
        is_only = (self.visits[self.state] == 1) & (self.trial != UNLABELLED)
        state, trial = self.state[is_only], self.trial[is_only]
        is_shared = np.bincount(trial)[trial] > 1
        if not is_shared.any() or not np.ptp(self.trial):
            return None
        trials = np.full(len(self.visits), UNLABELLED)
        trials[state[is_shared]] = trial[is_shared]
        return trials

    @cached_property
    def apart(self) -> Bools:
        """(states, states). Whether two states were ever seen in different trials."""
        return np.outer(self.visits, self.visits) > self.together

    @cached_property
    def counts(self) -> Floats:
        """(states, states). The products of visits that each inner product is the mean of.

        Two states seen only in one and the same trial keep their plain product. It holds their
        shared noise, so the controlled test sets such pairs aside; see `only_trials`.
        """
        return np.asarray(np.outer(self.visits, self.visits) - self.together * self.apart)

    @cached_property
    def together(self) -> Floats:
        """(states, states). In how many trials both were seen."""
        together = np.zeros((len(self.visits), len(self.visits)))
        for _, block in self.trials:
            together[block] += 1
        np.fill_diagonal(together, self.visits)
        return together


class RepeatedGeometry(Geometry):
    """Its `norms` and `vectors` are those of each state's mean over the visits."""

    def __init__(self, activations: Array, repeats: Repeats, scale: float | None = None) -> None:
        visits = activations.reshape(len(activations), -1)
        if repeats.visit is not None:
            visits = group_means(visits, repeats.visit)
        super().__init__(group_means(visits, repeats.state), scale)
        self._repeats, self._visits, self._centre = repeats, visits, self.activations.mean(axis=0)
        squares = sum(
            squared_rows((visits[:, units] - self._centre[units]) * self.varies[units])
            for units in unit_blocks(visits)
        )
        self._own_products = np.bincount(repeats.state, squares) / self.scale

    @cached_property
    def _rows(self) -> Floats:
        """(visits, units that vary), centred and scaled. Only trials of several states need it."""
        rows = self._visits.compress(self.varies, axis=1) - self._centre[self.varies]
        rows /= np.sqrt(self.scale)
        return np.asarray(rows)

    @property
    def noise(self) -> Floats:
        """Each state's own, and an offset of each trial that all its states share."""
        visits, unrepeated = self._repeats.visits, self.vectors @ self.vectors.T - self.gram
        shared = self._repeats.together / np.outer(visits, visits)
        kinds = np.array([double_centred(own).ravel() for own in (shared, np.diag(1 / visits))])
        offset = max(float(np.linalg.lstsq(kinds.T, unrepeated.ravel(), rcond=1e-6)[0][0]), 0.0)
        own = np.diagonal(unrepeated - offset * double_centred(shared)).clip(0)
        return np.asarray(offset * shared + np.diag(own))

    @property
    def spare_visits(self) -> float:
        return max(float(np.median(self._repeats.visits)) - 1, 1.0)

    @cached_property
    def offset_share(self) -> float:
        trials = [visits for visits, _ in self._repeats.trials]
        if all(len(visits) == len(self) for visits in trials):  # then offsets cancel
            return 0.0
        between = sum(
            squared_rows(self._rows[own].sum(axis=0)[None])[0] / len(own)
            for own in trials
            if len(own) >= FEWEST_IN_A_RUN
        )
        return float(between / (squared_rows(self._rows).sum() or 1.0))

    @cached_property
    def gram(self) -> Floats:
        repeats, shared = self._repeats, np.zeros((len(self), len(self)))
        for visits, block in repeats.trials:
            vectors = self._rows[visits]
            shared[block] += vectors @ vectors.T
        np.fill_diagonal(shared, self._own_products)
        totals = self.vectors * repeats.visits[:, None]
        # Centred again, since noise common to all states of a trial lowers every product.
        return double_centred((totals @ totals.T - shared * repeats.apart) / repeats.counts)

    @cached_property
    def squares(self) -> Floats:
        return np.diagonal(self.gram)

    @cached_property
    def self_cosines(self) -> Floats:
        return (self.squares * self.inverse_norms**2)[self._repeats.visits > 1]

    def products(self, rows: Ints, columns: Ints | slice = slice(None)) -> Floats:
        return np.asarray(self.gram[rows][:, columns])

    def pair_sum(self, classes: Classes, weights: Floats) -> float:
        with_class = classes.sums(self.gram, weights)[classes.of, np.arange(len(self))]
        return float(weights @ with_class - weights**2 @ self.squares)


class LargeRepeatedGeometry(RepeatedGeometry):
    """For too many states to tabulate: sums over visits stand in for those over `gram`.

    They weigh a pair by the share of its visits that lie in different trials, so the two agree
    where every trial holds every state, or just one.
    """

    @cached_property
    def squares(self) -> Floats:
        return self._uncentred_squares - self._offset

    def products(self, rows: Ints, columns: Ints | slice = slice(None)) -> Floats:
        """Those of the states' means, which keep a part of the noise that trials share."""
        return Geometry.products(self, rows, columns)

    def pair_sum(self, classes: Classes, weights: Floats) -> float:
        return self._uncentred_sum(classes, weights) - self._offset * classes.pair_sum(weights)

    @cached_property
    def _uncentred_squares(self) -> Floats:
        visits, plain = self._repeats.visits, self.norms**2
        across = (visits**2 * plain - self._own_products) / (visits * (visits - 1)).clip(1)
        return np.where(visits > 1, across, plain)

    @cached_property
    def _offset(self) -> float:
        everyone = Classes(np.zeros(len(self), np.int64))
        total = self._uncentred_sum(everyone, np.ones(len(self))) + self._uncentred_squares.sum()
        return float(total / len(self) ** 2)

    def _uncentred_sum(self, classes: Classes, weights: Floats) -> float:
        repeats, plain = self._repeats, Geometry.pair_sum(self, classes, weights)
        together = Classes(repeats.trial).crossed_with(classes.of[repeats.state])
        shares = 1 / repeats.visits[repeats.state]
        apart = 1 - together.pair_sum(shares) / max(classes.ordered_pairs, 1)
        if not together.ordered_pairs or np.isclose(apart, 0):
            return plain
        shares = shares * weights[repeats.state]
        with_own = squared_rows(together.sums(self._rows, shares)).sum()
        return float((plain - with_own + shares**2 @ squared_rows(self._rows)) / apart)


def repeated_geometry(activations: Array, repeats: Repeats, scale: float | None) -> Geometry:
    large = len(repeats.visits) > MOST_TABULATED
    return (LargeRepeatedGeometry if large else RepeatedGeometry)(activations, repeats, scale)


class Surrogate(NamedTuple):
    """All that is needed of a null version's geometry. Its rows can be far larger."""

    gram: Floats
    self_cosines: Floats


@dataclass(frozen=True)
class Reliability:
    """`excess` is the mean cosine of a state with itself across trials, less that of the nulls."""

    excess: float
    variance: Variance

    @property
    def above_chance(self) -> bool:
        margin = float(stdtrit(self.variance.degrees, 1 - BOUNDS.reliability_level)) * np.sqrt(
            self.variance.value
        )
        return bool(self.excess > margin)


def reliability(geometry: Geometry, nulls: Sequence[Sequence[Surrogate]]) -> Reliability | None:
    """None unless some states were measured repeatedly. Each null comes in its panels."""
    cosines = geometry.self_cosines
    if len(cosines) < MIN_REPEATED_STATES:
        return None
    null_cosines = (np.concatenate([panel.self_cosines for panel in null]) for null in nulls)
    excess, null_ceilings = float(cosines.mean()), [own.mean() for own in null_cosines if len(own)]
    variance = Variance(float(cosines.var(ddof=1)) / len(cosines), len(cosines) - 1)
    # Where an animal keeps a steady rhythm, shifted activity is reliable too, and is no null.
    if len(null_ceilings) > 1 and excess < PLAINLY_RELIABLE:
        excess -= max(float(np.mean(null_ceilings)), 0.0)
        spread = Variance(float(np.var(null_ceilings, ddof=1)), len(null_ceilings) - 1)
        variance = max(variance, spread)
    return Reliability(excess, variance)


def pool_reliabilities(found: Sequence[Reliability]) -> Reliability:
    parts = [Variance(one.variance.value / len(found) ** 2, one.variance.degrees) for one in found]
    return Reliability(float(np.mean([one.excess for one in found])), sum(parts[1:], parts[0]))
