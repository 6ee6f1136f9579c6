"""Ranges of time, each a row of (start, stop)."""

import numpy as np

from symprobe.sources.recordings.data import START, STOP
from symprobe.support.arrays import first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table
from symprobe.support.tables.cells import present
from symprobe.support.types import Bools, Floats

ROUNDING = 1e-6  # seconds


def ranges_of(table: Table) -> Floats:
    """A table's starts and stops. NaN marks a missing one."""
    columns = list(present(table.columns, [START, STOP]))
    if len(columns) < 2:
        raise SymprobeError(
            f"{table.name} needs the columns 'start' and 'stop', or a window around one of "
            f"{listing(table.columns, 12)}: --recording.event COLUMN --recording.window 0 0.5."
        )
    ranges = table.numbers(columns, allow_missing=True)
    if (row := first(ranges[:, 1] < ranges[:, 0])) is not None:
        raise table.error(row, "it stops before it starts.")
    return ranges


def within(spans: Floats, ranges: Floats) -> Bools:
    """Whether each span lies wholly inside the ranges. Those that touch count as one.

    >>> within(np.array([[1, 3], [3, 5.5]]), np.array([[2, 4], [0, 2], [5, 9]])).tolist()
    [True, False]
    """
    starts, stops = _merged(ranges)
    latest = np.searchsorted(starts, spans[:, 0] + ROUNDING, side="right") - 1
    return np.asarray(spans[:, 1] - ROUNDING <= stops[latest])


def overlaps(spans: Floats, ranges: Floats) -> Bools:
    """
    >>> overlaps(np.array([[0, 2], [1, 3], [4, 5]]), np.array([[2, 4]])).tolist()
    [False, True, False]
    """
    starts, stops = _merged(ranges)
    latest = np.searchsorted(starts, spans[:, 1] - ROUNDING) - 1
    return np.asarray(spans[:, 0] + ROUNDING < stops[latest])


def seconds_within(spans: Floats, ranges: Floats) -> Floats:
    """How much of each span lies inside the ranges.

    >>> seconds_within(np.array([[1, 6], [4, 5]]), np.array([[0, 2], [1, 4], [5, 9]])).tolist()
    [4.0, 0.0]
    """
    # Clipping makes them finite, the empty range that comes first included.
    starts, stops = np.clip(_merged(ranges), spans.min(), spans.max())
    lengths = stops - starts
    latest = np.searchsorted(starts, spans, side="right") - 1
    elapsed = lengths.cumsum()[latest] - (stops[latest] - spans).clip(0)
    return np.asarray(elapsed[:, 1] - elapsed[:, 0])


def _merged(ranges: Floats) -> tuple[Floats, Floats]:
    """In order and apart, after an empty range at minus infinity that every time comes after."""
    ranges = ranges[~np.isnan(ranges).any(axis=1)]
    starts, stops = np.vstack([[-np.inf, -np.inf], ranges[np.argsort(ranges[:, 0])]]).T
    stops = np.maximum.accumulate(stops)
    is_new = np.append(True, starts[1:] > stops[:-1] + ROUNDING)
    return starts[is_new], stops[np.append(is_new[1:], True)]
