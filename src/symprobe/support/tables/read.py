"""Any kind of table, as a `Table`."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype
from python_calamine import CalamineError

from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables.cells import (
    HEADER_SEARCH_LINES,
    column_name,
    is_header,
    missing_columns,
    present,
)
from symprobe.support.tables.delimited import Grid, Measures, read_delimited
from symprobe.support.tables.table import TEXT, Table
from symprobe.support.types import Bools

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
FIRST_ROW = 2  # as a spreadsheet counts, below the header


def read_table(
    table: str | Path | pd.DataFrame,
    required: Sequence[str],
    *,
    sheet: str | None = None,
    name: str = "The DataFrame",
    allow_empty: bool = False,
    measures: Callable[[Sequence[str]], Collection[str]] | None = None,
) -> Table:
    """Read a CSV, TSV, Parquet or Excel file, or a DataFrame, that has the `required` columns.

    Args:
        required: Each may list other spellings after its own, as in `"stop|end"`.
        sheet: Which sheet of a workbook. By default, the one that has those columns.
        name: What messages call a DataFrame.
        allow_empty: Whether a header alone is a table.
        measures: From the names of the columns, those that are wanted as numbers and never as
            text. A large file is read much faster with it.
    """
    if isinstance(table, pd.DataFrame):
        grid = _frame_grid(table)
    else:
        places = None if measures is None else partial(_places, measures, required)
        name, grid = str(table), _file_grid(Path(table), required, sheet, places)
    found = _checked(name, grid, required)
    if not len(found) and not allow_empty:
        raise SymprobeError(f"{name} has a header but no rows.")
    return found


def release_tables() -> None:
    """Arrow keeps the memory of tables that are gone, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()


def _places(
    chosen: Callable[[Sequence[str]], Collection[str]],
    required: Sequence[str],
    header: Sequence[str],
) -> list[int]:
    names = [_name(cell, place) for place, cell in enumerate(header)]
    usual = present(names, required)
    names = [usual.get(name, name) for name in names]
    wanted = set(chosen(names))
    return [place for place, name in enumerate(names) if name in wanted]


def _name(header: object, place: int) -> str:
    return column_name(header) or f"unnamed:_{place}"


def _file_grid(
    path: Path, required: Sequence[str], sheet: str | None, measures: Measures | None
) -> Grid:
    if path.suffix.lower() in PARQUET:
        return _frame_grid(_read_parquet(path))
    if path.suffix.lower() in WORKBOOKS:
        return _read_sheet(path, required, sheet)
    return read_delimited(path, required, measures)


def _frame_grid(frame: pd.DataFrame) -> Grid:
    if new_levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(new_levels)
    columns = [column for _, column in frame.items()]
    return Grid(list(frame.columns), columns, pd.RangeIndex(len(frame)) + FIRST_ROW)


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except (OSError, pa.ArrowException) as error:
        raise SymprobeError(f"{path} is not a readable Parquet file: {error}") from error


def _read_sheet(path: Path, required: Sequence[str], wanted: str | None) -> Grid:
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except (OSError, CalamineError) as error:
        raise SymprobeError(f"{path} is not a readable workbook: {error}") from error
    if wanted is not None:
        if wanted not in sheets:
            raise SymprobeError(f"{path} has no sheet {wanted!r}, only {listing(sheets, 30)}.")
        sheets = {wanted: sheets[wanted]}
    tops = {name: own.head(HEADER_SEARCH_LINES).to_numpy().tolist() for name, own in sheets.items()}
    starts = {}
    for name, rows in tops.items():
        if headers := [number for number, row in enumerate(rows) if is_header(row, required)]:
            starts[name] = headers[0]
    if not starts:
        raise missing_columns(str(path), (row for rows in tops.values() for row in rows), required)
    if len(starts) > 1:
        raise SymprobeError(
            f"{path} has such a table in each of the sheets {listing(starts)}. Save the one that "
            "you mean by itself, or for activations choose it with --table.sheet."
        )
    ((name, start),) = starts.items()
    body = sheets[name].iloc[start + 1 :]
    columns = [column for _, column in body.items()]
    return Grid(tops[name][start], columns, pd.RangeIndex(len(body)) + start + FIRST_ROW)


def _checked(name: str, grid: Grid, required: Sequence[str]) -> Table:
    """Without its empty rows, and without the columns that have neither a header nor cells."""
    named = [
        (_name(header, place), cells)
        for place, (header, cells) in enumerate(zip(grid.header, grid.columns, strict=True))
        if column_name(header) or not _is_empty(cells).all()
    ]
    counts = Counter(column for column, _ in named)
    if repeated := [column for column, count in counts.items() if count > 1]:
        raise SymprobeError(f"{name} has more than one column named {listing(repeated)}.")
    usual = present(list(counts), required)
    if len(usual) < len(required):
        raise missing_columns(name, [list(counts)], required)
    table = Table(name, {usual.get(c, c): cells for c, cells in named}, grid.lines, grid.separator)

    empty = np.ones(len(table), bool)
    # Numbers are the quickest to show that no row is empty.
    for cells in sorted(table.cells.values(), key=lambda cells: not is_numeric_dtype(cells)):
        empty[empty.copy()] = _is_empty(cells if empty.all() else cells[empty])
        if not empty.any():
            return table
    return table.take(~empty)


def _is_empty(cells: pd.Series) -> Bools:
    if is_numeric_dtype(cells):
        return np.asarray(cells.isna())
    return np.asarray(cells.astype(TEXT).str.strip().fillna("") == "", bool)
