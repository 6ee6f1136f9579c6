"""A pseudo-population: the units of several sessions, side by side.

An inner product is a sum over units, so it never multiplies what two sessions measured. Which of
their trials share a row is therefore of no account, except to a decoder, and is left to chance.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from symprobe.analysis.controls.time import with_trial_order
from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.representation import Layers, Representation, TimeCourse
from symprobe.analysis.space import TIME, StateSpace
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.copies import digest, refuse_copies
from symprobe.sources.population import Population, completed
from symprobe.sources.replicates import with_common_layers
from symprobe.sources.source import Source
from symprobe.support.arrays import Array, Ints, first_members
from symprobe.support.errors import SymprobeError
from symprobe.support.groups import combined, repeat_numbers


class Session(NamedTuple):
    found: Representation
    space: StateSpace


def pool_sessions(read: Sequence[Source], settings: ProbeSettings) -> list[Source]:
    """One pseudo-population in place of all sessions or, with `replicates`, of each animal's."""
    pooling = [source for source in read if source.has_units]
    if not pooling:
        raise SymprobeError("--pool-sessions needs tables, arrays or recordings of units.")
    everyone = [found for source in pooling for found in source.representations]
    refuse_copies(everyone, [f"{f.source} {f.replicate} {f.session}".strip() for f in everyone])
    names = {found.source for found in everyone}
    name, renamed = min(names) if len(names) == 1 else "pooled", iter(with_common_layers(everyone))
    animals: dict[str, list[Session]] = defaultdict(list)
    for source in pooling:
        for found in islice(renamed, len(source.representations)):
            space = source.space
            if not source.recorded:  # pooling loses the order of the trials
                space, notes = with_trial_order(space, found, settings.relations)
                found = replace(found, notes=[*found.notes, *notes])
            animal = found.replicate if settings.replicates and found.session else ""
            animals[animal].append(Session(found, space))
    first, *others = (_pooled(own, name, animal, settings.seed) for animal, own in animals.items())
    tables = {
        key: pd.concat([own.tables[key] for own in pooling if key in own.tables])
        for key in dict.fromkeys(key for source in pooling for key in source.tables)
    }
    first = replace(
        first,
        tables={
            key: own.assign(part_of=name) if "part_of" in own else own
            for key, own in tables.items()
        },
        arrays={key: own for source in pooling for key, own in source.arrays.items()},
        parts=[part for source in pooling for part in source.parts],
    )
    recorded = any(source.recorded for source in pooling)
    pooled = [replace(source, recorded=recorded) for source in (first, *others)]
    return [*pooled, *(source for source in read if not source.has_units)]


def _pooled(sessions: Sequence[Session], name: str, animal: str, seed: int) -> Source:
    # In an order that depends on the data alone, and not on how files divide or name them.
    everyone = sorted((session.found for session in sessions), key=digest)
    state, ids = pd.factorize(np.concatenate([found.states for found in everyone]), sort=True)
    ends, rng = np.cumsum([len(found.states) for found in everyone]), np.random.default_rng(seed)
    dealt = [
        _dealt(found, own, rng) for found, own in zip(everyone, np.split(state, ends), strict=False)
    ]
    trial = np.concatenate([numbers for numbers, _ in dealt])
    row = combined(trial, state)
    firsts = first_members(row)
    places = [np.unique(own, return_inverse=True) for own in np.split(row, ends[:-1])]

    def side_by_side(versions: Sequence[Layers]) -> dict[str, Array]:
        blocks = defaultdict(list)
        for layers, found, (rows, visit) in zip(versions, everyone, places, strict=True):
            for layer in found.layers:
                means = group_means(layers[layer].reshape(len(visit), -1), visit)
                blocks[layer].append(block := np.full((len(firsts), means.shape[1]), np.nan))
                block[rows] = means
        return {layer: np.hstack(own) for layer, own in sorted(blocks.items())}

    course, courses = None, [found.course for found in everyone if found.course]
    if courses:
        if len(courses) < len(everyone) or len({own.times.tobytes() for own in courses}) > 1:
            raise SymprobeError("To be pooled, all sessions need the same time bins.")
        course = TimeCourse(
            courses[0].times, lambda bin_: side_by_side([own.layers_at(bin_) for own in courses])
        )
    layers = side_by_side([found.layers for found in everyone])
    population = Population(
        f"{name}/{animal}" if animal else name,
        np.array(ids, object)[state[firsts]],
        layers,
        trials=trial[firsts].astype(str) if any(grouped for _, grouped in dealt) else None,
        surrogates=[
            side_by_side(own) for own in zip(*(f.surrogates for f in everyone), strict=False)
        ],
        subject=animal,
        regions=any(found.regions for found in everyone),
        course=course,
    )
    note = (
        f"{population.name} is a pseudo-population of {sum(x.shape[1] for x in layers.values()):,} "
        f"units from {len(everyone)} sessions. Each session's units count as different cells."
    )
    notes = [note, *(own for found in everyone for own in found.notes)]
    found = completed(replace(population, notes=notes)).representation(name)
    return Source([found], _with_all_controls([own.space for own in sessions]), has_units=True)


def _dealt(found: Representation, state: Ints, rng: np.random.Generator) -> tuple[Ints, bool]:
    """Each row's pseudo-trial, and whether rows share noise. Those that do stay together."""
    trial = (
        np.arange(len(state)) if found.trials is None else pd.factorize(np.array(found.trials))[0]
    )
    visit = combined(trial, state)
    if visit.max() > trial.max():
        return np.asarray(rng.permutation(trial.max() + 1)[trial]), True
    order, numbers = rng.permutation(visit.max() + 1), np.empty(visit.max() + 1, np.int64)
    numbers[order] = repeat_numbers(combined(state[first_members(visit)][order]))
    return numbers[visit], False


def _with_all_controls(spaces: Sequence[StateSpace]) -> StateSpace:
    """Each session's units may follow that session's own time and movement."""
    controls: Mapping[str, Array] = spaces[0].controls
    if times := [space.controls[TIME] for space in spaces if TIME in space.controls]:
        controls = {**controls, TIME: np.hstack(times)}
    profiles = {}
    for name in dict.fromkeys(name for space in spaces for name in space.profiles):
        bases = (space.profiles[name] for space in spaces if name in space.profiles)
        profiles[name] = [np.hstack(own) for own in zip(*bases, strict=False)]
    return replace(spaces[0], controls=controls, profiles=profiles)
