"""Results that earlier releases stored, brought to today's form as they are read."""

from typing import Any, TypeAlias

import pandas as pd

Tables: TypeAlias = dict[str, pd.DataFrame]
Facts: TypeAlias = dict[str, Any]

# Format 1 did not list the optional parts of a probe's report. Each had a table of its own.
PARTS_BY_TABLE = {"agreement": "agreement", "samples": "recording", "pairs": "pairs"}


def migrated(version: int, kind: str, tables: Tables, facts: Facts) -> tuple[Tables, Facts]:
    if version < 2:
        tables, facts = _from_format_1(kind, tables, facts)
    return tables, facts


def _from_format_1(kind: str, tables: Tables, facts: Facts) -> tuple[Tables, Facts]:
    if kind == "probe":
        facts = facts | {"parts": [part for name, part in PARTS_BY_TABLE.items() if name in tables]}
    return tables, facts
