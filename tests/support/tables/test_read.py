import gzip

import numpy as np
import pandas as pd
import pytest

from symprobe import SymprobeError
from symprobe.support.tables import read_table, write_table


@pytest.fixture(params=[None, lambda columns: set(columns) - {"state"}], ids=["text", "measures"])
def read(tmp_path, request):
    def written(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name, ["state"], measures=request.param)

    return written


@pytest.mark.parametrize(
    "text",
    [
        "state,a,b\n01,1.5,\nNA,-2,3",
        "state,a,b\r01,1.5,\rNA,-2,3\r",
        "\ufeffState ; A;B\r\n01;1,5;NA\r\nNA;−2;3\r\n",
        'A "title\nstate\n\nstate,a,b\n01,1.5\n\n,,\n  \nNA,-2,3,,,\n',
        'state, a, b\n "01", 1.5, #N/A\n"NA", "-2", +3\n',
        "state,a,b,\n01,1.5,nan\nNA,-2e0,3\n",
        ",state,a,b\n,01,1.5,\n,NA,-2,3\n",
        "state;a;b\n01;1,5\nNA;-2;3,0;\n",
        "state\ta\tb\n01\t1,5\t\nNA\t-2\t3\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    for table in read(text), read(gzip.compress(text.encode()), "table.CSV.GZ"):
        assert table.columns == ("state", "a", "b") and table.text("state") == ["01", "NA"]
        numbers = table.numbers(["a", "b"], allow_missing=True)
        assert np.array_equal(numbers, [[1.5, np.nan], [-2, 3]], equal_nan=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\nstate,a\n\nx,1\ny\n\nz,one\n", "line 7: 'a' is 'one', not a number"),
        ("state,a\nx,1\n\ny\n", "line 4: 'a' is empty"),
        ("state,a\nx,1\ny,inf\n", "line 3: 'a' is inf"),
        ("state,a\nx,1\ny,2,3\n", "line 3: 3 cells under a header of 2"),
        ('state,a\nx,"1,234"\n', "decimals or thousands"),
        ("state;a\nx;1,5\ny;1.5\n", "decimals or thousands"),
        ("state;a\n" + "x;1,5\n" * 30 + "y;1.500\n", "decimals or thousands"),
        ("state\ta\nx\t1,234\n", "decimals or thousands"),
        ('state,a\nx,"1\ny,2\n', "quotes"),
        ('state,a\n"x,1\ny,2\n', "quotes"),
        ("state,a", "no rows"),
        ("state,a\n,\n", "no rows"),
        ("", "Found: nothing"),
        ("id|a\nx|1\n", "Found: 'id|a'"),
        ("state,a\né,1\n".encode("latin-1"), "not UTF-8"),
        (("state,a\n" + "x,1\n" * 5000 + "é,1\n").encode("latin-1"), "not UTF-8"),
        (("state,a\n" + "x,1\n" * 5000 + "é\n").encode("latin-1"), "not UTF-8"),
    ],
    ids=lambda case: str(case)[-24:],
)
def test_a_faulty_table_names_its_line_and_cause(read, text, message):
    with pytest.raises(SymprobeError, match=message):
        read(text).numbers(["a"])


def test_a_cell_may_span_lines(read):
    assert read('state,a\nx,"1\n2"\ny,"3\n4"').text("a") == ["1\n2", "3\n4"]


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx"])
def test_a_damaged_file_gets_one_message(read, name):
    packed = bytearray(gzip.compress(("state,a\n" + "x,1\n" * 5000).encode()))
    packed[20:30] = bytes(10)
    with pytest.raises(SymprobeError, match=name):
        read(bytes(packed), name)


def test_a_table_past_the_limit_is_refused_also_when_packed(read, monkeypatch):
    monkeypatch.setattr("symprobe.support.tables.delimited.MAX_TABLE_BYTES", 1000)
    text = b"state,a\n" + b"x,1\n" * 5000
    for content, name in (text, "t.csv"), (gzip.compress(text), "t.csv.gz"):
        with pytest.raises(SymprobeError, match="over the limit"):
            read(content, name)


def test_the_sheet_of_a_workbook_is_found_or_chosen(tmp_path):
    frame = pd.DataFrame({"State": ["NA", 7], "a": [1.5, None]})
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["state"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Rat 1", startrow=2, startcol=1, index=False)
    table = read_table(tmp_path / "book.xlsx", ["state"])
    assert table.columns == ("state", "a") and table.text("state") == ["NA", "7"]
    with pytest.raises(SymprobeError, match="line 5: 'a' is empty"):
        table.numbers(["a"])

    with pd.ExcelWriter(tmp_path / "book.xlsx", mode="a") as book:
        frame[:1].to_excel(book, sheet_name="Rat 2", index=False)
    with pytest.raises(SymprobeError, match=r"'Rat 1', 'Rat 2'.*--table.sheet"):
        read_table(tmp_path / "book.xlsx", ["state"])
    assert len(read_table(tmp_path / "book.xlsx", ["state"], sheet="Rat 2")) == 1


def test_a_header_alone_can_be_a_table(tmp_path):
    (tmp_path / "t.csv").write_text("state,a\n")
    table = read_table(tmp_path / "t.csv", ["state"], allow_empty=True)
    assert table.text("state") == table.labels("a") == [] and table.numbers(["a"]).shape == (0, 1)


@pytest.mark.parametrize(
    ("late_row", "expected"),
    [
        ("07,NA,1", [np.nan, 1]),
        ("07, 2.5 ,1e3", [2.5, 1000]),
        ("07,−2,nULL", [-2, np.nan]),
        ("07,3", [3, np.nan]),
        ('07,"4",5,,', [4, 5]),
        (",,\n\n07,6,7\n", [6, 7]),
        ("07,1,x", "line 102: 'b' is 'x', not a number"),
        ("07,inf,1", "line 102: 'a' is inf"),
        ("07,1,2,3", "line 102: 4 cells"),
        ('07,"1,2\n08,3,4', "quotes"),
    ],
)
def test_measures_that_turn_odd_in_a_later_block_are_read_as_text_would_be(
    late_row, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr("symprobe.support.tables.delimited.BLOCK_CHARACTERS", 64)
    (path := tmp_path / "t.csv").write_text("state,a,b\n" + "é,0.5,1\n" * 100 + late_row, "utf-8")

    def read():
        table = read_table(path, ["state"], measures=lambda columns: columns[1:])
        return table.text("state"), table.numbers(["a", "b"], allow_missing=True)

    if isinstance(expected, str):
        with pytest.raises(SymprobeError, match=expected):
            read()
    else:
        states, values = read()
        assert states == ["é"] * 100 + ["07"]
        np.testing.assert_array_equal(values, [[0.5, 1]] * 100 + [expected])


def test_our_own_tables_are_written_as_pandas_would_with_formulas_disarmed(tmp_path):
    frame = pd.DataFrame(
        {
            "real": [1.0, np.nan, 1e-7, 0.1 + 0.2],
            "step": pd.array([1, None, 3, 3], "Int64"),
            "text": ['a,"b"', None, "=1+1", "-2"],
            "mixed": [1, True, "x", 1.0],
        },
        index=[3, 3, 1, 0],
    )
    for own in frame, frame[:0], pd.DataFrame():
        write_table(tmp_path / "t.csv", own)
        expected = own.to_csv(index=False, lineterminator="\n").replace("=", "'=")
        assert (tmp_path / "t.csv").read_text() == expected


def test_points_in_one_column_and_commas_in_another_are_refused(read):
    with pytest.raises(SymprobeError, match="decimals or thousands"):
        read("state;a;b\nx;1.234;0,5\n").numbers(["a", "b"])


def test_a_dash_is_a_class_only_beside_another_sign():
    def labels(*cells):
        return read_table(pd.DataFrame({"cue": cells}), []).labels("cue", allow_empty=True)

    assert labels("+", "-", "none") == ["+", "-", "none"]
    with pytest.raises(SymprobeError, match="line 3: the cue '-' could be a class"):
        labels("left", "-", "-")
