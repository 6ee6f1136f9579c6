"""Effects with their uncertainty: intervals, tests, pooling and differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from symprobe.support.types import Floats

# Controls leave a small bias on smooth codes, so effects are tested against this and not zero.
SMALLEST_EFFECT = 0.02
# That bias, as a standard deviation which every interval allows for and no replicate reduces.
MISFIT = 0.015


@dataclass(frozen=True)
class Variance:
    """An estimated variance. Sums get Satterthwaite's degrees of freedom."""

    value: float
    degrees: float

    def __add__(self, other: "Variance") -> "Variance":
        total = self.value + other.value
        spread = self.value**2 / self.degrees + other.value**2 / other.degrees
        return Variance(total, total**2 / spread if spread else np.inf)


@dataclass(frozen=True, eq=False)
class Estimate:
    """
    Attributes:
        state_scores: Each state's influence on the effect. Their squares sum to a variance, which
            more replicates do not average away as far as they share it.
        sampling: The variance from having these units and replicates rather than others.
        raw: The effect without any control.
        blame: How far each control accounts for the raw effect, from 0 to 1.
    """

    effect: float
    states: Sequence[str]
    state_scores: Floats
    state_degrees: float
    sampling: Variance
    raw: float = np.nan
    blame: Mapping[str, float] = field(default_factory=dict)
    misfit: float = MISFIT

    @cached_property
    def variance(self) -> Variance:
        over_states = Variance(float(self.state_scores @ self.state_scores), self.state_degrees)
        return over_states + self.sampling + Variance(self.misfit**2, np.inf)

    @property
    def error(self) -> float:
        return max(float(np.sqrt(self.variance.value)), 1e-12)

    def interval(self) -> tuple[float, float]:
        """95%, two-sided."""
        margin = float(stdtrit(self.variance.degrees, 0.975)) * self.error
        return self.effect - margin, self.effect + margin

    def p_above(self, threshold: float = SMALLEST_EFFECT) -> float:
        """Twice the one-sided p, so that it is below 0.05 just when the interval is above."""
        return min(
            1.0, 2 * float(stdtr(self.variance.degrees, (threshold - self.effect) / self.error))
        )

    def p_different(self) -> float:
        """Two-sided, against a difference of no more than the smallest effect of interest."""
        return replace(self, effect=abs(self.effect)).p_above()

    def against(self, null_effects: Floats) -> "Estimate":
        """Discount what surrogate data reach too, and be at least as uncertain as they are."""
        null = Variance(float(np.var(null_effects, ddof=1)), len(null_effects) - 1)
        return replace(
            self,
            effect=self.effect - max(float(np.mean(null_effects)), 0.0),
            sampling=max(self.sampling, null, key=lambda variance: variance.value),
        )


def pool(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over replicates, as a random-effects model.

    Each replicate's own precision counts. Spread between replicates beyond what that explains is
    added with its own few degrees of freedom.
    """
    count = len(estimates)
    if count == 1:
        return estimates[0]
    mean = _mean(estimates)
    squares = sum(float(e.state_scores @ e.state_scores) for e in estimates)
    shared = count * float(mean.state_scores @ mean.state_scores)
    expected = mean.sampling.value + (squares - shared) / (count * (count - 1))
    excess = Variance(max(_spread(estimates).value - expected, 0.0), count - 1)
    return replace(mean, sampling=mean.sampling + excess)


def pool_conditions(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over replicates against their own spread: a one-sample t-test.

    The states are the whole design, and not a sample, so they add no uncertainty.
    """
    if len(estimates) == 1:
        return estimates[0]
    mean = _mean(estimates)
    fixed = np.zeros_like(mean.state_scores)
    return replace(mean, state_scores=fixed, sampling=_spread(estimates), misfit=0.0)


def pool_sessions(estimates: Sequence[Estimate]) -> Estimate:
    """One animal. Its sessions may hold the same cells, so sampling errors do not average away."""
    pooled, own = pool(estimates), [estimate.sampling for estimate in estimates]
    typical = Variance(float(np.mean([v.value for v in own])), min(v.degrees for v in own))
    return replace(pooled, sampling=max(typical, pooled.sampling, key=lambda v: v.value))


def difference(first: Estimate, second: Estimate) -> Estimate:
    return _combine([first, second], [1.0, -1.0])


def holm(p: Floats) -> Floats:
    """Holm's adjustment for a family of tests. NaN stands for no test.

    >>> holm(np.array([0.01, np.nan, 0.04, 0.03])).round(2).tolist()
    [0.03, nan, 0.06, 0.06]
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _mean(estimates: Sequence[Estimate]) -> Estimate:
    blames = [estimate.blame for estimate in estimates]
    controls = dict.fromkeys(name for blame in blames for name in blame)
    return replace(
        _combine(estimates, [1 / len(estimates)] * len(estimates)),
        raw=float(np.mean([estimate.raw for estimate in estimates])),
        blame={name: fmean(b[name] for b in blames if name in b) for name in controls},
    )


def _spread(estimates: Sequence[Estimate]) -> Variance:
    """The variance of the mean effect, going by how the effects differ."""
    count = len(estimates)
    return Variance(float(np.var([e.effect for e in estimates], ddof=1)) / count, count - 1)


def _combine(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """A weighted sum, in which the scores of the same state add up before they are squared."""
    index, states = pd.factorize(np.concatenate([np.array(e.states, object) for e in estimates]))
    terms = list(zip(weights, estimates, strict=True))
    sampling = [Variance(w**2 * e.sampling.value, e.sampling.degrees) for w, e in terms]
    return Estimate(
        sum(w * e.effect for w, e in terms),
        list(states),
        np.bincount(index, np.concatenate([w * e.state_scores for w, e in terms])).astype(float),
        float(np.mean([estimate.state_degrees for estimate in estimates])),
        sum(sampling[1:], sampling[0]),
        misfit=max(estimate.misfit for estimate in estimates),
    )
