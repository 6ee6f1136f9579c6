"""What follows from where the states lie: paths, steps between them, and their surroundings."""

import math
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.linalg import eigh
from scipy.sparse.csgraph import laplacian, shortest_path
from scipy.spatial import KDTree

from symprobe.analysis.space import StateSpace
from symprobe.support.types import Bools, Floats, Ints

PATH_BATCH = 64  # the graph may be far larger than the states taken from it
MAX_PIXELS = 4_000_000
EXACT_LEVELS = 300
SLICES = 8
RAYS, RAY_PIXELS = 16, 128
MARGIN = 12  # pixels of wall around the plan, as far as the widest view reaches


def path_distances(space: StateSpace) -> Floats:
    """(states, states). Steps along links in either direction; unreachable counts as farthest."""
    nodes = space.graph_nodes
    distances = np.vstack(
        [
            shortest_path(space.links, "D", False, unweighted=True, indices=batch)[:, nodes]
            for batch in np.array_split(nodes, math.ceil(len(nodes) / PATH_BATCH))
        ]
    )
    reachable = np.isfinite(distances)
    return np.where(reachable, distances, distances[reachable].max() + 1)


def slowest_modes(space: StateSpace, count: int) -> Floats:
    """(states, up to `count`). The Laplacian's first eigenvectors, of which diffusion is made."""
    nodes = space.graph_nodes
    links = sparse.csr_array(space.links, dtype=float)[nodes][:, nodes]
    graph = laplacian(((links + links.T) > 0).astype(float)).toarray()
    return np.asarray(eigh(graph, subset_by_index=(1, min(count, len(nodes) // 2)))[1])


def spacing_of(place: Floats) -> float:
    """The typical distance from a place to the nearest other one."""
    distinct = np.unique(place, axis=0)
    if len(distinct) < 2:
        return 1.0
    return float(np.median(KDTree(distinct).query(distinct, 2)[0][:, 1]))


def slices_of(place: Floats) -> list[Ints]:
    """For each axis, (states,): which of a few equally full slices across it each state is in."""
    edges = np.quantile(place, np.arange(1, SLICES) / SLICES, axis=0)
    return [np.searchsorted(own, axis) for own, axis in zip(edges.T, place.T, strict=True)]


class FloorPlan:
    """An image of where one can walk, with two pixels to a step so that thin walls show."""

    def __init__(self, floor: Bools, pixels: Ints) -> None:
        self._floor, self._pixels = floor, pixels

    @classmethod
    def of(cls, space: StateSpace) -> "FloorPlan | None":
        """None unless the states lie in a plane, and fill a fair part of it."""
        layout = space.layout
        if space.place is None or layout is None or layout.shape[1] != 2:
            return None
        origin, spacing = layout.min(axis=0), spacing_of(layout)
        nodes = 2 * np.rint((layout - origin) / spacing).astype(np.int64) + MARGIN
        shape = nodes.max(axis=0) + MARGIN + 1
        if shape.prod() > MAX_PIXELS:
            return None
        floor = np.zeros(shape, bool)
        floor[*nodes.T] = True
        if space.links is not None and space.links.shape[0] == len(nodes):
            start, end = (nodes[side] for side in space.links.nonzero())
            longest = int(np.abs(end - start).max(initial=1))
            for share in np.linspace(0, 1, longest + 1):
                floor[*np.rint(start + share * (end - start)).astype(np.int64).T] = True
        else:
            floor[1:-1] |= floor[:-2] & floor[2:]
            floor[:, 1:-1] |= floor[:, :-2] & floor[:, 2:]
        # The corner between four cells is open if all four ways around it are.
        floor[1:-1, 1:-1] |= floor[:-2, 1:-1] & floor[2:, 1:-1] & floor[1:-1, :-2] & floor[1:-1, 2:]
        own = 2 * np.rint((space.place - origin) / spacing).astype(np.int64) + MARGIN
        return cls(floor, own.clip(MARGIN, shape - MARGIN - 1))

    def view(self, radius: int) -> Floats:
        """(states, pixels). The square around each state that reaches this many steps."""
        offsets = np.arange(-2 * radius, 2 * radius + 1)
        x, y = self._pixels.T
        square = self._floor[(x[:, None] + offsets)[:, :, None], (y[:, None] + offsets)[:, None]]
        return np.asarray(square.reshape(len(x), -1), float)

    @cached_property
    def rays(self) -> Floats:
        """(states, RAYS). The steps to the first wall, in directions that start along an axis."""
        angles = 2 * np.pi * np.arange(RAYS) / RAYS
        direction = np.column_stack([np.cos(angles), np.sin(angles)])
        clear = np.ones((len(self._pixels), RAYS), bool)
        lengths = np.zeros(clear.shape)
        for reach in range(1, RAY_PIXELS + 1):
            ahead = self._pixels[:, None] + np.rint(reach * direction).astype(np.int64)
            x, y = np.moveaxis(ahead.clip(0, np.array(self._floor.shape) - 1), 2, 0)
            clear &= self._floor[x, y]
            lengths += clear
        return lengths / 2

    @cached_property
    def wall_distance(self) -> Floats:
        """(states,). In steps."""
        return np.asarray(ndimage.distance_transform_edt(self._floor)[*self._pixels.T] / 2)


def displacement_levels(place: Floats, first: Ints, second: Ints, related: list[Bools]) -> Ints:
    """(pairs,). A level for each displacement in the plane, up to its sign.

    With one term per level, any code that treats all places alike is controlled for, whatever the
    shape, direction or period of its fields. The displacements that hold most `related` pairs
    have a level of their own. The rest share bins that widen with distance.
    """
    steps = (place - place.min(axis=0)) / spacing_of(place)
    dx, dy = (np.rint(axis[second] - axis[first]).astype(np.int32) for axis in steps.T)
    backwards = (dy < 0) | ((dy == 0) & (dx < 0))
    dx[backwards], dy[backwards] = -dx[backwards], -dy[backwards]
    reach = int(np.abs(dx).max())
    exact, which = np.unique(
        dy.astype(np.int64) * (2 * reach + 1) + dx + reach, return_inverse=True
    )

    shares = [np.bincount(which[pairs], minlength=len(exact)) / pairs.sum() for pairs in related]
    own = np.argsort(-np.max(shares, axis=0), kind="stable")[:EXACT_LEVELS]
    y, x = np.divmod(exact, 2 * reach + 1)
    bins = np.column_stack([_widening(x - reach), _widening(y), np.zeros(len(exact), np.int64)])
    bins[own, 2] = 1 + np.arange(len(own))
    return np.asarray(np.unique(bins, axis=0, return_inverse=True)[1][which])


def _widening(steps: Ints) -> Ints:
    """Bins that are exact up to three steps, and then grow by half each."""
    edges = np.unique(np.ceil(1.5 ** np.arange(40)))
    return np.asarray(np.sign(steps) * np.searchsorted(edges, np.abs(steps), side="right"))
