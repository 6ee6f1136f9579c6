"""Whether training made related states alike, judged against untrained copies of the network.

The copies have the same input and the same architecture, so this one null covers every confound
of either.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from symprobe.support.types import Floats

Scores = Mapping[str, float]

COPIES = 10
LEVEL = 0.001  # one-sided, for each score; low, since scores are not quite normal
LEAST_GAIN = 0.05


def exceeds(trained: Scores, copies: Sequence[Scores], equivariant: bool) -> bool:
    """Whether any score lies above the range in which that of one more copy would be expected.

    Being more rigid is no gain unless the layer is rigid enough to be `equivariant`.
    """
    for name, score in _gains(trained).items():
        if name == "rigidity" and not equivariant:
            continue
        null = np.array([_gains(copy)[name] for copy in copies])
        if score > _bound(null):
            return True
    return False


def _bound(null: Floats) -> float:
    """Copies are shuffled and initialised afresh in turn, and the two kinds can lie far apart.

    That gap is no chance, so the spread is taken within kinds, and added to the higher one.
    """
    kinds = [finite for kind in (null[::2], null[1::2]) if len(finite := kind[np.isfinite(kind)])]
    degrees = sum(len(kind) - 1 for kind in kinds)
    if not degrees:
        return np.inf
    variance = sum(len(kind) * kind.var() for kind in kinds) / degrees
    highest = max(kinds, key=lambda kind: float(kind.mean()))
    margin = stdtrit(degrees, 1 - LEVEL) * np.sqrt(variance * (1 + 1 / len(highest)))
    return float(highest.mean() + max(margin, LEAST_GAIN))


def _gains(scores: Scores) -> dict[str, float]:
    """The ways in which training could have made a layer more symmetric."""
    return {
        "similarity": scores.get("similarity", np.nan) - scores.get("baseline", np.nan),
        "effect": scores.get("effect", np.nan),
        "rigidity": scores.get("rigidity", np.nan),
    }
