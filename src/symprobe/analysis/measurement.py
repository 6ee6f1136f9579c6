"""One representation, joined to its states on their ids and measured layer by layer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from symprobe.analysis.design import Design
from symprobe.analysis.estimate import Estimate
from symprobe.analysis.geometry import Geometry, RepeatedGeometry
from symprobe.analysis.measures import measure
from symprobe.analysis.relation import encode_labels
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.types import Array, Ints

MIN_STATES = 3


@dataclass(frozen=True, eq=False)
class Measurement:
    """One relation in one layer. `measures` maps a name to (similarity, baseline)."""

    layer: str
    relation: str
    measures: Mapping[str, tuple[float, float]]
    estimate: Estimate | None
    controls: tuple[str, ...]
    controlled: bool
    details: Mapping[str, float]


class Join:
    """The rows of a representation, matched to the states that will be analysed."""

    def __init__(
        self, representation: Representation, space: StateSpace, settings: AnalysisSettings
    ) -> None:
        source, self._trials = representation.source, representation.trials
        if unknown := {state: 0 for state in representation.states if state not in space.index}:
            raise SymprobeError(
                f"{source} has states that {space.name or 'the task'} does not: "
                f"{listing(unknown)}. Its ids look like {listing(space.states[:3])}."
            )
        where = np.array([space.index[state] for state in representation.states])
        present = np.unique(where)
        if len(present) < MIN_STATES:
            raise SymprobeError(f"{source} covers {len(present)} states; {MIN_STATES} are needed.")

        self.notes: list[str] = []
        if len(present) < len(space.states):
            missing = [space.states[row] for row in np.setdiff1d(range(len(space.states)), present)]
            self.notes.append(
                f"{source} lacks {len(missing)} of {len(space.states)} states, which are left "
                f"out of its findings: {listing(missing)}."
            )
        if len(present) > settings.max_states:
            self.notes.append(
                f"{source} covers {len(present)} states. A sample of {settings.max_states} "
                f"(seed {settings.seed}) was analysed."
            )
            present = sample_states(space, present, settings)
        self.states = present
        rows = np.flatnonzero(np.isin(where, present))
        self._rows = rows[np.argsort(where[rows], kind="stable")]
        self._state = np.searchsorted(present, where[self._rows])

    def code(self, layer: Array) -> Geometry:
        if len(self._rows) == len(self.states):
            return Geometry(layer[self._rows])
        trials = None if self._trials is None else [self._trials[row] for row in self._rows]
        return RepeatedGeometry(layer[self._rows], self._state, trials)


class Measurer:
    """Measures representations in turn, reusing the design while the states stay the same."""

    def __init__(self, settings: AnalysisSettings) -> None:
        self._settings = settings
        self._latest: tuple[StateSpace, Ints, Design] | None = None
        self.notes: list[str] = []

    def __call__(self, representation: Representation, space: StateSpace) -> Iterator[Measurement]:
        join = Join(representation, space, self._settings)
        design = self._design(space, join.states)
        self.notes += [*representation.notes, *join.notes]
        known = bool(space.controls) or any(
            part is not None for part in (space.value, space.place, space.links)
        )
        for layer, activations in representation.layers.items():
            code = join.code(activations)
            if code.n_units == 0:
                self.notes.append(
                    f"Layer {layer!r} of {representation.source} is constant across the states"
                    + ("." if representation.step is None else f" at step {representation.step}.")
                )
            names = dict.fromkeys(("cosine", *self._settings.measures)) if code.n_units else {}
            measures = {name: measure(name, code, design, self._settings.seed) for name in names}
            estimates = design.estimate(code) if code.n_units else {}
            # In the units of the real code: rescaled, a faint null would count as much as it.
            surrogates = (join.code(null[layer]) for null in representation.surrogates)
            nulls = [design.pairs.of(s.gram) * (s.scale / code.scale) for s in surrogates]
            details = {"units": code.n_units, "states": design.pairs.n, "ceiling": code.ceiling}
            for relation, test in design.tests.items():
                estimate = estimates.get(relation)
                if estimate and nulls and test.weights is not None:
                    estimate = estimate.against(np.array(nulls) @ test.weights)
                yield Measurement(
                    layer,
                    relation,
                    {
                        name: found[relation]
                        for name, found in measures.items()
                        if relation in found
                    },
                    estimate,
                    test.controls,
                    known,
                    {**details, **representation.details},
                )

    def _design(self, space: StateSpace, states: Ints) -> Design:
        if self._latest and self._latest[0] is space and np.array_equal(self._latest[1], states):
            return self._latest[2]
        if not space.relations:
            raise SymprobeError("There is no relation to test. Add a column of labels to --states.")
        if unknown := set(self._settings.relations) - set(space.relations):
            raise SymprobeError(
                f"There is no relation {listing(unknown)}. "
                f"Choose from {listing(space.relations, 30)}."
            )
        self._latest = None  # a design can take gigabytes
        self._latest = space, states, Design(space.take(states), self._settings.relations)
        return self._latest[2]


def sample_states(space: StateSpace, states: Ints, settings: AnalysisSettings) -> Ints:
    """Sample in small groups from the finest relation's classes, so that related pairs survive."""
    rng = np.random.default_rng(settings.seed)
    states = rng.permutation(states)
    finest = max((labels[states] for labels in space.relations.values()), key=lambda x: len(set(x)))
    order = np.argsort(encode_labels(finest), kind="stable")
    group = np.arange(len(states)) // 4
    chosen = np.argsort(rng.permutation(group.max() + 1)[group], kind="stable")
    return np.sort(states[order[chosen[: settings.max_states]]])
