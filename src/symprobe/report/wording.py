"""Numbers, lists and users' names as text. A name may be of any length, and in any script."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

MAX_SENTENCES = 4
MAX_NAME, LONG_NAME = 24, 48  # letters, in a figure and in a sentence


def interval(
    estimate: float, low: float = math.nan, high: float = math.nan, digits: int = 2
) -> str:
    """
    >>> interval(0.5, -0.001, 1)
    '0.50 [0.00, 1.00]'
    """
    middle, first, last = (f"{number:z.{digits}f}" for number in (estimate, low, high))
    return "–" if pd.isna(estimate) else middle if pd.isna(low) else f"{middle} [{first}, {last}]"


def joined(words: Iterable[str], conjunction: str = "and", most: int = 4) -> str:
    """
    >>> joined("abc", "or"), joined("abcde", most=2)
    ('a, b or c', 'a, b and 3 more')
    """
    words = list(words)
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def first_few(sentences: Sequence[str], rest: str) -> list[str]:
    """Of a sentence for each source, few enough for the head of a page. `rest` has the others."""
    if len(sentences) <= MAX_SENTENCES + 1:
        return list(sentences)
    return [*sentences[:MAX_SENTENCES], f"{len(sentences) - MAX_SENTENCES} more are in {rest}."]


def columns_of(text: str) -> int:
    """How wide a terminal shows it.

    >>> columns_of("fc1"), columns_of("海馬")
    (3, 4)
    """
    letters = (letter for letter in text if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)


def short(name: object, most: int = MAX_NAME) -> str:
    """On one line, with its middle left out if need be, since names differ at either end.

    >>> short("features_extractor.cnn.0", 12)
    'featu….cnn.0'
    """
    # Control characters would make an SVG file invalid.
    text = "".join(" " if unicodedata.category(x) in ("Cc", "Cs", "Cn") else x for x in str(name))
    if columns_of(text) <= most:
        return text
    kept = (most - 1) * len(text) // columns_of(text)
    return f"{text[: kept // 2]}…{text[kept // 2 - kept :]}"


def short_names(names: Iterable[object], most: int = MAX_NAME) -> list[str]:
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
