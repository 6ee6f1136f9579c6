"""A recording as it was made, and ranges of time in it, each a row of (start, stop)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from symprobe.support.arrays import Bools, Floats, first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table
from symprobe.support.tables.header import present

SILENCE_SECONDS = 30.0  # with no spike from any unit for longer, the recording had paused
UNIT = "unit|unit_id|cluster_id|cluster|neuron|neuron_id|cell|cell_id|roi"
TIME = "time|times|timestamp|timestamps|spike_time|spike_times|time_s|time_(s)|t"
# NWB's names come first, since a table that has those is NWB's, whatever else it has.
START = "start_time|start|onset|time"
STOP = "stop_time|stop|end|end_time|offset"
LOCATION = "electrode_location"  # gives the regions, if no column of the units' own does
ROUNDING = 1e-6  # seconds


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """It has either `spikes`, or `activity` with `activity_times`. All times are on one clock.

    Attributes:
        times: When each position or label was sampled.
        position: (samples, 1 or 2). NaN marks lost tracking.
        spikes: The spike times of each unit.
        activity: (bins, units), such as calcium traces. NaN marks what was not observed.
        activity_units: The names of those units.
        labels: Columns that describe each sample, such as its state.
        intervals: Rows with a `start`, a `stop`, and columns that describe the time between.
        trials: Likewise, but each is a measurement of its own.
        unit_table: A row for each unit, named in its column `unit`.
        observed: For units that were not recorded throughout: (ranges, 2) in which they were.
        invalid: (ranges, 2) in which nothing counts.
        notes: What was left out in reading it.
    """

    times: Floats | None = None
    position: Floats | None = None
    spikes: Mapping[str, Floats] | None = None
    activity: Floats | None = None
    activity_times: Floats | None = None
    activity_units: Sequence[str] = ()
    labels: Table | None = None
    intervals: Table | None = None
    trials: Table | None = None
    unit_table: Table | None = None
    observed: Mapping[str, Floats] = field(default_factory=dict)
    invalid: Floats = field(default_factory=lambda: np.empty((0, 2)))
    subject: str = ""
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if all(x is None for x in (self.position, self.labels, self.intervals, self.trials)):
            raise SymprobeError("A recording needs a position, states, intervals or trials.")
        samples = 0 if self.times is None else len(self.times)
        if self.position is not None and (
            self.position.shape not in ((samples, 1), (samples, 2)) or samples < 2
        ):
            raise SymprobeError(
                f"A recording needs an x, or an x and a y, for each of its {samples} times, but "
                f"its position has the shape {self.position.shape}."
            )
        if self.labels is not None and len(self.labels) != samples:
            raise SymprobeError(f"There are {len(self.labels)} labels for {samples} times.")
        if (self.spikes is None) == (self.activity is None):
            raise SymprobeError("A recording needs either spikes or binned activity.")
        if self.spikes is not None and not any(map(len, self.spikes.values())):
            raise SymprobeError("The recording has no units with spikes.")
        for unit, train in (self.spikes or {}).items():
            if train.ndim != 1 or not np.isfinite(train).all():
                raise SymprobeError(f"The spikes of unit {unit!r} are not a list of finite times.")
        if self.activity is not None:
            times = np.empty(0) if self.activity_times is None else self.activity_times
            if self.activity.ndim != 2 or len(self.activity) != len(times) or len(times) < 2:
                raise SymprobeError(
                    f"Activity must be bins × units, with a time for each bin. Its shape is "
                    f"{self.activity.shape}, and there are {len(times)} times."
                )
            if np.isinf(self.activity).any() or not np.isfinite(times).all():
                raise SymprobeError("The activity is infinite, or a bin has no finite time.")
        if unknown := sorted(self.observed.keys() - set(self.units)):
            raise SymprobeError(
                f"The observed times name the units {listing(unknown)}, but the recording has "
                f"{listing(self.units)}."
            )

    @property
    def units(self) -> list[str]:
        if self.activity is None:
            return list(self.spikes or ())
        return list(self.activity_units or map(str, range(self.activity.shape[1])))

    @cached_property
    def clock(self) -> Floats:
        """In order, the time of every bin, or of the first and last spike of every second."""
        if self.spikes is None:
            return np.sort(np.asarray(self.activity_times))
        return _thinned(np.concatenate([_thinned(train) for train in self.spikes.values()]))

    @cached_property
    def pause(self) -> float:
        """A longer time without a spike or a bin is a pause in the recording."""
        if self.spikes is None:
            return 2.5 * float(np.median(np.diff(self.clock)))
        spikes = sum(map(len, self.spikes.values()))
        return max(SILENCE_SECONDS, 100 * float(np.ptp(self.clock)) / spikes)

    def covers(self, times: Floats) -> Bools:
        """Whether activity was being recorded: not before, after or in a pause."""
        clock = np.concatenate([[-np.inf], self.clock, [np.inf]])
        runs = np.diff(clock) <= self.pause
        return np.asarray(
            runs[clock.searchsorted(times) - 1] | runs[clock.searchsorted(times, "right") - 1]
        )

    def observes(self, unit: str, starts: Floats, stops: Floats) -> Bools:
        """Whether this unit was recorded throughout each of these ranges."""
        if unit not in self.observed:
            return np.ones(len(starts), bool)
        return within(np.column_stack([starts, stops]), self.observed[unit])

    def in_seconds(self, rate: float) -> "Recording":
        """With every array of times divided by the clock's rate. Tables are divided when read."""
        if rate == 1:
            return self
        spikes = self.spikes and {unit: train / rate for unit, train in self.spikes.items()}
        return replace(
            self,
            times=None if self.times is None else self.times / rate,
            spikes=spikes,
            activity_times=None if self.activity_times is None else self.activity_times / rate,
            observed={unit: ranges / rate for unit, ranges in self.observed.items()},
            invalid=self.invalid / rate,
        )


def _thinned(times: Floats) -> Floats:
    """Enough of them to show every silence of over a second.

    >>> _thinned(np.array([0.5, 3.0, 0.1, 0.2])).tolist()
    [0.1, 0.5, 3.0]
    """
    times = np.sort(times)
    changes = np.diff(np.floor(times), prepend=-np.inf, append=np.inf) != 0
    return np.asarray(times[changes[:-1] | changes[1:]])


def sifted(reasons: Mapping[str, Bools]) -> tuple[Bools, dict[str, int]]:
    """The samples or trials that no reason leaves out, and how many each is the first to.

    >>> sifted({"slow": np.array([True, False, False]), "far": np.array([True, True, False])})
    (array([False, False,  True]), {'slow': 1, 'far': 1})
    """
    dropped = np.logical_or.accumulate(list(reasons.values()))
    counts = np.diff(dropped.sum(axis=1), prepend=0).tolist()
    return ~dropped[-1], dict(zip(reasons, counts, strict=True))


def left_out(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {fate}" for fate, n in counts.items() if n and fate != "used")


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
