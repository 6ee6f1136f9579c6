"""Effects with their uncertainty: intervals, tests, pooling and differences."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from symprobe.analysis.verdict import BOUNDS
from symprobe.support.arrays import Floats

# No layer is exactly a sum of the kernels. Every interval allows for that, and no replicate
# reduces it: this much at the shares 0 and 1, and rising to that at 0.5.
MISFIT, MISFIT_AT_HALF = 0.015, 0.1
# With few signals the margin below can reach 0 for a part that is certainly there, by this many
# standard errors. But even a variance from one signal is at least this much of its estimate.
CERTAIN, LEAST_OF_ONE_SIGNAL = 5.0, 0.2
Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True, order=True)
class Variance:
    """An estimated variance. Sums get Satterthwaite's degrees of freedom."""

    value: float
    degrees: float

    def __add__(self, other: "Variance") -> "Variance":
        total = self.value + other.value
        spread = self.value**2 / self.degrees + other.value**2 / other.degrees
        return Variance(total, total**2 / spread if spread else np.inf)


@dataclass(frozen=True, eq=False)
class Statistic:
    """The evidence that a relation has any share at all.

    Attributes:
        score: Around 0 if it has none.
        chance: Its variance from having these signals and trials rather than others.
        influences: That of each of the `states` on the score. Their squares sum to a variance,
            which more replicates do not average away as far as they share it.
        permuted: Scores for the true labels and then for permuted ones, where there are such.
    """

    score: float
    chance: Variance
    states: Sequence[str]
    influences: Floats
    state_degrees: float
    permuted: Floats | None = None

    @cached_property
    def variance(self) -> Variance:
        return self.chance + Variance(float(self.influences @ self.influences), self.state_degrees)

    @property
    def error(self) -> float:
        return max(float(np.sqrt(self.variance.value)), 1e-30)

    @property
    def p(self) -> float:
        """Twice the one-sided p, to go with a two-sided interval."""
        return min(1.0, 2 * float(stdtr(self.variance.degrees, -self.score / self.error)))

    @property
    def p_permuted(self) -> float:
        """Likewise, and 0 if the labels were not permuted."""
        if self.permuted is None:
            return 0.0
        return min(1.0, 2 * float(np.mean(self.permuted >= self.permuted[0] - 1e-6)))

    def on_fixed_states(self, permuted: Floats | None) -> "Statistic":
        """For conditions, which are no sample. Permutations take the place of their variance."""
        return replace(self, influences=np.zeros_like(self.influences), permuted=permuted)


@dataclass(frozen=True, eq=False)
class Estimate:
    """
    Attributes:
        effect: The share of the layer's reliable variance that needs the relation.
        below, above: How far from that the data leave it open, if the model is right.
        raw: The effect without any control.
        blame: How much of the likeness of related states each control accounts for.
        disagreement: The part of the margins that comes from replicates which differ.
    """

    effect: float
    below: float
    above: float
    evidence: Statistic
    raw: float = np.nan
    blame: Mapping[str, float] = field(default_factory=dict)
    disagreement: float = 0.0

    @property
    def p(self) -> float:
        return max(self.evidence.p, self.evidence.p_permuted)

    def interval(self) -> tuple[float, float]:
        """95%. It reaches 0 unless the test rules that out."""
        misfit = MISFIT + (MISFIT_AT_HALF - MISFIT) * 4 * self.effect * (1 - self.effect)
        is_certain = self.evidence.score > CERTAIN * self.evidence.error
        below = (
            min(self.below, (1 - LEAST_OF_ONE_SIGNAL) * self.effect) if is_certain else self.below
        )
        below, above = np.hypot([below, self.above], misfit)
        low = max(self.effect - float(below), 0.0) if self.p < BOUNDS.level else 0.0
        return low, min(self.effect + float(above), 1.0)


def pool(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over replicates, as a random-effects model.

    Margins shrink as far as the replicates' errors are independent. Spread between replicates
    beyond what their margins explain is added, with its own few degrees of freedom.
    """
    count = len(estimates)
    if count == 1:
        return estimates[0]
    mean = _mean(estimates)
    below, above = mean.below * mean.evidence.error, mean.above * mean.evidence.error
    spread = float(np.var([estimate.effect for estimate in estimates], ddof=1)) / count
    expected = ((below + above) / 2 / ndtri(0.975)) ** 2
    excess = float(stdtrit(count - 1, 0.975) * np.sqrt(max(spread - expected, 0.0)))
    below, above = np.hypot([below, above], excess).tolist()
    # That spread says nothing for shares beyond what any replicate allows.
    below = min(below, mean.effect - min(own.effect - own.below for own in estimates))
    above = min(above, max(own.effect + own.above for own in estimates) - mean.effect)
    return replace(mean, below=below, above=above, disagreement=excess)


def pool_parts(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over panels, or over one animal's sessions.

    These may hold the same signals, so their mean is no surer than one of them.
    """
    if len(estimates) == 1:
        return estimates[0]
    mean = _mean(estimates)
    score = mean.evidence.score * mean.evidence.error  # the mean is in units of a single error
    return replace(mean, evidence=replace(mean.evidence, score=score))


def difference(first: Estimate, second: Estimate) -> tuple[float, float, float, float]:
    """The difference in effect, its 95% interval from the sides' margins, and its two-sided p."""
    (first_low, first_high), (second_low, second_high) = first.interval(), second.interval()
    gap = first.effect - second.effect
    below = float(np.hypot(first.effect - first_low, second_high - second.effect))
    above = float(np.hypot(first_high - first.effect, second.effect - second_low))
    error = max(below if gap > 0 else above, MISFIT) / ndtri(0.975)
    return gap, gap - below, gap + above, 2 * float(ndtr(-abs(gap) / error))


def holm(p: Floats) -> Floats:
    """Holm's adjustment for a family of tests. NaN stands for no test.

    >>> holm(np.array([0.01, np.nan, 0.04, 0.03])).round(2).tolist()
    [0.03, nan, 0.06, 0.06]
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def means(rows: Sequence[Mapping[Name, Any]]) -> dict[Name, Any]:
    """For each name, the mean over the rows that have it."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.mean([row[name] for row in rows if name in row], axis=0) for name in names}


def _mean(estimates: Sequence[Estimate]) -> Estimate:
    effect, below, above, raw = np.mean([(e.effect, e.below, e.above, e.raw) for e in estimates], 0)
    evidence = _mean_evidence([estimate.evidence for estimate in estimates])
    return Estimate(effect, below, above, evidence, raw, means([e.blame for e in estimates]))


def _mean_evidence(found: Sequence[Statistic]) -> Statistic:
    """Each counts in units of its own error. A state's influences add, and are then squared."""
    terms = [(1 / (len(found) * own.error), own) for own in found]
    index, states = pd.factorize(np.concatenate([np.array(own.states, object) for own in found]))
    chances = [Variance(weight**2 * own.chance.value, own.chance.degrees) for weight, own in terms]
    permuted = [own.permuted for own in found if own.permuted is not None]
    # Replicates with states of their own each bring their own degrees of freedom.
    degrees = (
        float(np.mean([own.state_degrees for own in found])) * len(states) * len(found) / len(index)
    )
    return Statistic(
        sum(weight * own.score for weight, own in terms),
        sum(chances[1:], chances[0]),
        list(states),
        np.bincount(index, np.concatenate([w * own.influences for w, own in terms])).astype(float),
        degrees,
        np.mean(permuted, axis=0) if permuted else None,
    )
