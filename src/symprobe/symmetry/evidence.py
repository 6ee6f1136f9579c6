"""What the test of a symmetry shows, and what a search for symmetries finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from symprobe.mdp.reduction import Counterexample
from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.generator import ActionPermutation, Permutation, SignedPermutation, Symmetry
from symprobe.symmetry.group import Group, observation_orbits

MAX_REJECTED, MOVES_SHOWN = 10, 4
TESTS = ("generator", "states", "actions", "holds", "error", "transitions", "reason")
GAVE_UP = (
    "The search gave up among too many candidates, so the group may be larger. If you expect "
    "another symmetry, test it with --generators."
)


@dataclass(frozen=True)
class Evidence:
    """What the test of one symmetry showed.

    Attributes:
        holds: `statistically` if transitions could not be compared one by one.
        error: The largest difference from the image, for vectors as a share of a typical step.
        transitions: How many were tested.
        reason: Why it is false or not exact, or why the test could not tell.
    """

    holds: Literal["exactly", "approximately", "statistically", "no", "undecided"]
    error: float
    transitions: int
    reason: str = ""
    counterexample: Counterexample | None = None

    @property
    def accepted(self) -> bool:
        return self.holds not in ("no", "undecided")


Tested = tuple[Symmetry, Evidence]


@dataclass(frozen=True, eq=False)
class Discovery:
    """
    Attributes:
        order: The number of the group's elements, or 0 if there are too many to count.
        accepted: The generators, each with its evidence.
        rejected: Maps that were proposed and failed their test, or that it could not judge.
        complete: False if the search or its data fell short, so that the group may be larger.
        searched: False if the maps were given, and only tested.
        finite: Whether they permute listed states, and not the coordinates of observations.
        body: The `BodyMirror` that came closest, if the candidates came from a MuJoCo model.
    """

    accepted: Sequence[Tested] = ()
    rejected: Sequence[Tested] = ()
    order: int = 1
    name: str = "trivial"
    complete: bool = True
    notes: Sequence[str] = ()
    searched: bool = True
    finite: bool = False
    body: Any = None

    @property
    def generators(self) -> list[Symmetry]:
        return [symmetry for symmetry, _ in self.accepted]

    def table(self) -> pd.DataFrame:
        """The generators, and then the maps that failed, those that came closest first."""
        rejected = self.rejected
        if self.searched:
            rejected = sorted(rejected, key=lambda own: -own[1].transitions)[:MAX_REJECTED]
        rows = [
            {
                "generator": str(number) if evidence.accepted else "",
                "states": _described(symmetry.states or symmetry.observations),
                "actions": _described(symmetry.actions),
                **vars(evidence),
            }
            for number, (symmetry, evidence) in enumerate([*self.accepted, *rejected], 1)
        ]
        return pd.DataFrame(rows, columns=list(TESTS)).replace({"error": {np.inf: np.nan}})


def _described(own: Permutation | Sequence[int] | None) -> str:
    if isinstance(own, SignedPermutation | ActionPermutation):
        return str(own)
    if callable(own):
        return "as given"
    pairs: dict[Any, Any] = dict(enumerate(own)) if isinstance(own, Sequence) else dict(own or {})
    moves = [
        f"{origin} ↔ {to}" if pairs.get(to) == origin else f"{origin} → {to}"
        for origin, to in pairs.items()
        if origin != to and (pairs.get(to) != origin or str(origin) < str(to))
    ]
    rest = f" and {len(moves) - MOVES_SHOWN:,} more" if len(moves) > MOVES_SHOWN else ""
    return ", ".join(moves[:MOVES_SHOWN]) + rest or "unchanged"


def by_verdict(tested: Sequence[Tested]) -> tuple[list[Tested], list[Tested]]:
    """Those that were accepted, and the others."""
    accepted = [own for own in tested if own[1].accepted]
    return accepted, [own for own in tested if not own[1].accepted]


def of_claims(tested: Sequence[Tested], permutations: Sequence[Ints]) -> Discovery:
    """For maps that were given. `permutations` generate the group of those that were accepted."""
    accepted, rejected = by_verdict(tested)
    try:
        group = Group.generated_by(permutations)
    except SymprobeError:
        return Discovery(accepted, rejected, 0, "too large to list", searched=False)
    return Discovery(accepted, rejected, group.order, group.name, searched=False)


def of_observation_claims(tested: Sequence[Tested], observations: Array) -> Discovery:
    accepted = [symmetry for symmetry, evidence in tested if evidence.accepted]
    return of_claims(tested, list(observation_orbits(accepted, observations).products))
