"""What to call each source in the findings, and the layers of a language model."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from symprobe.analysis.representation import Representation
from symprobe.sources.agent_kinds import agent_name, holds_agents
from symprobe.sources.source import stem
from symprobe.support.arrays import Floats
from symprobe.support.errors import SymprobeError, listing


def source_names(sources: Sequence[Any], names: Sequence[str] | None) -> list[str]:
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
    if holds_agents(source):
        return agent_name(source)
    plain = hasattr(source, "shape") or isinstance(source, Mapping)
    return "activations" if plain else type(source).__name__.lower()


def model_names(origins: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """The last part of each hub name or folder; or the whole, or a number, to tell them apart.

    >>> model_names(["a/small", "a/large"]), model_names(["a/small", "b/small"])
    (['small', 'large'], ['a/small', 'b/small'])
    """
    for names in [Path(origin).name or origin for origin in origins], list(origins):
        if len({*names, *taken}) == len(names) + len(set(taken)):
            return names
    return [f"{Path(origin).name}-{number}" for number, origin in enumerate(origins, 1)]


def layers_of(states: Floats) -> dict[str, Floats]:
    """From (layers, prompts, units), numbered from 1. The last comes after the final norm."""
    *blocks, last = states
    layers = {str(depth): block for depth, block in enumerate(blocks, 1)}
    return layers | {f"{len(states)} normed": last}
