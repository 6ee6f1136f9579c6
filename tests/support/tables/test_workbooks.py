"""A sheet means what a spreadsheet would show."""

import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from symprobe import SymprobeError
from symprobe.support.tables import read_table
from symprobe.tasks.states import read_states

STATES = pd.DataFrame({"state": list("abcdefghijkl"), "pair": np.arange(12) // 2})
STATES["colour"] = STATES.pair // 2


@pytest.mark.parametrize("index", [["colour", "state"], ["colour", "pair", "state"]])
def test_merged_cells_hold_their_label_in_every_row(index, tmp_path):
    STATES.set_index(index).to_excel(path := tmp_path / "states.xlsx", startrow=2)
    book = openpyxl.load_workbook(path)
    book.active["A1"] = "State"
    book.active.merge_cells("A1:C1")
    book.save(path)
    table = read_table(path, ["state"])
    assert all(table.text(c) == STATES[c].astype(str).tolist() for c in STATES)


def workbook(path, cell, stored=None):
    book = openpyxl.Workbook()
    for row in ["state", "pair"], ["a", "p"], ["b", cell]:
        book.active.append(row)
    book.create_sheet("sums")["A1"] = "=1+1"
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            if stored and name.endswith("sheet1.xml"):
                content = content.replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
                content = content.replace(b"<v></v>", b"<v>%s</v>" % stored)
            archive.writestr(name, content)
    return path


def test_a_formula_counts_only_with_its_value(tmp_path):
    path = tmp_path / "states.xlsx"
    assert read_table(workbook(path, "=2+5", b"7"), ["state"]).text("pair") == ["p", "7"]
    for stored in None, b"0":  # as openpyxl and XlsxWriter leave them
        with pytest.raises(SymprobeError, match="B3 has never been computed"):
            read_states(workbook(path, "=B2", stored))
    with pytest.raises(SymprobeError, match="line 3: 'pair' is #REF!"):
        read_states(workbook(path, "#REF!"))


def ods(path, attributes, shown):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def cell(text, attributes='office:value-type="string"'):
        content = "" if text is None else f"<text:p>{text}</text:p>"
        return f"<table:table-cell {attributes}>{content}</table:table-cell>"

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    formula = cell(shown, f'table:formula="of:=1-1" {attributes}')
    rows = row(cell("state"), cell("pair")) + row(cell("a"), formula)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="s">{rows}</table:table>'
            "</office:document-content>",
        )
    return path


def test_a_formula_in_ods_counts_only_with_its_value(tmp_path):
    path, zero = tmp_path / "states.ods", 'office:value-type="float" office:value="0"'
    assert read_table(ods(path, zero, "0"), ["state"]).text("pair") == ["0"]
    for attributes in "", zero:
        with pytest.raises(SymprobeError, match="'=1-1' has never been computed"):
            read_table(ods(path, attributes, None), ["state"])


def xls(path, result):
    """A compound file of one stream, which holds the records of a sheet with a formula in B2."""

    def record(kind, content=b""):
        return struct.pack("<HH", kind, len(content)) + content

    def label(row, column, text):
        return record(0x204, struct.pack("<4HB", row, column, 0, len(text), 0) + text)

    book, sheet = (record(0x809, struct.pack("<HH12x", 0x600, kind)) for kind in (5, 16))
    book += record(0x85, struct.pack("<IHBB", 37, 0, 1, 0) + b"s") + record(0xA)
    sheet += label(0, 0, b"state") + label(0, 1, b"pair") + label(1, 0, b"a")
    sheet += record(6, struct.pack("<3H8s6xHBH", 1, 1, 0, result, 3, 0x1E, 7)) + record(0xA)

    def entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", name, len(name), kind, 1, -1, -1, child, start, size)

    signature = bytes.fromhex("d0cf11e0a1b11ae1")
    header = struct.pack("<8s16x5H10x", signature, 62, 3, 0xFFFE, 9, 6)
    header += struct.pack("<8i", 1, 1, 0, 4096, -2, 0, -2, 0)
    chain = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    entries = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = (header + bytes(4)).ljust(512, b"\xff") + chain.ljust(512, b"\xff")
    path.write_bytes(sectors + entries.ljust(512, b"\0") + (book + sheet).ljust(4096, b"\0"))
    return path


def test_a_formula_in_xls_counts_only_with_its_value(tmp_path):
    path = tmp_path / "states.xls"
    assert read_table(xls(path, struct.pack("<d", 7)), ["state"]).text("pair") == ["7"]
    for result in bytes(8), bytes.fromhex("030000000000ffff"):  # a 0, and xlwt's empty text
        with pytest.raises(SymprobeError, match="row 2 has never been computed"):
            read_table(xls(path, result), ["state"])
