"""The prediction that a network's last hidden layer takes on the geometry of its outputs.

A relation's predicted similarity is the paper's measure on the outputs themselves: all heads side
by side, in their own units. Nothing in it is fitted.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.measures import kernel_alignment
from symprobe.analysis.geometry.similarity import RelatedPairs
from symprobe.analysis.join import Join
from symprobe.analysis.representation import INPUT_LAYER, Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Array, Floats

ALPHAS = (0.0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99)
ALIGNED_STATES = 500  # CKA looks at every pair, so a sample stands in for more


def widened(action_values: Floats, alpha: float) -> Floats:
    """(states, actions). What advantage learning converges to: V − (V − Q) / (1 − α).

    >>> widened(np.array([[4.0, 3.0]]), 0.75).tolist()
    [[4.0, 0.0]]
    """
    values = action_values.max(axis=1, keepdims=True)
    return np.asarray(values - (values - action_values) / (1 - alpha))


def side_by_side(layers: Mapping[str, Array], names: Sequence[str]) -> Floats:
    """(rows, units of all the named layers)."""
    return np.hstack([layers[name].reshape(len(layers[name]), -1) for name in names])


def exact_predictions(action_values: Floats, space: StateSpace) -> pd.DataFrame:
    """What a value learner should show at each α, from the exact (states, actions) values."""
    related = RelatedPairs(space)
    return pd.DataFrame(
        {"advantage_learning": alpha, "relation": relation, "predicted": similarity}
        for alpha in ALPHAS
        for relation, similarity in related.similarities(
            Geometry(widened(action_values, alpha))
        ).items()
    )


def following(
    representations: Sequence[Representation], space: StateSpace, settings: AnalysisSettings
) -> pd.DataFrame:
    """How far the hidden layers of each replicate's last checkpoint follow its outputs.

    There is a row per layer, relation and set of outputs: each head, and all of them together.
    It is empty if no representation holds both its outputs and another layer.
    """
    in_order = sorted(representations, key=lambda found: found.time)
    last = {(found.source, found.condition, found.replicate): found for found in in_order}
    return pd.DataFrame(
        row
        for found in last.values()
        if found.outputs and set(found.outputs) < set(found.layers)
        for row in _following(found, space, settings)
    )


def _following(
    found: Representation, space: StateSpace, settings: AnalysisSettings
) -> Iterator[dict[str, Any]]:
    join = Join(found, space, settings)
    related = RelatedPairs(space.take(join.states))
    sets = {" + ".join(found.outputs): found.outputs} | {name: [name] for name in found.outputs}
    joined = {name: side_by_side(found.layers, heads) for name, heads in sets.items()}
    predicted = {name: related.similarities(join.geometry(own)) for name, own in joined.items()}
    sample = join.sampled(ALIGNED_STATES)
    outputs = {name: sample.geometry(own) for name, own in joined.items()}
    untrained = found.fresh(settings.seed) if found.fresh else {}
    for layer in (name for name in found.layers if name not in (*found.outputs, INPUT_LAYER)):
        code = sample.geometry(found.layers[layer])
        before = sample.geometry(untrained[layer]) if layer in untrained else None
        measured = related.similarities(join.geometry(found.layers[layer]))
        for name, output in outputs.items():
            row = {
                "source": found.source,
                "task": space.name,
                "condition": found.condition,
                "replicate": found.replicate,
                "layer": layer,
                "units": found.widths.get(layer, code.n_units),
                "outputs": name,
                "cka": kernel_alignment(code.gram, output.gram),
                "untrained_cka": kernel_alignment(before.gram, output.gram) if before else np.nan,
            }
            for relation, similarity in measured.items():
                scores = {"predicted": predicted[name][relation], "similarity": similarity}
                yield {**row, "relation": relation, **scores}
