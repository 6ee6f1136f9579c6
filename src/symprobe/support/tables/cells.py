"""How single cells are spelled: names, labels, numbers and formulas."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from symprobe.support.arrays import Bools, Floats

TEXT = pd.StringDtype("pyarrow")
TAGS = "|"  # between the entries of a cell that has several
# "None" is a missing number, but as a label it may well be a class, as in "reward: none".
MISSING_LABELS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")
MISSING_NUMBERS = (*MISSING_LABELS, "none")
# What a spreadsheet would run as a formula, unless it is a plain number.
FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?!\d+\.?\d*$))")
THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]\d+)?")
# What pandas, R and spreadsheets call a saved row index.
ROW_INDEX = re.compile(r"unnamed:_\d+.*|index|level_0|\.\.\.1|row|#")


def column_name(header: object) -> str:
    """
    >>> column_name(" Next State")
    'next_state'
    """
    return "_".join(unescape(str(header).strip()).lower().split())


def escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


@lru_cache(10_000)  # the sessions of a table repeat their labels
def spelling(label: str) -> str:
    """What is left of a label without the differences that are likely to be slips.

    >>> [spelling(label) for label in ("Left.", "left  arm", "07", "7.0", "-7.0", "A")]
    ['left', 'left arm', '7', '7', '-7', 'A']
    """
    if whole := re.fullmatch(r"([+-]?)0*(\d+)([.,]0+)?", label):
        return whole[1] + whole[2]
    if len(label) == 1:
        return label
    return " ".join(normalize("NFKC", label).casefold().removesuffix(".").split())


def respelled(labels: Iterable[str], known: Collection[str]) -> list[str]:
    """Each label as `known` spells it, if just one of those fits it or one of its tags.

    A number is the same however it is written, and in single or double precision.

    >>> respelled(["7.0", ".50", "0.10000000149", "Left|x", "NA", "8"], ["7", "0.5", "0.1", "left"])
    ['7', '0.5', '0.1', 'left', '', '8']
    """

    def meaning(label: str) -> str:
        plain = spelling(label.replace("\N{MINUS SIGN}", "-"))
        if not NUMBER.fullmatch(plain):
            return plain
        return str(int(plain)) if plain.lstrip("+-").isdigit() else f"{float(plain):.7g}"

    labels, known, by_meaning = list(labels), set(known), defaultdict(list)
    for label in () if known.issuperset(labels) else known:
        by_meaning[meaning(label)].append(label)

    def spelled(text: str) -> str:
        alike = [own for tag in text.split(TAGS) for own in by_meaning[meaning(tag)]]
        return alike[0] if len(alike) == 1 else "" if text.lower() in MISSING_LABELS else text

    return [label if label in known else spelled(label) for label in labels]


def as_text(cells: pd.Series) -> pd.Series:
    return cells.astype(TEXT).fillna("").str.strip()


def plain_numbers(cells: pd.Series) -> Floats:
    """Raises Arrow's error unless every cell is a number as a program would write it."""
    if pd.api.types.is_numeric_dtype(cells) and not isinstance(cells.dtype, pd.ArrowDtype):
        return np.asarray(cells.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False))


def parse_numbers(written: pd.Series) -> tuple[Floats, Bools]:
    """Text as numbers, with either decimal mark; and which cells are neither numbers nor gaps."""
    is_gap = written.str.lower().isin(MISSING_NUMBERS).to_numpy(bool)
    dotted = written.mask(is_gap).str.replace("−", "-").str.replace(",", ".")
    try:
        values = plain_numbers(dotted)
    except pa.ArrowInvalid:
        values = plain_numbers(pd.to_numeric(dotted, errors="coerce"))
    return values, np.isnan(values) & ~is_gap


def decimal_mark(numbers: pd.Series, separator: str) -> str | None:
    """None if they are written with both marks, or only with commas that could be for thousands.

    >>> cases = ["1,2"], ["1.2"], ["1,234"], ["1,2", "1.2"]
    >>> [decimal_mark(pd.Series(cells), "\\t") for cells in cases]
    [',', '.', None, None]
    """
    commas = numbers[numbers.str.contains(",", regex=False)]
    if commas.empty:
        return "."
    could_be_thousands = separator != ";" and commas.str.fullmatch(THOUSANDS).all()
    return None if could_be_thousands or numbers.str.contains(".", regex=False).any() else ","
