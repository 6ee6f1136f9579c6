"""Recordings as sources, with their controls and the data behind the report's panels."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.analysis.controls.time import with_time
from symprobe.analysis.representation import Layers, TimeCourse
from symprobe.analysis.space import StateSpace
from symprobe.settings.data import RecordingSettings
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.cells import population_source, rate_maps
from symprobe.sources.copies import refuse_copies
from symprobe.sources.population import Population
from symprobe.sources.recordings.files import RECORDING_FORMATS, read_folder, sessions_in
from symprobe.sources.recordings.movement import with_conjunctions, with_movement
from symprobe.sources.recordings.places import Places
from symprobe.sources.recordings.rates import Session, by_visit
from symprobe.sources.recordings.recording import Recording, left_out
from symprobe.sources.recordings.track import Track, follow
from symprobe.sources.recordings.trials import by_trial, is_by_trial
from symprobe.sources.recordings.units import ONE_LAYER, chosen_units
from symprobe.sources.source import Source
from symprobe.support.arrays import Array, Floats
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.support.tables import release_tables
from symprobe.tasks.domain import Domain

PATH_POINTS = 20_000


def read_recording(
    recording: Recording, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    return [_source(recording, name, (), domain.space, settings)]


def read_sessions(root: Path, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    """A recording, a folder of one animal's sessions, or a folder of such folders."""
    if not (paths := sessions_in(root) if root.is_dir() else [root]):
        raise SymprobeError(
            f"{root} has no spikes.csv (unit, time), no activity.csv (time, a column per unit) "
            "and no NWB files. A recording needs one, beside its position.csv or trials.csv."
        )
    sources = []
    for path in paths:
        parts = path.relative_to(root).parts
        parts = (*parts[:-1], path.stem) if parts and path.is_file() else parts
        sources.append(_source(path, name, parts, domain.space, settings))
    found = [source.representations[0] for source in sources]
    refuse_copies(found, [str(path) for path in paths])
    if len(found) > 1:
        counts = Counter(one.replicate for one in found)
        animals = ", ".join(f"{count} of {animal}" for animal, count in counts.items())
        notes = [Remark(f"{name} holds these sessions: {animals}."), *found[0].notes]
        sources[0] = replace(sources[0], representations=[replace(found[0], notes=notes)])
    return sources


def _source(
    recording: Recording | Path,
    source: str,
    parts: tuple[str, ...],
    space: StateSpace,
    options: ProbeSettings,
) -> Source:
    """`parts` is the session's path within the source's folder, which begins with its animal."""
    settings, name = options.recording, "/".join([source, *parts])
    places = Places.of(space, settings.corners)
    if isinstance(recording, Path) and recording.is_dir():
        recording = read_folder(recording, options)
        release_tables()
    elif isinstance(recording, Path):
        dimensions = 0 if places is None or settings.window else places.centres.shape[1]
        recording = RECORDING_FORMATS[recording.suffix.lower()](recording, settings, dimensions)
    recording, layers = chosen_units(recording.in_seconds(settings.clock_rate), settings)
    if is_by_trial(recording, space, settings):
        track, session = None, by_trial(recording, space, settings, options.table)
    else:
        track = follow(recording, space, settings)
        session = by_visit(recording, track, settings, options.seed)
    units, scale = np.array(recording.units), "activity" if recording.spikes is None else "Hz"
    notes = [*_notes(session, name, units, track, settings), *recording.notes]
    subject = recording.subject or (parts[0] if len(parts) > 1 else source if parts else "")
    del recording  # a file's spikes make room for the nulls

    population = _population(session, name, units, layers, space, settings)
    visited = np.unique(session.state)
    arrays: dict[str, Array] = {"visited": visited, "occupancy": session.occupancy}
    arrays["centres"] = np.empty((len(space.states), 0)) if places is None else places.centres
    if track is None:
        notes += population.dominance_notes()
    elif track.position is not None and track.velocity is not None:
        used, every = track.used, slice(None, None, math.ceil(len(track.times) / PATH_POINTS))
        arrays |= {"path": track.position[every].astype(np.float32), "used": used[every]}
        arrays["times"] = track.times[every]
        seconds = np.diff(track.edges)[used]
        space = with_movement(space, track.state[used], track.velocity[used], seconds)
    if settings.stability:
        space, blocked = with_time(space, session.state, name, options.relations)
        notes += blocked
    space = space if track is None else with_conjunctions(space, track)
    population = replace(population, subject=subject, notes=notes)
    found = population_source([population], source, space, options, recorded=True)

    states, columns = np.array(space.states)[visited], track.dividing if track else []
    routes = [[space.descriptions[c].get(state, "") for c in columns] for state in states]
    joint = " to " if columns == ["previous", "next"] else ", "
    maps = rate_maps(pd.DataFrame(session.maps, states), units, layers)
    maps["route"] = np.tile([joint.join(filter(None, route)) for route in routes], len(units))
    samples = pd.DataFrame(session.counts.items(), columns=["fate", "samples"])
    tables = {
        "samples": samples.assign(kind="samples" if track else "trials", source=name),
        "rate_maps": maps.assign(scale=scale, source=name),
    }
    return replace(
        found,
        tables={**found.tables, **tables},
        arrays={f"{name}/{key}": own for key, own in arrays.items()},
        parts=[*found.parts, "recording"],
    )


def _population(
    session: Session,
    name: str,
    units: Array,
    layers: Array,
    space: StateSpace,
    settings: RecordingSettings,
) -> Population:
    """`layers` names that of each unit."""
    if not (kept := session.kept).any():
        raise SymprobeError(
            f"No unit of {name} varies, with {settings.min_spikes} spikes or more in the time "
            "that is used."
        )
    columns = {layer: kept & (layers == layer) for layer in sorted(set(layers[kept]))}

    def by_layer(rates: Floats) -> Layers:
        return {layer: rates.compress(own, axis=-1) for layer, own in columns.items()}

    course = None
    if settings.bin and (in_bin := session.in_bin):
        times = settings.window[0] + settings.bin * np.arange(settings.bins)
        course = TimeCourse(times.round(9) + 0.0, lambda number: by_layer(in_bin(number)))
    return Population(
        name,
        np.array(space.states, object)[session.state],
        by_layer(session.rates),
        by_layer(units),
        session.groups,
        surrogates=list(map(by_layer, session.nulls)),
        regions=list(columns) != [ONE_LAYER],
        course=course,
    )


def _notes(
    session: Session, name: str, units: Array, track: Track | None, settings: RecordingSettings
) -> list[str]:
    read = f"{name}: {session.kept.sum()} units"
    if track is None:
        read += (
            f" in {len(session.state):,} trials. Left out: {left_out(session.counts) or 'none'}."
        )
    else:
        passes = len(np.unique(track.passes[track.used]))
        read += f", and {session.occupancy.sum():,.0f} s in {passes} passes."
    if quiet := listing(units[~session.kept]):
        read += f" Left out as silent, constant or under {settings.min_spikes} spikes: {quiet}."
    if unstable := listing(units[session.unstable]):
        read += f" These appear late or vanish early, and count only while there: {unstable}."
    unknown = (
        f"In {name}, the labels {listing(session.unknown)} are not among the states, and are left "
        "out. If they should count, add them to --states or spell them as it does."
    )
    return [Remark(read), *[unknown] * bool(session.unknown)]
