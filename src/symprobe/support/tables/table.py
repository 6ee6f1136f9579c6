"""A user's table, whose columns become text or numbers on request."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from symprobe.support.arrays import Array, Floats, Ints, first
from symprobe.support.errors import SymprobeError
from symprobe.support.tables.cells import (
    MISSING_LABELS,
    MISSING_NUMBERS,
    ROW_INDEX,
    THOUSANDS,
    plain_text,
    spelling,
)

TEXT = pd.StringDtype("pyarrow")
PLACEHOLDERS = "-–—?."
SPREADSHEET_ERRORS = {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"}


@dataclass(frozen=True, eq=False)
class Table:
    """
    Attributes:
        cells: The columns under lower-case headers. Those of a text file are still text, unless
            they were read as measures.
        lines: The line of the file that each row came from.
        levels: Under a header of several rows, the parts of each column's name, by level.
    """

    name: str
    cells: Mapping[str, pd.Series]
    lines: pd.Index
    separator: str = ","
    levels: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.cells)

    def take(self, rows: Array | slice) -> "Table":
        cells = {column: own.iloc[rows] for column, own in self.cells.items()}
        return replace(self, cells=cells, lines=self.lines[rows])

    def blocks(self, size: int) -> Iterator["Table"]:
        """In parts of this many rows, so that what is made of them needs little memory."""
        return (self.take(slice(first, first + size)) for first in range(0, len(self), size))

    def error(self, row: int, problem: str) -> SymprobeError:
        return SymprobeError(f"{self.name}, line {self.lines[row]}: {problem}")

    def coded(self, column: str, *, allow_empty: bool = False) -> tuple[Ints, list[str]]:
        """For each row, its place among the column's distinct texts; and those, sorted."""
        codes, distinct = pd.factorize(self.cells[column], use_na_sentinel=False)
        written = list(map(plain_text, distinct.astype(object).where(~distinct.isna(), "")))
        texts = sorted(set(written))
        place = {text: number for number, text in enumerate(texts)}
        codes = np.array([place[text] for text in written], np.int32)[codes]
        if failed := SPREADSHEET_ERRORS & place.keys():
            row = int((codes == place[min(failed)]).argmax())
            raise self.error(row, f"{column!r} is {min(failed)}, from a formula that failed.")
        if not allow_empty and "" in texts[:1]:
            raise self.error(int(codes.argmin()), f"the column {column!r} is empty.")
        return codes, texts

    def text(self, column: str, *, allow_empty: bool = False) -> list[str]:
        codes, texts = self.coded(column, allow_empty=allow_empty)
        return list(np.array(texts, object)[codes])

    def unique_text(self, column: str) -> list[str]:
        cells = self.text(column)
        if (row := first(pd.Index(cells).duplicated())) is not None:
            raise self.error(row, f"the {column} {cells[row]!r} is listed twice.")
        return cells

    def labels(self, column: str, *, allow_empty: bool = False) -> list[str]:
        codes, texts = self.coded_labels(column, allow_empty=allow_empty)
        return list(np.array(texts, object)[codes])

    def coded_labels(self, column: str, *, allow_empty: bool = False) -> tuple[Ints, list[str]]:
        """Text that sorts rows into classes. `NA` is empty, and a second spelling is refused."""
        codes, texts = self.coded(column, allow_empty=True)
        texts = ["" if text.lower() in MISSING_LABELS else text for text in texts]
        signs = [text for text in texts if len(text) == 1 and not text.isalnum()]
        if allow_empty and len(signs) == 1 and signs[0] in PLACEHOLDERS:  # beside +, it is a class
            raise self.error(
                int((codes == texts.index(signs[0])).argmax()),
                f"the {column} {signs[0]!r} could be a class, or stand for none. Give it a name, "
                "or else leave its cells empty.",
            )
        spellings: dict[str, str] = {}
        for code in np.argsort(-np.bincount(codes), kind="stable").tolist():
            text = texts[code]
            if not text and not allow_empty:
                raise self.error(int((codes == code).argmax()), f"the column {column!r} is empty.")
            if (usual := spellings.setdefault(spelling(text), text)) != text:
                raise self.error(
                    int((codes == code).argmax()),
                    f"the {column} {text!r} looks like {usual!r}. Spell them alike if they are "
                    "one, or else rename one.",
                )
        return codes, texts

    def numbers_rows(self, column: str) -> bool:
        """A column such as `index` is what pandas or R added, unless its entries repeat."""
        if not ROW_INDEX.fullmatch(column):
            return False
        written = [text for text in self.text(column, allow_empty=True) if text]
        # An unnamed index repeats too, where frames were concatenated.
        return column not in ("row", "index") or len(set(written)) == len(written)

    def holds_numbers(self, column: str) -> bool:
        """Whether most of the cells that are filled in are numbers."""
        cells = self.cells[column]
        if is_numeric_dtype(cells):
            return True
        written = _written(cells.iloc[:: len(cells) // 1000 + 1])
        written = written[~written.str.lower().isin(MISSING_NUMBERS)]
        return bool(written.empty or np.isfinite(_parsed(written)).mean() > 0.5)

    def numbers(self, columns: Sequence[str], *, allow_missing: bool = False) -> Floats:
        """These columns as a rows × columns array. Missing cells are NaN, if allowed."""
        values = np.empty((len(self), len(columns)), order="F")
        with_commas = []
        for place, column in enumerate(columns):
            try:
                values[:, place] = _plain_numbers(self.cells[column])
            except (pa.ArrowException, OverflowError):
                written = _written(self.cells[column])
                values[:, place] = self._written_numbers(written, column)
                if written.str.contains(",", regex=False).any():
                    with_commas.append(column)
        if with_commas:
            self._check_commas(with_commas, columns)
        faulty = np.isinf(values) if allow_missing else ~np.isfinite(values)
        if (cell := first(faulty)) is not None:
            row, place = divmod(cell, len(columns))
            cells = self.cells[columns[place]]
            gap = "empty or NA" if is_numeric_dtype(cells) else "empty"
            written = _written(cells.iloc[[row]]).iloc[0] or gap
            raise self.error(
                row,
                f"{columns[place]!r} is {written}, not a finite number. "
                "Fill it in, or remove its row or column.",
            )
        return values

    def _written_numbers(self, written: pd.Series, column: str) -> Floats:
        """Numbers with decimal commas and gaps."""
        values = _parsed(written.mask(written.str.lower().isin(MISSING_NUMBERS)))
        missing = np.flatnonzero(np.isnan(values))
        unreadable = ~written.iloc[missing].str.lower().isin(MISSING_NUMBERS).to_numpy()
        if (place := first(unreadable)) is not None:
            row = int(missing[place])
            raise self.error(row, f"{column!r} is {written.iloc[row]!r}, not a number.")
        return values

    def _check_commas(self, with_commas: Sequence[str], columns: Sequence[str]) -> None:
        """A comma is the decimal mark unless there are points too, or all could mark thousands."""

        def any_cell(among: Sequence[str], mark: str, unless: str = "") -> bool:
            for column in among:
                written = _written(self.cells[column])
                marked = written[written.str.contains(mark, regex=False)]
                if not marked.str.fullmatch(unless).all():
                    return True
            return False

        text_columns = [column for column in columns if not is_numeric_dtype(self.cells[column])]
        decimal = self.separator == ";" or any_cell(with_commas, ",", unless=THOUSANDS)
        if not decimal or any_cell(text_columns, "."):
            written = _written(self.cells[with_commas[0]])
            row = int(written.str.contains(",", regex=False).argmax())
            raise self.error(
                row,
                f"the comma in {written.iloc[row]!r} could mark decimals or thousands. "
                "Save the numbers with one decimal mark and no thousands separator.",
            )


def _plain_numbers(cells: pd.Series) -> Floats:
    """Raises Arrow's error unless every cell is a number as a program would write it."""
    if is_numeric_dtype(cells) and not isinstance(cells.dtype, pd.ArrowDtype):
        return np.asarray(cells.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False))


def _written(cells: pd.Series) -> pd.Series:
    return cells.astype(TEXT).fillna("").str.strip()


def _parsed(written: pd.Series) -> Floats:
    """NaN where a cell is no number."""
    dotted = written.str.replace("−", "-").str.replace(",", ".")
    try:
        return _plain_numbers(dotted)
    except pa.ArrowInvalid:
        return np.asarray(
            pd.to_numeric(dotted, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        )
