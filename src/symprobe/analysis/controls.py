"""What could imitate a relation, as regressors and as distances over pairs of states."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from symprobe.analysis import kernels
from symprobe.analysis.layout import FloorPlan, path_distances, slowest_modes, spacing_of
from symprobe.analysis.pairs import Pairs
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace, value_levels
from symprobe.support.types import Array, Floats, Ints

MAX_KNOTS = 10
MAX_LANDMARKS = 500
VALUE_BINS = 12
# Fewer states cannot afford the many regressors of directions and surroundings.
MIN_STATES_FOR_DETAIL = 24
VIEW_RADII = (1, 2, 4)
ALIGNED = 0.8
MODE_BANDS = (2, 5, 10, 16, 24, 40)  # where each band of the graph's slowest modes ends
# Each family describes one thing, the plainest account first. To be named as the confound, a
# control has to stand out only from those of other families.
FAMILIES = (
    ("place", "path"),
    ("value", "action values"),
    ("walls", "wall distance", "surroundings"),
)


class Confound(NamedTuple):
    """
    Attributes:
        columns: Regressors, each (pairs,).
        distance: (pairs,). How unlike two states are in this respect, where one number can say.
    """

    columns: list[Array]
    distance: Array | None = None


class Confounds:
    """Everything that a space knows about its states, besides their relations."""

    def __init__(self, space: StateSpace, pairs: Pairs) -> None:
        self._space, self._pairs = space, pairs
        self._knots = int(np.clip(pairs.n // 4, 2, MAX_KNOTS))
        self._landmarks = slice(None, None, math.ceil(pairs.n / MAX_LANDMARKS))
        self._detailed = pairs.n >= MIN_STATES_FOR_DETAIL

    @cached_property
    def by_name(self) -> dict[str, Confound]:
        space, pairs, found = self._space, self._pairs, {}
        if space.value is not None:
            found["value"] = self._value(space.value)
        if space.place is not None:
            found["place"] = self._place(space.place)
        if space.links is not None:
            found["path"] = self._path(path_distances(space))
        if self._detailed and (plan := FloorPlan.of(space)):
            found["surroundings"] = self._surroundings(plan)
            if np.ptp(plan.wall_distance) > 0:
                found["wall distance"] = self._quantity(plan.wall_distance[:, None])
        for name, control in space.controls.items():
            if control.dtype.kind == "f":
                found[name] = self._quantity(control.reshape(pairs.n, -1))
            else:
                same = pairs.related(control)
                found[name] = Confound([same, *kernels.crossed(control, pairs)], ~same)
        for name, bases in space.profiles.items():
            # A user's own column for speed, say, is kept beside the one that was measured.
            given = found.get(name, Confound([]))
            columns = [*given.columns, *(kernels.inner(basis, pairs) for basis in bases)]
            found[name] = given._replace(columns=columns)
        return found

    def _value(self, value: Floats) -> Confound:
        gaps = pdist(value[:, None])
        if not self._space.continuous_value:  # exact levels are fixed effects, and need no columns
            gaps[self._pairs.related(value_levels(value))] = 0
            return Confound([], gaps.astype(np.float32))
        columns = list(kernels.splines(gaps, self._knots))
        if self._detailed:
            columns += kernels.tuning(value, self._landmarks, self._pairs)
        return Confound(columns, gaps.astype(np.float32))

    def _place(self, place: Floats) -> Confound:
        pairs, distances = self._pairs, pdist(place)
        columns = [
            *kernels.splines(distances, self._knots),
            *kernels.fields(cdist(place, place[self._landmarks]), self._knots // 3, pairs),
            *kernels.products(place, pairs),
            kernels.ramps(place, pairs),
        ]
        if self._detailed and place.shape[1] > 1:
            columns += kernels.saturations(place, pairs)
            columns += _stretched_fields(place, self._directions(place), self._landmarks, pairs)
        if self._detailed and place.shape[1] == 2:
            columns += self._commonest_offsets(place)
        return Confound(columns, distances.astype(np.float32))

    def _directions(self, place: Floats) -> Floats:
        """(directions, dimensions). The axes, and in a plane also its diagonals.

        If related pairs all lie along some other direction, fields stretched that way would pass.
        """
        if place.shape[1] != 2:
            return np.eye(place.shape[1])
        angles, pairs = list(np.pi / 4 * np.arange(4)), self._pairs
        for relation in self._space.tested:
            related = pairs.of_relation(relation)
            dx, dy = (place[pairs.first[related]] - place[pairs.second[related]]).T
            # Doubled angles, since a pair has no front or back.
            mean = np.exp(2j * np.arctan2(dy, dx)).sum() / max(related.sum(), 1)
            across = np.angle(mean) / 2 + np.pi / 2
            if abs(mean) > ALIGNED and np.abs(np.sin(across - np.array(angles))).min() > 0.02:
                angles.append(across)
        return np.column_stack([np.cos(angles), np.sin(angles)])

    def _commonest_offsets(self, place: Floats) -> Iterator[Array]:
        """A code that repeats along an axis could have just the period of the related pairs."""
        for axis in place.T / spacing_of(place):
            offsets = np.rint(pdist(axis[:, None])).astype(np.int64)
            counts = (np.bincount(offsets[self._pairs.of_relation(r)]) for r in self._space.tested)
            typical = {int(c.argmax()) for c in counts if c.max(initial=0) > c.sum() / 3}
            for offset in sorted(typical - {0}):
                yield offsets == offset

    def _path(self, steps: Floats) -> Confound:
        pairs, to_landmarks = self._pairs, steps[:, self._landmarks]
        columns = [
            *kernels.splines(pairs.of(steps), self._knots),
            *kernels.fields(to_landmarks, self._knots // 3, pairs),
            kernels.inner(to_landmarks, pairs),
        ]
        if self._detailed:
            modes = slowest_modes(self._space, MODE_BANDS[-1])
            bands = np.hsplit(modes, MODE_BANDS[:-1])
            columns += [kernels.inner(band, pairs) for band in bands if band.size]
        return Confound(columns, pairs.of(steps).astype(np.float32))

    def _surroundings(self, plan: FloorPlan) -> Confound:
        pairs, columns = self._pairs, []
        for radius in VIEW_RADII:
            view = plan.view(radius)
            columns += [kernels.inner(view, pairs), kernels.ramps(view, pairs)]
        along_axes = plan.rays[:, :: plan.rays.shape[1] // 4]
        for rays in plan.rays, along_axes:
            columns += [kernels.inner(rays, pairs), kernels.ramps(rays, pairs)]
            columns += [kernels.inner(1 / (1 + rays), pairs)]
            # Boundary cells: each answers to a wall at one distance in one direction.
            lengths = np.unique(np.quantile(rays, np.linspace(0, 1, 12), method="lower"))
            tuned = np.exp(-0.5 * (np.log1p(rays[..., None]) - np.log1p(lengths)) ** 2 / 0.3**2)
            columns.append(kernels.inner(tuned.reshape(pairs.n, -1), pairs))
        distance = kernels.distances_between(plan.rays, pairs)
        columns += kernels.splines(distance, 3)
        return Confound(columns, distance.astype(np.float32))

    def _quantity(self, features: Floats) -> Confound:
        pairs, distance = self._pairs, kernels.distances_between(features, self._pairs)
        columns = [
            *kernels.splines(distance, self._knots // 2),
            kernels.inner(features, pairs),
            kernels.ramps(features, pairs),
        ]
        if self._detailed and features.shape[1] == 1:
            columns += kernels.tuning(features[:, 0], self._landmarks, pairs)
        return Confound(columns, distance.astype(np.float32))


def rival_columns(relation: Relation, space: StateSpace, pairs: Pairs) -> dict[str, list[Array]]:
    """A relation's `indicator`, and what else it needs as a control: `alone` and `with value`."""
    related = pairs.of_relation(relation)
    columns: dict[str, list[Array]] = {"indicator": [related], "alone": [], "with value": []}
    if relation.points is not None:
        columns["alone"] = [
            *kernels.splines(pdist(relation.points), 4),
            kernels.inner(relation.points, pairs),
        ]
    else:
        columns["alone"] = kernels.crossed(relation.labels, pairs)
    if relation.is_action and space.value is not None:
        # Cells that are tuned to a value and an action together would otherwise pass for symmetry.
        gaps = pdist(space.value[:, None]) / (np.ptp(space.value) or 1.0)
        columns["with value"] = [related & pairs.related(strata(space))]
        if pairs.n >= MIN_STATES_FOR_DETAIL:
            near = (np.exp(-0.5 * (gaps / width) ** 2) for width in (0.04, 0.2))
            columns["with value"] += [(related * kernel).astype(np.float32) for kernel in near]
    return columns


def strata(space: StateSpace) -> Ints:
    """The levels of value, or bins of neighbouring levels if it is continuous."""
    if space.value is None:
        return np.zeros(len(space.states), dtype=np.int64)
    levels = value_levels(space.value)
    if not space.continuous_value:
        return levels
    bins = int(np.clip(len(levels) // 10, 1, VALUE_BINS))
    return np.searchsorted(np.quantile(levels, np.arange(1, bins) / bins), levels)


def _stretched_fields(
    place: Floats, directions: Floats, chosen: slice, pairs: Pairs
) -> Iterator[Array]:
    """Fields that are narrow in one of the directions, centred on the `chosen` places."""
    landmarks = place[chosen]
    distances = cdist(place, landmarks)
    typical = distances.mean() or 1.0
    narrowest = min(spacing_of(place) / 3, typical / 20)
    for direction in directions[:, :, None]:
        yield np.exp(-0.5 * (pdist(place @ direction) / narrowest) ** 2).astype(np.float32)
        band = np.exp(-0.5 * (cdist(place @ direction, landmarks @ direction) * 4 / typical) ** 2)
        yield kernels.inner(band, pairs)
        yield kernels.inner(band * np.exp(-0.5 * (distances * 1.5 / typical) ** 2), pairs)
