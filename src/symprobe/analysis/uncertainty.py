"""How far an effect could be off.

The effect is Σ_{i<j} w_ij·K_ij. Three variances each see a kind of error that the others can miss:
that of single states, that of patterns across states, and that of single units.
"""

import numpy as np

from symprobe.analysis.estimate import Variance
from symprobe.analysis.geometry import Geometry
from symprobe.support.types import Floats

# Fitting the controls removes about half of the smooth patterns that they resemble. The weight
# was chosen on the battery, as the least that kept its intervals honest.
PATTERN_WEIGHT = 2.0


def state_scores(weights: Floats, residual: Floats) -> Floats:
    """(states,). Each state's influence on the effect, scaled so that squares sum to a variance.

    Both arguments are symmetric (states, states) with a zero diagonal. Two variances are added:

    - Over states. Each pair counts for both of its states, as in a cluster-robust variance.
    - Over patterns. A layer that is made of a few signals leaves a residual E that is made of a
      few patterns, and any of them could have lined up with the weights by chance. If its
      covariance is C ⊗ C, as for a Wishart matrix, the variance is tr(WCWC) / 2. With C estimated
      as E² / ‖E‖, that is ‖EWE‖² / (2‖E‖²). What independent pairs would give is taken off.

    Both depend on the Gram matrix alone, so copying or mixing units changes neither.
    """
    size = float(np.linalg.norm(residual))
    patterns = residual / np.float32(size or 1.0)  # float32 would underflow on a tiny residual
    influences = weights * patterns
    scores = influences.sum(axis=1, dtype=np.float64)
    over_states = float(scores @ scores)
    if not over_states:
        return np.asarray(scores)
    over_patterns = float(np.linalg.norm(patterns @ weights @ patterns)) ** 2 / 2
    over_pairs = float(np.linalg.norm(influences)) ** 2 / 2
    added = PATTERN_WEIGHT * max(over_patterns - over_pairs, 0.0)
    return np.asarray(size * scores * np.sqrt(1 + added / over_states))


def unit_variance(geometry: Geometry, weights: Floats, effect: float) -> Variance:
    """How the effect, a ratio of two sums over units, would vary with other units like these."""
    if geometry.n_units == 1:  # one unit cannot show that its tuning is more than chance
        return Variance(effect**2, np.inf)
    deviations = geometry.unit_contributions(weights) - effect * geometry.unit_shares
    degrees = geometry.n_units - 1
    return Variance(float(deviations @ deviations) * geometry.n_units / degrees, degrees)
