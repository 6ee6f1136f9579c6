"""Where the states lie, and what the path says of each sample: its place, direction and route."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from symprobe.analysis.controls.place import spacing_of
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Array, Bools, Floats, Ints, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import members
from symprobe.tasks.states import OWN_PLACE

NO_STATE = -1
ROUTE_COLUMNS = ("direction", "previous", "next")
AXES = ("+x", "-x", "+y", "-y")
TRIPS = ("outbound", "inbound")
HEADING_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Places:
    """
    Attributes:
        centres: (states, 1 or 2), in camera coordinates.
        of_state: (states,). The number of each state's place.
        floor: Likewise, of all states, also those that are not analysed.
        tree: Of the distinct places.
        spacing: The typical distance between neighbouring places.
    """

    space: StateSpace
    centres: Floats
    floor: Floats
    of_state: Ints
    tree: KDTree
    spacing: float

    @classmethod
    def of(cls, space: StateSpace, corners: tuple[float, ...]) -> "Places | None":
        if space.place is None:
            return None
        if OWN_PLACE in space.controls:
            centres = floor = _in_camera(space.controls[OWN_PLACE], None, corners)
        else:
            centres = _in_camera(space.place, space.extent, corners)
            floor = _in_camera(np.asarray(space.layout), space.extent, corners)
        distinct, of_state = np.unique(centres, axis=0, return_inverse=True)
        if len(distinct) < 2:
            return None
        return cls(space, centres, floor, of_state, KDTree(distinct), spacing_of(centres))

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
        for one, other in (pair for states in self.twins for pair in combinations(states, 2)):
            if all(len({own[one], own[other]} - {""}) < 2 for own in labels.values()):
                raise SymprobeError(
                    f"The states {self.space.states[one]!r} and {self.space.states[other]!r} share "
                    "a place, and nothing tells them apart. Give both a 'direction', 'next' or "
                    "'previous', or a column that the recording's samples or intervals have too."
                )
        if not tags:
            return np.argsort(self.of_state)[place]
        found, samples_at = np.full(len(place), NO_STATE), members(place)
        for state in np.flatnonzero(self.of_state < len(samples_at)):
            samples = samples_at[self.of_state[state]]
            for column, tag in tags.items():
                if labels[column][state]:
                    samples = samples[tag[samples] == labels[column][state]]
            found[samples] = state
        return found

    def steps_from(self, origin: str) -> Floats:
        """(places,). Along the links, which need not join the states of one place."""
        space, nodes = self.space, self.space.graph_nodes
        links = sparse.csr_array(space.links, dtype=float)
        first_here = first_members(self.of_state)
        hops = np.full(len(nodes), 1e-6), (nodes, nodes[first_here[self.of_state]])
        graph = links + sparse.csr_array(hops, links.shape)
        steps = dijkstra(graph, directed=False, indices=nodes[space.index[origin]])
        return np.asarray(np.nan_to_num(steps[nodes[first_here]], posinf=len(nodes)).round())


def _in_camera(place: Floats, extent: Floats | None, corners: tuple[float, ...]) -> Floats:
    if not corners:
        return place
    if (place.shape[1] == 1) != (len(corners) == 2):
        raise SymprobeError("Give 2 --recording.corners for states with no y, and else 4 or 6.")
    extent = place if extent is None else extent
    first, last, *top_right = np.reshape(corners, (-1, place.shape[1]))
    sides = [top_right[0] - first, last - top_right[0]] if top_right else np.diag(last - first)
    shares = (place - extent.min(axis=0)) / np.ptp(extent, axis=0).clip(1e-12)
    return np.asarray(first + shares @ sides)


@dataclass(frozen=True, eq=False)
class Route:
    """Samples in time order, each with its nearest `place`."""

    places: Places
    times: Floats
    position: Floats
    velocity: Floats
    place: Ints
    on_maze: Bools
    origin: str | None

    def labels(self, column: str) -> Array:
        """(samples,). One of the ROUTE_COLUMNS, in the words that the states table uses."""
        if column == "direction":
            return self.directions(set(self.places.labels(column)) - {""})
        return self._previous_and_next[column == "next"]

    def directions(self, words: Iterable[str]) -> Array:
        words = sorted(words)
        if set(words) <= set(TRIPS):
            return self._trips()
        if not set(words) <= set(AXES[: 2 * self.velocity.shape[1]]):
            raise SymprobeError(
                f"The directions {listing(words)} cannot be read from this path. Use +x and -x, "
                "+y and -y, or outbound and inbound; or label the recording's samples with them."
            )
        along = np.column_stack([sign * own for own in self.velocity.T for sign in (1, -1)])
        return np.asarray(np.take(AXES, along.argmax(axis=1)))

    def _trips(self) -> Array:
        space = self.places.space
        if self.origin not in space.index or space.links is None:
            raise SymprobeError(
                "Outbound and inbound travel need --recording.origin, such as "
                f"{space.states[0]!r}, and the states' neighbours."
            )
        away = self.places.steps_from(str(self.origin))[self.place]
        growth = change(self.times, away[:, None], HEADING_SECONDS)[:, 0]
        return np.select([growth > 0, growth < 0], TRIPS, "")

    @cached_property
    def _previous_and_next(self) -> tuple[Array, Array]:
        """The landmarks on either side of each sample.

        A stay at a landmark turns where it is farthest from where it began. Up to there the
        animal is still on its way to it, and from there on to the next.
        """
        names, landmark_of_place = self._landmarks()
        samples = np.flatnonzero(self.on_maze & (landmark_of_place[self.place] >= 0))
        at = landmark_of_place[self.place[samples]]
        turns = []
        for stay in np.split(samples, np.flatnonzero(np.diff(at)) + 1) if len(samples) else ():
            depth = np.linalg.norm(self.position[stay] - self.position[stay[0]], axis=1)
            turns.append(stay[depth.argmax()])
        reached = np.array(names, object)[landmark_of_place[self.place[turns]]]
        visited = np.array(["", *reached, ""], object)
        passed = np.searchsorted(turns, np.arange(len(self.times)))
        return visited[passed], visited[passed + 1]

    def _landmarks(self) -> tuple[list[str], Ints]:
        """What `previous` and `next` name: single states, or labels such as those of arms."""
        places, space = self.places, self.places.space
        columns = {column: places.labels(column) for column in space.descriptions}
        names = sorted({*columns.get("previous", ()), *columns.get("next", ())} - {""})
        # Only a column that all states of a place agree in can say where something is.
        dividing = {*places.dividing_columns(), *ROUTE_COLUMNS}
        naming = [labels for column, labels in columns.items() if column not in dividing]
        landmark_of_place = np.full(places.tree.n, -1)
        for number, name in enumerate(names):
            labels = next((own for own in (np.array(space.states), *naming) if name in own), None)
            if labels is None:
                raise SymprobeError(
                    f"The states lead to or from {name!r}, which is neither a state's id nor the "
                    "label of some places, as in a column 'arm'."
                )
            landmark_of_place[places.of_state[labels == name]] = number
        return names, landmark_of_place


def change(times: Floats, series: Floats, seconds: float) -> Floats:
    """How much each column changes from `seconds` before each sample to `seconds` after."""
    ends = np.array([times - seconds, times + seconds])
    return np.vstack([np.diff(np.interp(ends, times, own), axis=0) for own in series.T]).T
