"""How far an effect could be off.

The effect is Σ_{i<j} w_ij·K_ij. Three variances each see a kind of error that the others can miss:
that of single states, that of patterns across states, and that of single units.
"""

from collections.abc import Callable, Sequence

import numpy as np

from symprobe.analysis.estimate import Variance
from symprobe.analysis.geometry import Geometry
from symprobe.support.types import Floats, Ints

# Fitting the controls removes about half of the smooth patterns that they resemble. The weight
# was chosen on the battery, as the least that kept its intervals honest.
PATTERN_WEIGHT = 2.0
CHANCE_WEIGHT = 4.0
# Patterns always count up to this standard error, since they may come from a missing control.
UNKNOWN_CONFOUND = 0.15


def state_scores(
    weights: Floats, residual: Floats, slices: Sequence[Ints], expected: Callable[[], Floats]
) -> Floats:
    """(states,). Each state's influence on the effect, scaled so that squares sum to a variance.

    In the variance over states, each pair counts for both of its states, as in a cluster-robust
    variance. Where whole slices of the layout err together, they are the clusters instead. The
    variance over patterns is added. All depend on the Gram matrix alone, so copying or mixing
    units changes none.

    Args:
        weights: (states, states), symmetric with a zero diagonal.
        residual: Likewise.
        slices: For each axis of the layout, (states,): the slice across it that each lies in.
        expected: Gives the Gram matrix that the controls alone predict.
    """
    scores = np.einsum("ij,ij->i", weights, residual, dtype=np.float64)
    over_states = float(scores @ scores)
    if not over_states:
        return np.asarray(scores)
    over_patterns = _pattern_variance(weights, residual)
    if over_patterns > UNKNOWN_CONFOUND**2:
        # A strong symmetric signal of few dimensions is a pattern too. It lines up by more than
        # signals that are as smooth as the controls find them could by chance.
        by_chance = _chance_variance(weights, residual, expected())
        over_patterns = min(over_patterns, max(CHANCE_WEIGHT * by_chance, UNKNOWN_CONFOUND**2))
    # A slice that holds both states of a pair counts it four times, and not twice.
    over_slices = [float((np.bincount(own, scores) ** 2).sum()) / 2 for own in slices]
    variance = max([over_states, *over_slices]) + over_patterns
    return np.asarray(scores * np.sqrt(variance / over_states))


def _pattern_variance(weights: Floats, residual: Floats) -> float:
    """A layer made of a few signals leaves a few patterns, which can line up with the weights.

    If the residual E has the covariance C ⊗ C, as a Wishart matrix does, the effect's variance is
    tr(WCWC) / 2. With C estimated as E² / ‖E‖, that is ‖EWE‖² / (2‖E‖²). What independent pairs
    would give is taken off, since the variance over states has it.
    """
    size = float(np.linalg.norm(residual)) or 1.0
    patterns = residual / np.float32(size)  # float32 would underflow on a tiny residual
    lined_up = float(np.linalg.norm(patterns @ weights @ patterns)) ** 2 / 2
    independent = float(np.linalg.norm(weights * patterns)) ** 2 / 2
    return PATTERN_WEIGHT * size**2 * max(lined_up - independent, 0.0)


def _chance_variance(weights: Floats, residual: Floats, expected: Floats) -> float:
    """tr(WCWC) / 2 for C = `expected`, over as many signals as would leave so large a residual."""
    product = weights @ expected
    one_signal = abs(float(np.einsum("ij,ji", product, product, dtype=np.float64))) / 2
    its_residual = float(np.trace(expected)) ** 2 + float(np.linalg.norm(expected)) ** 2
    return one_signal * float(np.linalg.norm(residual)) ** 2 / (its_residual or 1.0)


def unit_variance(geometry: Geometry, weights: Floats, effect: float) -> Variance:
    """How the effect, a ratio of two sums over units, would vary with other units like these."""
    if geometry.n_units == 1:  # one unit cannot show that its tuning is more than chance
        return Variance(effect**2, np.inf)
    deviations = geometry.unit_contributions(weights) - effect * geometry.unit_shares
    degrees = geometry.n_units - 1
    return Variance(float(deviations @ deviations) * geometry.n_units / degrees, degrees)
