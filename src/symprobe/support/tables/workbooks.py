"""Sheets of Excel and OpenDocument workbooks, with the values that a spreadsheet shows.

A program that writes a formula leaves it without a value, or with a 0. calamine would read that
as the cell's, so each format's own records are searched for such formulas.
"""

import re
import struct
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError

from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables.header import (
    HEADER_SEARCH_LINES,
    Query,
    Worksheet,
    is_header,
    missing_columns,
)

ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
# In .xls: the record that begins a sheet, the types of two others, and the results 0 and "".
XLS_SHEET, XLS_FORMULA, XLS_END = rb"\x09\x08\x10\x00\x00\x06\x10\x00", 0x06, 0x0A
XLS_NO_RESULTS = {bytes(8), b"\x03\0\0\0\0\0\xff\xff"}


def read_workbook(path: Path, query: Query) -> Worksheet:
    """The sheet that is asked for, or else the only one that has the required columns."""
    is_excel = path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            if query.sheet is not None and query.sheet not in book.sheet_names:
                names = listing(book.sheet_names, 30)
                raise SymprobeError(f"{path} has no sheet {query.sheet!r}, only {names}.")
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=is_excel)
                for name in ([query.sheet] if query.sheet else book.sheet_names)
            }
    except CalamineError as error:
        raise SymprobeError(f"{path} is not a readable workbook: {error}") from error
    tops = {name: sheet.to_python(False, HEADER_SEARCH_LINES) for name, sheet in sheets.items()}
    starts = {
        name: at
        for name, rows in tops.items()
        for at in reversed(range(len(rows)))
        if is_header(rows[: at + 1], query.required)
    }
    if not starts:
        raise missing_columns(str(path), chain(*tops.values()), query.required)
    if len(starts) > 1:
        raise SymprobeError(
            f"{path} has such a table in each of the sheets {listing(starts)}. Save the one that "
            "you mean by itself, or for activations choose it with --table.sheet."
        )
    name, start = starts.popitem()
    uncomputed = _in_ods if not is_excel else _in_xlsx if is_zipfile(path) else _in_xls
    if where := next(uncomputed(path, name), None):
        raise SymprobeError(
            f"In {path}, the formula {where} has never been computed. Open the file in a "
            "spreadsheet, recalculate and save it; or write values in place of formulas."
        )
    rows = sheets[name].to_python(False, preserve_errors=True)
    cells = np.frompyfunc(_shown, 1, 1)(np.array(rows, object))
    for (top, left), (bottom, right) in (is_excel and sheets[name].merged_cell_ranges) or ():
        # A title or a remark may span columns too, but fills only the first.
        if top < bottom or left or any(cells[top : top + 1, right + 1 :].ravel()):
            cells[top : bottom + 1, left : right + 1] = cells[top : top + 1, left : left + 1]
    columns = [pd.Series(column, dtype=object) for column in cells[start + 1 :].T]
    lines = pd.RangeIndex(start + 2, len(cells) + 1)
    return Worksheet(cells[start].tolist(), columns, lines, above=cells[:start].tolist())


def _shown(cell: object) -> object:
    if isinstance(cell, CellError):
        return cell.value
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _in_xlsx(path: Path, name: str) -> Iterator[str]:
    """A 0 is no value if the workbook asks to have all formulas computed when it is opened."""
    with ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        sheet = next(own for own in book.iterfind(".//{*}sheet") if own.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(own.attrib["Target"] for own in links if own.get("Id") == link)
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    if re.search(rb"[<:]f[ >]", content):
        for cell in ElementTree.fromstring(content).iterfind(".//{*}c[{*}f]"):
            value = cell.findtext("{*}v")
            if (not value and cell.get("t") != "str") or (is_stale and value in ("0", "")):
                yield f"in {cell.get('r')}"


def _in_ods(path: Path, name: str) -> Iterator[str]:
    """A spreadsheet saves each result as text too, be it empty."""
    with ZipFile(path) as archive:
        content = archive.read("content.xml")
    if re.search(rb'number-rows-spanned="(?!1")', content):
        raise SymprobeError(f"{path} has merged cells, which are read only from .xlsx. Save it so.")
    sheets = ElementTree.fromstring(content).iter(f"{ODS_TABLE}table")
    sheet = next(own for own in sheets if own.get(f"{ODS_TABLE}name") == name)
    for cell in sheet.iterfind(f".//*[@{ODS_TABLE}formula]"):
        value = cell.get(f"{ODS_OFFICE}value") or cell.get(f"{ODS_OFFICE}string-value")
        if cell.find("{*}p") is None and value in (None, "0", "0.0"):
            yield repr(cell.attrib[f"{ODS_TABLE}formula"].removeprefix("of:"))


def _in_xls(path: Path, name: str) -> Iterator[str]:
    """The format does not say what was computed, so some formula of the book must have a result."""
    content, results = path.read_bytes(), {}
    for sheet in re.finditer(XLS_SHEET, content):
        at, kind = sheet.start(), 0
        while kind != XLS_END and at + 18 <= len(content):
            kind, size, row, result = struct.unpack_from("<HHH4x8s", content, at)
            if kind == XLS_FORMULA:
                results[result] = row
            at += 4 + size
    if results and results.keys() <= XLS_NO_RESULTS:
        yield f"in row {max(results.values()) + 1}"
