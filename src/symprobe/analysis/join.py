"""A representation's rows, matched to its states by their ids."""

import copy

import numpy as np

from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.repeats import Repeats, repeated_geometry
from symprobe.analysis.relation import encode_labels
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark

MIN_STATES = 3


class Join:
    """The rows of a representation, matched to the states that will be analysed.

    Attributes:
        states: Their rows in the space, in order.
        only_trials: As `Repeats.only_trials` gives them.
    """

    def __init__(
        self, representation: Representation, space: StateSpace, settings: AnalysisSettings
    ) -> None:
        source, index = representation.source, space.index
        if unknown := {state: 0 for state in representation.states if state not in index}:
            raise SymprobeError(
                f"{source} has states that {space.name or 'the task'} does not: "
                f"{listing(unknown)}. Its ids look like {listing(space.states[:3])}."
            )
        where = np.array([index[state] for state in representation.states])
        present: Ints = np.flatnonzero(np.bincount(where))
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
            sampled = f"A sample of {settings.max_states} (seed {settings.seed}) was analysed."
            self.notes.append(Remark(f"{source} covers {len(present)} states. {sampled}"))
            present = sample_states(space, present, settings.max_states, settings.seed)
        self._space, self._seed, self._trials = space, settings.seed, representation.trials
        rows = np.flatnonzero(np.isin(where, present))
        rows = rows[np.argsort(where[rows], kind="stable")]
        self._match(present, rows, np.bincount(where)[present])
        self.only_trials = self._only_trials()
        if self.only_trials is not None:
            self.notes.append(
                f"{source} has states that were measured in one trial or run only. Two from the "
                "same one share its noise, so their likeness does not count toward an effect. "
                "Measure each state in two runs or more to use those pairs too."
            )

    def geometry(self, layer: Array, scale: float | None = None) -> Geometry:
        all_in_order = self._in_order and len(layer) == len(self._rows)
        rows = layer if all_in_order else layer[self._taken]
        if self._repeats is None:
            return Geometry(rows, scale)
        return repeated_geometry(rows, self._repeats, scale)

    @property
    def has_repeats(self) -> bool:
        return self._repeats is not None

    @property
    def rows(self) -> tuple[Ints, Ints]:
        """The rows of a layer that are used, and the position in `states` of each."""
        return self._rows, np.repeat(np.arange(len(self.states)), self._counts)

    def restricted(self, positions: Ints) -> "Join":
        """Only the states at these rising positions of `states`."""
        if len(positions) == len(self.states):
            return self
        counts, part = self._counts[positions], copy.copy(self)
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        rows = self._rows[np.repeat(self._starts[positions], counts) + within]
        part._match(self.states[positions], rows, counts)
        part.only_trials = None if self.only_trials is None else self.only_trials[positions]
        return part

    def sampled(self, most: int) -> "Join":
        """At most this many states, for what has to look at every pair."""
        if len(self.states) <= most:
            return self
        chosen = sample_states(self._space, self.states, most, self._seed)
        return self.restricted(np.searchsorted(self.states, chosen))

    def _only_trials(self) -> Ints | None:
        if self._trials is None:
            return None
        state = np.repeat(np.arange(len(self.states)), self._counts)
        repeats = self._repeats or Repeats(state, [self._trials[row] for row in self._rows])
        return repeats.only_trials()

    def _match(self, states: Ints, rows: Ints, counts: Ints) -> None:
        """`rows` holds those of each state in turn, and `counts` how many each has."""
        self.states, self._rows, self._counts = states, rows, counts
        self._starts = counts.cumsum() - counts
        self._taken, self._repeats = rows, None
        if len(rows) > len(states):
            # Repeats take rows in any order. That of the layer spares a copy of it.
            order = np.argsort(rows)
            self._taken, state = rows[order], np.repeat(np.arange(len(states)), counts)[order]
            trials = None if self._trials is None else [self._trials[row] for row in self._taken]
            self._repeats = Repeats(state, trials)
        self._in_order = np.array_equal(self._taken, np.arange(len(rows)))


def sample_states(space: StateSpace, states: Ints, count: int, seed: int) -> Ints:
    """Sample in small groups from the finest relation's classes, so that related pairs survive."""
    rng = np.random.default_rng(seed)
    by_id = np.argsort(np.array(space.states)[states])  # a table's order must not matter
    states = rng.permutation(states[by_id])
    labellings = [labels[states] for labels in space.relations.values()]
    finest = max(labellings, key=lambda labels: len(np.unique(labels)), default=states)
    order = np.argsort(encode_labels(finest.tolist()), kind="stable")
    group = np.arange(len(states)) // 4
    chosen = np.argsort(rng.permutation(group.max() + 1)[group], kind="stable")
    return np.sort(states[order[chosen[:count]]])
