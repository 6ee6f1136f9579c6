"""Any kind of table, as a `Table`."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from symprobe.support.arrays import Bools
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables.cells import column_name, missing_columns, present
from symprobe.support.tables.delimited import Grid, Measures, read_delimited
from symprobe.support.tables.ids import as_frame, as_ids
from symprobe.support.tables.table import TEXT, Table
from symprobe.support.tables.workbooks import WORKBOOKS, read_sheet

PARQUET = (".parquet", ".pq")
TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", *PARQUET, *WORKBOOKS)
FIRST_ROW = 2  # as a spreadsheet counts, below the header
MAX_HEADER_ROWS = 4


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
    if isinstance(table, str | Path):
        places = None if measures is None else partial(_places, measures, required)
        name, grid = str(table), _file_grid(Path(table), required, sheet, places)
    else:
        grid = _frame_grid(as_frame(table), name)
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
        try:
            return _frame_grid(pd.read_parquet(path), str(path))
        except (OSError, pa.ArrowException) as error:
            raise SymprobeError(f"{path} is not a readable Parquet file: {error}") from error
    if path.suffix.lower() in WORKBOOKS:
        return _with_levels(read_sheet(path, required, sheet), required)
    return _with_levels(read_delimited(path, required, measures), required)


def _frame_grid(frame: Any, name: str) -> Grid:
    if not isinstance(frame, pd.DataFrame):
        raise SymprobeError(f"{name} must be a file or a DataFrame, not a {type(frame).__name__}.")
    if new_levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(new_levels)
    columns = [column for _, column in frame.items()]
    grid = Grid(list(frame.columns), columns, pd.RangeIndex(len(frame)) + FIRST_ROW)
    if frame.columns.nlevels == 1:
        return grid
    return _flattened(grid, list(zip(*frame.columns, strict=True)), frame.columns.names)


def _with_levels(grid: Grid, required: Sequence[str]) -> Grid:
    """A header may go on above or below the row that names the required columns."""
    header, width = as_ids(grid.header).tolist(), len(grid.header)
    names = [column_name(cell) for cell in header]
    counts = Counter(names)
    blank = [at for at in range(1, width) if not (names[at] or _is_empty(grid.columns[at]).all())]
    unclear = [*blank, *(at for at in range(1, width) if names[at] and counts[names[at]] > 1)]
    if not (required and unclear):
        return grid
    key = names.index(next(iter(present(names, required))))

    def goes_on(row: Sequence[str]) -> bool:
        return row[key] in ("", header[key]) and any(row[at] for at in unclear)

    padded = (as_ids([*row, *[""] * width][:width]).tolist() for row in reversed(grid.above))
    above = list(takewhile(lambda row: any(row[at] for at in unclear), filter(any, padded)))[::-1]
    tops = zip(*(as_ids(own.iloc[:MAX_HEADER_ROWS]) for own in grid.columns), strict=True)
    below = list(takewhile(goes_on, tops))
    if not (above or below):
        return grid
    rest = slice(len(below), None)
    grid = grid._replace(columns=[own.iloc[rest] for own in grid.columns], lines=grid.lines[rest])
    if above and not any(names[blank[0] :] if blank else names):
        # pandas names the levels beside them, and the index in a row of its own.
        levels = ["".join(row[: blank[0]]) for row in above]
        rows = [header[: blank[0]] + row[blank[0] :] for row in above]
        return _flattened(grid, rows, levels)
    rows, levels = [list(row) for row in (*above, header, *below)], []
    if key and rows[0][0] not in rows[0][1:] and len({row[0] for row in rows} - {""}) == len(rows):
        levels, rows = [row[0] for row in rows], [["", *row[1:]] for row in rows]
    return _flattened(grid, rows, levels or [""] * len(rows))


def _flattened(grid: Grid, rows: Sequence[Sequence[object]], levels: Sequence[object]) -> Grid:
    """One name for each column of a header of several rows: its last part, if that is enough."""
    parts = np.array([as_ids(row) for row in rows], object).T
    header = [next(filter(None, own[::-1]), "") for own in parts]
    nested: list[int] = []
    for at, own in enumerate(parts):
        if own[-1] and nested[-1:] == [at - 1]:  # a merged cell, once saved as text, leaves gaps
            own[:] = np.where(own == "", parts[at - 1], own)
        if len(set(own) - {""}) > 1:
            nested.append(at)
    if len({header[at] for at in nested}) < len(nested):
        for at in nested:
            header[at] = "/".join(parts[at])
    index, names = [column_name(header[at]) for at in nested], map(column_name, as_ids(levels))
    return grid._replace(header=header, levels=pd.DataFrame(parts[nested], index, list(names)))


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
    columns = {usual.get(column, column): cells for column, cells in named}
    table = Table(name, columns, grid.lines, grid.separator, grid.levels)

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
