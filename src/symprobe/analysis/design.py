"""The controlled test in one panel: a regression of inner products on a relation and its controls.

The coefficient is linear in the Gram matrix, so its weights depend on the states alone. They are
computed once, and serve every layer, seed and checkpoint.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

import numpy as np
from scipy.spatial.distance import squareform

from symprobe.analysis import kernels
from symprobe.analysis.blame import SingleControl, blames
from symprobe.analysis.controls import MIN_STATES_FOR_DETAIL, Confounds
from symprobe.analysis.geometry import Geometry, squared_rows
from symprobe.analysis.layout import displacement_levels
from symprobe.analysis.pairs import FixedEffects, between_classes
from symprobe.analysis.regression import Fit, Regressors, Stratified
from symprobe.analysis.relation import Relation
from symprobe.analysis.terrain import Terrain
from symprobe.analysis.uncertainty import Reading, pattern_variance
from symprobe.support.types import Array, Floats, Ints

MIN_LEFTOVER = 0.002
MIN_RESIDUAL_DEGREES = 8
# Where displacement alone nearly singles out the related pairs, as between the arms of a W-maze,
# a term for each would leave nothing to test. The smooth controls for place then have to do.
LEAST_KEPT_BY_DISPLACEMENT = 0.5
NEARBY_KNOTS = 5


@dataclass(frozen=True, eq=False)
class Test:
    """One relation against its controls.

    Attributes:
        spread: The indicator's sum of squares about its mean.
        information: What the controls leave of that.
        whole: The controls and the relation together. What they leave is error.
        weights: (pairs,). effect = weights · inner products; None if it is unidentifiable.
        inflation: Makes up for the part of the error that fitting them removes.
        single_controls: Each control alone, and under the name "" none at all.
    """

    controls: tuple[str, ...]
    spread: float
    information: float
    whole: Fit
    weights: Floats | None = None
    inflation: float = 1.0
    single_controls: dict[str, SingleControl] = field(default_factory=dict)

    @cached_property
    def weight_matrix(self) -> Floats:
        return np.asarray(squareform(np.asarray(self.weights, np.float32)))

    @cached_property
    def leverage(self) -> Floats:
        """(states,). The information in the pairs of each."""
        return np.asarray(squared_rows(self.weight_matrix) * np.float64(self.information**2))


class Design:
    """The tests of `relations` on the states in some `rows` of a terrain.

    Attributes:
        related: For each relation, (pairs,).
        distances: For each confound that has one, (pairs,): how unlike two states are in it.
    """

    def __init__(self, terrain: Terrain, rows: Ints, relations: Sequence[str]) -> None:
        known = Confounds(terrain, rows)
        self.space, self.pairs, self.related = known.space, known.pairs, known.related
        tested, confounds = [self.space.relation(name) for name in relations], known.by_name
        self.distances = {n: c.distance for n, c in confounds.items() if c.distance is not None}
        columns: list[Array] = []

        def add(group: list[Array]) -> list[int]:
            columns.extend(group)
            return list(range(len(columns) - len(group), len(columns)))

        self._confounds = {name: add(confound.columns) for name, confound in confounds.items()}
        self._labellings = {
            relation.name: {part: add(own) for part, own in known.rival_columns(relation).items()}
            for relation in self.space.tested
        }
        self._nearby = {relation.name: add(self._nearby_columns(relation)) for relation in tested}
        self._regressors = Regressors(self.pairs, columns, self._displacements(terrain))
        self._plain = self._by_value = self._stratified(np.zeros(len(rows), np.int64))
        if terrain.strata.any():
            self._by_value = self._stratified(terrain.strata[rows])
        self._shared_fit = cache(Fit)
        fits = [self._controlled(relation) for relation in tested]
        contrasts = [
            fit.contrast(self._target(r.name)) for r, fit in zip(tested, fits, strict=True)
        ]
        left = self._regressors.combine(np.array(contrasts))
        self.tests = {
            relation.name: self._test(relation, fit, own)
            for relation, fit, own in zip(tested, fits, left, strict=True)
        }

    @property
    def nbytes(self) -> int:
        return self._regressors.columns.nbytes

    @property
    def layout_distance(self) -> Array | None:
        """(pairs,). How far apart two states are, along paths if those are known."""
        return self.distances.get("path", self.distances.get("place"))

    def read(self, layers: Sequence[Geometry], relation_names: Sequence[str]) -> Iterator[Reading]:
        """Each identifiable relation in each layer. Several at once share passes over memory."""
        tests = {n: self.tests[n] for n in relation_names if self.tests[n].weights is not None}
        if not tests:
            return
        outcomes = np.array([self.pairs.of(layer.gram) for layer in layers])  # (layers, pairs)
        by_pair = np.ascontiguousarray(outcomes.T)
        projected = self._regressors.project(by_pair)
        moments = {m: m.moments(by_pair, projected) for m in {self._plain, self._by_value}}
        coefficients = np.array(  # (tests, layers, regressors)
            [
                test.whole.coefficients(moments[test.whole.model].products).T
                for test in tests.values()
            ]
        )
        fits = self._regressors.combine(np.vstack(list(coefficients))).reshape(
            len(tests), len(layers), -1
        )

        for row, (name, test) in enumerate(tests.items()):
            raw, blame = blames(test.single_controls, moments, len(self.pairs))
            for index, (layer, outcome) in enumerate(zip(layers, outcomes, strict=True)):
                residual = test.whole.model.fixed.remove(outcome - fits[row, index])
                own, weights = coefficients[row, index], test.weight_matrix
                expected = partial(self._expected, layer, name, own, outcome - residual)
                inflated = squareform((residual * test.inflation).astype(np.float32))
                contributions = np.zeros(len(layer.varies))
                contributions[layer.varies] = layer.unit_contributions(weights)
                yield Reading(
                    layer=index,
                    relation=name,
                    effect=float(np.asarray(test.weights) @ outcome),
                    state_scores=np.einsum("ij,ij->i", weights, inflated, dtype=np.float64),
                    pattern_variance=pattern_variance(weights, inflated, expected),
                    unit_contributions=contributions,
                    raw=float(raw[index]),
                    blame={control: float(shares[index]) for control, shares in blame.items()},
                )

    def _stratified(self, levels: Ints) -> Stratified:
        return Stratified(self._regressors, FixedEffects(self.pairs, levels))

    def _own_columns(self, relation: str) -> list[int]:
        parts = self._labellings[relation]
        return parts["indicator"] + parts["alone"] + self._nearby[relation]

    def _expected(
        self, geometry: Geometry, relation: str, coefficients: Floats, fitted: Floats
    ) -> Floats:
        """(states, states). The fitted Gram matrix, less the part that the relation fits."""
        columns = self._own_columns(relation)
        own = self._regressors.columns[:, columns] @ coefficients[columns]
        expected = squareform((fitted - self._plain.fixed.remove(own)).astype(np.float32))
        np.fill_diagonal(expected, np.diagonal(geometry.gram))
        return np.asarray(expected)

    def _displacements(self, terrain: Terrain) -> Ints | None:
        place, pairs = self.space.place, self.pairs
        related = [indicator for indicator in self.related.values() if indicator.any()]
        if place is None or place.shape[1] > 2 or pairs.n < MIN_STATES_FOR_DETAIL or not related:
            return None
        steps = np.pad(place - place.min(axis=0), ((0, 0), (0, 2 - place.shape[1])))
        thinned = pairs.n < len(terrain.space.states)
        return displacement_levels(
            steps / terrain.spacing, pairs.first, pairs.second, related, thinned
        )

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

    def _target(self, relation: str) -> int:
        (indicator,) = self._labellings[relation]["indicator"]
        return indicator

    def _controlled(self, relation: Relation) -> Fit:
        """The regression on all of a relation's controls."""
        model, target = (
            self._plain if relation.is_value else self._by_value,
            self._target(relation.name),
        )
        fit = Fit(
            model, [column for group in self._controls(relation).values() for column in group]
        )
        if not (levels := self._regressors.level_columns):
            return fit
        finer = fit.extended(levels)
        affordable = 2 * finer.rank < len(self.pairs)
        kept = finer.unexplained(target) >= LEAST_KEPT_BY_DISPLACEMENT * fit.unexplained(target)
        return finer if affordable and kept else fit

    def _test(self, relation: Relation, fit: Fit, left: Floats) -> Test:
        """`left` is (pairs,): the indicator less its fit on the controls."""
        groups, model, target = self._controls(relation), fit.model, self._target(relation.name)
        unexplained = model.fixed.remove(left)
        information = float(unexplained @ unexplained)
        spread = float(self.related[relation.name].var()) * len(self.pairs)

        whole = fit.extended(self._own_columns(relation.name))
        if len(self.pairs) - whole.rank < MIN_RESIDUAL_DEGREES:
            whole = fit.extended([target])
        spare = len(self.pairs) - whole.rank
        if not spread or information < MIN_LEFTOVER * spread or spare < MIN_RESIDUAL_DEGREES:
            return Test(tuple(groups), spread, information, whole)

        alone = {
            name: self._shared_fit(model if name == "value" else self._plain, tuple(group))
            for name, group in {"": [], **groups}.items()
        }
        return Test(
            tuple(groups),
            spread,
            information,
            whole,
            weights=unexplained / information,
            inflation=float(np.sqrt(len(self.pairs) / spare)),
            single_controls={name: SingleControl.of(own, target) for name, own in alone.items()},
        )
