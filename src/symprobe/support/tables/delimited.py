"""CSV and TSV files, gzipped or not. Arrow parses them, and keeps every cell as text."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from symprobe.support.errors import SymprobeError
from symprobe.support.tables.cells import HEADER_SEARCH_LINES, is_header, missing_columns
from symprobe.support.types import Ints

MAX_CHARACTERS = 200_000_000
MAX_TABLE_BYTES = 2 * 10**9
BLOCK_BYTES = 1 << 24  # no row may be longer
QUOTED_CHARACTERS = 200
SEPARATORS = (",", ";", "\t")


class Grid(NamedTuple):
    """A table as it was saved, with the line that each row came from."""

    header: Sequence[object]
    columns: Sequence[pd.Series]
    lines: Ints
    separator: str = ","


def read_text(path: Path) -> str:
    with _opened(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise SymprobeError(
            f"{path} is over the limit of {MAX_CHARACTERS // 10**6} MB for text files. "
            "Pass data this large as arrays."
        )
    return text


def read_delimited(path: Path, required: Sequence[str]) -> Grid:
    """The header is the first line that names all `required`, which also settles the separator."""
    with _opened(path) as file:
        _check_size(path, path.stat().st_size)
        start, separator, header = _find_header(path, file, required)
        content = _rest(path, file)
        body, ragged = _parse(content, start, separator, len(header))
        # Arrow lets a quote that is never closed swallow the rest of the file.
        if len(body) and "\n" in body.columns[-1][-1].as_py():
            text = io.StringIO(content.decode())
            list(csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True))
    del content
    lines = np.arange(start + 1, start + 1 + len(body) + len(ragged))
    if ragged:
        rows = [_fitted(path, line, text, separator, len(header)) for line, text in ragged.items()]
        fitted = pa.table(list(zip(*rows, strict=True)), schema=body.schema)
        order = np.argsort(np.concatenate([np.setdiff1d(lines, list(ragged)), list(ragged)]))
        body = pa.concat_tables([body, fitted]).take(order)
    columns = [_unquoted(pd.Series(column, dtype="str")) for column in body.columns]
    return Grid(header, columns, lines, separator)


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise SymprobeError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (pa.ArrowInvalid, csv.Error) as error:
        raise SymprobeError(f"{path} is not a valid table: {error}. Check its quotes.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise SymprobeError(f"Could not read {path}: {error}") from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise SymprobeError(
            f"{path} is over the limit of {MAX_TABLE_BYTES // 10**9} GB for a table in text. "
            "Save it as Parquet, or pass arrays."
        )


def _find_header(path: Path, text: IO[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    candidates = []
    for number in range(1, HEADER_SEARCH_LINES + 1):
        line = text.readline(BLOCK_BYTES)
        for separator in SEPARATORS:
            # Without this separator, a wide header is one cell, and too long for `csv`.
            row = [line.strip()[:QUOTED_CHARACTERS]]
            if separator in line:
                row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if is_header(row, required):
                return number, separator, row
            candidates.append(row)
    raise missing_columns(str(path), filter(any, candidates), required)


def _rest(path: Path, text: IO[str]) -> bytearray:
    content = bytearray()
    while block := text.read(BLOCK_BYTES):
        content += block.encode()
        _check_size(path, len(content))
    if not content.endswith(b"\n"):
        content += b"\n"
    return content


def _parse(
    content: bytearray, start: int, separator: str, width: int
) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have as many cells as the header, and by line the text of the others."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[start + row.number] = row.text
        return "skip"

    schema = pa.schema([(str(column), pa.large_string()) for column in range(width)])
    reading = arrow_csv.ReadOptions(
        use_threads=False, block_size=BLOCK_BYTES, column_names=schema.names
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=set_aside,
    )
    converting = arrow_csv.ConvertOptions(column_types=schema)
    return arrow_csv.read_csv(pa.BufferReader(content), reading, parsing, converting), ragged


def _fitted(path: Path, line: int, text: str, separator: str, width: int) -> list[str]:
    """A short row is padded, and a long one may end in empty cells."""
    try:
        (row,) = csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise SymprobeError(f"{path}, line {line}: {error}. Check its quotes.") from error
    if "".join(row[width:]).strip():
        raise SymprobeError(f"{path}, line {line}: {len(row)} cells under a header of {width}.")
    return row[:width] + [""] * (width - len(row))


def _unquoted(cells: pd.Series) -> pd.Series:
    """Arrow takes a quote that follows a space for text."""
    if not cells.str.startswith(" ").any():
        return cells
    return cells.str.replace(r'^ +"(.*)" *$', r"\1", regex=True)
