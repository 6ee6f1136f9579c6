"""The controlled test: a regression of inner products on a relation and its controls.

The coefficient is linear in the Gram matrix, so its weights depend on the states alone. They are
computed once, and serve every layer, seed and checkpoint.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import squareform

from symprobe.analysis import kernels
from symprobe.analysis.controls import MIN_STATES_FOR_DETAIL, Confounds, rival_columns, strata
from symprobe.analysis.estimate import Estimate
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.layout import displacement_levels, slices_of
from symprobe.analysis.pairs import FixedEffects, Pairs, between_classes
from symprobe.analysis.regression import Fit, Moments, Regressors, Stratified
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace
from symprobe.analysis.uncertainty import state_scores, unit_variance
from symprobe.support.types import Array, Bools, Floats

MIN_LEFTOVER = 0.002
MIN_RESIDUAL_DEGREES = 8
# Where displacement alone nearly singles out the related pairs, as between the arms of a W-maze,
# a term for each would leave nothing to test. The smooth controls for place then have to do.
LEAST_KEPT_BY_DISPLACEMENT = 0.5
NEARBY_KNOTS = 5


class SingleControl(NamedTuple):
    """The regression with one control alone. The effect is `row` · the outcome's moments."""

    fit: Fit
    row: Floats


@dataclass(frozen=True, eq=False)
class Test:
    """One relation against its controls.

    Attributes:
        related: (pairs,).
        leftover: The share of the indicator's variance that the controls leave.
        weights: (pairs,). effect = weights · inner products; None if it is unidentifiable.
        whole: The controls and the relation together. What they leave is error.
        inflation: Makes up for the part of the error that fitting them removes.
        degrees: The degrees of freedom of the effect's variance.
        single_controls: Each control alone, and under the name "" none at all.
    """

    controls: tuple[str, ...]
    related: Bools
    leftover: float
    weights: Floats | None
    whole: Fit
    inflation: float
    degrees: float
    single_controls: dict[str, SingleControl]

    @cached_property
    def weight_matrix(self) -> Floats:
        return np.asarray(squareform(np.asarray(self.weights, np.float32)))


class Design:
    """The tests of `relations` on these states.

    Attributes:
        distances: For each confound that has one, (pairs,): how unlike two states are in it.
    """

    def __init__(self, space: StateSpace, relations: Sequence[str] = ()) -> None:
        self.space, self.pairs = space, Pairs(len(space.states))
        tested = [space.relation(name) for name in relations or space.relations]
        confounds = Confounds(space, self.pairs).by_name
        self.distances = {n: c.distance for n, c in confounds.items() if c.distance is not None}
        columns: list[Array] = []

        def add(group: list[Array]) -> list[int]:
            columns.extend(group)
            return list(range(len(columns) - len(group), len(columns)))

        self._confounds = {name: add(confound.columns) for name, confound in confounds.items()}
        self._labellings = {
            relation.name: {
                part: add(group)
                for part, group in rival_columns(relation, space, self.pairs).items()
            }
            for relation in space.tested
        }
        self._nearby = {relation.name: add(self._nearby_columns(relation)) for relation in tested}
        self._regressors = Regressors(columns, self._displacements(columns))
        self._slices = [] if space.place is None else slices_of(space.place)
        self.strata = strata(space)
        self._plain, self._by_value = (
            Stratified(self._regressors, FixedEffects(self.pairs, levels))
            for levels in (np.zeros(self.pairs.n, dtype=np.int64), self.strata)
        )
        self.tests = {relation.name: self._test(relation) for relation in tested}

    @property
    def layout_distance(self) -> Array | None:
        """(pairs,). How far apart two states are, along paths if those are known."""
        return self.distances.get("path", self.distances.get("place"))

    def effects(self, geometry: Geometry) -> dict[str, float]:
        """The effects alone, which cost far less than their uncertainty."""
        outcome = self.pairs.of(geometry.gram)
        return {
            name: float(test.weights @ outcome)
            for name, test in self.tests.items()
            if test.weights is not None
        }

    def estimate(self, geometry: Geometry) -> dict[str, Estimate]:
        """The effect of each identifiable relation in one layer."""
        tests = {name: test for name, test in self.tests.items() if test.weights is not None}
        if not tests:
            return {}
        outcome = self.pairs.of(geometry.gram)
        projected = self._regressors.project(outcome)
        moments = {m: m.moments(outcome, projected) for m in (self._plain, self._by_value)}
        coefficients = np.array(
            [test.whole.coefficients(moments[test.whole.model].products) for test in tests.values()]
        )
        fits = self._regressors.combine(coefficients)

        estimates = {}
        for (name, test), own, fit in zip(tests.items(), coefficients, fits, strict=True):
            residual = test.whole.model.fixed.remove(outcome - fit)
            expected = partial(self._expected, geometry, name, own, outcome - residual)
            inflated = squareform((residual * test.inflation).astype(np.float32))
            effect = float(np.asarray(test.weights) @ outcome)
            raw, blame = self._blame(test.single_controls, moments)
            estimates[name] = Estimate(
                effect,
                self.space.states,
                state_scores(test.weight_matrix, inflated, self._slices, expected),
                test.degrees,
                unit_variance(geometry, test.weight_matrix, effect),
                raw=raw,
                blame=blame,
            )
        return estimates

    def _own_columns(self, relation: str) -> list[int]:
        parts = self._labellings[relation]
        return parts["indicator"] + parts["alone"] + self._nearby[relation]

    def _expected(
        self, geometry: Geometry, relation: str, coefficients: Floats, fitted: Floats
    ) -> Floats:
        """(states, states). The fitted Gram matrix, less the part that the relation fits."""
        own, columns = np.zeros_like(coefficients), self._own_columns(relation)
        own[columns] = coefficients[columns]
        controlled = fitted - self._plain.fixed.remove(self._regressors.combine(own[None])[0])
        expected = squareform(controlled.astype(np.float32))
        np.fill_diagonal(expected, np.diagonal(geometry.gram))
        return np.asarray(expected)

    def _displacements(self, columns: list[Array]) -> Array | None:
        place, pairs = self.space.place, self.pairs
        related = [columns[parts["indicator"][0]] for parts in self._labellings.values()]
        related = [indicator for indicator in related if indicator.any()]
        if place is None or place.shape[1] > 2 or pairs.n < MIN_STATES_FOR_DETAIL or not related:
            return None
        in_a_plane = np.pad(place, ((0, 0), (0, 2 - place.shape[1])))
        return displacement_levels(in_a_plane, pairs.first, pairs.second, related)

    def _nearby_columns(self, relation: Relation) -> list[Array]:
        """A smooth symmetric code also makes a state like the neighbours of its images.

        That is no error, though the indicator does not describe it.
        """
        if self.layout_distance is None or self._labellings[relation.name]["alone"]:
            return []
        distance = between_classes(squareform(self.layout_distance), relation.labels)
        return list(kernels.splines(self.pairs.of(distance), NEARBY_KNOTS))

    def _controls(self, relation: Relation) -> dict[str, list[int]]:
        """The columns that a relation is controlled for, by the name of what they stand for."""
        groups = {n: own for n, own in self._confounds.items() if n not in relation.exempt}
        if relation.is_value:
            groups.pop("value", None)
        for rival in self.space.tested:
            # Ties in a continuous value are the symmetry itself. Its near-ties are the control.
            ties_only = rival.is_value and self.space.continuous_value
            if rival.name not in relation.rivals or ties_only:
                continue
            parts = self._labellings[rival.name]
            columns = parts["indicator"] + parts["alone"]
            if not relation.is_value:
                columns += parts["with value"]
            groups[rival.name] = groups.get(rival.name, []) + columns
        return groups

    def _test(self, relation: Relation) -> Test:
        groups, own = self._controls(relation), self._labellings[relation.name]
        model = self._plain if relation.is_value else self._by_value
        (target,) = own["indicator"]
        related = self._regressors.columns[target]

        columns = [column for group in groups.values() for column in group]
        fit = Fit(model, columns)
        if levels := self._regressors.level_columns:
            finer = Fit(model, columns + levels)
            affordable = 2 * finer.rank < len(self.pairs)
            kept = finer.unexplained(target) >= LEAST_KEPT_BY_DISPLACEMENT * fit.unexplained(target)
            if affordable and kept:
                fit, columns = finer, columns + levels
        unexplained = model.fixed.remove(self._regressors.combine(fit.contrast(target)[None])[0])
        size, variance = float(unexplained @ unexplained), float(related.var()) * len(related)
        leftover = size / variance if variance else 0.0

        whole = Fit(model, columns + self._own_columns(relation.name))
        if len(self.pairs) - whole.rank < MIN_RESIDUAL_DEGREES:
            whole = Fit(model, [*columns, target])
        spare = len(self.pairs) - whole.rank
        if leftover < MIN_LEFTOVER or spare < MIN_RESIDUAL_DEGREES:
            return Test(tuple(groups), related, leftover, None, whole, 1.0, 1.0, {})

        leverage = self.pairs.state_sums(unexplained**2)
        return Test(
            tuple(groups),
            related,
            leftover,
            unexplained / size,
            whole,
            inflation=float(np.sqrt(len(self.pairs) / spare)),
            # Each pair ties two states together, so there are half as many independent ones.
            degrees=max(leverage.sum() ** 2 / (leverage @ leverage) / 2, 1),
            single_controls={
                name: _single(Fit(model if name == "value" else self._plain, group), target)
                for name, group in {"": [], **groups}.items()
            },
        )

    def _blame(
        self, controls: dict[str, SingleControl], moments: dict[Stratified, Moments]
    ) -> tuple[float, dict[str, float]]:
        """The raw effect, and the share of it that each control removes alone times its fit.

        Many controls overlap with a relation. The fit tells the one that the layer follows.
        """
        effects, errors = {}, {}
        for name, (fit, row) in controls.items():
            products, squares = moments[fit.model]
            effects[name] = float(row @ products)
            left = squares - products @ fit.coefficients(products)
            errors[name] = float(left) / (len(self.pairs) - fit.rank)
        raw, total = effects.pop(""), max(errors.pop(""), 1e-12)
        return raw, {
            name: float(np.clip(1 - effect / max(raw, 1e-12), 0, 1)) * (1 - errors[name] / total)
            for name, effect in effects.items()
        }


def _single(fit: Fit, target: int) -> SingleControl:
    return SingleControl(fit, fit.contrast(target) / fit.unexplained(target))
