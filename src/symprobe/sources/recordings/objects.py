"""Recordings from arrays, DataFrames and pynapple's objects."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from symprobe.sources.recordings.recording import START, STOP, TIME, UNIT, Recording
from symprobe.support.arrays import Floats, as_array
from symprobe.support.errors import SymprobeError
from symprobe.support.tables import Table, column_name, read_table
from symprobe.support.tables.header import present
from symprobe.support.tables.ids import as_frame

TableLike: TypeAlias = str | Path | pd.DataFrame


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
        times = _own_times(position, _own_times(labels, None))
    if times is None and (position is not None or labels is not None):
        raise SymprobeError("Give the time of each position sample or label, as times=...")
    clock = None if times is None else _floats(times)
    axes = {column_name(name): name for name in getattr(position, "columns", ())}
    if "x" in axes:
        position = cast(Any, position)[[axes[axis] for axis in "xy" if axis in axes]]
    place = None if position is None else _floats(position)
    if isinstance(activity, list | tuple):
        activity = dict(enumerate(activity))
    elif isinstance(activity, pd.Series) and len(activity) and np.ndim(activity.iloc[0]):
        activity = activity.to_dict()  # as from groupby("unit"), or the units table of an NWB file
    if isinstance(activity, Mapping):
        spikes = {str(unit): _spike_times(train) for unit, train in activity.items()}
        names, supports = list(spikes), [_support(train) for train in activity.values()]
        signals: dict[str, Any] = {"spikes": spikes}
    else:
        traces = _floats(activity)
        bins = _own_times(activity, clock) if activity_times is None else activity_times
        names = [str(name) for name in getattr(activity, "columns", range(traces.shape[-1]))]
        if clocks := [name for name in names if name.lower() in TIME.split("|")]:
            raise SymprobeError(f"{clocks[0]!r} is no unit. Pass it as activity_times=...")
        supports = [_support(activity)] * len(names)
        signals = {"activity": traces, "activity_units": names}
        signals["activity_times"] = None if bins is None else _floats(bins)
    ranges = {name: own for name, own in zip(names, supports, strict=True) if own is not None}
    ranges |= {str(unit): _ranges(own) for unit, own in (observed or {}).items()}
    units = getattr(activity, "metadata", None) if units is None else units
    return Recording(
        clock,
        place[:, None] if place is not None and place.ndim == 1 else place,
        labels=None if labels is None else _label_table(labels),
        intervals=_interval_table(intervals, [START, STOP], "intervals"),
        trials=_interval_table(trials, [], "trials"),
        unit_table=_unit_table(units, names),
        observed=ranges,
        invalid=_ranges(invalid),
        subject=str(subject),
        **signals,
    )


def _own_times(series: Any, otherwise: Any) -> Any:
    """Those of pynapple's objects, or an index that is named for them."""
    index = getattr(series, "index", None)
    is_named = isinstance(index, pd.Index) and column_name(index.name) in TIME.split("|")
    return (
        index
        if is_named and np.asarray(index).dtype.kind in "iuf"
        else getattr(series, "t", otherwise)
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
        source = source.assign(start_time=source["start"], stop_time=source["end"])
    return None if source is None else read_table(source, required, name=f"The {name}")


def _unit_table(source: TableLike | None, names: Sequence[str]) -> Table | None:
    """A DataFrame that does not name its units lists them in order."""
    source = as_frame(source)
    if isinstance(source, pd.DataFrame):
        headers = [column_name(name) for name in (*source.columns, *source.index.names)]
        if not present(headers, [UNIT]):
            has_names = set(map(str, source.index)) >= set(names) or len(source) != len(names)
            source = source.assign(unit=source.index if has_names else names)
    return None if source is None else read_table(source, [UNIT], name="The units")
