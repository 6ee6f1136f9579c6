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
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.states import OWN_PLACE

NO_STATE = -1
FIT_SAMPLES, FIT_STEPS = 1_500, 12
NEIGHBOURLY = 1.3  # spacings, within which the animal may pass from one place to another
# A better fit leaves at most this share of the squared distance from the maze, and moves it by
# these spacings at its centre or at an edge. Running along the walls accounts for up to half.
MAX_MISS_RATIO, MIN_SHIFT, MIN_EDGE_SHIFT = 0.85, 0.3, 0.55
MAX_SQUEEZE = 1.25  # of one axis against the other, or it would fit a part that was never left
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
        tree = KDTree(distinct)
        spacing = spacing_of(centres)
        return cls(space, centres, floor, of_state, tree, spacing)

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


def better_corners(places: Places, path: Floats, stated: tuple[float, ...]) -> str:
    """Where the maze's corners lie, if the path clearly says that it is not as `stated`.

    A path that is shifted, stretched or flipped still runs near states, but near the wrong ones.
    """
    path, spacing, floor = path[:: len(path) // FIT_SAMPLES + 1], places.spacing, places.floor
    given = np.array([floor.min(axis=0), floor.max(axis=0)])
    size = given[1] - given[0]
    if len(size) == 1 or size.min() < spacing or len(path) < FIT_SAMPLES / 10:
        return ""
    floor = np.unique(floor, axis=0)
    ends = floor[KDTree(floor).query_pairs(NEIGHBOURLY * spacing, output_type="ndarray")]
    shares = (np.vstack([floor, *np.linspace(ends[:, 0], ends[:, 1], 6)[1:-1]]) - given[0]) / size

    def fitted(corners: Floats, steps: int = FIT_STEPS) -> tuple[float, Floats]:
        """By iterated closest points. Scaling has a price, as a smaller maze is denser."""
        while True:
            maze = corners[0] + shares * (corners[1] - corners[0])
            distance, nearest = KDTree(maze, balanced_tree=False).query(path)
            if not (steps := steps - 1):
                scales = (abs(corners[1] - corners[0]) / size).clip(1e-9)
                miss = np.mean(distance.clip(max=2 * spacing) ** 2) * np.exp(
                    abs(np.log(scales)).sum()
                )
                return miss if scales.max() < MAX_SQUEEZE * scales.min() else np.inf, corners
            # Least squares along each axis, damped in case that the path says nothing about it,
            # and overshooting since each step falls short.
            weights = np.stack([1 - shares[nearest].T, shares[nearest].T], axis=1)
            gram = weights @ weights.swapaxes(1, 2) + len(path) / 200 * np.eye(2)
            pull = weights @ (path - maze[nearest]).T[..., None]
            corners = corners + 1.8 * np.linalg.solve(gram, pull)[..., 0].T

    box = np.quantile(path, [0.01, 0.99], axis=0)
    starts = given, given + (box - given).mean(axis=0), box
    miss, best = min(map(fitted, starts), key=lambda fit: fit[0])
    for rows in [[0, 1], [1, 0]], [[1, 0], [0, 1]], [[1, 1], [0, 0]]:
        if (flipped := fitted(box[rows, [0, 1]]))[0] < MAX_MISS_RATIO * miss:
            miss, best = flipped
    shift = (best - given) / spacing
    is_moved = abs(shift.mean(axis=0)).max() > MIN_SHIFT or abs(shift).max() > MIN_EDGE_SHIFT
    is_better = is_moved and miss < MAX_MISS_RATIO * fitted(given, 1)[0]
    digits = max(0, 2 - int(np.floor(np.log10(spacing))))
    moved = best[0] + (np.reshape(stated or given, (-1, 2)) - given[0]) / size * (best[1] - best[0])
    return " ".join(f"{x:.{digits}f}" for x in moved.ravel()) if is_better else ""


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
        visited = np.array(
            ["", *(names[landmark_of_place[self.place[t]]] for t in turns), ""], object
        )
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
    changes = [
        np.interp(times + seconds, times, column) - np.interp(times - seconds, times, column)
        for column in series.T
    ]
    return np.column_stack(changes)
