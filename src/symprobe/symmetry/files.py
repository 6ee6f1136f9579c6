"""Generators as a table."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from symprobe.support.tables import read_table
from symprobe.symmetry.generator import Symmetry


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
