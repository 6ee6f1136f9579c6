"""Which rows of a saved table are its header, and what they call its columns."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from symprobe.support.arrays import Bools
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables.cells import as_text, column_name
from symprobe.support.tables.ids import as_ids

HEADER_SEARCH_LINES = 50
MAX_HEADER_ROWS = 4


class Query(NamedTuple):
    """What `read_table` asks of a file. It explains each field."""

    required: Sequence[str]
    sheet: str | None
    measures: Callable[[Sequence[str]], Collection[str]] | None


class Worksheet(NamedTuple):
    """A table as it was saved, with the line that each row came from and the rows `above` it."""

    header: Sequence[object]
    columns: Sequence[pd.Series]
    lines: pd.Index
    separator: str = ","
    above: Sequence[Sequence[object]] = ()
    levels: pd.DataFrame | None = None


def present(names: Sequence[str], required: Sequence[str]) -> dict[str, str]:
    """From each required column that is there to its usual name, which is the first before a `|`.

    >>> present(["cluster", "x"], ["unit|cluster", "time"])
    {'cluster': 'unit'}
    """
    found = {}
    for spellings in (column.split("|") for column in required):
        if used := [name for name in spellings if name in names]:
            found[used[0]] = spellings[0]
    return found


def column_names(header: Sequence[object], required: Sequence[str]) -> list[str]:
    names = [column_name(cell) or f"unnamed:_{place}" for place, cell in enumerate(header)]
    usual = present(names, required)
    return [usual.get(name, name) for name in names]


def is_header(rows: Sequence[Sequence[object]], required: Sequence[str]) -> bool:
    """Whether the last of `rows` is. A title may be a lone word such as "state".

    A header has several cells, though all but one may stand in the row above, as pandas has them.
    """
    *above, names = ([column_name(cell) for cell in row] for row in rows[-2:])
    filled = max(sum(map(bool, row)) for row in (names, *above) if len(row) == len(names))
    return len(present(names, required)) == len(required) and filled > 1


def missing_columns(
    name: str, rows: Iterable[Sequence[object]], required: Sequence[str]
) -> SymprobeError:
    """The error for a table none of whose `rows` is the header. It quotes the likeliest."""

    def likeness(row: Sequence[object]) -> tuple[int, int]:
        names = [column_name(cell) for cell in row]
        return len(present(names, required)), sum(map(bool, names))

    # Under a header that begins with a blank, as over an index, the rows have one cell more.
    rows = [["(no name)", *row[1:]] if any(row) and not row[0] else row for row in rows]
    likeliest = max(rows, key=likeness, default=())
    found, usual = listing(likeliest), listing(column.split("|")[0] for column in required)
    if likeness(likeliest) == (len(required), 1):
        return SymprobeError(f"{name} has only the column {usual}. Add one that describes each.")
    return SymprobeError(
        f"{name} needs a header with {usual} and its other columns, separated by "
        f"commas, semicolons or tabs. Found: {found or 'nothing'}."
    )


def is_empty(cells: pd.Series) -> Bools:
    is_numeric = pd.api.types.is_numeric_dtype(cells)
    return np.asarray(cells.isna() if is_numeric else as_text(cells) == "", bool)


def with_levels(sheet: Worksheet, required: Sequence[str]) -> Worksheet:
    """A header may go on above or below the row that names the required columns."""
    header, width = as_ids(sheet.header).tolist(), len(sheet.header)
    names = [column_name(cell) for cell in header]
    counts = Counter(names)
    blank = [at for at in range(1, width) if not (names[at] or is_empty(sheet.columns[at]).all())]
    unclear = [*blank, *(at for at in range(1, width) if names[at] and counts[names[at]] > 1)]
    if not (required and unclear):
        return sheet
    key = names.index(next(iter(present(names, required))))

    def clears_up(row: Sequence[str]) -> bool:
        return any(row[at] for at in unclear)

    padded = (as_ids([*row, *[""] * width][:width]).tolist() for row in reversed(sheet.above))
    above = list(takewhile(clears_up, filter(any, padded)))[::-1]
    tops = zip(*(as_ids(own.iloc[:MAX_HEADER_ROWS]) for own in sheet.columns), strict=True)
    below = list(takewhile(lambda row: row[key] in ("", header[key]) and clears_up(row), tops))
    if not (above or below):
        return sheet
    body = [own.iloc[len(below) :] for own in sheet.columns]
    sheet = sheet._replace(columns=body, lines=sheet.lines[len(below) :])
    if above and not any(names[blank[0] :] if blank else names):
        # pandas names the levels beside them, and the index in a row of its own.
        levels = ["".join(row[: blank[0]]) for row in above]
        return flattened(sheet, [header[: blank[0]] + row[blank[0] :] for row in above], levels)
    rows, levels = [list(row) for row in (*above, header, *below)], []
    if key and rows[0][0] not in rows[0][1:] and len({row[0] for row in rows} - {""}) == len(rows):
        levels, rows = [row[0] for row in rows], [["", *row[1:]] for row in rows]
    return flattened(sheet, rows, levels or [""] * len(rows))


def flattened(
    sheet: Worksheet, rows: Sequence[Sequence[object]], levels: Sequence[object]
) -> Worksheet:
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
    return sheet._replace(header=header, levels=pd.DataFrame(parts[nested], index, list(names)))
