"""Effects with their uncertainty: intervals, tests, pooling and differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from symprobe.support.types import Floats

# Controls leave a small bias on smooth codes, so effects are tested against this and not zero.
SMALLEST_EFFECT = 0.02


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
        state_scores: Each state's influence on the effect. Their squares sum to the
            cluster-robust variance over states, which more replicates do not average away
            as far as they share it.
        sampling: The variance from having these units and replicates rather than others.
        blame: How far each control accounts for the raw effect, from 0 to 1.
    """

    effect: float
    states: Sequence[str]
    state_scores: Floats
    state_degrees: float
    sampling: Variance
    blame: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def variance(self) -> Variance:
        over_states = Variance(float(self.state_scores @ self.state_scores), self.state_degrees)
        return over_states + self.sampling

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
    mean = _combine(estimates, [1 / count] * count)
    between = float(np.var([estimate.effect for estimate in estimates], ddof=1)) / count
    excess = Variance(max(between - mean.sampling.value, 0.0), count - 1)
    blame = pd.DataFrame([estimate.blame for estimate in estimates]).mean()
    return replace(mean, sampling=mean.sampling + excess, blame=blame.to_dict())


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
    )
