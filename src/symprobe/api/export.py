"""Representations for other tools."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.measurement import Join
from symprobe.api.probe import Reading
from symprobe.settings.base import override
from symprobe.settings.probe import ProbeSettings
from symprobe.support.errors import SymprobeError


def to_rdms(
    *sources: Any, task: Any = None, states: str | Path | pd.DataFrame | None = None, **changes: Any
) -> Any:
    """rsatoolbox's `RDMs` of 1 − cosine, one per layer, for the same arguments as `probe`.

    Relations are pattern descriptors. Pairs with a state that a source lacks are NaN.
    """
    if find_spec("rsatoolbox") is None:
        raise SymprobeError("This needs rsatoolbox. Run: pip install rsatoolbox")
    from rsatoolbox.rdm.rdms import RDMs

    reading = Reading(sources, None, task, states, override(ProbeSettings(), changes))
    parts, rows = [], []
    for found, space in reading.representations():
        join = Join(found, space, reading.settings)
        for layer, activations in found.layers.items():
            parts.append((join.states, 1 - join.code(activations).cosine))
            rows.append(
                (found.source, found.condition, found.replicate, found.step, layer, space.name)
            )
    descriptors = pd.DataFrame(
        rows, columns=["source", "condition", "replicate", "step", "layer", "task"]
    )
    if descriptors.task.nunique() > 1:
        raise SymprobeError("One set of RDMs holds one task, but the sources have several.")
    present = np.unique(np.concatenate([own for own, _ in parts]))
    matrices = np.full((len(parts), len(present), len(present)), np.nan)
    for matrix, (own, distances) in zip(matrices, parts, strict=True):
        matrix[np.ix_(*[np.searchsorted(present, own)] * 2)] = distances
    space = space.take(present)
    patterns = {"state": list(space.states), **{n: r.tolist() for n, r in space.relations.items()}}
    named = descriptors.to_dict("list")
    return RDMs(matrices, "1 - centred cosine", None, named, patterns)  # type: ignore[no-untyped-call]
