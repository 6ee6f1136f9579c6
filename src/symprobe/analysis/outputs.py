"""The prediction that a network's last hidden layer takes on the geometry of its outputs.

A relation's predicted similarity is the paper's measure on the outputs themselves: all heads side
by side, in their own units. Nothing in it is fitted.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.geometry import Geometry
from symprobe.analysis.measurement import Join
from symprobe.analysis.pairs import Pairs
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.types import Array, Floats

ALPHAS = (0.0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99)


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


class RelatedPairs:
    """The paper's measure for every relation of a space that relates any two of its states."""

    def __init__(self, space: StateSpace) -> None:
        self.pairs = Pairs(len(space.states))
        related = {relation.name: self.pairs.of_relation(relation) for relation in space.tested}
        self._related = {name: chosen for name, chosen in related.items() if chosen.any()}

    def similarities(self, code: Geometry) -> dict[str, float]:
        """NaN for a code that is the same in every state."""
        cosines = self.pairs.of(code.cosine)
        return {
            name: float(cosines[chosen].mean()) if code.n_units else np.nan
            for name, chosen in self._related.items()
        }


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
