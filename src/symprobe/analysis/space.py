"""What is known about the states: the relations to test, and what could imitate them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from symprobe.support.types import Array, Floats, Ints

UNLABELLED = -1
BUILT_IN_RELATIONS = ("mdp", "policy", "value", "depth")


def encode_labels(labels: Iterable[Hashable]) -> Ints:
    """Number labels by first appearance. `None` and the empty string relate a state to no other.

    >>> encode_labels(["b", "a", "", "b"]).tolist()
    [0, 1, -1, 0]
    """
    codes: dict[Hashable, int] = {}
    return np.array(
        [UNLABELLED if x is None or x == "" else codes.setdefault(x, len(codes)) for x in labels],
        dtype=np.int64,
    )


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
    """Everything but `states` and `relations` is optional, and is controlled for when given.

    Attributes:
        states: Ids. Every other array follows their order.
        relations: One integer label per state; states with the same label are related.
        value: The optimal value.
        continuous_value: Whether values vary by degrees, so that near-ties stand in for ties.
        place: Coordinates, as states × dimensions.
        links: A graph whose nodes are the states. `nodes` says which, if it has others too.
        controls: Further confounds by name: integer labels, or floats (one column or several).
        maps: For a relation, the state that its symmetry sends each state to, or −1. The
            equivariance fit needs one only where classes have more than two members.
    """

    states: Sequence[str]
    relations: Mapping[str, Ints]
    name: str = ""
    value: Floats | None = None
    continuous_value: bool = False
    place: Floats | None = None
    links: sparse.csr_array | None = None
    nodes: Ints | None = None
    controls: Mapping[str, Array] = field(default_factory=dict)
    maps: Mapping[str, Ints] = field(default_factory=dict)

    @cached_property
    def index(self) -> dict[str, int]:
        return {state: row for row, state in enumerate(self.states)}

    @property
    def graph_nodes(self) -> Ints:
        return np.arange(len(self.states)) if self.nodes is None else self.nodes

    def take(self, rows: Ints) -> "StateSpace":
        """Only these states. Paths between them may still lead through the others."""
        new_row = np.full(len(self.states) + 1, -1)  # the extra entry keeps −1 as −1
        new_row[rows] = np.arange(len(rows))
        return replace(
            self,
            states=[self.states[row] for row in rows],
            relations={name: labels[rows] for name, labels in self.relations.items()},
            value=None if self.value is None else self.value[rows],
            place=None if self.place is None else self.place[rows],
            nodes=None if self.links is None else self.graph_nodes[rows],
            controls={name: control[rows] for name, control in self.controls.items()},
            maps={name: new_row[image[rows]] for name, image in self.maps.items()},
        )

    def with_relations(self, **relations: Ints) -> "StateSpace":
        return replace(self, relations={**self.relations, **relations})
