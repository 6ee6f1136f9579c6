"""How far an effect could be off.

The effect is Σ_{i<j} w_ij·K_ij. Three variances each see a kind of error that the others can miss:
that of single states, that of patterns across states, and that of single units.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from symprobe.analysis.estimate import Estimate, Variance
from symprobe.support.types import Bools, Floats, Ints

# Fitting the controls removes about half of the smooth patterns that they resemble. The weight
# was chosen on the battery, as the least that kept its intervals honest.
PATTERN_WEIGHT = 2.0
CHANCE_WEIGHT = 4.0
# Patterns always count up to this standard error, since they may come from a missing control.
UNKNOWN_CONFOUND = 0.15


class Reading(NamedTuple):
    """One relation in one layer, within one panel.

    Attributes:
        layer: Its place among the layers that were read together.
        state_scores: (states,). Each one's influence on the effect.
        unit_contributions: (units,). They sum to the effect.
    """

    layer: int
    relation: str
    effect: float
    state_scores: Floats
    pattern_variance: float
    unit_contributions: Floats
    raw: float
    blame: Mapping[str, float]


class Tally:
    """The readings of all panels, each weighted by its information."""

    def __init__(self, states: int) -> None:
        self._information = self._effect = self._raw = self._pattern_error = 0.0
        self._scores, self._leverage = np.zeros(states), np.zeros(states)
        self._contributions: Floats = np.zeros(1)
        self._blame: dict[str, float] = defaultdict(float)

    def add(self, reading: Reading, rows: Ints, information: float, leverage: Floats) -> None:
        self._information += information
        self._effect += information * reading.effect
        self._raw += information * reading.raw
        # A pattern runs through all panels, so its errors add up, and not their squares.
        self._pattern_error += information * np.sqrt(reading.pattern_variance)
        self._scores[rows], self._leverage[rows] = information * reading.state_scores, leverage
        self._contributions = self._contributions + information * reading.unit_contributions
        for control, share in reading.blame.items():
            self._blame[control] += information * share

    def estimate(
        self, states: Sequence[str], slices: Sequence[Ints], varies: Bools, unit_shares: Floats
    ) -> Estimate:
        total, leverage = self._information, self._leverage
        effect = self._effect / total
        return Estimate(
            effect,
            states,
            _widened(self._scores / total, slices, (self._pattern_error / total) ** 2),
            # Each pair ties two states together, so there are half as many independent ones.
            max(leverage.sum() ** 2 / (leverage @ leverage) / 2, 1),
            _unit_variance(self._contributions[varies] / total, unit_shares, effect),
            raw=self._raw / total,
            blame={control: share / total for control, share in self._blame.items()},
        )


def _widened(scores: Floats, slices: Sequence[Ints], over_patterns: float) -> Floats:
    """The (states,) scores, scaled so that their squares sum to a variance.

    In the variance over states, each pair counts for both of its states, as in a cluster-robust
    variance. Where whole slices of the layout err together, they are the clusters instead. The
    variance over patterns is added. All depend on the Gram matrix alone, so copying or mixing
    units changes none.

    Args:
        slices: For each axis of the layout, (states,): the slice across it that each lies in.
    """
    over_states = float(scores @ scores)
    if not over_states:
        return scores
    # A slice that holds both states of a pair counts it four times, and not twice.
    over_slices = [float((np.bincount(own, scores) ** 2).sum()) / 2 for own in slices]
    variance = max([over_states, *over_slices]) + over_patterns
    return np.asarray(scores * np.sqrt(variance / over_states))


def pattern_variance(weights: Floats, residual: Floats, expected: Callable[[], Floats]) -> float:
    """
    Args:
        weights: (states, states), symmetric with a zero diagonal.
        residual: Likewise.
        expected: Gives the Gram matrix that the controls alone predict.
    """
    variance = _lined_up_variance(weights, residual)
    if variance <= UNKNOWN_CONFOUND**2:
        return variance
    # A strong symmetric signal of few dimensions is a pattern too. It lines up by more than
    # signals that are as smooth as the controls find them could by chance.
    by_chance = _chance_variance(weights, residual, expected())
    return min(variance, max(CHANCE_WEIGHT * by_chance, UNKNOWN_CONFOUND**2))


def _lined_up_variance(weights: Floats, residual: Floats) -> float:
    """A layer made of a few signals leaves a few patterns, which can line up with the weights.

    If the residual E has the covariance C ⊗ C, as a Wishart matrix does, the effect's variance is
    tr(WCWC) / 2. With C estimated as E² / ‖E‖, that is ‖EWE‖² / (2‖E‖²). What independent pairs
    would give is taken off, since the variance over states has it.
    """
    size = float(np.linalg.norm(residual)) or 1.0
    patterns = residual / np.float32(size)  # float32 would underflow on a tiny residual
    product = weights @ (patterns @ patterns.T)
    lined_up = float(np.einsum("ij,ji->i", product, product).sum(dtype=np.float64)) / 2
    independent = float(np.linalg.norm(weights * patterns)) ** 2 / 2
    return PATTERN_WEIGHT * size**2 * max(lined_up - independent, 0.0)


def _chance_variance(weights: Floats, residual: Floats, expected: Floats) -> float:
    """tr(WCWC) / 2 for C = `expected`, over as many signals as would leave so large a residual."""
    product = weights @ expected
    one_signal = abs(float(np.einsum("ij,ji", product, product, dtype=np.float64))) / 2
    its_residual = float(np.trace(expected)) ** 2 + float(np.linalg.norm(expected)) ** 2
    return one_signal * float(np.linalg.norm(residual)) ** 2 / (its_residual or 1.0)


def _unit_variance(contributions: Floats, shares: Floats, effect: float) -> Variance:
    """How the effect, a ratio of two sums over units, would vary with other units like these."""
    if len(shares) == 1:  # one unit cannot show that its tuning is more than chance
        return Variance(effect**2, np.inf)
    deviations, degrees = contributions - effect * shares, len(shares) - 1
    return Variance(float(deviations @ deviations) * len(shares) / degrees, degrees)
