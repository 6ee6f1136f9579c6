"""The one reader for users' tables, and the writer for ours."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from symprobe.support.arrays import first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.files import write_text
from symprobe.support.types import Array, Floats

MAX_CHARACTERS = 200_000_000
SEPARATORS = (",", ";", "\t")
HEADER_SEARCH_LINES = 50
MISSING_NUMBERS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
# What a spreadsheet would run as a formula, unless it is a plain number.
FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?!\d+\.?\d*$))")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# What pandas, R and spreadsheets call a saved row index.
ROW_INDEX = re.compile(r"unnamed:_\d+.*|index|level_0|\.\.\.1|row|#")


@dataclass(frozen=True)
class Table:
    """A table of text cells under lower-case headers. Columns are converted on request."""

    name: str
    columns: tuple[str, ...]
    cells: Array
    lines: Array
    separator: str = ","

    def __len__(self) -> int:
        return len(self.cells)

    def error(self, row: int, problem: str) -> SymprobeError:
        return SymprobeError(f"{self.name}, line {self.lines[row]}: {problem}")

    def text(self, column: str, *, allow_empty: bool = False) -> list[str]:
        raw = self.cells[:, self.columns.index(column)]
        cells = [_unescape(normalize("NFC", str(cell).strip())) for cell in raw]
        if not allow_empty and "" in cells:
            raise self.error(cells.index(""), f"the column {column!r} is empty.")
        return cells

    def unique_text(self, column: str) -> list[str]:
        cells = self.text(column)
        if (row := first(pd.Index(cells).duplicated())) is not None:
            raise self.error(row, f"the {column} {cells[row]!r} is listed twice.")
        return cells

    def numbers(self, columns: Sequence[str], *, allow_missing: bool = False) -> Floats:
        """These columns as a rows × columns array. Missing cells are NaN, if allowed."""
        cells = self.cells[:, [self.columns.index(column) for column in columns]]
        try:
            values: Floats = cells.astype(np.float64)
        except ValueError:
            values = self._written_numbers(cells.astype(np.dtypes.StringDType()), columns)
        faulty = np.isinf(values) if allow_missing else ~np.isfinite(values)
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            raise self.error(
                row,
                f"{columns[column]!r} is {cells[row, column] or 'empty'}, not a finite number. "
                "Fill it in, or remove its row or column.",
            )
        return values

    def _written_numbers(self, cells: Array, columns: Sequence[str]) -> Floats:
        """Numbers with decimal commas and gaps."""
        cells = np.strings.replace(np.strings.strip(cells), "−", "-")
        commas, points = (np.strings.find(cells, mark) >= 0 for mark in ",.")
        dotted = np.strings.replace(cells, ",", ".").astype(object)
        values = np.column_stack([pd.to_numeric(column, errors="coerce") for column in dotted.T])
        for row, column in np.argwhere(np.isnan(values)):
            if (cell := str(cells[row, column])).lower() not in MISSING_NUMBERS:
                raise self.error(row, f"{columns[column]!r} is {cell!r}, not a number.")
        grouped = self.separator != ";" and all(map(THOUSANDS.fullmatch, cells[commas]))
        if commas.any() and (points.any() or grouped):
            row, column = np.argwhere(commas)[0]
            raise self.error(
                row,
                f"the comma in {str(cells[row, column])!r} could mark decimals or thousands. "
                "Save the numbers with one decimal mark and no thousands separator.",
            )
        return values.astype(np.float64)


def read_table(table: str | Path | pd.DataFrame, required: Sequence[str]) -> Table:
    """Read a CSV or TSV file, gzipped or not, or a DataFrame, that has the `required` columns.

    The header is the first line that names them all, which also settles the separator.
    """
    if isinstance(table, pd.DataFrame):
        frame = table.reset_index() if any(table.index.names) else table
        cells = frame.astype(object).where(frame.notna(), "").to_numpy()
        lines = np.arange(len(frame)) + 2
        return _checked("The DataFrame", list(frame.columns), cells, lines, ",", required)

    name = str(table)
    text = io.StringIO(read_text(Path(table)), newline="")
    try:
        start, separator, header = _find_header(name, text, required)
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        numbered = ((start + reader.line_num, row) for row in reader)
        rows = {line: row for line, row in numbered if "".join(row).strip()}
    except csv.Error as error:
        raise SymprobeError(f"{name} is not a valid table: {error}. Check its quotes.") from error
    for line, row in rows.items():
        if "".join(row[len(header) :]).strip():
            raise SymprobeError(
                f"{name}, line {line}: {len(row)} cells under a header of {len(header)}."
            )
        row[len(header) :] = [""] * (len(header) - len(row))
    cells = np.array(list(rows.values()), dtype=object).reshape(len(rows), len(header))
    return _checked(name, header, cells, np.array(list(rows)), separator, required)


def read_text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text: str = file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise SymprobeError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (OSError, EOFError) as error:
        raise SymprobeError(f"Could not read {path}: {error}") from error
    if len(text) > MAX_CHARACTERS:
        raise SymprobeError(
            f"{path} is over the limit of {MAX_CHARACTERS // 10**6} MB for text files. "
            "Pass data this large as arrays."
        )
    return text


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write a CSV file in which no text can run as a spreadsheet formula."""
    safe = frame.apply(lambda column: column if is_numeric_dtype(column) else column.map(_escape))
    write_text(path, safe.rename(columns=_escape).to_csv(index=False, lineterminator="\n"))


def read_own_table(path: Path, text_columns: Sequence[str]) -> pd.DataFrame:
    """The frame that `write_table` wrote, given the columns that held text."""
    text = io.StringIO(read_text(path))
    gaps = {column: [""] for column in next(csv.reader(text)) if column not in text_columns}
    text.seek(0)
    kinds = dict.fromkeys(text_columns, str)
    frame = pd.read_csv(text, dtype=kinds, keep_default_na=False, na_values=gaps)
    frame[list(text_columns)] = frame[list(text_columns)].map(_unescape)
    return frame.rename(columns=_unescape)


def _find_header(
    name: str, text: io.StringIO, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    candidates = []
    for number in range(1, HEADER_SEARCH_LINES + 1):
        line = text.readline()
        splits = {
            s: next(csv.reader([line], delimiter=s, skipinitialspace=True)) for s in SEPARATORS
        }
        for separator, header in splits.items():
            found = set(required) & set(map(column_name, header))
            # A title may be a lone word such as "state"; a header has several cells.
            if len(found) == len(required) and sum(map(bool, header)) > 1:
                return number, separator, header
            candidates.append((len(found), len(header), -number, header))
    raise _missing_columns(name, max(candidates)[-1], required)


def _checked(
    name: str,
    header: list[str],
    cells: Array,
    lines: Array,
    separator: str,
    required: Sequence[str],
) -> Table:
    names = [column_name(cell) for cell in header]
    kept = [index for index, column in enumerate(names) if column or any(cells[:, index])]
    columns = tuple(names[index] or f"unnamed:_{index}" for index in kept)
    if repeated := [column for column, count in Counter(columns).items() if count > 1]:
        raise SymprobeError(f"{name} has more than one column named {listing(repeated)}.")
    if not set(required) <= set(columns):
        raise _missing_columns(name, columns, required)
    if len(cells) == 0:
        raise SymprobeError(f"{name} has a header but no rows.")
    return Table(name, columns, cells[:, kept], lines, separator)


def _missing_columns(name: str, header: Sequence[str], required: Sequence[str]) -> SymprobeError:
    return SymprobeError(
        f"{name} needs a header with {listing(required)} and its other columns, separated by "
        f"commas, semicolons or tabs. Found: {listing(header) or 'nothing'}."
    )


def column_name(header: object) -> str:
    """
    >>> column_name(" Next State")
    'next_state'
    """
    return "_".join(_unescape(str(header).strip()).lower().split())


def _escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text
