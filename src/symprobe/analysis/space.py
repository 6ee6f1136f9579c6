"""What is known about the states: the relations to test, and what could imitate them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.relation import Relation
from symprobe.support.arrays import Array, Floats, Ints

VALUE, INPUT, TIME = "value", "input", "time"  # names of controls
VALUE_BINS = 12


def value_levels(values: Floats, tolerance: float = 1e-9) -> Ints:
    """Rank the distinct values, counting those that differ only by rounding as one.

    >>> value_levels(np.array([0.3, 0.1 + 0.2, 0.1])).tolist()
    [1, 1, 0]
    """
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    levels = np.zeros(len(values), dtype=np.int64)
    levels[order[1:]] = np.cumsum(np.diff(ordered) > tolerance * np.abs(ordered[1:]))
    return levels


@dataclass(frozen=True, eq=False)
class StateSpace:
    """The states that are analysed. All that describes them is controlled for when given.

    Attributes:
        states: Ids. Every other array follows their order.
        tested: The relations between them.
        value: (states,). The optimal value.
        continuous_value: Whether values vary by degrees, so that near-ties stand in for ties.
        place: (states, dimensions). Coordinates.
        links: A graph whose nodes are the states. `nodes` says which, if it has others too.
        node_place: (nodes, dimensions). Where all nodes lie, if some are not among the states.
        controls: Further confounds by name: integer labels (states,), or floats (states, k).
        given: Which of those the user named, to be ruled out.
        only_trials: (states,). Labels that are equal where two states were measured in one and the
            same trial and no other, so that their noise cannot be told from their likeness.
        profiles: Confounds that vary within a state, such as an animal's heading. Each is given
            by bases (states, k), of which a code for that confound is a linear mixture.
        has_input: Whether what an agent sees in each state is among the controls.
        descriptions: The text of a states table, by column and then by state id.
        listed: Every id in the task's own order, if it also has states that are not analysed,
            such as terminal ones. Sources may have rows for those, which are passed over.
        extent: (2, dimensions). The lowest and the highest coordinates of all listed states.
    """

    states: Sequence[str]
    tested: Sequence[Relation] = ()
    name: str = ""
    value: Floats | None = None
    continuous_value: bool = False
    place: Floats | None = None
    links: sparse.csr_array | None = None
    nodes: Ints | None = None
    node_place: Floats | None = None
    controls: Mapping[str, Array] = field(default_factory=dict)
    given: tuple[str, ...] = ()
    only_trials: Ints | None = None
    profiles: Mapping[str, Sequence[Floats]] = field(default_factory=dict)
    listed: Sequence[str] = ()
    extent: Floats | None = None
    has_input: bool = False
    descriptions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @cached_property
    def index(self) -> dict[str, int]:
        return {state: row for row, state in enumerate(self.states)}

    @cached_property
    def relations(self) -> dict[str, Ints]:
        """The labels of each relation, by its name."""
        return {relation.name: relation.labels for relation in self.tested}

    @property
    def graph_nodes(self) -> Ints:
        return np.arange(len(self.states)) if self.nodes is None else self.nodes

    @property
    def layout(self) -> Floats | None:
        """(nodes, dimensions). Where every state lies, also those that are not analysed."""
        return self.place if self.node_place is None else self.node_place

    @property
    def layout_known(self) -> bool:
        """Without it, any code for place could pass for a symmetry."""
        return self.place is not None or self.links is not None or self.has_input

    @cached_property
    def strata(self) -> Ints:
        """(states,). The levels of value, or bins of neighbouring levels if it is continuous."""
        if self.value is None:
            return np.zeros(len(self.states), dtype=np.int64)
        levels = value_levels(self.value)
        if not self.continuous_value:
            return levels
        bins = int(np.clip(len(levels) // 10, 1, VALUE_BINS))
        return np.searchsorted(np.quantile(levels, np.arange(1, bins) / bins), levels)

    def relation(self, name: str) -> Relation:
        return next(relation for relation in self.tested if relation.name == name)

    def take(self, rows: Ints) -> "StateSpace":
        """Only these states. Paths between them may still lead through the others."""
        return replace(
            self,
            states=[self.states[row] for row in rows],
            tested=[relation.take(rows) for relation in self.tested],
            value=None if self.value is None else self.value[rows],
            place=None if self.place is None else self.place[rows],
            nodes=self.graph_nodes[rows],
            node_place=self.layout,
            controls={name: control[rows] for name, control in self.controls.items()},
            only_trials=None if self.only_trials is None else self.only_trials[rows],
            profiles={name: [b[rows] for b in bases] for name, bases in self.profiles.items()},
        )

    def with_labellings(self, added: Sequence[Relation]) -> "StateSpace":
        """These relations too, each controlled for the others. No earlier finding changes."""
        everyone = {relation.name: relation for relation in (*self.tested, *added)}
        rivals = [relation for relation in everyone.values() if relation.rivals_labellings]
        everyone |= {relation.name: relation.controlled_for(rivals) for relation in added}
        return replace(self, tested=list(everyone.values()))


def with_input(space: StateSpace, received: Array) -> StateSpace:
    """`received` is (states, ...), on the scale that the network has it."""
    if received.ndim < 2:  # numbered states, which are all equally unlike
        return space
    geometry = Geometry(received)
    points = geometry.vectors if geometry.n_units else np.zeros((len(received), 1))
    return replace(space, controls={**space.controls, INPUT: points}, has_input=True)
