"""From any sources to findings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.findings import analyse
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.api.outcome import Outcome
from symprobe.runs.results import Results
from symprobe.settings.base import leaves, override
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.read import read_source
from symprobe.sources.source import Request, Source, stem
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.load import load_task
from symprobe.tasks.states import read_states
from symprobe.tasks.task import Task


def probe(
    *sources: Any,
    task: Any = None,
    states: str | Path | pd.DataFrame | None = None,
    names: Sequence[str] | None = None,
    **changes: Any,
) -> Outcome:
    """Test which relations between states each source encodes. Writes nothing.

    Args:
        sources: Paths, arrays, DataFrames, dicts of layers, torch modules or recordings.
        task: Anything that `load_task` takes.
        states: A table that describes the states, instead of a task or in addition to one.
        names: What to call the sources. By default, files go by their names.
        changes: Fields of `ProbeSettings`, such as `layers=["fc2"]` or `replicates=True`.
    """
    settings = override(ProbeSettings(), changes)
    if not sources:
        raise SymprobeError("Give at least one source to probe.")
    loaded, space = describe_states(task, states, settings)
    read = [
        read_source(source, Request(name, loaded, space, settings))
        for source, name in zip(sources, _names(sources, names), strict=True)
    ]
    if settings.replicates:
        read = _as_replicates(read)
    findings = analyse(_to_analyse(read, space, loaded, settings), settings)
    if (findings.findings.units == 0).all():
        raise SymprobeError("The activations are constant: they are the same in every state.")

    tables = defaultdict(list)
    for source in read:
        for name, table in source.tables.items():
            tables[name].append(table)
    return Outcome(
        Results(
            "probe",
            findings.tables | {name: pd.concat(parts) for name, parts in tables.items()},
            arrays={name: array for source in read for name, array in source.arrays.items()},
            facts={"settings": {name: value for name, _, value in leaves(settings)}},
            notes=findings.notes,
        )
    )


def describe_states(
    task: Any, states: str | Path | pd.DataFrame | None, settings: ProbeSettings
) -> tuple[Task | None, StateSpace | None]:
    loaded = None if task is None else load_task(task, discount=settings.discount)
    if states is not None:
        return loaded, read_states(states, settings.control, loaded)
    if settings.control:
        raise SymprobeError("--control names a column of --states, which was not given.")
    return loaded, loaded.space if loaded else None


def _names(sources: Sequence[Any], names: Sequence[str] | None) -> list[str]:
    """Distinct names, lengthened by their folder and then numbered where they would collide."""
    if names is not None:
        if len(set(names)) != len(names) or len(names) != len(sources):
            raise SymprobeError(f"Give {len(sources)} different names, one for each source.")
        return list(names)
    paths = [Path(s) if isinstance(s, str | Path) else None for s in sources]
    given = [path.resolve() for path in paths if path]
    if twice := [path for path, count in Counter(given).items() if count > 1]:
        raise SymprobeError(f"{listing(twice)} is given twice.")
    short = [stem(path) if path else "activations" for path in paths]
    longer = [
        f"{path.resolve().parent.name}/{name}" if path and short.count(name) > 1 else name
        for path, name in zip(paths, short, strict=True)
    ]
    return [f"{name}-{i + 1}" if longer.count(name) > 1 else name for i, name in enumerate(longer)]


def _as_replicates(read: list[Source]) -> list[Source]:
    """One source, with a replicate for each. Single layers named after files share one name."""
    everyone = [found for source in read for found in source.representations]
    sources = {found.source for found in everyone}
    name = min(sources) if len(sources) == 1 else "pooled"
    layers = [set(found.layers) for found in everyone]
    rename = all(len(own) == 1 for own in layers) and len(set.union(*layers)) > 1
    if not rename and not set.intersection(*layers):
        raise SymprobeError("The sources have no layer in common, so they cannot be pooled.")

    def replicate(number: int, found: Representation, several: bool) -> Representation:
        label = found.source if len(sources) == len(read) else str(number)
        if rename:
            (old,) = found.layers
            surrogates = [{"activations": null[old]} for null in found.surrogates]
            found = replace(found, layers={"activations": found.layers[old]}, surrogates=surrogates)
        return replace(
            found, source=name, replicate=f"{label}/{found.replicate}" if several else label
        )

    pooled = []
    for number, source in enumerate(read):
        several = len({(r.source, r.replicate) for r in source.representations}) > 1
        pooled.append(
            replace(
                source,
                representations=[replicate(number, r, several) for r in source.representations],
            )
        )
    return pooled


def _to_analyse(
    read: list[Source], given: StateSpace | None, task: Task | None, settings: ProbeSettings
) -> Iterator[tuple[Representation, StateSpace]]:
    known = dict.fromkeys(layer for s in read for r in s.representations for layer in r.layers)
    if unknown := [layer for layer in settings.layers if layer not in known]:
        raise SymprobeError(
            f"There is no layer {listing(unknown)}. Choose from {listing(known, 200)}."
        )
    terminal = [task.mdp.states[s] for s in np.flatnonzero(task.mdp.terminal)] if task else []
    for source in read:
        space = source.space or given
        if space is None:
            raise SymprobeError("Say what the states are, with --task, --states or both.")
        for found in source.representations:
            if (ended := np.isin(found.states, terminal)).any():
                found = found.take(np.flatnonzero(~ended))
            if layers := [name for name in found.layers if name in (settings.layers or known)]:
                yield found.select(layers), space
