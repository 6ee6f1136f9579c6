"""Populations as a source, with the tables about their single units."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from symprobe.analysis.cells import CellTest
from symprobe.analysis.controls.remapping import with_remapping
from symprobe.analysis.join import Join
from symprobe.analysis.relation import UNLABELLED, encode_labels
from symprobe.analysis.space import StateSpace
from symprobe.analysis.verdict import ALPHA
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.copies import refuse_copies
from symprobe.sources.missing import completed
from symprobe.sources.population import Population
from symprobe.sources.source import Source
from symprobe.support.arrays import Array, Floats
from symprobe.support.errors import SymprobeError

MAX_DRAWN_STATES = 128
MAX_MAP_ENTRIES = 2_000_000


def population_source(
    measured: Sequence[Population],
    name: str,
    space: StateSpace,
    settings: ProbeSettings,
    *,
    recorded: bool = False,
) -> Source:
    """A recording always gets the tables behind its figures. Others do with `--cells`."""
    populations = [completed(population) for population in measured]
    found = [population.representation(name) for population in populations]
    refuse_copies(found, [population.name for population in populations])
    has_units = not any(population.is_embedded for population in populations)
    if not has_units and "ccgp" in settings.measures:
        raise SymprobeError(
            f"CCGP decodes single trials, and {name} is a matrix, which has none. Probe the "
            "activity behind it, or leave ccgp out of --measures."
        )
    if not has_units or not (recorded or settings.cells):
        return Source(found, space, has_units=has_units)

    tables = defaultdict(list)
    for raw, population in zip(measured, populations, strict=True):
        own = list(_tables(population, with_remapping(space), settings))
        for layer, values in () if recorded else raw.layers.items():
            maps = pd.DataFrame(values.reshape(len(values), -1)).groupby(raw.states).mean()
            own.append(("rate_maps", rate_maps(maps, raw.names_in(layer), layer)))
        for key, frame in own:
            tables[key].append(frame.assign(source=population.name, part_of=name))
    joined = {key: pd.concat(frames, ignore_index=True) for key, frames in tables.items()}
    return Source(found, space, joined, parts=["cells"], recorded=recorded, has_units=True)


def rate_maps(maps: pd.DataFrame, units: Array, layer: str | Array) -> pd.DataFrame:
    """States × units as a long table. `layer` is one name, or one for each unit."""
    columns = {
        "state": np.tile(maps.index, len(units)),
        "layer": np.repeat(np.broadcast_to(layer, len(units)), len(maps)),
        "unit": np.repeat(units, len(maps)),
    }
    return pd.DataFrame({**columns, "rate": maps.to_numpy(float).ravel("F")})


def _tables(
    population: Population, space: StateSpace, settings: ProbeSettings
) -> Iterator[tuple[str, pd.DataFrame]]:
    found = replace(population, surrogates=(), course=None).representation(population.name)
    passed_over = list(set(space.listed) - set(space.states))
    found = found.take(np.flatnonzero(~np.isin(found.states, passed_over)))
    own = space.take(Join(found, space, settings).states)
    found = found.take(np.flatnonzero(np.isin(found.states, own.states)))
    layers = {k: v for k, v in found.layers.items() if not settings.layers or k in settings.layers}
    relations = [name for name in settings.relations or own.relations if name in own.relations]
    for relation in relations:
        yield "state_classes", _classes(own, relation)

    drawn = Join(found, space, replace(settings, max_states=MAX_DRAWN_STATES))
    ids = np.array(space.states)[drawn.states]
    first, second = np.triu_indices(len(ids), 1)
    for layer, values in layers.items():
        cosine = drawn.geometry(values).cosine[first, second]
        pairs = {"state": ids[first], "other_state": ids[second], "similarity": cosine}
        yield "similarities", pd.DataFrame({"layer": layer, **pairs})
    if settings.cells is False:
        return

    state = np.array([own.index[state] for state in found.states])
    trial = encode_labels(found.trials or range(len(state)))
    for relation in relations:
        test = CellTest(own, own.relation(relation), settings.shuffles, settings.seed)
        scores = []
        for layer, values in layers.items() if test.is_possible else ():
            units = population.names_in(layer)
            if len(units) * len(own.states) > MAX_MAP_ENTRIES:
                raise SymprobeError(
                    f"{layer!r} of {population.name} has {len(units):,} units in "
                    f"{len(own.states):,} states, over the limit of {MAX_MAP_ENTRIES:,} in all "
                    "for testing each unit. Pass --no-cells, or --layers."
                )
            rows = values.reshape(len(values), -1)
            score, p = test(rows, state, trial)
            plain = adjusted_for_discoveries(test.of_plain_fields(rows, state)) < ALPHA
            expected = plain.mean() if len(plain) else np.nan
            columns = {"layer": layer, "unit": units, "relation": relation}
            scores.append(pd.DataFrame({**columns, "score": score, "p": p, "expected": expected}))
        if scores:
            cells = pd.concat(scores)
            adjusted = adjusted_for_discoveries(cells.p.to_numpy())
            yield "cells", cells.assign(p_adjusted=adjusted, symmetric=adjusted < ALPHA)


def adjusted_for_discoveries(p: Floats) -> Floats:
    """By Benjamini and Hochberg (1995). SciPy's takes half a second to import.

    >>> adjusted_for_discoveries(np.array([0.04, 0.01, 0.5, 0.045])).round(3).tolist()
    [0.06, 0.04, 0.5, 0.06]
    """
    falling, adjusted = np.argsort(-p), np.empty(len(p))
    adjusted[falling] = np.minimum.accumulate(p[falling] * (len(p) / np.arange(len(p), 0, -1)))
    return adjusted


def _classes(space: StateSpace, relation: str) -> pd.DataFrame:
    labels, written = space.relations[relation], space.descriptions.get(relation, {})
    names = [
        "" if label == UNLABELLED else written.get(state, str(label))
        for state, label in zip(space.states, labels, strict=True)
    ]
    return pd.DataFrame({"relation": relation, "state": space.states, "class": names})
