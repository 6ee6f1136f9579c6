"""The control for where a state lies."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import j0

from symprobe.analysis.controls import kernels
from symprobe.analysis.controls.control import Control
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Array, Floats, Ints

FIELD_SIZES = 5  # from most of a step to a quarter of the layout
BAND_WIDTHS = (0.01, 0.08, 0.25)  # as shares of the range along an axis
GRID_PERIODS, FURTHER_PERIODS = (3, 4, 6, 9), (5, 7.5, 11)  # in steps; only the first have twins
WAVES = np.linspace(0.1, 0.5, 17)  # per step
STRETCH = 3.0
MOST_AXES = 6


class Place(Control):
    """Round and stretched fields, bands, grids, and linear and ReLU codes of the coordinates."""

    name = "place"
    points: Floats

    def __init__(self, place: Floats) -> None:
        self.points = place

    def layout_kernels(self, rows: Ints) -> Iterator[Array]:
        distances = cdist(self.points[rows], self.points[rows])
        widths = self._widths(distances)
        yield from (kernels.gaussian(distances, width) for width in widths)
        to_centres = cdist(self.points[rows], self.points[kernels.centres(rows, len(self.points))])
        yield from (kernels.fields(to_centres, width) for width in widths[1:])
        yield np.exp(-distances / (distances.max() or 1.0))
        yield kernels.rectified(self.points[rows])
        gaps = [along[:, None] - along for along in self.points[rows].T]
        for width in widths[0] / 2, widths[FIELD_SIZES // 2]:  # each coordinate on its own
            yield np.sum([kernels.gaussian(own, width) for own in gaps], axis=0)
        if len(gaps) == 2:  # plane waves of one period, in every direction
            yield from (j0(2 * np.pi * distances / (p * self._step)) for p in GRID_PERIODS)

    def kernels(self, rows: Ints) -> Iterator[Array]:
        place = self.points[rows]
        distances = cdist(place, place)
        widths = self._widths(distances)
        yield kernels.linear(place)
        yield kernels.gaussian(distances, 2 * widths[-1])
        centres = self.points[kernels.centres(rows, len(self.points))]
        to_centres = cdist(place, centres)
        yield kernels.fields(to_centres, 2 * widths[-1])
        yield from (kernels.rectified(place, bias) for bias in kernels.OTHER_BIASES)
        if place.shape[1] == 2:
            yield from (j0(2 * np.pi * distances / (p * self._step)) for p in FURTHER_PERIODS)
        if place.shape[1] <= 2:  # stripes and square grids
            for phases in np.multiply.outer(2 * np.pi * WAVES / self._step, place):
                yield kernels.linear(np.hstack([np.cos(phases), np.sin(phases)]))
        for along, at_centres in zip(axes_of(place), axes_of(centres), strict=True):
            yield from kernels.tuned(along, BAND_WIDTHS)
            # Distances count more along this axis, so fields are stretched across it.
            squeezed = np.hypot(distances, STRETCH * (along[:, None] - along))
            yield kernels.gaussian(squeezed, STRETCH * widths[0])
            squeezed = np.hypot(to_centres, STRETCH * (along[:, None] - at_centres))
            yield from (kernels.fields(squeezed, STRETCH * width) for width in widths[1:3])

    @cached_property
    def _step(self) -> float:
        return spacing_of(self.points)

    def _widths(self, distances: Floats) -> Floats:
        return np.geomspace(0.7 * self._step, (distances.max() or 1.0) / 4, FIELD_SIZES)


def place_controls(space: StateSpace) -> Iterator[Control]:
    if space.place is not None:
        yield Place(space.place)


def axes_of(place: Floats) -> list[Floats]:
    """Each is (states,): the first few coordinates, and in a plane also its two diagonals."""
    diagonals = [place @ [1, 1], place @ [1, -1]] if place.shape[1] == 2 else []
    return [*place.T, *diagonals][:MOST_AXES]


def spacing_of(place: Floats) -> float:
    """The typical distance from a place to the nearest other one."""
    distinct = np.unique(place, axis=0)
    if len(distinct) < 2:
        return 1.0
    return float(np.median(KDTree(distinct).query(distinct, 2)[0][:, 1]))
