"""Partitions and symmetries that a user claims, read from tables."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from symprobe.analysis.space import encode_labels
from symprobe.mdp.model import MDP
from symprobe.mdp.symmetry import Symmetry
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import read_table
from symprobe.support.types import Ints


def read_partition(mdp: MDP, claim: Mapping[Any, Any] | str | Path | pd.DataFrame) -> Ints:
    """A label per state. Terminal states that are left out share one; others have their own."""
    if isinstance(claim, Mapping):
        classes = {str(state): label for state, label in claim.items()}
    else:
        table = read_table(claim, ["state", "class"])
        classes = dict(zip(table.unique_text("state"), table.text("class"), strict=True))
    if unknown := sorted(classes.keys() - set(mdp.states)):
        raise SymprobeError(
            f"The task has no state {listing(unknown)}. It has {listing(mdp.states)}."
        )
    return encode_labels(
        ("given", classes[state]) if state in classes else ("terminal",) if ends else ("own", state)
        for state, ends in zip(mdp.states, mdp.terminal, strict=True)
    )


def read_generators(source: str | Path | pd.DataFrame) -> list[Symmetry]:
    """Rows of `kind` (state or action), `from` and `to`, grouped by `generator` if it is there."""
    table = read_table(source, ["kind", "from", "to"])
    names = table.text("generator") if "generator" in table.columns else [""] * len(table)
    maps: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: {"state": {}, "action": {}})
    rows = zip(names, *map(table.text, ("kind", "from", "to")), strict=True)
    for row, (name, kind, origin, image) in enumerate(rows):
        if kind.lower() not in maps[name]:
            raise table.error(row, f"the kind is {kind!r}. Write state or action.")
        if maps[name][kind.lower()].setdefault(origin, image) != image:
            raise table.error(row, f"{origin!r} already has another image.")
    return [Symmetry(own["state"], own["action"]) for own in maps.values()]
