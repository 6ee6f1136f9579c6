"""Everything that a report is drawn from, and how it is stored."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from symprobe.support.files import read_arrays, write_arrays
from symprobe.support.tables import read_own_table, write_table
from symprobe.support.types import Array

DETAILS = "details.safetensors"
TRAINING_COLUMNS = ("source", "task", "condition", "replicate", "step", "return", "optimal_share")


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """
    Attributes:
        kind: The study or command, which names the module in `report.pages` that draws it.
        tables: Saved as NAME.csv.
        arrays: Numeric arrays that figures need.
        facts: Anything else that JSON can hold.
        notes: Caveats, which the report and the terminal show beside the answer.
    """

    kind: str
    tables: Mapping[str, pd.DataFrame]
    arrays: Mapping[str, Array] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def digest(self) -> str:
        """Identifies the tables, up to rounding."""
        text = "".join(table.round(8).to_csv() for table in self.tables.values())
        return hashlib.sha256(text.encode()).hexdigest()


def training_table(curves: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """training.csv, whose standard columns stay empty where a study has nothing for them."""
    table = pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()
    return table.reindex(columns=list(dict.fromkeys([*TRAINING_COLUMNS, *table.columns])))


def write_results(results: Results, folder: Path) -> None:
    text_columns = {}
    for name, table in results.tables.items():
        write_table(folder / f"{name}.csv", table)
        text_columns[name] = [column for column in table if not is_numeric_dtype(table[column])]
    # Written last: where this file is, the tables are too.
    facts = {"kind": results.kind, "facts": results.facts, "notes": results.notes}
    write_arrays(folder / DETAILS, results.arrays, {**facts, "text_columns": text_columns})


def read_results(folder: Path) -> Results:
    arrays, stored = read_arrays(folder / DETAILS)
    tables = {
        name: read_own_table(folder / f"{name}.csv", columns)
        for name, columns in stored["text_columns"].items()
    }
    return Results(stored["kind"], tables, arrays, stored["facts"], stored["notes"])
