"""A table's cells as text, for the page and for the terminal."""

from typing import Any

import pandas as pd

from symprobe.report.lettering import columns_of, short

MAX_LEAD_ROWS = 12
MAX_CELL = 40
VERDICT_COLOURS = {
    "encoded": "#7CCBB1",
    "confounded": "#F5D08A",
    "absent": "#EDEDED",
    "inconclusive": "#C9E4F6",
    "uncontrolled": "#E8C5D9",
    "unreliable": "#C4C4C4",
    "unidentifiable": "#FFFFFF",
}


def cell_text(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"
    return str(value)


def text_rows(table: pd.DataFrame, most: int) -> list[list[str]]:
    return [[cell_text(value) for value in row] for row in table.head(most).to_numpy(object)]


def terminal_table(table: pd.DataFrame) -> str:
    """
    >>> print(terminal_table(pd.DataFrame({"layer": ["fc1", "critic"], "effect": [0.5, None]})))
    layer   effect
    fc1     0.5
    critic  –
    """
    rows = [list(table.columns), *text_rows(table, MAX_LEAD_ROWS)]
    rows = [[short(cell, MAX_CELL) for cell in row] for row in rows]
    widths = [max(map(columns_of, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (x + " " * (width - columns_of(x)) for x, width in zip(row, widths, strict=True))
        lines.append("  ".join(cells).rstrip())
    if len(table) > MAX_LEAD_ROWS:
        lines.append(f"… and {len(table) - MAX_LEAD_ROWS:,} more rows")
    return "\n".join(lines)
