"""What follows from where the states lie: their surroundings, and the offsets between them."""

from functools import cached_property

import numpy as np
import scipy
from scipy.spatial import KDTree

from symprobe.analysis.space import StateSpace
from symprobe.support.types import Bools, Floats, Ints

MAX_PIXELS = 4_200_000
EXACT_LEVELS, THINNED_LEVELS = 300, 40
WIDENING = np.unique(np.ceil(1.5 ** np.arange(40)))  # exact up to three steps, then half more each
THINNED_WIDENING = np.concatenate([[1, 2, 3], 4 * 2.5 ** np.arange(20)])
SLICES = 8
RAYS, RAY_PIXELS = 16, 128
RAY_BATCH = 256
MARGIN = 12  # pixels of wall around the plan, as far as the widest view reaches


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

    def view(self, radius: int, rows: Ints | slice = slice(None)) -> Floats:
        """(rows, pixels). The square around each of these states that reaches this many steps."""
        side = 4 * radius + 1
        squares = np.lib.stride_tricks.sliding_window_view(self._floor, (side, side))
        x, y = (self._pixels[rows] - 2 * radius).T
        return np.asarray(squares[x, y].reshape(len(x), -1), np.float32)

    @cached_property
    def rays(self) -> Floats:
        """(states, RAYS). The steps to the first wall, in directions that start along an axis."""
        angles = 2 * np.pi * np.arange(RAYS) / RAYS
        direction = np.column_stack([np.cos(angles), np.sin(angles)])
        reach = np.arange(1, RAY_PIXELS + 1)[:, None]
        strides = np.array([self._floor.shape[1], 1])
        ahead = np.rint(reach * direction[:, None]).astype(np.int64) @ strides
        lengths = []
        for start in range(0, len(self._pixels), RAY_BATCH):
            origins = self._pixels[start : start + RAY_BATCH] @ strides
            # A ray meets the margin before it leaves the image, so what lies beyond is no matter.
            clear = self._floor.take(origins[:, None, None] + ahead, mode="clip")
            lengths.append(np.where(clear.all(axis=2), RAY_PIXELS, clear.argmin(axis=2)))
        return np.asarray(np.vstack(lengths) / 2)

    @cached_property
    def wall_distance(self) -> Floats:
        """(states,). In steps."""
        return np.asarray(scipy.ndimage.distance_transform_edt(self._floor)[*self._pixels.T] / 2)


def displacement_levels(
    steps: Floats, first: Ints, second: Ints, related: list[Bools], thinned: bool = False
) -> Ints:
    """(pairs,). A level for each displacement in the plane, up to its sign.

    With one term per level, any code that treats all places alike is controlled for, whatever the
    shape, direction or period of its fields. The displacements that hold most `related` pairs
    have a level of their own. The rest share bins that widen with distance.

    Args:
        steps: (states, 2). Coordinates, in units of the spacing.
        thinned: The states are a panel, which has lost most unrelated pairs. A displacement then
            needs more of those than of related ones, or its level would only swallow the latter.
    """
    dx, dy = (np.rint(axis[second] - axis[first]).astype(np.int64) for axis in steps.T)
    reach = int(np.abs(dx).max())
    exact, which = np.unique(np.abs(dy * (2 * reach + 1) + dx) + reach, return_inverse=True)

    counts = [np.bincount(which[pairs], minlength=len(exact)) for pairs in related]
    shares = np.max([count / count.sum() for count in counts], axis=0)
    candidates, most, edges = np.arange(len(exact)), EXACT_LEVELS, WIDENING
    if thinned:
        finest, most, edges = min(counts, key=np.sum), THINNED_LEVELS, THINNED_WIDENING
        candidates = np.flatnonzero((finest > 0) & (np.bincount(which) > 2 * finest))
    own = candidates[np.argsort(-shares[candidates], kind="stable")[:most]]
    y, x = np.divmod(exact, 2 * reach + 1)
    bins = (_bins(x - reach, edges) * len(edges) + _bins(y, edges)) * (most + 1)
    bins[own] += 1 + np.arange(len(own))
    return np.asarray(np.unique(bins, return_inverse=True)[1][which])


def _bins(steps: Ints, edges: Floats) -> Ints:
    return np.asarray(np.sign(steps) * np.searchsorted(edges, np.abs(steps), side="right"))
