"""Whether training made related states alike, judged against untrained copies of the network.

The copies have the same input and the same architecture, so this one null covers every confound
of either.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import stdtrit

from symprobe.analysis.geometry.form import EQUIVARIANT
from symprobe.analysis.representation import Key, Layers
from symprobe.analysis.verdict import BOUNDS
from symprobe.support.arrays import Array

COPIES = 10
LEVEL = 0.001  # one-sided, for each score; low, since scores are not quite normal
LEAST_GAIN = 0.05


class SymmetryScores(NamedTuple):
    """Two ways for a layer to be symmetric. `likeness` is the similarity less its baseline."""

    likeness: float
    rigidity: float


class Scored(Protocol):
    """A layer of an untrained copy."""

    def likeness(self, relation: str) -> float: ...
    def rigidity(self, relation: str) -> float: ...


def against_copies(
    trained: Mapping[Key, SymmetryScores],
    copies: Iterator[Layers],
    scored: Callable[[Array], Scored],
) -> dict[Key, bool]:
    """Whether either score lies above the range in which that of one more copy would be expected.

    A gain counts only if it ends in a symmetry: to be less unlike than at first is none. Other
    scores are therefore not measured in the copies, and often one copy is all that is made.
    """
    alike = {key: list[float]() for key, own in trained.items() if own.likeness > BOUNDS.alike}
    rigid = {key: list[float]() for key, own in trained.items() if own.rigidity > EQUIVARIANT}
    wanted, copied = {name for name, _ in [*alike, *rigid]}, set[str]()
    for copy in copies if trained else ():
        copied |= copy.keys()
        for name in wanted & copy.keys():
            layer = scored(copy[name])
            for nulls, score in (alike, layer.likeness), (rigid, layer.rigidity):
                for key in (key for key in nulls if key[0] == name):
                    nulls[key].append(score(key[1]))
        if not wanted & copied:
            break
    return {
        key: own.likeness > _bound(alike.get(key, [])) or own.rigidity > _bound(rigid.get(key, []))
        for key, own in trained.items()
        if key[0] in copied
    }


def _bound(scores: Sequence[float]) -> float:
    """Copies are shuffled and initialised afresh in turn, and the two kinds can lie far apart.

    That gap is no chance, so the spread is taken within kinds, and added to the higher one.
    """
    null = np.array(scores)
    kinds = [finite for kind in (null[::2], null[1::2]) if len(finite := kind[np.isfinite(kind)])]
    degrees = sum(len(kind) - 1 for kind in kinds)
    if not degrees:
        return np.inf
    variance = sum(len(kind) * kind.var() for kind in kinds) / degrees
    highest = max(kinds, key=lambda kind: float(kind.mean()))
    margin = stdtrit(degrees, 1 - LEVEL) * np.sqrt(variance * (1 + 1 / len(highest)))
    return float(highest.mean() + max(margin, LEAST_GAIN))
