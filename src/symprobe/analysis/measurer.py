"""Representations measured in turn, on a bench that is reused while the states stay the same."""

import numpy as np

from symprobe.analysis.bench import Bench, Sitting
from symprobe.analysis.join import Join
from symprobe.analysis.measurement import Key, Measurement, Scores
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.types import Ints


class Measurer:
    def __init__(self, settings: AnalysisSettings) -> None:
        self._settings = settings
        self._bench: Bench | None = None
        self.notes: list[str] = []

    def __call__(self, found: Representation, space: StateSpace) -> dict[Key, Measurement]:
        join = Join(found, space, self._settings)
        self.notes += [*found.notes, *join.notes]
        return Sitting(self._bench_for(space, join.states), found, join).measure()

    def glance(self, found: Representation, space: StateSpace) -> dict[Key, Scores]:
        join = Join(found, space, self._settings)
        sitting, glanced = Sitting(self._bench_for(space, join.states), found, join), {}
        for layer, activations in found.layers.items():
            for name, scores in sitting.glance(activations, self._settings.measures).items():
                if layer in space.relation(name).defined_by:
                    scores.pop("effect", None)
                glanced[layer, name] = scores
        return glanced

    def _bench_for(self, space: StateSpace, states: Ints) -> Bench:
        latest = self._bench
        if latest and latest.space is space and np.array_equal(latest.states, states):
            return latest
        latest = self._bench = None  # its designs are large
        self._bench = Bench(space, states, self._settings)
        return self._bench
