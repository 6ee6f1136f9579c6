"""CSV and TSV files, gzipped or not. Arrow parses them as they are read."""

import csv
import gzip
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from symprobe.support.errors import SymprobeError, reading
from symprobe.support.tables.cells import MISSING_NUMBERS, as_text, decimal_mark, parse_numbers
from symprobe.support.tables.header import (
    HEADER_SEARCH_LINES,
    Query,
    Worksheet,
    column_names,
    is_header,
    missing_columns,
)

MAX_CHARACTERS = 200_000_000
MAX_TABLE_BYTES = 4 * 10**9
BLOCK_CHARACTERS = 1 << 23  # no row may be longer
SAMPLE_ROWS, SAMPLE_CELLS = 20, 20_000
QUOTED_CHARACTERS = 200
SEPARATORS = (",", ";", "\t")
GAPS = sorted({"NaN", *(f(gap) for gap in MISSING_NUMBERS for f in (str, str.upper, str.title))})


def read_text(path: Path) -> str:
    with reading(path), _opened(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise SymprobeError(
            f"{path} is over the limit of {MAX_CHARACTERS // 10**6} MB for text files. "
            "Pass data this large as arrays."
        )
    return text


def read_delimited(path: Path, query: Query) -> Worksheet:
    """The header is the first line that names all required columns, which settles the separator.

    Cells stay text, except that measures become numbers at once, in a fraction of the time and
    memory. If one of their cells is not a plain number, `Table` has to judge the text after all.
    """
    try:
        if query.measures and path.is_file():
            with suppress(pa.ArrowInvalid):
                return _read(path, query.required, *_numeric(path, query))
        return _read(path, query.required, set(), ".")
    except (pa.ArrowInvalid, csv.Error) as error:
        raise SymprobeError(f"{path} is not a valid table: {error}. Check its quotes.") from error


def _numeric(path: Path, query: Query) -> tuple[set[int], str]:
    """The places of the measures whose first few cells are numbers, and their decimal mark."""
    with _opened(path) as file:
        separator, (*_, header) = _find_header(path, file, query.required)
        lines = islice(file, min(SAMPLE_ROWS, SAMPLE_CELLS // len(header) + 1))
        rows = [row for row in csv.reader(lines, delimiter=separator) if len(row) == len(header)]
    names = column_names(header, query.required)
    written = as_text(pd.Series(list(chain(*rows))))
    is_text = parse_numbers(written)[1].reshape(len(rows), len(names)).any(axis=0)
    is_numeric = pd.Index(names).isin(query.measures(names) if query.measures else ()) & ~is_text
    mark = decimal_mark(written[np.tile(is_numeric, len(rows))], separator)
    return (set(np.flatnonzero(is_numeric).tolist()), mark) if mark else (set(), ".")


def _read(path: Path, required: Sequence[str], numeric: set[int], mark: str) -> Worksheet:
    with _opened(path) as file:
        _check_size(path, path.stat().st_size)
        separator, (*above, header) = _find_header(path, file, required)
        start = len(above) + 1
        kinds = {
            str(at): pa.float64() if at in numeric else pa.string() for at in range(len(header))
        }
        body, ragged = _parse(_Body(path, file), separator, mark, kinds)
    # Arrow lets a quote that is never closed swallow the rest of the file.
    if len(body) and "\n" in str(body.columns[-1][-1].as_py()):
        with _opened(path) as file:
            for _ in _strict_rows(islice(file, start, None), separator):
                pass
    if ragged:
        rows = [_fitted(path, start + at, own, separator, len(kinds)) for at, own in ragged.items()]
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
        fitted = _parse(io.BytesIO(text.getvalue().encode()), separator, mark, kinds)[0]
        added = np.arange(len(rows))
        order = np.insert(np.arange(len(body)), np.array([*ragged]) - 1 - added, len(body) + added)
        body = pa.concat_tables([body, fitted]).take(order)
    columns = [pd.Series(pd.arrays.ArrowExtensionArray(_unquoted(own))) for own in body.columns]
    return Worksheet(header, columns, pd.RangeIndex(len(body)) + start + 1, separator, above)


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise SymprobeError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise SymprobeError(
            f"{path} is over the limit of {MAX_TABLE_BYTES // 10**9} GB for a table in text. "
            "Save it as Parquet, or pass arrays."
        )


def _find_header(path: Path, text: IO[str], required: Sequence[str]) -> tuple[str, list[list[str]]]:
    """The separator, and the rows down to the header."""
    rows: dict[str, list[list[str]]] = {separator: [] for separator in SEPARATORS}
    for _ in range(HEADER_SEARCH_LINES):
        line = text.readline(BLOCK_CHARACTERS)
        for separator, own in rows.items():
            # Without this separator, a wide header is one cell, and too long for `csv`.
            own.append([line.strip()[:QUOTED_CHARACTERS]])
            if separator in line:
                own[-1] = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if is_header(own, required):
                return separator, own
    raise missing_columns(str(path), filter(any, chain(*rows.values())), required)


class _Body(io.RawIOBase):
    """What is left of an open text, as the UTF-8 that Arrow reads, ending in a line break."""

    def __init__(self, path: Path, text: IO[str]) -> None:
        self._path, self._text, self._size, self._ended = path, text, 0, False

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        block = self._text.read(BLOCK_CHARACTERS).encode() or (b"" if self._ended else b"\n")
        self._size += len(block)
        self._ended = not block or block.endswith(b"\n")
        _check_size(self._path, self._size)
        return block


def _parse(
    content: io.IOBase, separator: str, mark: str, kinds: dict[str, pa.DataType]
) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have as many cells as the header, and the others' text by row, from 1."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number] = row.text
        return "skip"

    blocks = arrow_csv.ReadOptions(
        use_threads=False, block_size=4 * BLOCK_CHARACTERS, column_names=list(kinds)
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=set_aside,
    )
    converting = arrow_csv.ConvertOptions(column_types=kinds, null_values=GAPS, decimal_point=mark)
    return arrow_csv.read_csv(content, blocks, parsing, converting), ragged


def _strict_rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _fitted(path: Path, line: int, text: str, separator: str, width: int) -> list[str]:
    """A short row is padded, and a long one may end in empty cells."""
    try:
        (row,) = _strict_rows(iter([text]), separator)
    except csv.Error as error:
        raise SymprobeError(f"{path}, line {line}: {error}. Check its quotes.") from error
    if "".join(row[width:]).strip():
        raise SymprobeError(f"{path}, line {line}: {len(row)} cells under a header of {width}.")
    return row[:width] + [""] * (width - len(row))


def _unquoted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow takes a quote that follows a space for text."""
    if cells.type != pa.string() or not compute.any(compute.starts_with(cells, " ")).as_py():
        return cells
    return compute.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1")
