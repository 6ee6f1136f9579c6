"""Whether training made related states alike, judged against untrained copies of the network.

The copies have the same input and the same architecture, so this one null covers every confound
of either.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

Scores = Mapping[str, float]

COPIES = 10
LEVEL = 0.001  # one-sided, for each score; low, since scores are not quite normal
LEAST_GAIN = 0.05


def exceeds(trained: Scores, copies: Sequence[Scores], equivariant: bool) -> bool:
    """Whether any score lies above the range in which that of one more copy would be expected.

    Being more rigid is no gain unless the layer is rigid enough to be `equivariant`.
    """
    for name, score in _gains(trained).items():
        null = np.array([_gains(copy)[name] for copy in copies])
        null = null[np.isfinite(null)]
        if len(null) < 2 or (name == "rigidity" and not equivariant):
            continue
        spread = null.std(ddof=1) * np.sqrt(1 + 1 / len(null))
        margin = float(stdtrit(len(null) - 1, 1 - LEVEL)) * spread
        if score - null.mean() > max(margin, LEAST_GAIN):
            return True
    return False


def _gains(scores: Scores) -> dict[str, float]:
    """The ways in which training could have made a layer more symmetric."""
    return {
        "similarity": scores.get("similarity", np.nan) - scores.get("baseline", np.nan),
        "effect": scores.get("effect", np.nan),
        "rigidity": scores.get("rigidity", np.nan),
    }
