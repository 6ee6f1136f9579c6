"""What to call language models and their layers."""

from collections.abc import Collection, Sequence
from pathlib import Path

from symprobe.support.arrays import Floats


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
