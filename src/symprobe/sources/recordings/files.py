"""Recordings on disk: folders of tables, and files that each hold a session."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from symprobe.settings.data import DataOptions, RecordingSettings
from symprobe.sources.recordings.nwb import read_nwb
from symprobe.sources.recordings.recording import START, STOP, TIME, UNIT, Recording, ranges_of
from symprobe.sources.tables.columns import possible_measures, unit_columns
from symprobe.sources.tables.roles import assign_roles
from symprobe.support.arrays import Array, Floats
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import distinct_counts, members
from symprobe.support.tables import Table, column_name, read_table
from symprobe.support.tables.read import TABLE_FORMATS

BLOCK_ROWS = 1_000_000
UNIT_SITES = r"trode|^tt$|shank|probe|chan|group|region|area|hemisphere|session|subject|animal"
# By a file's ending, its reader. It is told how many dimensions of position would be of use.
RECORDING_FORMATS: dict[str, Callable[[Path, RecordingSettings, int], Recording]] = {
    ".nwb": read_nwb,
}


def sessions_in(folder: Path) -> list[Path]:
    """The folder itself if it is a recording, and else the recordings anywhere below it."""
    if _table_file(folder, "spikes") or _table_file(folder, "activity"):
        return [folder]
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or (path.is_symlink() and path.resolve() in path.parents):
            continue
        if path.is_dir():
            found += sessions_in(path)
        elif path.suffix.lower() in RECORDING_FORMATS:
            found.append(path)
    return found


def read_folder(folder: Path, settings: DataOptions | None = None) -> Recording:
    settings = settings or DataOptions()
    by_time = replace(settings.table, state="time", trial=())

    def table(name: str, *required: str) -> Table | None:
        def measures(columns: Sequence[str]) -> Collection[str]:
            if name == "activity":
                return {"time", *possible_measures(str(path), by_time, columns)}
            return ("time", "x", "y") if name in ("spikes", "position") else ()

        if (path := _table_file(folder, name)) is None:
            return None
        return read_table(path, required, allow_empty=name == "invalid", measures=measures)

    event = column_name(settings.recording.event or "") or START
    samples = table("position", TIME, "x") or table("labels", TIME)
    intervals, trials = table("intervals", START, STOP), table("trials", event)
    if samples is None and intervals is None and trials is None:
        raise SymprobeError(
            f"{folder} has no position.csv (time, x, y), labels.csv (time, state), intervals.csv "
            "or trials.csv (start, stop, state), so nothing says what the animal did."
        )
    spikes = table("spikes", UNIT, TIME)
    if spikes:
        _check_unit_ids(spikes)
    traces, units = None if spikes else table("activity", TIME), list[str]()
    if traces:
        if (roles := assign_roles(traces.name, traces.columns, by_time)).unit:
            named = listing(roles.unit)
            raise SymprobeError(f"{traces.name} names units in {named}. Give each a column.")
        units = unit_columns(traces, roles, by_time)[0]
    observed, invalid = table("observed", UNIT, START, STOP), table("invalid", START, STOP)
    axes = [column for column in ("x", "y") if samples and column in samples.columns]
    return Recording(
        times=_times(samples),
        position=samples.numbers(axes, allow_missing=True) if samples and axes else None,
        spikes=_by_unit(spikes, lambda own: own.numbers(["time"])[:, 0]) if spikes else None,
        activity=traces.numbers(units, allow_missing=True) if traces else None,
        activity_times=_times(traces),
        activity_units=units,
        labels=samples,
        intervals=intervals,
        trials=trials,
        unit_table=table("units", UNIT),
        observed=_by_unit(observed, ranges_of) if observed else {},
        invalid=ranges_of(invalid) if invalid else np.empty((0, 2)),
    )


def _check_unit_ids(spikes: Table) -> None:
    """Sorters number the units anew on each tetrode, and their spikes must not be merged."""
    for column in filter(re.compile(UNIT_SITES).search, spikes.columns):
        (unit, names), both = spikes.coded("unit"), spikes.groups("unit", column)
        if (counts := distinct_counts(both, unit)).max() > 1:
            raise SymprobeError(
                f"In {spikes.name}, the unit {names[counts.argmax()]!r} has several values of "
                f"{column!r}. If those are different cells, give each an id of its own, such as "
                "2-1 and 3-1. If not, remove that column."
            )


def _times(table: Table | None) -> Floats | None:
    return None if table is None else table.numbers(["time"], allow_missing=True)[:, 0]


def _by_unit(table: Table, values_of: Callable[[Table], Array]) -> dict[str, Array]:
    """A block of rows at a time, so that only the result takes much memory."""
    parts = defaultdict(list)
    for start in range(0, len(table), BLOCK_ROWS):
        block = table.take(slice(start, start + BLOCK_ROWS))
        unit, names = block.coded("unit")
        values = values_of(block)
        for name, rows in zip(names, members(unit), strict=True):
            parts[name].append(values[rows])
    return {name: np.concatenate(parts.pop(name)) for name in sorted(parts)}


def _table_file(folder: Path, name: str) -> Path | None:
    names = [name + ending for ending in TABLE_FORMATS]
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in names]
    if len(found) > 1:
        raise SymprobeError(f"{folder} has {listing(path.name for path in found)}. Keep one.")
    return found[0] if found else None
