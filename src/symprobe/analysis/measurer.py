"""Representations measured in turn, on a bench that is reused while the states stay the same."""

from symprobe.analysis.bench import Bench, Sitting
from symprobe.analysis.join import Join
from symprobe.analysis.measurement import Key, Measurement, Scores
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings


class Measurer:
    def __init__(self, settings: AnalysisSettings) -> None:
        self._settings = settings
        self._bench: Bench | None = None
        self.notes: list[str] = []

    def __call__(self, found: Representation, space: StateSpace) -> dict[Key, Measurement]:
        join = Join(found, space, self._settings)
        self.notes += [*found.notes, *join.notes]
        return Sitting(self._bench_for(space, join), found, join).measure()

    def glance(self, found: Representation, space: StateSpace) -> dict[Key, Scores]:
        join = Join(found, space, self._settings)
        sitting, glanced = Sitting(self._bench_for(space, join), found, join), {}
        for layer, activations in found.layers.items():
            for name, scores in sitting.glance(activations, self._settings.measures).items():
                if layer in space.relation(name).defined_by:
                    scores.pop("effect", None)
                glanced[layer, name] = scores
        return glanced

    def _bench_for(self, space: StateSpace, join: Join) -> Bench:
        if self._bench is None or not self._bench.suits(space, join):
            self._bench = None  # its designs are large, so they go before the next are made
            self._bench = Bench(space, join.states, self._settings, join.only_trials)
        return self._bench
