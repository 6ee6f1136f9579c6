"""Recordings from NWB files. Only the series that are used are loaded."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.settings.data import RecordingSettings
from symprobe.sources.recordings.recording import LOCATION, START, STOP, Recording, ranges_of
from symprobe.support.arrays import Floats
from symprobe.support.errors import SymprobeError, listing, reading
from symprobe.support.extras import require
from symprobe.support.tables import Table, column_name, read_table
from symprobe.support.tables.cells import TAGS
from symprobe.support.tables.ids import as_ids

MAX_NUMBERS = 500_000_000


def read_nwb(path: Path, settings: RecordingSettings, dimensions: int) -> Recording:
    """`dimensions` is that of the states' places, or 0 if a position would be of no use."""
    require("nwb")
    import pynwb
    from hdmf.build import ConstructError

    with reading(path, ConstructError), pynwb.NWBHDF5IO(path, "r") as stored:
        file = stored.read()
        parts = _behaviour(file, path, settings, dimensions) | _signals(file, path, settings)
        if file.invalid_times is not None and len(file.invalid_times):
            parts["invalid"] = ranges_of(_intervals(file.invalid_times, path))
        return Recording(**parts, subject=getattr(file.subject, "subject_id", None) or "")


def _behaviour(
    file: Any, path: Path, settings: RecordingSettings, dimensions: int
) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    tables, wanted = (
        {name: own for name, own in file.intervals.items() if len(own)},
        settings.intervals,
    )
    if wanted is not None and wanted not in tables:
        raise SymprobeError(
            f"{path} has no intervals {wanted!r}, only {listing(tables) or 'none'}."
        )
    if (name := wanted or "trials") in tables:
        kind = "trials" if name == "trials" or settings.window else "intervals"
        parts[kind] = _intervals(tables[name], path)
    has_states = any(column_name(settings.state) in table.columns for table in parts.values())
    is_wanted = dimensions or "intervals" in parts
    if is_wanted and not ("trials" in parts and has_states and not settings.position):
        parts |= _position(file, path, settings.position, dimensions)
    if not parts:
        others = f" For its {listing(tables)}, pass --recording.intervals." if tables else ""
        lacks = "position and no trials" if dimensions else "trials, and the states have no x"
        raise SymprobeError(f"{path} has no {lacks}.{others}")
    return parts


def _position(file: Any, path: Path, wanted: str | None, dimensions: int) -> dict[str, Floats]:
    """Gaze and head direction are spatial series too, and are told apart by their container."""
    from pynwb.behavior import CompassDirection, EyeTracking, SpatialSeries

    found = {
        name: series
        for name, series in _named(file, SpatialSeries).items()
        if not isinstance(series.parent, EyeTracking | CompassDirection)
    }
    chosen = _matching(found, wanted)
    if wanted is None:
        chosen = [s for s in chosen if min(np.prod(s.data.shape[1:]), 2) == dimensions] or chosen
    times = [_timestamps(own) for own in chosen]
    # Runs that follow each other are one path, if the user says so by the name that they share.
    spans = sorted((own[0], own[-1]) for own in times) if wanted else []
    are_runs = spans and all(one[1] <= other[0] for one, other in pairwise(spans))
    if (found or wanted) and len(chosen) != 1 and not are_runs:
        raise SymprobeError(
            f"Choose the position in {path} with --recording.position: "
            f"{listing(found, 20) or 'it has none'}. A name that several runs share joins them."
        )
    if not chosen:
        return {}
    position = np.vstack([_values(own)[:, :2] for own in chosen])
    return {"times": np.concatenate(times), "position": position}


def _signals(file: Any, path: Path, settings: RecordingSettings) -> dict[str, Any]:
    from pynwb.misc import Units
    from pynwb.ophys import RoiResponseSeries

    sortings = {n: own for n, own in _named(file, Units).items() if "spike_times" in own.colnames}
    if settings.activity is None and any(own is file.units for own in sortings.values()):
        return _spikes(file.units, path)
    found = sortings | _named(file, RoiResponseSeries)
    if not found:
        raise SymprobeError(f"{path} has no units with spike times, and no calcium traces.")
    chosen = _matching(found if settings.activity else sortings or found, settings.activity)
    if len(chosen) != 1:
        raise SymprobeError(
            f"Choose the activity in {path} with --recording.activity: {listing(found, 20)}."
        )
    if isinstance(chosen[0], Units):
        return _spikes(chosen[0], path)
    (series,) = chosen
    _check_size(path, int(np.prod(series.data.shape)))
    traces, rois = _values(series), series.rois
    frame = _plain_columns(rois.table).iloc[rois.data[:]]
    frame[LOCATION] = getattr(getattr(rois.table, "imaging_plane", None), "location", "")
    names, table = _unit_table(frame, path)
    if traces.shape[1] != len(names):
        raise SymprobeError(f"In {path}, {series.name!r} is not bins × its {len(names)} ROIs.")
    parts = {"activity": traces, "activity_times": _timestamps(series), "activity_units": names}
    return {**parts, "unit_table": table}


def _spikes(units: Any, path: Path) -> dict[str, Any]:
    _check_size(path, len(units.spike_times))
    frame = _plain_columns(units)
    if "electrodes" in units.colnames:
        region = units.electrodes
        locations = np.asarray(region.table["location"].data[:], str)[region.data[:]]
        index = getattr(units, "electrodes_index", None)
        by_unit = locations[:, None] if index is None else np.split(locations, index.data[:-1])
        frame[LOCATION] = [own[0] if len(own) else "" for own in by_unit]
    elif "electrode_group" in units.colnames:
        frame[LOCATION] = [group.location for group in units["electrode_group"][:]]
    names, table = _unit_table(frame, path)
    spikes, observed = dict(zip(names, _ragged(units["spike_times"]), strict=True)), {}
    if "obs_intervals" in units.colnames:
        ranges = zip(names, _ragged(units["obs_intervals"]), strict=True)
        observed = {name: own.reshape(-1, 2) for name, own in ranges if own.size}
    return {"spikes": spikes, "observed": observed, "unit_table": table}


def _ragged(index: Any) -> list[Floats]:
    return np.split(np.asarray(index.target.data[:], float), index.data[:-1])


def _plain_columns(table: Any) -> pd.DataFrame:
    """The columns that hold a number, a text or tags in each row. Waveforms are not loaded."""
    from hdmf.common import DynamicTableRegion, VectorIndex

    frame = pd.DataFrame(index=table.id[:])
    for name in table.colnames:
        column = table[name]
        cells = column.target if isinstance(column, VectorIndex) else column
        if isinstance(cells, VectorIndex | DynamicTableRegion) or not len(cells):
            continue
        is_text = isinstance(cells[0], str | bytes)
        if is_text and cells is not column:
            frame[name] = list(map(TAGS.join, np.split(as_ids(cells[:]), column.data[:-1])))
        elif cells is column and np.isscalar(cells[0]):
            frame[name] = as_ids(cells[:]) if is_text else np.asarray(cells[:])
        elif name == "iscell":  # suite2p's verdict, and its probability
            frame[[name, "iscell_probability"]] = np.asarray(cells[:])
    return frame


def _unit_table(frame: pd.DataFrame, path: Path) -> tuple[list[str], Table]:
    """The units' names, which are their ids unless those repeat, and their table."""
    names = [
        f"{id_}" if frame.index.is_unique else f"{id_}#{n}" for n, id_ in enumerate(frame.index)
    ]
    frame = frame.rename(columns=lambda name: "own_unit" if column_name(name) == "unit" else name)
    return names, read_table(frame.assign(unit=names), ["unit"], name=f"The units of {path}")


def _intervals(table: Any, path: Path) -> Table:
    return read_table(_plain_columns(table), [START, STOP], name=f"The {table.name} of {path}")


def _named(file: Any, kind: Any) -> dict[str, Any]:
    """Every object of this kind, by its whole path within the file."""
    found = {}
    for item in file.objects.values():
        if isinstance(item, kind):
            names, own = [], item
            while own is not file:
                names.append(own.name)
                own = own.parent
            found["/".join(reversed(names))] = item
    return dict(sorted(found.items()))


def _matching(found: Mapping[str, Any], wanted: str | None) -> list[Any]:
    return [own for name, own in found.items() if not wanted or f"/{name}".endswith(f"/{wanted}")]


def _values(series: Any) -> Floats:
    values = np.array(series.data, float).reshape(len(series.data), -1)
    values *= series.conversion
    values += series.offset
    return values


def _timestamps(series: Any) -> Floats:
    return np.asarray(series.get_timestamps()[:], float)


def _check_size(path: Path, numbers: int) -> None:
    if numbers > MAX_NUMBERS:
        raise SymprobeError(f"{path} is over the limit of {MAX_NUMBERS:,} spikes or trace values.")
