"""What could imitate a relation, as regressors and as distances over pairs of states."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from symprobe.analysis import kernels
from symprobe.analysis.layout import FloorPlan
from symprobe.analysis.pairs import Pairs
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import value_levels
from symprobe.analysis.terrain import Terrain
from symprobe.support.types import Array, Bools, Floats, Ints

MAX_KNOTS = 10
# Fewer states cannot afford the many regressors of directions and surroundings.
MIN_STATES_FOR_DETAIL = 24
VIEW_RADII = (1, 2, 4)
ALIGNED = 0.8
SHARED_TRIAL = "shared trial"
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
    """Everything that a terrain knows about the pairs of some of its states.

    Attributes:
        space: Those states.
        related: For each relation, (pairs,).
    """

    def __init__(self, terrain: Terrain, rows: Ints) -> None:
        self._terrain, self._rows, self._landmarks = terrain, rows, terrain.landmarks
        self.space, self.pairs = terrain.space.take(rows), Pairs(len(rows))
        self.related = {one.name: self.pairs.of_relation(one) for one in self.space.tested}
        self._knots = int(np.clip(len(rows) // 4, 2, MAX_KNOTS))
        self._detailed = len(rows) >= MIN_STATES_FOR_DETAIL

    @cached_property
    def by_name(self) -> dict[str, Confound]:
        whole, pairs, found = self._terrain.space, self.pairs, {}
        if whole.value is not None:
            found["value"] = self._value(whole.value)
        if whole.place is not None:
            found["place"] = self._place(whole.place[self._rows], whole.place[self._landmarks])
        if whole.links is not None:
            found["path"] = self._path()
        if self._detailed and (plan := self._terrain.plan):
            found["surroundings"] = self._surroundings(plan)
            if np.ptp(plan.wall_distance) > 0:
                found["wall distance"] = self._quantity(plan.wall_distance[:, None])
        for name, control in whole.controls.items():
            if control.dtype.kind == "f":
                found[name] = self._quantity(control.reshape(len(control), -1), name in whole.given)
            else:
                found[name] = self._labels(control[self._rows], is_given=name in whole.given)
        if (trials := self.space.only_trials) is not None:
            # With a term of their own for each relation, these pairs inform none of the effects.
            together = pairs.related(trials)
            related = [together & own for own in self.related.values()]
            found[SHARED_TRIAL] = Confound([together, *related], ~together)
        for name, bases in self.space.profiles.items():
            # A user's own column for speed, say, is kept beside the one that was measured.
            given = found.get(name, Confound([]))
            columns = [*given.columns, *(kernels.inner(basis, pairs) for basis in bases)]
            found[name] = given._replace(columns=columns)
        return found

    def rival_columns(self, relation: Relation) -> dict[str, list[Array]]:
        """A relation's `indicator`, and what else it needs as a control: `alone`, `with value`."""
        related, pairs = self.related[relation.name], self.pairs
        columns: dict[str, list[Array]] = {"indicator": [related], "alone": [], "with value": []}
        if relation.points is not None:
            columns["alone"] = [
                *kernels.splines(pdist(relation.points), 4),
                kernels.inner(relation.points, pairs),
            ]
        else:
            columns["alone"] = kernels.crossed(relation.labels, pairs)
        if relation.is_action and (value := self._terrain.space.value) is not None:
            columns["with value"] = self._with_value(related, value)
        return columns

    def _with_value(self, related: Bools, value: Floats) -> list[Array]:
        """Cells that are tuned to a value and an action together would pass for symmetry."""
        columns = [related & self.pairs.related(self._terrain.strata[self._rows])]
        if self._detailed:
            gaps = pdist(value[self._rows, None]) / (np.ptp(value) or 1.0)
            columns += [related * kernels.gaussian(gaps, width) for width in (0.04, 0.2)]
        return columns

    def _labels(self, labels: Ints, is_given: bool) -> Confound:
        same, crossed = self.pairs.related(labels), kernels.crossed(labels, self.pairs)
        if is_given and not crossed:
            # Too many for a term for each two. What they predict of each relation stands in.
            blocks = self.pairs.blocks(labels)
            sizes = np.bincount(blocks).clip(1)
            crossed = [(np.bincount(blocks, own) / sizes)[blocks] for own in self.related.values()]
        return Confound([same, *crossed], ~same)

    def _value(self, whole: Floats) -> Confound:
        value = whole[self._rows]
        gaps = pdist(value[:, None])
        if not self.space.continuous_value:  # exact levels are fixed effects, and need no columns
            gaps[self.pairs.related(value_levels(value))] = 0
            return Confound([], gaps.astype(np.float32))
        columns = list(kernels.splines(gaps, self._knots))
        if self._detailed:
            columns += kernels.tuning(value, whole[self._landmarks], self.pairs)
        return Confound(columns, gaps.astype(np.float32))

    def _place(self, place: Floats, landmarks: Floats) -> Confound:
        pairs, distances, to_landmarks = self.pairs, pdist(place), cdist(place, landmarks)
        columns = [
            *kernels.splines(distances, self._knots),
            *kernels.fields(to_landmarks, self._knots // 3, pairs),
            *kernels.products(place, pairs),
            kernels.ramps(place, landmarks, pairs),
        ]
        if self._detailed and place.shape[1] > 1:
            columns += kernels.saturations(place, landmarks, pairs)
            columns += self._stretched_fields(place, landmarks, to_landmarks)
        if self._detailed and place.shape[1] == 2:
            columns += self._commonest_offsets(place)
        return Confound(columns, distances.astype(np.float32))

    def _stretched_fields(
        self, place: Floats, landmarks: Floats, distances: Floats
    ) -> Iterator[Array]:
        """Fields that are narrow in one direction, centred on the landmarks."""
        typical = distances.mean() or 1.0
        narrowest = min(self._terrain.spacing / 3, typical / 20)
        around = kernels.gaussian(distances / typical, 1 / 1.5)
        for direction in self._directions(place):
            along = place @ direction
            yield kernels.gaussian(pdist(along[:, None]) / narrowest, 1)
            band = kernels.gaussian((along[:, None] - landmarks @ direction) / typical, 1 / 4)
            yield kernels.inner(band, self.pairs)
            yield kernels.inner(band * around, self.pairs)

    def _directions(self, place: Floats) -> Floats:
        """(directions, dimensions). The axes, and in a plane also its diagonals.

        If related pairs all lie along some other direction, fields stretched that way would pass.
        """
        if place.shape[1] != 2:
            return np.eye(place.shape[1])
        angles, points = list(np.pi / 4 * np.arange(4)), place @ np.array([1, 1j])
        for related in self.related.values():
            offsets = points[self.pairs.first[related]] - points[self.pairs.second[related]]
            offsets[offsets == 0] = 1
            # Doubled angles, since a pair has no front or back.
            mean = (offsets / offsets.conj()).sum() / max(len(offsets), 1)
            across = np.angle(mean) / 2 + np.pi / 2
            if abs(mean) > ALIGNED and np.abs(np.sin(across - np.array(angles))).min() > 0.02:
                angles.append(across)
        return np.column_stack([np.cos(angles), np.sin(angles)])

    def _commonest_offsets(self, place: Floats) -> Iterator[Array]:
        """A code that repeats along an axis could have just the period of the related pairs."""
        for axis in place.T / self._terrain.spacing:
            offsets = np.rint(pdist(axis[:, None])).astype(np.int64)
            counts = (np.bincount(offsets[related]) for related in self.related.values())
            typical = {int(c.argmax()) for c in counts if c.max(initial=0) > c.sum() / 3}
            for offset in sorted(typical - {0}):
                yield offsets == offset

    def _path(self) -> Confound:
        pairs, paths = self.pairs, self._terrain.paths
        steps, to_landmarks = pairs.of(paths.between(self._rows)), paths.to_landmarks[self._rows]
        columns = [
            *kernels.splines(steps, self._knots),
            *kernels.fields(to_landmarks, self._knots // 3, pairs),
            kernels.inner(to_landmarks, pairs),
        ]
        if self._detailed:
            columns += [pairs.of(overlap) for overlap in paths.overlaps(self._rows)]
            columns += [kernels.inner(band[self._rows], pairs) for band in self._terrain.mode_bands]
        return Confound(columns, steps)

    def _surroundings(self, plan: FloorPlan) -> Confound:
        pairs, columns = self.pairs, []
        for radius in VIEW_RADII:
            view, typical = plan.view(radius, self._rows), plan.view(radius, self._landmarks)
            columns += [kernels.inner(view, pairs), kernels.ramps(view, typical, pairs)]
        for whole in plan.rays, plan.rays[:, :: plan.rays.shape[1] // 4]:
            rays, typical = whole[self._rows], whole[self._landmarks]
            columns += [kernels.inner(rays, pairs), kernels.ramps(rays, typical, pairs)]
            columns += [kernels.inner(1 / (1 + rays), pairs)]
            # Boundary cells: each answers to a wall at one distance in one direction.
            lengths = np.unique(np.quantile(typical, np.linspace(0, 1, 12), method="lower"))
            tuned = kernels.gaussian(np.log1p(rays[..., None]) - np.log1p(lengths), 0.3)
            columns.append(kernels.inner(tuned.reshape(pairs.n, -1), pairs))
        distance = kernels.distances_between(plan.rays[self._rows], pairs)
        columns += kernels.splines(distance, 3)
        return Confound(columns, distance.astype(np.float32))

    def _quantity(self, whole: Floats, is_given: bool = False) -> Confound:
        pairs, features, landmarks = self.pairs, whole[self._rows], whole[self._landmarks]
        distance = kernels.distances_between(features, pairs)
        columns = [
            *kernels.splines(distance, self._knots // 2),
            kernels.inner(features, pairs),
            kernels.ramps(features, landmarks, pairs),
        ]
        if self._detailed and features.shape[1] == 1:
            columns += kernels.tuning(features[:, 0], landmarks[:, 0], pairs)
        if self._detailed and is_given and features.shape[1] > 1:
            columns += kernels.splines(distance, self._knots)
            columns += kernels.fields(cdist(features, landmarks), self._knots // 3, pairs)
        return Confound(columns, distance.astype(np.float32))
