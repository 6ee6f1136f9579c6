"""A representation's rows, matched to its states by their ids."""

import numpy as np

from symprobe.analysis.geometry import Geometry, RepeatedGeometry, Repeats
from symprobe.analysis.relation import encode_labels
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.types import Array, Ints

MIN_STATES = 3


class Join:
    """The rows of a representation, matched to the states that will be analysed."""

    def __init__(
        self, representation: Representation, space: StateSpace, settings: AnalysisSettings
    ) -> None:
        source = representation.source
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
        self._repeats = None
        if len(rows) > len(present):
            trials = representation.trials
            self._repeats = Repeats(
                np.searchsorted(present, where[self._rows]),
                None if trials is None else [trials[row] for row in self._rows],
            )

    def geometry(self, layer: Array) -> Geometry:
        if self._repeats is None:
            return Geometry(layer[self._rows])
        return RepeatedGeometry(layer[self._rows], self._repeats)


def sample_states(space: StateSpace, states: Ints, settings: AnalysisSettings) -> Ints:
    """Sample in small groups from the finest relation's classes, so that related pairs survive."""
    rng = np.random.default_rng(settings.seed)
    states = rng.permutation(states)
    finest = max((labels[states] for labels in space.relations.values()), key=lambda x: len(set(x)))
    order = np.argsort(encode_labels(finest), kind="stable")
    group = np.arange(len(states)) // 4
    chosen = np.argsort(rng.permutation(group.max() + 1)[group], kind="stable")
    return np.sort(states[order[chosen[: settings.max_states]]])
