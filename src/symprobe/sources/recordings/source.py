"""Recordings as sources, with their nulls and the data behind the report's panels."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.analysis.controls.time import with_time
from symprobe.analysis.geometry.gram import CONSTANT_TOLERANCE
from symprobe.analysis.representation import Layers, TimeCourse
from symprobe.analysis.space import StateSpace
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.cells import population_source, rate_maps
from symprobe.sources.copies import refuse_copies
from symprobe.sources.missing import balanced
from symprobe.sources.population import Population
from symprobe.sources.recordings.data import Recording
from symprobe.sources.recordings.files import read_folder, sessions_in
from symprobe.sources.recordings.movement import with_movement
from symprobe.sources.recordings.nwb import read_nwb
from symprobe.sources.recordings.places import Places
from symprobe.sources.recordings.rates import Rates
from symprobe.sources.recordings.track import follow
from symprobe.sources.recordings.trials import by_trial, is_by_trial
from symprobe.sources.recordings.twins import with_conjunctions
from symprobe.sources.recordings.units import ONE_LAYER, chosen_units
from symprobe.sources.source import Source
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import release_tables
from symprobe.tasks.domain import Domain

PATH_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Session:
    """One recording, reduced to rows.

    Attributes:
        space: With the controls that the animal's behaviour adds.
        maps: (visited states, units), unscaled and for every unit.
        arrays: For the report. They include `visited`, the rows of those states in the space.
        counts: Samples or trials by what became of them.
        routes: The columns that tell apart the states of one place.
    """

    population: Population
    space: StateSpace
    maps: Floats
    arrays: dict[str, Array]
    counts: dict[str, int]
    routes: Sequence[str] = ()


def read_recording(
    source: Recording | Path, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    """A folder of recordings holds one animal's sessions, or a folder for each animal."""
    space = domain.space
    if isinstance(source, Recording):
        return [_source(source, name, name, space, settings)]
    paths = sessions_in(source) if source.is_dir() else [source]
    if not paths:
        raise SymprobeError(
            f"{source} has no spikes.csv (unit, time), no activity.csv (time, a column per unit) "
            "and no NWB files. A recording needs one, beside its position.csv or trials.csv."
        )
    sources = []
    for path in paths:
        recording, parts = _opened(path, space, settings), path.relative_to(source).parts
        if parts and not recording.subject:
            recording = replace(recording, subject=parts[0] if len(parts) > 1 else name)
        session = "/".join([name, *parts]).removesuffix(".nwb")
        sources.append(_source(recording, name, session, space, settings))
    found = [source.representations[0] for source in sources]
    refuse_copies(found, [str(path) for path in paths])
    if len(found) > 1:
        counts = Counter(one.replicate for one in found)
        animals = ", ".join(f"{count} of {animal}" for animal, count in counts.items())
        notes = [f"{name} holds these sessions: {animals}.", *found[0].notes]
        sources[0] = replace(sources[0], representations=[replace(found[0], notes=notes)])
    return sources


def _opened(path: Path, space: StateSpace, options: ProbeSettings) -> Recording:
    if path.is_dir():
        recording = read_folder(path, options)
        release_tables()
        return recording
    settings = options.recording
    places = None if settings.window else Places.of(space, settings.corners)
    return read_nwb(path, settings, 0 if places is None else places.centres.shape[1])


def _source(
    recording: Recording, source: str, name: str, space: StateSpace, settings: ProbeSettings
) -> Source:
    own = settings.recording
    recording, layers = chosen_units(recording.in_seconds(own.clock_rate), own)
    reduce = _by_trial if is_by_trial(recording, space, own) else _by_visit
    session = reduce(recording, layers, name, space, settings)
    population = replace(session.population, notes=[*session.population.notes, *recording.notes])
    found = population_source([population], source, session.space, settings, recorded=True)

    states = np.array(space.states)[session.arrays["visited"]]
    maps = rate_maps(session.maps, states, np.array(recording.units), layers)
    routes = [[space.descriptions[c].get(state, "") for c in session.routes] for state in states]
    joint = " to " if list(session.routes) == ["previous", "next"] else ", "
    maps["route"] = np.tile([joint.join(filter(None, route)) for route in routes], len(layers))
    maps["scale"] = "activity" if recording.spikes is None else "Hz"
    samples = pd.DataFrame(session.counts.items(), columns=["fate", "samples"])
    samples["kind"] = "trials" if reduce is _by_trial else "samples"
    tables = {"samples": samples.assign(source=name), "rate_maps": maps.assign(source=name)}
    places = Places.of(space, own.corners)
    centres = np.empty((len(space.states), 0)) if places is None else places.centres
    arrays = {f"{name}/{key}": x for key, x in {**session.arrays, "centres": centres}.items()}
    parts = [*found.parts, "recording"]
    return replace(found, tables={**found.tables, **tables}, arrays=arrays, parts=parts)


def _by_visit(
    recording: Recording, layers: Array, name: str, space: StateSpace, options: ProbeSettings
) -> Session:
    """Every unit's rate map is scaled to the same variance, so that none can dominate."""
    settings, units = options.recording, np.array(recording.units)
    track = follow(recording, space, settings)
    rates = Rates(recording, track, settings)
    maps, rows = rates.by_visit()
    masked = np.ma.masked_invalid(maps)
    spread = masked.std(axis=0).filled(0)
    kept = spread > CONSTANT_TOLERANCE * abs(masked).max(axis=0).filled(0)
    if rates.spike_counts is not None:
        kept &= rates.spike_counts >= settings.min_spikes
    if not kept.any():
        raise SymprobeError(
            f"No unit of {name} varies, with {settings.min_spikes} spikes or more in the time "
            "that is used."
        )
    note = (
        f"{name}: {kept.sum()} units, and {rates.occupancy.sum():,.0f} s in "
        f"{len(set(rates.passes))} passes."
    )
    if not kept.all():
        quiet = listing(units[~kept])
        note += f" Left out as silent, constant or under {settings.min_spikes} spikes: {quiet}."
    notes = [note, *_notes(name, units[rates.unstable], track.unknown)]
    rng, shares = np.random.default_rng(options.seed), np.linspace(0.1, 0.9, settings.shifts)
    scale = np.where(kept, spread, 1)
    # The nulls are most of the memory, so they are made one by one and kept in single precision.
    nulls = ((rates.shifted(share, rng) / scale).astype(np.float32) for share in shares)
    scaled: Iterable[Floats] = chain([rows / scale], nulls)
    state = rates.states[rates.state_of_visit]
    population = _population(recording, name, space, state, scaled, layers, kept)

    arrays = {"visited": rates.states, "occupancy": rates.occupancy}
    if track.position is not None and track.velocity is not None:
        used, every = track.used, slice(None, None, math.ceil(len(track.times) / PATH_POINTS))
        arrays |= {"path": track.position[every].astype(np.float32), "used": used[every]}
        arrays["times"] = track.times[every]
        seconds = np.diff(track.edges)[used]
        space = with_movement(space, track.state[used], track.velocity[used], seconds)
    if settings.stability:
        space, blocked = with_time(space, state, name, options.relations)
        notes += blocked
    population = replace(population, trials=rates.passes.astype(str), notes=notes)
    space = with_conjunctions(space, track)
    return Session(population, space, maps, arrays, track.counts, track.dividing)


def _by_trial(
    recording: Recording, layers: Array, name: str, space: StateSpace, options: ProbeSettings
) -> Session:
    settings, units = options.recording, np.array(recording.units)
    trials = by_trial(recording, space, settings, options.table)
    left_out = [f"{n:,} {fate}" for fate, n in trials.counts.items() if n and fate != "used"]
    notes = [f"{name}: {len(units)} units in {len(trials.state):,} trials."]
    if left_out:
        notes[0] += f" Left out: {', '.join(left_out)}."
    notes += _notes(name, units[trials.unstable], trials.unknown)
    if settings.stability:
        space, blocked = with_time(space, trials.state, name, options.relations)
        notes += blocked
    everyone = np.ones(len(units), bool)
    population = _population(recording, name, space, trials.state, [trials.rates], layers, everyone)
    notes += population.dominance_notes()
    if settings.bin:
        columns = {layer: layers == layer for layer in population.layers}

        def layers_at(number: int) -> Layers:
            rates = trials.in_bin(number)
            return {layer: rates[:, own] for layer, own in columns.items()}

        times = settings.window[0] + settings.bin * np.arange(settings.bins)
        population = replace(population, course=TimeCourse(times.round(9) + 0.0, layers_at))

    visited, state = np.unique(trials.state, return_inverse=True)
    observed = np.isfinite(trials.rates).astype(float)
    maps = balanced(np.nan_to_num(trials.rates), observed, state)[0]
    arrays = {"visited": visited, "occupancy": np.bincount(state, trials.seconds)}
    population = replace(population, trials=trials.groups, notes=notes)
    return Session(population, space, maps, arrays, trials.counts)


def _population(
    recording: Recording,
    name: str,
    space: StateSpace,
    state: Ints,
    versions: Iterable[Floats],
    layers: Array,
    kept: Bools,
) -> Population:
    """`versions` are each (rows, units): the real one, and then its nulls."""
    columns = {layer: kept & (layers == layer) for layer in sorted(set(layers[kept]))}
    real, *nulls = (
        {layer: own.compress(c, axis=1) for layer, c in columns.items()} for own in versions
    )
    return Population(
        name,
        np.array(space.states, object)[state],
        real,
        {layer: np.array(recording.units)[own] for layer, own in columns.items()},
        surrogates=nulls,
        subject=recording.subject,
        regions=list(columns) != [ONE_LAYER],
    )


def _notes(name: str, unstable: Array, unknown: Sequence[str]) -> list[str]:
    notes = []
    if len(unstable):
        notes.append(
            f"In {name}, {len(unstable)} units appear late or vanish early, and count only while "
            f"they are there: {listing(unstable)}."
        )
    if unknown:
        notes.append(f"In {name}, the labels {listing(unknown)} are no states, and are left out.")
    return notes
