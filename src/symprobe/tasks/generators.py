"""The kinds of symmetry that have names, and all that `generators` may be outside a finite task."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, TypeAlias

from gymnasium import spaces

from symprobe.support.errors import SymprobeError, listing
from symprobe.symmetry.files import Generators, vector_generators
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.pictures import MOVES, picture_move

Kind: TypeAlias = Callable[[tuple[int, ...], spaces.Space[Any] | None], Symmetry]
"""From the shape of an observation, and the space of the actions if there is a task."""

KINDS: dict[str, Kind] = {name: partial(picture_move, name) for name in MOVES}


def kind_names(given: object) -> list[str]:
    """Those of `KINDS` in a list, or between commas. Empty if the generators are something else."""
    words = given.split(",") if isinstance(given, str) else given
    if not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
        return []
    names = [word.strip().lower().replace("_", "-") for word in words]
    unknown = [name for name in names if name not in KINDS]
    if 0 < len(unknown) < len(names):
        raise SymprobeError(f"There is no generator {listing(unknown)}, only {listing(KINDS)}.")
    return [] if unknown else list(dict.fromkeys(names))


def generators_for(
    given: Generators, shape: tuple[int, ...], actions: spaces.Space[Any] | None
) -> list[Symmetry]:
    """From the names of kinds, a table, or symmetries."""
    if names := kind_names(given):
        return [KINDS[name](shape, actions) for name in names]
    return vector_generators(given, prod(shape), actions)
