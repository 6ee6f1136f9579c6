"""Users' names in figures and tables: of any length, and in any script."""

import os
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Sequence

MAX_NAME = 24
NARROW, BROAD = frozenset("fijlrtI.,:;'!|()[] -"), frozenset("mwMW%@—…")


def columns_of(text: str) -> int:
    """How wide a terminal shows it.

    >>> columns_of("fc1"), columns_of("海馬")
    (3, 4)
    """
    return sum(_columns(letter) for letter in text)


def _columns(letter: str) -> int:
    if unicodedata.combining(letter):
        return 0
    return 2 if unicodedata.east_asian_width(letter) in "WF" else 1


def inches_of(text: str, points: float) -> float:
    """About how wide its longest line is set. Measuring it costs as much as drawing it."""
    ems = max(sum(_ems(letter) for letter in line) for line in text.split("\n"))
    return ems * points / 72


def _ems(letter: str) -> float:
    if letter in NARROW:
        return 0.37
    if letter in BROAD or _columns(letter) == 2:
        return 1.0
    return 0.72 if letter.isupper() else 0.63


def printable(text: str) -> str:
    """Control characters would make an SVG file invalid."""
    return "".join(" " if unicodedata.category(x) in ("Cc", "Cs", "Cn") else x for x in text)


def short(name: object, most: int = MAX_NAME) -> str:
    """On one line, with its middle left out if need be, since names differ at either end.

    >>> short("features_extractor.cnn.0", 12)
    'featu….cnn.0'
    """
    text = printable(str(name))
    if columns_of(text) <= most:
        return text
    kept = (most - 1) * len(text) // columns_of(text)
    return f"{text[: kept // 2]}…{text[kept // 2 - kept :]}"


def short_names(names: Sequence[object], most: int = MAX_NAME) -> list[str]:
    """Names that shortening would make the same lose what they all begin with, or are numbered.

    >>> short_names(["the-long-seed-1-of-a-run", "the-long-seed-2-of-a-run"], 12)
    ['…1-of-a-run', '…2-of-a-run']
    >>> short_names(["seed-1-of-the-run", "seed-2-of-the-run", "x"], 9)
    ['seed…-run #1', 'seed…-run #2', 'x']
    """
    texts = [str(name) for name in names]
    cut = [short(text, most) for text in texts]
    if len(set(cut)) < len(set(texts)) and (shared := os.path.commonprefix(texts)):  # noqa: RUF071
        cut = [short(f"…{text.removeprefix(shared)}", most) for text in texts]
    clashes = {own for own, count in Counter(cut).items() if count > 1} - set(texts)
    return [f"{own} #{n}" if own in clashes else own for n, own in enumerate(cut, 1)]


def fitted(text: str, inches: float, points: float) -> str:
    """Each line of a title, broken in two if it is wider than this, and cut if that is too few."""
    lines = []
    for line in text.split("\n"):
        width = inches_of(line, points)
        if width <= inches:
            lines.append(printable(line))
            continue
        letters = max(int(len(line) * inches / width), 6)
        lines += textwrap.wrap(short(line, 2 * columns_of(line) * letters // len(line)), letters)
    return "\n".join(lines)
