"""How far a recording's geometry agrees with that of other sources, on the states they share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import squareform

from symprobe.analysis.controls import controls_of
from symprobe.analysis.geometry.gram import double_centred
from symprobe.analysis.join import Join
from symprobe.analysis.relation import Pairs, encode_labels
from symprobe.analysis.representation import UNTRAINED_STEP, Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Floats
from symprobe.support.errors import SymprobeError

MIN_SHARED, MAX_SHARED = 8, 1_000


def agreement(
    brain: Representation, other: Representation, space: StateSpace
) -> Iterator[dict[str, Any]]:
    """For each layer of `other`: the correlation of cosines over pairs of shared states.

    `beyond_place` is the partial correlation given the place and path controls. `ceiling` is
    the most that the recording's noise allows, from its odd and even passes.
    """
    shared = sorted(set(brain.states) & set(other.states))
    if len(shared) < MIN_SHARED:
        raise SymprobeError(
            f"{brain.source} and {other.source} share {len(shared)} states; {MIN_SHARED} are "
            "needed."
        )
    brain, other = (r.take(np.flatnonzero(np.isin(r.states, shared))) for r in (brain, other))
    settings = AnalysisSettings(max_states=MAX_SHARED)
    ours, theirs = (Join(found, space, settings) for found in (brain, other))
    pairs, rows = Pairs(len(ours.states)), np.arange(len(ours.states))
    kernels = (
        double_centred(kernel.astype(float))
        for control in controls_of(space.take(ours.states))
        if control.name in ("place", "path")
        for kernel in control.layout_kernels(rows)
    )
    columns = [pairs.of(kernel) / (np.trace(kernel) / pairs.n or 1.0) for kernel in kernels]
    spatial = np.column_stack([np.ones(len(pairs)), *columns])
    basis, sizes, _ = np.linalg.svd(spatial, full_matrices=False)
    basis = basis[:, sizes > 1e-6 * sizes[0]]

    (activity,) = brain.layers.values()
    recorded, ceiling = pairs.of(ours.geometry(activity).cosine), _ceiling(brain, space, settings)
    for layer, activations in other.layers.items():
        both = np.column_stack([recorded, pairs.of(theirs.geometry(activations).cosine)])
        row: dict[str, Any] = {"recording": brain.source, "source": other.source}
        row |= {"condition": other.condition, "replicate": other.replicate, "layer": layer}
        row["stage"] = "untrained" if other.step == UNTRAINED_STEP else "trained"
        for name, compared in (
            ("agreement", both),
            ("beyond_place", both - basis @ (basis.T @ both)),
        ):
            found = _correlation(compared, pairs)
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), found, strict=True))
        yield {**row, "ceiling": ceiling, "states": pairs.n}


def _correlation(columns: Floats, pairs: Pairs) -> tuple[float, float, float]:
    """Pearson's r with a 95% interval, in which each pair counts for both of its states."""
    if not columns.std(axis=0).all():
        return np.nan, np.nan, np.nan
    x, y = ((columns - columns.mean(axis=0)) / columns.std(axis=0)).T
    r = float(np.mean(x * y))
    influence = squareform(x * y - r * (x**2 + y**2) / 2).sum(axis=1) / len(pairs)
    margin = 1.96 * float(np.linalg.norm(influence))
    return r, max(r - margin, -1), min(r + margin, 1)


def _ceiling(brain: Representation, space: StateSpace, settings: AnalysisSettings) -> float:
    """The root of the split-half reliability, stepped up to the whole by Spearman–Brown."""
    odd, states = encode_labels(brain.trials or ()) % 2 == 1, np.array(brain.states)
    both = np.isin(states, np.intersect1d(states[odd], states[~odd]))
    if len(set(states[both])) < MIN_SHARED:
        return np.nan
    cosines = []
    for half in (brain.take(np.flatnonzero(both & side)) for side in (odd, ~odd)):
        (activity,) = half.layers.values()
        cosine = Join(half, space, settings).geometry(activity).cosine
        cosines.append(Pairs(len(cosine)).of(cosine))
    r = max(float(np.corrcoef(cosines)[0, 1]), 0.0)
    return float(np.sqrt(2 * r / (1 + r)))
