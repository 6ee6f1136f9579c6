"""Whether training made related states alike, judged against untrained copies of the network.

The copies have the same input and the same architecture, so this one null covers every confound
of either.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from symprobe.analysis.geometry.form import EQUIVARIANT
from symprobe.analysis.verdict import BOUNDS
from symprobe.support.arrays import Floats

COPIES = 10
LEVEL = 0.001  # one-sided, for each score; low, since scores are not quite normal
LEAST_GAIN = 0.05


class Symmetry(NamedTuple):
    """Two ways for a layer to be symmetric. `likeness` is the similarity less its baseline."""

    likeness: float
    rigidity: float


def exceeds(trained: Symmetry, copies: Sequence[Symmetry]) -> bool:
    """Whether either lies above the range in which that of one more copy would be expected.

    A gain counts only if it ends in a symmetry. To be less unlike than at first is none.
    """
    likeness, rigidity = np.transpose(copies)
    is_alike = trained.likeness > max(_bound(likeness), BOUNDS.alike)
    return is_alike or trained.rigidity > max(_bound(rigidity), EQUIVARIANT)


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
