"""A recording as a Representation, with its nulls and the data behind the report's panels."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.analysis.geometry import CONSTANT_TOLERANCE
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.probe import ProbeSettings
from symprobe.settings.recording import RecordingSettings
from symprobe.sources.recordings.data import Recording
from symprobe.sources.recordings.files import read_folder, read_nwb
from symprobe.sources.recordings.movement import with_movement
from symprobe.sources.recordings.rates import Rates
from symprobe.sources.recordings.track import Track, follow
from symprobe.sources.source import Source
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.domain import Domain

LAYER = "neurons"
PATH_POINTS = 20_000


def read_recording(
    source: Recording | Path, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    space, recording = domain.space, _opened(source, settings.recording)
    track = follow(recording, space, settings.recording)
    found, rates = rates_by_state(recording, track, space, settings.recording, name)
    every = slice(None, None, math.ceil(len(track.times) / PATH_POINTS))
    arrays = {
        "centres": track.centres,
        "visited": rates.states,
        "occupancy": rates.occupancy,
        "path": track.position[every].astype(np.float32),
        "used": track.used[every],
    }
    maps = pd.DataFrame(rates.by_visit()[0], columns=recording.units)
    maps = maps.melt(var_name="unit", value_name="rate", ignore_index=False).assign(source=name)
    maps.insert(0, "state", [space.states[row] for row in rates.states[maps.index]])
    samples = pd.DataFrame(track.counts.items(), columns=["fate", "samples"]).assign(source=name)
    tables = {"samples": samples, "rate_maps": maps.reset_index(drop=True)}
    used = track.used
    space = with_movement(
        space, track.state[used], track.velocity[used], np.diff(track.edges)[used]
    )
    own_arrays = {f"{name}/{key}": array for key, array in arrays.items()}
    return [Source([found], space, tables, own_arrays, parts=["recording"], recorded=True)]


def _opened(source: Recording | Path, settings: RecordingSettings) -> Recording:
    if isinstance(source, Recording):
        return source
    return read_folder(source) if source.is_dir() else read_nwb(source, settings.position)


def rates_by_state(
    recording: Recording, track: Track, space: StateSpace, settings: RecordingSettings, name: str
) -> tuple[Representation, Rates]:
    """Every unit's rate map is scaled to the same variance, so that none can dominate."""
    rates = Rates(recording, track)
    maps, rows = rates.by_visit()
    spread = maps.std(axis=0)
    kept = spread > CONSTANT_TOLERANCE * np.abs(maps).max(axis=0)
    if rates.spike_counts is not None:
        kept &= rates.spike_counts >= settings.min_spikes
    if not kept.any():
        raise SymprobeError(
            f"No unit of {name} varies, with {settings.min_spikes} spikes or more while the "
            "animal runs."
        )
    notes = [
        f"{name}: {kept.sum()} units, and {rates.occupancy.sum():,.0f} s of running in "
        f"{len(set(rates.passes))} passes."
    ]
    if not kept.all():
        quiet = listing(np.array(recording.units)[~kept])
        notes[0] += f" Left out as silent, constant or under {settings.min_spikes} spikes: {quiet}."
    shifts = np.linspace(0.1, 0.9, settings.shifts)
    found = Representation(
        [space.states[row] for row in rates.states[rates.state_of_visit]],
        {LAYER: rows[:, kept] / spread[kept]},
        source=name,
        trials=[str(number) for number in rates.passes],
        notes=notes,
        surrogates=[{LAYER: rates.by_visit(s)[1][:, kept] / spread[kept]} for s in shifts],
    )
    return found, rates
