"""Several sources as one: as its replicates, or with their units side by side."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from symprobe.analysis.controls.time import with_trial_order
from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.representation import Layers, Representation, TimeCourse
from symprobe.analysis.space import TIME, StateSpace
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.copies import digest, refuse_copies
from symprobe.sources.missing import completed
from symprobe.sources.population import Population
from symprobe.sources.source import Source
from symprobe.support.arrays import Array, Ints, first_members
from symprobe.support.errors import SymprobeError
from symprobe.support.groups import combined, repeat_numbers
from symprobe.support.remarks import Remark

POOLED_LAYER = "activations"


def as_replicates(read: Sequence[Source]) -> list[Source]:
    """One source, with a replicate for each. The sessions of one animal stay one replicate."""
    if any(len({found.source for found in source.representations}) > 1 for source in read):
        raise SymprobeError("A study's folder has several learners, and pools their seeds itself.")
    name, read = _in_common(read)
    names = [s.representations[0].source for s in read if not s.representations[0].session]
    are_named_apart = len(set(names)) == len(names)
    pooled, origins = [], []
    for number, source in enumerate(read):
        several, own = len({found.replicate for found in source.representations}) > 1, []
        for found in source.representations:
            label = found.source if are_named_apart else str(number)
            if found.session:  # its replicate is an animal, which other sources may have too
                origins.append(f"{found.source} ({found.replicate}, {found.session})")
                own.append(replace(found, source=name, session=f"{label}/{found.session}"))
            else:
                origins.append(f"{label}/{found.replicate}" if several else label)
                own.append(replace(found, source=name, replicate=origins[-1]))
        pooled.append(replace(source, representations=own))
    refuse_copies([found for source in read for found in source.representations], origins)
    return pooled


def _in_common(read: Sequence[Source]) -> tuple[str, Sequence[Source]]:
    """A name for all, and the sources. Single layers that are named after files get one name."""
    everyone = [found for source in read for found in source.representations]
    names, layers = {found.source for found in everyone}, [set(own.layers) for own in everyone]

    def renamed(found: Representation) -> Representation:
        def change(own: Layers) -> Layers:
            return {POOLED_LAYER: own[min(found.layers)]}

        nulls, course = found.surrogates, found.course and found.course.through(change)
        return replace(
            found, layers=change(found.layers), surrogates=[*map(change, nulls)], course=course
        )

    if not (set.intersection(*layers) or any(found.regions for found in everyone)):
        if max(map(len, layers)) > 1:
            raise SymprobeError("The sources have no layer in common, so they cannot be pooled.")
        read = [replace(s, representations=list(map(renamed, s.representations))) for s in read]
    return min(names) if len(names) == 1 else "pooled", read


def pool_sessions(read: Sequence[Source], settings: ProbeSettings) -> list[Source]:
    """One pseudo-population in place of all sessions or, with `replicates`, of each animal's."""
    if not (with_units := [source for source in read if source.has_units]):
        raise SymprobeError("--pool-sessions needs tables, arrays or recordings of units.")
    name, pooling = _in_common(with_units)
    everyone = [found for source in pooling for found in source.representations]
    refuse_copies(everyone, [f"{f.source} {f.replicate} {f.session}".strip() for f in everyone])
    animals, tables = defaultdict(list), defaultdict(list)
    for source in pooling:
        for key, table in source.tables.items():
            tables[key].append(table.assign(part_of=name) if "part_of" in table else table)
        for found in source.representations:
            space = source.space
            if not source.recorded:  # pooling loses the order of the trials
                space, notes = with_trial_order(space, found, settings.relations)
                found = replace(found, notes=[*found.notes, *notes])
            animal = found.replicate if settings.replicates and found.session else ""
            animals[animal].append((found, space))
    recorded, pooled = any(source.recorded for source in pooling), []
    for animal, sessions in animals.items():
        found = _pseudo_population([own for own, _ in sessions], name, animal, settings.seed)
        space = _with_all_controls([own for _, own in sessions])
        pooled.append(Source([found], space, recorded=recorded, has_units=True))
    pooled[0] = replace(
        pooled[0],
        tables={key: pd.concat(own) for key, own in tables.items()},
        arrays={key: own for source in pooling for key, own in source.arrays.items()},
        parts=[part for source in pooling for part in source.parts],
    )
    return [*pooled, *(source for source in read if not source.has_units)]


def _pseudo_population(
    sessions: Sequence[Representation], name: str, animal: str, seed: int
) -> Representation:
    """An inner product is a sum over units, so it never multiplies what two sessions measured.

    Which of their trials share a row is therefore left to chance. Only a decoder could tell.
    """
    # In an order that depends on the data alone, and not on how files divide or name them.
    everyone = sorted(sessions, key=digest)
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
    nulls = zip(*(found.surrogates for found in everyone), strict=False)
    population = Population(
        f"{name}/{animal}" if animal else name,
        np.array(ids, object)[state[firsts]],
        layers,
        trials=trial[firsts].astype(str) if any(grouped for _, grouped in dealt) else None,
        surrogates=list(map(side_by_side, nulls)),
        subject=animal,
        regions=any(found.regions for found in everyone),
        course=course,
    )
    note = (
        f"{population.name} is a pseudo-population of {sum(x.shape[1] for x in layers.values()):,} "
        f"units from {len(everyone)} sessions. Each session's units count as different cells."
    )
    notes = [Remark(note), *(own for found in everyone for own in found.notes)]
    return completed(replace(population, notes=notes)).representation(name)


def _dealt(found: Representation, state: Ints, rng: np.random.Generator) -> tuple[Ints, bool]:
    """Each row's pseudo-trial, and whether rows share noise. Those that do stay together."""
    trial = pd.factorize(np.array(found.trials or range(len(state))))[0]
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
