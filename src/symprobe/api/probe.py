"""From any sources to findings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.agreement import agreement
from symprobe.analysis.findings import analyse
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.api.outcome import Outcome
from symprobe.runs.results import Results
from symprobe.settings.base import flatten, override
from symprobe.settings.probe import ProbeSettings
from symprobe.settings.task import TaskOptions
from symprobe.sources.read import read_source
from symprobe.sources.source import Request, Source, merged_tables, stem
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.load import load_task
from symprobe.tasks.mirror import MIRRORS, Mirror
from symprobe.tasks.states import describe_states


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
        task: Anything that `load_task` takes, "CartPole-v1", or a `Mirror`.
        states: A table that describes the states, instead of a task or in addition to one.
        names: What to call the sources. By default, files go by their names.
        changes: Fields of `ProbeSettings`, such as `layers=["fc2"]` or `replicates=True`.
    """
    settings = override(ProbeSettings(), changes)
    reading = Reading(sources, names, task, states, settings)
    findings = analyse(reading.representations(), settings)
    if (findings.findings.units == 0).all():
        raise SymprobeError("The activations are constant: they are the same in every state.")
    tables = findings.tables | merged_tables(reading.sources)
    if compared := list(_agreements(reading)):
        tables["agreement"] = pd.DataFrame(compared)
    arrays = {name: array for source in reading.sources for name, array in source.arrays.items()}
    notes = [*reading.notes, *findings.notes]
    return Outcome(Results("probe", tables, arrays, {"settings": flatten(settings)}, notes))


class Reading:
    """The sources, read and matched with their states."""

    def __init__(
        self,
        sources: Sequence[Any],
        names: Sequence[str] | None,
        task: Any,
        states: str | Path | pd.DataFrame | None,
        settings: ProbeSettings,
    ) -> None:
        if not sources:
            raise SymprobeError("Give at least one source to probe.")
        self.settings = settings
        mirror = MIRRORS[task]() if isinstance(task, str) and task in MIRRORS else task
        options = settings.task_options().items() - TaskOptions().task_options().items()
        if options and (task is None or isinstance(mirror, Mirror)):
            raise SymprobeError(
                f"--{min(options)[0]} applies only to a finite task given with --task."
            )
        if isinstance(mirror, Mirror):
            if states is not None:
                raise SymprobeError("A continuous task samples its own states. Leave out --states.")
            self.notes, self._request = (
                mirror.check(),
                Request("", None, mirror.space, settings, mirror),
            )
        else:
            finite = None if task is None else load_task(task, **settings.task_options())
            space = describe_states(finite, states, settings.control)
            self.notes, self._request = [], Request("", finite, space, settings, None, states)
        self.sources = [
            found
            for source, name in zip(sources, _names(sources, names), strict=True)
            for found in read_source(source, replace(self._request, name=name))
        ]
        if settings.replicates:
            self.sources = _as_replicates(self.sources)

    def representations(self) -> Iterator[tuple[Representation, StateSpace]]:
        """The chosen layers, without terminal states."""
        task, chosen = self._request.task, self.settings.layers
        known = dict.fromkeys(
            name for s in self.sources for r in s.representations for name in r.layers
        )
        if unknown := [layer for layer in chosen if layer not in known]:
            raise SymprobeError(
                f"There is no layer {listing(unknown)}. Choose from {listing(known, 200)}."
            )
        terminal = (
            [task.mdp.states[s] for s in np.flatnonzero(task.mdp.terminal).tolist()] if task else []
        )
        for source in self.sources:
            space = source.space or self._request.space
            if space is None:
                raise SymprobeError("Say what the states are, with --task, --states or both.")
            own = {name: 0 for found in source.representations for name in found.layers}
            if chosen and not own.keys() & chosen:
                raise SymprobeError(
                    f"{source.representations[0].source} has none of the chosen layers, only "
                    f"{listing(own, 50)}."
                )
            for found in source.representations:
                if (ended := np.isin(found.states, terminal)).any():
                    found = found.take(np.flatnonzero(~ended))
                if layers := [name for name in found.layers if name in (chosen or known)]:
                    yield found.select(layers), space


def _agreements(reading: Reading) -> Iterator[dict[str, Any]]:
    """Each recording against every source that is not one."""
    everyone = list(reading.representations())
    for brain, space in ((found, space) for found, space in everyone if found.surrogates):
        for other in (found for found, _ in everyone if not found.surrogates):
            yield from agreement(brain, other, space)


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
    short = [stem(path) if path else _kind(s) for path, s in zip(paths, sources, strict=True)]
    longer = [
        f"{path.resolve().parent.name}/{name}" if path and short.count(name) > 1 else name
        for path, name in zip(paths, short, strict=True)
    ]
    # Representations of one name are replicates or checkpoints of one source.
    fixed = [isinstance(source, Representation) for source in sources]
    return [n if longer.count(n) == 1 or fixed[i] else f"{n}-{i + 1}" for i, n in enumerate(longer)]


def _kind(source: Any) -> str:
    if isinstance(source, Representation):
        return source.source
    plain = hasattr(source, "shape") or isinstance(source, Mapping)
    return "activations" if plain else type(source).__name__.lower()


def _as_replicates(read: list[Source]) -> list[Source]:
    """One source, with a replicate for each. Single layers named after files share one name."""
    everyone = [found for source in read for found in source.representations]
    sources = {found.source for found in everyone}
    if any(len({found.source for found in source.representations}) > 1 for source in read):
        raise SymprobeError(
            "A study's folder holds several learners, and pools their seeds itself."
        )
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
