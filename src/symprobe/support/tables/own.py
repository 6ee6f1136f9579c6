"""The tables that symprobe writes, and reads back to redraw a report."""

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype, is_string_dtype

from symprobe.support.errors import SymprobeError
from symprobe.support.files import write_text
from symprobe.support.tables.cells import escape, unescape
from symprobe.support.tables.delimited import read_text


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write a CSV file in which no text can run as a spreadsheet formula."""
    header = [str(escape(column)) for column in frame.columns]
    cells = pd.DataFrame(dict(enumerate(_written(column) for _, column in frame.items())))
    write_text(path, cells.to_csv(index=False, header=header, lineterminator="\n"))


def _written(column: pd.Series) -> pd.Series:
    """Each distinct cell is spelled only once, which spares most of the time on a long table."""
    spell: Callable[[Any], object] = escape
    if column.dtype == np.float64:
        spell = repr
    elif is_numeric_dtype(column):
        return column.reset_index(drop=True)
    elif not is_string_dtype(column):
        return column.map(escape).reset_index(drop=True)
    codes, distinct = pd.factorize(column)
    spelled = [*map(spell, distinct.tolist()), ""]  # a gap has the code −1
    return pd.Series(np.array(spelled, object)[codes], dtype=object)


def read_own_table(path: Path, text_columns: Sequence[str]) -> pd.DataFrame:
    """The frame that `write_table` wrote, given the columns that held text."""
    text = io.StringIO(read_text(path))
    header = next(csv.reader(text), [])
    gaps = {column: [""] for column in header if column not in text_columns}
    text.seek(0)
    kinds = dict.fromkeys(text_columns, str)
    try:
        frame = pd.read_csv(text, dtype=kinds, keep_default_na=False, na_values=gaps)
    except ValueError as error:
        raise _changed(path) from error
    numbers = frame.drop(columns=list(text_columns), errors="ignore")
    if not set(text_columns) <= set(frame) or (
        len(frame) and not all(map(is_numeric_dtype, numbers.dtypes))
    ):
        raise _changed(path)
    frame[list(text_columns)] = frame[list(text_columns)].map(unescape)
    return frame.rename(columns=unescape)


def _changed(path: Path) -> SymprobeError:
    return SymprobeError(
        f"{path} is no longer as symprobe wrote it; a spreadsheet may have saved it with other "
        "separators. Save it with commas and decimal points, or run the command that made it again."
    )
