"""A recording as it was made: activity and behaviour, each on its own clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from symprobe.support.arrays import as_array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, read_table
from symprobe.support.types import Bools, Floats

TableLike: TypeAlias = str | Path | pd.DataFrame

SILENCE_SECONDS = 30.0  # with no spike from any unit for longer, the recording had paused
UNIT = "unit|unit_id|cluster_id|cluster|neuron|neuron_id|cell|cell_id|roi"
TIME = "time|times|timestamp|timestamps|spike_time|spike_times|time_s|time_(s)|t"
START = "start|start_time|onset|time"
STOP = "stop|stop_time|end|end_time|offset"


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

    def __post_init__(self) -> None:
        self._check_behaviour()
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

    def _check_behaviour(self) -> None:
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
        gaps = []
        for side in "left", "right":
            later = np.searchsorted(clock, times, side)
            gaps.append(clock[later] - clock[later - 1])
        return np.asarray(np.minimum(*gaps) <= self.pause)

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


def recording(
    activity: ArrayLike | Sequence[ArrayLike] | Mapping[Any, ArrayLike],
    position: ArrayLike | None = None,
    *,
    times: ArrayLike | None = None,
    activity_times: ArrayLike | None = None,
    labels: ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame | None = None,
    intervals: TableLike | None = None,
    trials: TableLike | None = None,
    units: TableLike | None = None,
    observed: Mapping[Any, ArrayLike] | None = None,
    invalid: ArrayLike = (),
    subject: str = "",
) -> Recording:
    """A source for `probe`, from arrays or from pynapple's objects.

    Those bring their own times, `time_support` and metadata, and an `IntervalSet` can be the
    `intervals` or the `trials`. Give at least one of `position`, `labels` and those two.

    Args:
        activity: Spike times by unit, as a list, a dict or a TsGroup; or an array of bins × units.
        position: Samples × (x, y), or one place along a track for each sample.
        times: The time of each sample of `position` and `labels`, in seconds.
        activity_times: The time of each bin. By default, the same as `times`.
        labels: The state of each sample, or columns that tell apart the states in one place.
        intervals: A table with `start`, `stop`, and such labels for the time between.
        trials: A table with `start`, `stop`, `state` and any events. Each row is one measurement.
        units: A table with a row for each unit, and columns such as `region` or `quality`.
        observed: For any unit, the (start, stop) ranges in which it was recorded.
        invalid: The (start, stop) ranges to leave out.
        subject: The animal. Its sessions count as one replicate.
    """
    if times is None:
        times = getattr(position, "t", getattr(labels, "t", None))
    if times is None and (position is not None or labels is not None):
        raise SymprobeError("Give the time of each position sample or label, as times=...")
    clock = None if times is None else _floats(times)
    place = None if position is None else _floats(position)
    if isinstance(activity, list | tuple):
        activity = dict(enumerate(activity))
    if isinstance(activity, Mapping):
        spikes = {str(unit): _spike_times(train) for unit, train in activity.items()}
        names, supports = list(spikes), [_support(train) for train in activity.values()]
        signals: dict[str, Any] = {"spikes": spikes}
    else:
        traces = _floats(activity)
        bins = getattr(activity, "t", clock) if activity_times is None else activity_times
        names = [str(name) for name in getattr(activity, "columns", range(traces.shape[-1]))]
        if clocks := [name for name in names if name.lower() in TIME.split("|")]:
            raise SymprobeError(f"{clocks[0]!r} is no unit. Pass it as activity_times=...")
        supports = [_support(activity)] * len(names)
        signals = {"activity": traces, "activity_units": names}
        signals["activity_times"] = None if bins is None else _floats(bins)
    ranges = {name: own for name, own in zip(names, supports, strict=True) if own is not None}
    ranges |= {str(unit): _ranges(own) for unit, own in (observed or {}).items()}
    return Recording(
        clock,
        place[:, None] if place is not None and place.ndim == 1 else place,
        labels=None if labels is None else _label_table(labels),
        intervals=_interval_table(intervals, [START, STOP], "intervals"),
        trials=_interval_table(trials, [], "trials"),
        unit_table=_unit_table(
            getattr(activity, "metadata", None) if units is None else units, names
        ),
        observed=ranges,
        invalid=_ranges(invalid),
        subject=str(subject),
        **signals,
    )


def _floats(values: Any) -> Floats:
    return np.asarray(as_array(values), float)


def _spike_times(train: Any) -> Floats:
    return _floats(train.compressed() if np.ma.isMaskedArray(train) else getattr(train, "t", train))


def _ranges(ranges: Any) -> Floats:
    values = np.asarray(ranges, float)
    if values.size and (values.shape[-1:] != (2,) or not (np.diff(values) >= 0).all()):
        raise SymprobeError("Ranges of time are pairs of a start and a later stop.")
    return values.reshape(-1, 2)


def _support(series: Any) -> Floats | None:
    """pynapple's `time_support`, unless it is only its default: from first to last spike."""
    if not hasattr(series, "time_support") or not len(series):
        return None
    ranges = _ranges(series.time_support.values)
    return None if np.array_equal(ranges, [series.t[[0, -1]]]) else ranges


def _label_table(labels: Any) -> Table:
    is_table = isinstance(labels, Mapping | pd.DataFrame)
    frame = pd.DataFrame(labels if is_table else {"state": as_array(labels)})
    # With a second column, a sample without a label is not taken for an empty row.
    return read_table(frame.assign(**{"#": range(len(frame))}), [], name="The labels")


def _interval_table(source: Any, required: Sequence[str], name: str) -> Table | None:
    if hasattr(source, "as_dataframe"):
        source = source.as_dataframe()
    return None if source is None else read_table(source, required, name=f"The {name}")


def _unit_table(source: TableLike | None, names: Sequence[str]) -> Table | None:
    """A DataFrame that does not name its units lists them in order."""
    if isinstance(source, pd.DataFrame) and len(source) == len(names):
        named = {str(column).lower() for column in (*source.columns, source.index.name)}
        if "unit" not in named:
            by_index = set(map(str, source.index)) == set(names)
            source = source.assign(unit=source.index if by_index else names)
    return None if source is None else read_table(source, [UNIT], name="The units")
