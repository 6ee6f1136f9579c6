"""A user's table, whose columns become text or numbers on request."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from symprobe.support.arrays import Array, Floats, Ints, first
from symprobe.support.errors import SymprobeError
from symprobe.support.groups import combined
from symprobe.support.tables.cells import (
    MISSING_LABELS,
    ROW_INDEX,
    as_text,
    decimal_mark,
    parse_numbers,
    plain_numbers,
    respelled,
    spelling,
    unescape,
)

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

    def error(self, row: int, problem: str) -> SymprobeError:
        return SymprobeError(f"{self.name}, line {self.lines[row]}: {problem}")

    def coded(self, column: str, *, allow_empty: bool = False) -> tuple[Ints, list[str]]:
        """For each row, its place among the column's distinct texts; and those, sorted."""
        codes, distinct = pd.factorize(self.cells[column], use_na_sentinel=False)
        cells = distinct.astype(object).where(~distinct.isna(), "").tolist()
        written = [unescape(normalize("NFC", str(cell).strip())) for cell in cells]
        texts = sorted(set(written))
        place = {text: number for number, text in enumerate(texts)}
        codes = np.array([place[text] for text in written], np.int32)[codes]
        if failed := SPREADSHEET_ERRORS & place.keys():
            row = int((codes == place[min(failed)]).argmax())
            raise self.error(row, f"{column!r} is {min(failed)}, from a formula that failed.")
        if not allow_empty and "" in texts[:1]:
            raise self.error(int(codes.argmin()), f"the column {column!r} is empty.")
        return codes, texts

    def groups(self, *columns: str) -> Ints:
        """(rows,). A number from 0 for each combination of these columns' texts."""
        return combined(*(self.coded(column, allow_empty=True)[0] for column in columns))

    def text(self, column: str, *, allow_empty: bool = False) -> list[str]:
        codes, texts = self.coded(column, allow_empty=allow_empty)
        return list(np.array(texts, object)[codes])

    def matched(self, column: str, known: Collection[str]) -> Array:
        """(rows,). Its text, spelled as in `known`: a column of numbers with gaps has 7.0 for 7."""
        codes, texts = self.coded(column, allow_empty=True)
        return np.array(respelled(texts, known), object)[codes]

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
        values, is_text = parse_numbers(as_text(cells.iloc[:: len(cells) // 1000 + 1]))
        return bool(not is_text.any() or np.isfinite(values).sum() > is_text.sum())

    def numbers(self, columns: Sequence[str], *, allow_missing: bool = False) -> Floats:
        """These columns as a rows × columns array. Missing cells are NaN, if allowed."""
        values, with_commas = np.empty((len(self), len(columns)), order="F"), []
        for place, column in enumerate(columns):
            try:
                values[:, place] = plain_numbers(self.cells[column])
            except (pa.ArrowException, OverflowError):
                written = as_text(self.cells[column])
                values[:, place], is_text = parse_numbers(written)
                if (row := first(is_text)) is not None:
                    problem = f"{column!r} is {written.iloc[row]!r}, not a number."
                    raise self.error(row, problem) from None
                if (row := first(written.str.contains(",").to_numpy(bool))) is not None:
                    with_commas.append((row, written.iloc[row]))
        texts = (as_text(self.cells[c]) for c in columns if not is_numeric_dtype(self.cells[c]))
        if with_commas and not decimal_mark(pd.concat(texts, ignore_index=True), self.separator):
            row, example = with_commas[0]
            raise self.error(
                row,
                f"the comma in {example!r} could mark decimals or thousands. "
                "Save the numbers with one decimal mark and no thousands separator.",
            )
        if (cell := first(np.isinf(values) if allow_missing else ~np.isfinite(values))) is not None:
            row, place = divmod(cell, len(columns))
            written = as_text(self.cells[columns[place]].iloc[[row]]).iloc[0] or "empty or NA"
            raise self.error(
                row,
                f"{columns[place]!r} is {written}, not a finite number. "
                "Fill it in, or remove its row or column.",
            )
        return values
