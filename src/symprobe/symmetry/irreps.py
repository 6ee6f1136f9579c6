"""How a layer's variance divides among the irreducible representations of a group."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from symprobe.analysis.join import Join
from symprobe.analysis.relation import classes_of
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.group import Group

MOST_STATES = 2_000


def irrep_shares(gram: Floats, group: Group) -> Floats:
    """(irreps,), which sum to 1. `group` permutes the states of the centred `gram`.

    The part of a layer h that transforms by an irrep is Σ w(g)·h(g·s). These parts are orthogonal
    over the states, so each one's variance is Σ w(g)·⟨h(s), h(g·s)⟩.
    """
    with_images = gram[np.arange(len(gram)), group.images].sum(axis=1)
    return np.array([irrep.weights @ with_images / np.trace(gram) for irrep in group.irreps])


def irrep_table(
    representations: Sequence[Representation], space: StateSpace, settings: AnalysisSettings
) -> pd.DataFrame:
    """A row per layer and irrep, for each relation that comes from a group. It may be empty."""
    if not any(relation.maps for relation in space.tested):
        return pd.DataFrame()
    return pd.DataFrame([row for found in representations for row in _rows(found, space, settings)])


def _rows(
    found: Representation, space: StateSpace, settings: AnalysisSettings
) -> Iterator[dict[str, object]]:
    join = Join(found, space, settings)
    for relation in space.tested:
        own = relation.take(join.states)
        if not own.maps or len(whole := _in_whole_orbits(own.maps)) < 2:
            continue
        whole = whole[_some_orbits(own.labels[whole], settings.seed)]
        try:
            group = Group.generated_by(own.take(whole).maps)
        except SymprobeError:  # too large to list
            continue
        for layer, activations in found.layers.items():
            gram = join.restricted(whole).geometry(activations).gram
            if np.trace(gram) <= 0:
                continue
            for irrep, share in zip(group.irreps, irrep_shares(gram, group), strict=True):
                yield {
                    "source": found.source,
                    "condition": found.condition,
                    "replicate": found.replicate,
                    "step": np.nan if found.step is None else found.step,
                    "layer": layer,
                    "group": group.name,
                    "irrep": irrep.name,
                    "dimension": irrep.dimension,
                    "share": share,
                }


def _some_orbits(labels: Ints, seed: int) -> Ints:
    """The states of all orbits or, if those are very many, of a sample."""
    orbit = classes_of(labels)
    shuffled = np.random.default_rng(seed).permutation(orbit.max() + 1)[orbit]
    last = np.sort(shuffled)[:MOST_STATES][-1]
    return np.flatnonzero(shuffled <= last)


def _in_whole_orbits(maps: Sequence[Ints]) -> Ints:
    """The states of which every image is there."""
    whole = np.ones(len(maps[0]) + 1, bool)
    whole[-1] = False  # stands for a missing image
    while (lost := whole[:-1] & ~whole[np.array(maps)].all(axis=0)).any():
        whole[:-1] &= ~lost
    return np.flatnonzero(whole)
