"""Whether training made related states alike, judged against untrained copies of the network.

The copies have the same input and the same architecture, so this one null covers every confound
of either.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

COPIES = 10
LEVEL = 0.001  # one-sided, for each score; low, since scores are not quite normal
LEAST_GAIN = 0.05


def exceeds(trained: Mapping[str, float], copies: Sequence[Mapping[str, float]]) -> bool:
    """Whether any score lies above the range in which that of one more copy would be expected."""
    for name, score in trained.items():
        null = np.array([copy[name] for copy in copies if np.isfinite(copy.get(name, np.nan))])
        if len(null) > 1:
            spread = null.std(ddof=1) * np.sqrt(1 + 1 / len(null))
            margin = float(stdtrit(len(null) - 1, 1 - LEVEL)) * spread
            if score - null.mean() > max(margin, LEAST_GAIN):
                return True
    return False
