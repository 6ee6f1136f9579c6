"""Labels of samples and trials, matched to those of the states table."""

import re
from collections.abc import Iterable

import numpy as np

from symprobe.sources.recordings.data import ROUNDING, TAGS, Recording, ranges_of
from symprobe.support.arrays import Array, Floats, Ints, first
from symprobe.support.tables import Table
from symprobe.support.tables.cells import MISSING_LABELS, spelling

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]\d+)?")


def matched(table: Table, column: str, known: Iterable[str]) -> Array:
    """(rows,). Each label as `known` spells it: a column of numbers with gaps has 7.0 for 7."""
    known = set(known)
    by_spelling: dict[str, list[str]] = {}
    for label in known:
        by_spelling.setdefault(_meaning(label), []).append(label)

    def spelled(text: str) -> str:
        if text in known:
            return text
        alike = [own for tag in text.split(TAGS) for own in by_spelling.get(_meaning(tag), [])]
        return alike[0] if len(alike) == 1 else "" if text.lower() in MISSING_LABELS else text

    codes, texts = table.coded(column, allow_empty=True)
    return np.array([spelled(text) for text in texts], object)[codes]


def _meaning(label: str) -> str:
    """A number is the same however it is written, and in single or double precision.

    >>> [_meaning(label) for label in ("+1", "-1.0", "-0.0", ".50", "0.10000000149", "Left")]
    ['1', '-1', '0', '0.5', '0.1', 'left']
    """
    plain = spelling(label.replace("\N{MINUS SIGN}", "-"))
    if not NUMBER.fullmatch(plain):
        return plain
    return str(int(plain)) if plain.lstrip("+-").isdigit() else f"{float(plain):.7g}"


class SampleLabels:
    """The columns that describe samples, whether given for each or for intervals around them."""

    def __init__(self, recording: Recording, samples: Ints, times: Floats, rate: float) -> None:
        self._recording, self._samples, self._times, self._rate = recording, samples, times, rate
        tables = recording.trials, recording.intervals, recording.labels
        self._tables = {c: table for table in tables if table is not None for c in table.columns}

    def __contains__(self, column: str) -> bool:
        return column in self._tables

    def get(self, column: str, known: Iterable[str]) -> Array:
        """(samples,). Empty where a sample has no label."""
        table = self._tables[column]
        labels = matched(table, column, known)
        if table is self._recording.labels:
            return labels[self._samples]
        ranges = ranges_of(table) / self._rate
        rows = np.flatnonzero((labels != "") & np.isfinite(ranges).all(axis=1))
        rows = rows[np.argsort(ranges[rows, 0], kind="stable")]
        starts, stops = ranges[rows].T
        if (clash := first(starts[1:] < stops[:-1] - ROUNDING)) is not None:
            raise table.error(
                rows[clash + 1],
                f"it overlaps line {table.lines[rows[clash]]}, and both give a {column}.",
            )
        latest = np.searchsorted(starts, self._times, side="right") - 1
        is_inside = self._times < np.append(stops, -np.inf)[latest]
        return np.where(is_inside, np.append(labels[rows], "")[latest], "")
