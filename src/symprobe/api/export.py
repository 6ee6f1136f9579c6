"""Representations for other tools."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from symprobe.analysis.join import Join
from symprobe.api.domains import DomainLike, StatesLike, configured, load_domain
from symprobe.api.keywords import takes
from symprobe.api.probe import read_sources
from symprobe.settings.analysis import MOST_TABULATED_STATES
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.read import SourceLike
from symprobe.support.errors import SymprobeError

if TYPE_CHECKING:
    from rsatoolbox.rdm.rdms import RDMs

    from symprobe.api.options import ProbeOptions


@takes(ProbeSettings())
def to_rdms(
    *sources: SourceLike,
    task: DomainLike | None = None,
    states: StatesLike | None = None,
    **options: Unpack["ProbeOptions"],
) -> "RDMs":
    """rsatoolbox's `RDMs` of 1 − cosine, one per layer, for the same arguments as `probe`.

    Relations are pattern descriptors. Pairs with a state that a source lacks are NaN. Of more
    than 4,096 states, a seeded sample is kept.

    Args:
        sources: As for `probe`.
        task: As for `probe`.
        states: As for `probe`.
    """
    if find_spec("rsatoolbox") is None:
        raise SymprobeError("This needs rsatoolbox. Run: pip install rsatoolbox")
    from rsatoolbox.rdm.rdms import RDMs

    settings, given = configured(ProbeSettings(), options)
    domain = load_domain(task, settings, given, states, settings.control)
    read = read_sources(sources, None, domain, settings)
    parts, rows = [], []
    for found, space in ((r, source.space) for source in read for r in source.representations):
        join = Join(found, space, settings).sampled(MOST_TABULATED_STATES)
        for layer, activations in found.layers.items():
            parts.append((join.states, 1 - join.geometry(activations).cosine))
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
        where = np.searchsorted(present, own)
        matrix[np.ix_(where, where)] = distances
    space = space.take(present)
    patterns = {"state": list(space.states)}
    patterns |= {name: labels.tolist() for name, labels in space.relations.items()}
    named = descriptors.to_dict("list")
    return RDMs(matrices, "1 - centred cosine", None, named, patterns)  # type: ignore[no-untyped-call]
