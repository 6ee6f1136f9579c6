"""Where the states lie. Several may share a place, and differ in what the animal is doing."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from symprobe.analysis.layout import spacing_of
from symprobe.analysis.space import StateSpace
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Floats, Ints
from symprobe.tasks.states import OWN_PLACE

NO_STATE = -1


@dataclass(frozen=True, eq=False)
class Places:
    """
    Attributes:
        centres: (states, 1 or 2), in camera coordinates.
        of_state: (states,). The number of each state's place.
        tree: Of the distinct places.
        spacing: The typical distance between neighbouring places.
    """

    space: StateSpace
    centres: Floats
    of_state: Ints
    tree: KDTree
    spacing: float

    @classmethod
    def of(cls, space: StateSpace, corners: tuple[float, ...]) -> "Places | None":
        if space.place is None:
            return None
        if OWN_PLACE in space.controls:
            centres = _in_camera(space.controls[OWN_PLACE], None, corners)
        else:
            centres = _in_camera(space.place, space.extent, corners)
        distinct, of_state = np.unique(centres, axis=0, return_inverse=True)
        if len(distinct) < 2:
            return None
        tree = KDTree(distinct)
        spacing = spacing_of(centres)
        return cls(space, centres, of_state, tree, spacing)

    @property
    def twins(self) -> list[Ints]:
        """The states of each place that has several."""
        shared = np.flatnonzero(np.bincount(self.of_state) > 1)
        return [np.flatnonzero(self.of_state == place) for place in shared]

    def labels(self, column: str) -> Array:
        texts = self.space.descriptions[column]
        return np.array([texts.get(state, "") for state in self.space.states], object)

    def dividing_columns(self) -> list[str]:
        """The columns of the states table in which some states of one place differ."""
        twins, columns = self.twins, {c: self.labels(c) for c in self.space.descriptions}
        return [c for c, labels in columns.items() if any(len(set(labels[t])) > 1 for t in twins)]

    def states_at(self, place: Ints, tags: Mapping[str, Array]) -> Ints:
        """For each sample, the state in its place whose labels fit. An empty one fits any."""
        labels = {column: self.labels(column) for column in tags}
        self._check_distinct(labels)
        if not tags:
            return np.argsort(self.of_state)[place]
        found, order = np.full(len(place), NO_STATE), np.argsort(place, kind="stable")
        samples_at = np.split(order, np.cumsum(np.bincount(place, minlength=self.tree.n))[:-1])
        for state, own_place in enumerate(self.of_state):
            samples = samples_at[own_place]
            for column, tag in tags.items():
                if labels[column][state]:
                    samples = samples[tag[samples] == labels[column][state]]
            found[samples] = state
        return found

    def steps_from(self, origin: str) -> Floats:
        """(places,). Along the links, which need not join the states of one place."""
        space, nodes = self.space, self.space.graph_nodes
        links = sparse.csr_array(space.links, dtype=float)
        first_here = np.unique(self.of_state, return_index=True)[1]
        hops = np.full(len(nodes), 1e-6), (nodes, nodes[first_here[self.of_state]])
        graph = links + sparse.csr_array(hops, links.shape)
        steps = dijkstra(graph, directed=False, indices=nodes[space.index[origin]])
        return np.asarray(np.nan_to_num(steps[nodes[first_here]], posinf=len(nodes)).round())

    def _check_distinct(self, labels: Mapping[str, Array]) -> None:
        for one, other in (pair for states in self.twins for pair in combinations(states, 2)):
            if not any(
                own[one] and own[other] and own[one] != own[other] for own in labels.values()
            ):
                raise SymprobeError(
                    f"The states {self.space.states[one]!r} and {self.space.states[other]!r} share "
                    "a place, and nothing tells them apart. Give both a 'direction', 'next' or "
                    "'previous', or a column that the recording's samples or intervals have too."
                )


def _in_camera(place: Floats, extent: Floats | None, corners: tuple[float, ...]) -> Floats:
    if not corners:
        return place
    if place.shape[1] != 2:
        raise SymprobeError("--recording.corners needs states with an x and a y.")
    extent = place if extent is None else extent
    top_left, bottom_right, *given = np.reshape(corners, (-1, 2))
    top_right = given[0] if given else np.array([bottom_right[0], top_left[1]])
    shares = (place - extent.min(axis=0)) / np.ptp(extent, axis=0).clip(1e-12)
    return np.asarray(top_left + shares @ [top_right - top_left, bottom_right - top_right])
