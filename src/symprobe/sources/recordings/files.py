"""Recordings as folders of tables."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from symprobe.settings.data import DataOptions, TableSettings
from symprobe.sources.recordings.data import START, STOP, TIME, UNIT, Recording, ranges_of
from symprobe.sources.tables.columns import possible_measures, unit_columns
from symprobe.sources.tables.roles import assign_roles
from symprobe.support.arrays import Array, Floats
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import members
from symprobe.support.tables import TABLE_ENDINGS, Table, column_name, read_table

BLOCK_ROWS = 1_000_000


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
        elif path.suffix.lower() == ".nwb":
            found.append(path)
    return found


def read_folder(folder: Path, settings: DataOptions | None = None) -> Recording:
    settings = settings or DataOptions()

    def table(name: str, *required: str) -> Table | None:
        path = _table_file(folder, name)
        if path is None:
            return None
        measures = partial(_measures, name, str(path), settings.table)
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
    traces = None if spikes else table("activity", TIME)
    units = _trace_columns(traces, settings.table) if traces else []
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


def _measures(kind: str, name: str, settings: TableSettings, columns: Sequence[str]) -> list[str]:
    if kind == "activity":
        return ["time", *possible_measures(name, _for_traces(settings), columns)]
    return ["time", "x", "y"] if kind in ("spikes", "position") else []


def _for_traces(settings: TableSettings) -> TableSettings:
    return replace(settings, state="time", trial=())


def _trace_columns(table: Table, settings: TableSettings) -> list[str]:
    settings = _for_traces(settings)
    roles = assign_roles(table.name, table.columns, settings)
    if roles.unit:
        raise SymprobeError(
            f"{table.name} names units in {listing(roles.unit)}, but needs a column for each."
        )
    return unit_columns(table, roles, settings)[0]


def _times(table: Table | None) -> Floats | None:
    return None if table is None else table.numbers(["time"], allow_missing=True)[:, 0]


def _by_unit(table: Table, values_of: Callable[[Table], Array]) -> dict[str, Array]:
    parts = defaultdict(list)
    for block in table.blocks(BLOCK_ROWS):
        unit, names = block.coded("unit")
        values = values_of(block)
        for name, rows in zip(names, members(unit), strict=True):
            parts[name].append(values[rows])
    return {name: np.concatenate(parts.pop(name)) for name in sorted(parts)}


def _table_file(folder: Path, name: str) -> Path | None:
    names = [name + ending for ending in TABLE_ENDINGS]
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in names]
    if len(found) > 1:
        raise SymprobeError(f"{folder} has {listing(path.name for path in found)}. Keep one.")
    return found[0] if found else None
