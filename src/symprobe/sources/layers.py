"""The layers and rows of the sources that are analysed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symprobe.sources.source import Source
from symprobe.support.errors import SymprobeError, listing


def narrowed(sources: Sequence[Source], chosen: Sequence[str]) -> list[Source]:
    """Only the `chosen` layers, if any are, and no rows of states that are never analysed."""
    known = _layer_names(sources)
    if unknown := [layer for layer in chosen if layer not in known]:
        raise SymprobeError(
            f"There is no layer {listing(unknown)}. Choose from {listing(known, 200)}."
        )
    return [_narrowed(source, chosen or known) for source in sources]


def _narrowed(source: Source, chosen: Sequence[str]) -> Source:
    passed_over = list(set(source.space.listed) - set(source.space.states))
    kept = []
    for found in source.representations:
        if (unwanted := np.isin(found.states, passed_over)).any():
            found = found.take(np.flatnonzero(~unwanted))
        if layers := [name for name in found.layers if name in chosen]:
            kept.append(found.select(layers))
    if not kept:
        raise SymprobeError(
            f"{source.representations[0].source} has none of the chosen layers, only "
            f"{listing(_layer_names([source]), 50)}."
        )
    return replace(source, representations=kept)


def _layer_names(sources: Sequence[Source]) -> list[str]:
    everyone = (found for source in sources for found in source.representations)
    return list(dict.fromkeys(name for found in everyone for name in found.layers))
