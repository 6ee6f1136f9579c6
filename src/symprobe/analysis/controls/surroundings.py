"""The controls for what can be seen of the walls from a state."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy

from symprobe.analysis.controls import kernels
from symprobe.analysis.controls.columns import Quantity
from symprobe.analysis.controls.control import Control
from symprobe.analysis.controls.place import spacing_of
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Array, Bools, Floats, Ints

MAX_PIXELS = 4_200_000
RAYS, RAY_PIXELS = 16, 128
VIEW_RADII = (1, 2, 4)  # in steps
MARGIN = 12  # pixels of wall around the plan, as far as the widest view reaches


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
            start, end = (nodes.astype(np.float32)[side] for side in space.links.nonzero())
            longest = int(np.abs(end - start).max(initial=1))
            for share in np.linspace(0, 1, longest + 1)[1:-1].tolist():
                floor[*np.rint(start + share * (end - start)).astype(np.int32).T] = True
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

    def rays(self, rows: Ints | slice = slice(None)) -> Floats:
        """(rows, RAYS). The steps to the first wall, in directions that start along an axis."""
        angles = 2 * np.pi * np.arange(RAYS) / RAYS
        direction = np.column_stack([np.cos(angles), np.sin(angles)])
        reach = np.arange(1, RAY_PIXELS + 1)[:, None]
        strides = np.array([self._floor.shape[1], 1])
        ahead = np.rint(reach * direction[:, None]).astype(np.int64) @ strides
        origins = self._pixels[rows] @ strides
        # A ray meets the margin before it leaves the image, so what lies beyond is no matter.
        clear = self._floor.take(origins[:, None, None] + ahead, mode="clip")
        return np.asarray(np.where(clear.all(axis=2), RAY_PIXELS, clear.argmin(axis=2)) / 2)

    @cached_property
    def wall_distance(self) -> Floats:
        """(states,). In steps."""
        return np.asarray(scipy.ndimage.distance_transform_edt(self._floor)[*self._pixels.T] / 2)


class Surroundings(Control):
    """Views, rays, and boundary cells, which each answer to a wall at one distance and bearing."""

    name = "surroundings"

    def __init__(self, plan: FloorPlan) -> None:
        self._plan = plan

    def kernels(self, rows: Ints) -> Iterator[Array]:
        for radius in VIEW_RADII:
            yield from kernels.tuned(self._plan.view(radius, rows), widths=[0.4])
        rays = self._plan.rays(rows)
        yield from kernels.tuned(rays, widths=[0.1, 0.3])
        preferred = np.quantile(rays, np.linspace(0, 1, 12))
        gaps = np.log1p(rays[..., None]) - np.log1p(preferred)
        yield kernels.fields(gaps.reshape(len(rows), -1), 0.3)


def wall_controls(space: StateSpace) -> Iterator[Control]:
    if plan := FloorPlan.of(space):
        yield Surroundings(plan)
        if np.ptp(plan.wall_distance) > 0:
            yield Quantity("wall distance", plan.wall_distance)
