"""Recordings from a folder of tables, or from an NWB file."""

from pathlib import Path
from typing import Any

import numpy as np

from symprobe.sources.recordings.data import Recording
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require
from symprobe.support.tables import read_table

MAX_SPIKES = 200_000_000


def read_folder(folder: Path) -> Recording:
    spikes = read_table(_table_file(folder, "spikes"), ["unit", "time"])
    track = read_table(_table_file(folder, "position"), ["time", "x", "y"])
    units, which = np.unique(spikes.text("unit"), return_inverse=True)
    ordered = spikes.numbers(["time"])[np.argsort(which, kind="stable"), 0]
    trains = np.split(ordered, np.cumsum(np.bincount(which))[:-1])
    return Recording(
        track.numbers(["time"])[:, 0],
        track.numbers(["x", "y"], allow_missing=True),
        dict(zip(units.tolist(), trains, strict=True)),
    )


def read_nwb(path: Path, series: str | None) -> Recording:
    """Only the spike times and one position series are loaded."""
    require("nwb")
    import pynwb

    try:
        with pynwb.NWBHDF5IO(path, "r") as stored:
            file = stored.read()
            track = _position_series(file, path, series)
            if file.units is None or "spike_times" not in file.units.colnames:
                raise SymprobeError(f"{path} has no units with spike times.")
            if len(file.units.spike_times) > MAX_SPIKES:
                raise SymprobeError(f"{path} is over the limit of {MAX_SPIKES:,} spikes.")
            trains = np.split(
                file.units.spike_times.data[:], file.units.spike_times_index.data[:-1]
            )
            units = [str(unit) for unit in file.units.id[:]]
            if len(set(units)) < len(units):
                units = [f"{unit}#{row}" for row, unit in enumerate(units)]
            position = track.data[:, :2] * track.conversion + track.offset
            times = np.asarray(track.get_timestamps()[:], float)
    except (OSError, TypeError, KeyError) as error:
        raise SymprobeError(f"{path} is not a readable NWB file: {error}") from error
    return Recording(times, position.astype(float), dict(zip(units, trains, strict=True)))


def _position_series(file: Any, path: Path, wanted: str | None) -> Any:
    """Gaze and head direction are spatial series too, and are told apart by their container."""
    from pynwb.behavior import CompassDirection, EyeTracking, SpatialSeries

    found = {
        f"{item.parent.name}/{item.name}": item
        for item in file.objects.values()
        if isinstance(item, SpatialSeries)
        and not isinstance(item.parent, EyeTracking | CompassDirection)
        and len(item.data.shape) == 2
        and item.data.shape[1] >= 2
    }
    if not found:
        raise SymprobeError(f"{path} has no position: it holds no SpatialSeries with an x and a y.")
    chosen = [item for name, item in found.items() if wanted in (None, name, item.name)]
    if len(chosen) != 1:
        raise SymprobeError(
            f"Choose the position in {path} with --recording.position: {listing(found, 20)}."
        )
    return chosen[0]


def _table_file(folder: Path, name: str) -> Path:
    names = [f"{name}.{kind}{packed}" for kind in ("csv", "tsv") for packed in ("", ".gz")]
    found = [path for path in folder.iterdir() if path.name.lower() in names]
    if len(found) != 1:
        raise SymprobeError(
            f"{folder} has {listing(path.name for path in found) or f'no {name}.csv'}. A recording "
            "needs one spikes.csv (unit, time) and one position.csv (time, x, y), gzipped or not."
        )
    return found[0]
