"""A task's group of symmetries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from symprobe.api.domains import DomainLike, configured, load_domain
from symprobe.api.keywords import takes
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import flatten
from symprobe.settings.task import DiscoverSettings
from symprobe.symmetry.evidence import Discovery
from symprobe.symmetry.files import generator_table
from symprobe.symmetry.generator import Permutation, Symmetry
from symprobe.symmetry.signed import ActionPermutation, SignedPermutation

if TYPE_CHECKING:
    from symprobe.api.options import DiscoverOptions

MAX_REJECTED, MOVES_SHOWN = 10, 4
TESTS = ("generator", "states", "actions", "holds", "error", "transitions", "reason")


@dataclass(frozen=True, eq=False, repr=False)
class Discovered(Outcome):
    """An outcome that also holds the `generators`, and the `group`'s name and `order`."""

    generators: Sequence[Symmetry] = field(kw_only=True)
    group: str = field(kw_only=True)
    order: int = field(kw_only=True)


@takes(DiscoverSettings())
def discover(task: DomainLike, **options: Unpack["DiscoverOptions"]) -> Discovered:
    """Find a task's symmetry group. With `generators`, test those instead. Writes nothing.

    >>> found = discover("room")
    >>> found.group, found.order
    ('D4', 8)

    Args:
        task: A Gymnasium environment or its id, anything that `load_task` takes, or a log of
            transitions between vectors.

    Returns:
        The tables `symmetries`, which `generators=` takes, and `tests`.
    """
    settings, given = configured(DiscoverSettings(), options)
    domain = load_domain(task, settings, given, built_in=False)
    found = domain.discover()
    tables = {"symmetries": generator_table(found.generators), "tests": _tests(found)}
    facts = {
        "task": domain.name,
        "finite": found.finite,
        "group": found.name,
        "order": found.order,
        "complete": found.complete,
        "searched": found.searched,
        "rejected": len(found.rejected),
        "settings": flatten(settings),
    }
    return Discovered(
        "discover",
        tables,
        domain.generator_picture(found.generators),
        facts,
        found.notes,
        generators=found.generators,
        group=found.name,
        order=found.order,
    )


def _tests(found: Discovery) -> pd.DataFrame:
    """The generators, and then the maps that failed, those that came closest first."""
    rejected = found.rejected
    if found.searched:
        rejected = sorted(rejected, key=lambda own: -own[1].transitions)[:MAX_REJECTED]
    numbers = [*map(str, range(1, len(found.accepted) + 1)), *("" for _ in rejected)]
    rows = [
        (
            number,
            _described(symmetry.states or symmetry.observations),
            _described(symmetry.actions),
            evidence.holds,
            evidence.error,
            evidence.transitions,
            evidence.reason,
        )
        for number, (symmetry, evidence) in zip(numbers, [*found.accepted, *rejected], strict=True)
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
