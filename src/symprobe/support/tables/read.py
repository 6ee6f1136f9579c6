"""Any kind of table, as a `Table`."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from symprobe.support.errors import SymprobeError, listing, reading
from symprobe.support.tables.cells import column_name
from symprobe.support.tables.delimited import read_delimited
from symprobe.support.tables.header import (
    Query,
    Worksheet,
    column_names,
    flattened,
    is_empty,
    missing_columns,
    present,
    with_levels,
)
from symprobe.support.tables.ids import as_frame
from symprobe.support.tables.table import Table
from symprobe.support.tables.workbooks import read_workbook

FIRST_ROW = 2  # as a spreadsheet counts, below the header
# By a file's ending, its reader. One that has to look for the header gives a Worksheet.
TABLE_FORMATS: dict[str, Callable[[Path, Query], pd.DataFrame | Worksheet]] = {
    **dict.fromkeys((".csv", ".tsv", ".csv.gz", ".tsv.gz"), read_delimited),
    **dict.fromkeys((".parquet", ".pq"), lambda path, _: pd.read_parquet(path)),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
}
TABLE_ENDINGS = tuple(TABLE_FORMATS)


def read_table(
    table: str | Path | pd.DataFrame,
    required: Sequence[str],
    *,
    sheet: str | None = None,
    name: str = "The DataFrame",
    allow_empty: bool = False,
    measures: Callable[[Sequence[str]], Collection[str]] | None = None,
) -> Table:
    """Read a file, or a DataFrame, that has the `required` columns. Unknown endings are text.

    Args:
        required: Each may list other spellings after its own, as in `"stop|end"`.
        sheet: Which sheet of a workbook. By default, the one that has those columns.
        name: What messages call a DataFrame.
        allow_empty: Whether a header alone is a table.
        measures: From the names of the columns, those that are wanted as numbers and never as
            text. A large file is read much faster with it.
    """
    saved: Any = table
    if isinstance(table, str | Path):
        name = str(table)
        formats = (read for end, read in TABLE_FORMATS.items() if name.lower().endswith(end))
        with reading(table):
            saved = next(formats, read_delimited)(Path(table), Query(required, sheet, measures))
    saved = with_levels(saved, required) if isinstance(saved, Worksheet) else _sheet_of(saved, name)
    found = _tidied(name, saved, required)
    if not len(found) and not allow_empty:
        raise SymprobeError(f"{name} has a header but no rows.")
    return found


def release_tables() -> None:
    """Arrow keeps the memory of tables that are gone, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()


def _sheet_of(source: Any, name: str) -> Worksheet:
    if not isinstance(frame := as_frame(source), pd.DataFrame):
        raise SymprobeError(f"{name} must be a file or a DataFrame, not a {type(frame).__name__}.")
    if new_levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(new_levels)
    columns = [column for _, column in frame.items()]
    sheet = Worksheet(list(frame.columns), columns, pd.RangeIndex(len(frame)) + FIRST_ROW)
    if frame.columns.nlevels == 1:
        return sheet
    return flattened(sheet, list(zip(*frame.columns, strict=True)), frame.columns.names)


def _tidied(name: str, sheet: Worksheet, required: Sequence[str]) -> Table:
    """Without its empty rows, and without the columns that have neither a header nor cells."""
    counts = Counter(filter(None, map(column_name, sheet.header)))
    if repeated := [column for column, count in counts.items() if count > 1]:
        raise SymprobeError(f"{name} has more than one column named {listing(repeated)}.")
    if len(present(list(counts), required)) < len(required):
        raise missing_columns(name, [list(counts)], required)
    named = zip(column_names(sheet.header, required), sheet.header, sheet.columns, strict=True)
    cells = {c: own for c, header, own in named if column_name(header) or not is_empty(own).all()}
    table = Table(name, cells, sheet.lines, sheet.separator, sheet.levels)

    empty = np.ones(len(table), bool)
    # Numbers are the quickest to show that no row is empty.
    for own in sorted(cells.values(), key=lambda own: not pd.api.types.is_numeric_dtype(own)):
        empty[empty.copy()] = is_empty(own if empty.all() else own[empty])
        if not empty.any():
            return table
    return table.take(~empty)
