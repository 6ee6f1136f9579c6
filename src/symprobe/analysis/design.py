"""The controlled test: a regression of inner products on a relation and its controls.

The coefficient is linear in the Gram matrix, so its weights depend on the states alone. They are
computed once, and serve every layer, seed and checkpoint.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import squareform

from symprobe.analysis.controls import control_columns, rival_columns, strata
from symprobe.analysis.estimate import Estimate, Variance
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.pairs import FixedEffects, Pairs
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace
from symprobe.support.types import Array, Floats

MIN_LEFTOVER = 0.002
MIN_RESIDUAL_DEGREES = 8
CHUNK = 1 << 17


class Regressors:
    """Columns over pairs, kept in their compact types and multiplied in chunks of float64."""

    def __init__(self, columns: list[Array]) -> None:
        self.columns = columns
        self._whole = np.array(columns, dtype=np.float64) if len(columns[0]) <= CHUNK else None
        self.gram = sum(chunk @ chunk.T for _, chunk in self._chunks())

    def project(self, rows: Floats) -> Floats:
        return np.asarray(sum(rows[:, span] @ chunk.T for span, chunk in self._chunks()))

    def combine(self, coefficients: Floats) -> Floats:
        combined = np.empty((len(coefficients), len(self.columns[0])))
        for span, chunk in self._chunks():
            combined[:, span] = coefficients @ chunk
        return combined

    def _chunks(self) -> Iterator[tuple[slice, Floats]]:
        if self._whole is not None:
            yield slice(None), self._whole
            return
        for start in range(0, len(self.columns[0]), CHUNK):
            span = slice(start, start + CHUNK)
            yield span, np.array([column[span] for column in self.columns], dtype=np.float64)


class Stratified:
    """The regressors once a set of fixed effects is taken out of them."""

    def __init__(self, regressors: Regressors, fixed: FixedEffects) -> None:
        self.fixed = fixed
        self._fitted = np.array([fixed.coordinates(column) for column in regressors.columns])
        self.gram = regressors.gram - self._fitted @ self._fitted.T
        self._sizes = np.sqrt(np.diagonal(regressors.gram)).clip(1)

    def adjust(self, outcome: Floats, raw_moments: Floats) -> tuple[Floats, float]:
        """The outcome's products with the columns and with itself, less the fixed effects."""
        fitted = self.fixed.coordinates(outcome)
        return raw_moments - self._fitted @ fitted, float(outcome @ outcome - fitted @ fitted)

    def solver(self, columns: Sequence[int]) -> tuple[Floats, int]:
        """The matrix that turns moments into coefficients for these columns, and their rank."""
        block, scale = np.ix_(columns, columns), np.outer(self._sizes, self._sizes)
        spectrum, basis = np.linalg.eigh((self.gram / scale)[block])
        kept = spectrum > 1e-10  # controls overlap freely
        inverse = np.zeros_like(self.gram)
        inverse[block] = basis[:, kept] / spectrum[kept] @ basis[:, kept].T
        return inverse / scale, int(kept.sum())


class SingleControl(NamedTuple):
    """The regression with one control alone."""

    model: Stratified
    solver: Floats
    effect_row: Floats
    spare_degrees: int


@dataclass(frozen=True, eq=False)
class Test:
    """One relation against its controls.

    Attributes:
        leftover: The share of the indicator's variance that the controls leave.
        weights: effect = weights · inner products; None if the relation is unidentifiable.
        single_controls: Each control alone, and under the name "" none at all.
    """

    controls: tuple[str, ...]
    related: Array
    leftover: float
    model: Stratified
    solver: Floats
    weights: Floats | None
    inflation: float
    degrees: float
    single_controls: dict[str, SingleControl]


class Design:
    """The tests of `relations` on these states."""

    def __init__(self, space: StateSpace, relations: Sequence[str] = ()) -> None:
        self.space, self.pairs = space, Pairs(len(space.states))
        confounds = control_columns(space, self.pairs)
        columns: list[Array] = []

        def add(group: list[Array]) -> list[int]:
            columns.extend(group)
            return list(range(len(columns) - len(group), len(columns)))

        self._confounds = {name: add(group) for name, group in confounds.items()}
        self._labellings = {
            relation.name: {
                part: add(group)
                for part, group in rival_columns(relation, space, self.pairs).items()
            }
            for relation in space.tested
        }
        self._regressors = Regressors(columns)
        self._plain, self._by_value = (
            Stratified(self._regressors, FixedEffects(self.pairs, levels))
            for levels in (np.zeros(self.pairs.n, dtype=np.int64), strata(space))
        )
        self.tests = {
            name: self._test(space.relation(name)) for name in relations or space.relations
        }

    def estimate(self, code: Geometry) -> dict[str, Estimate]:
        """The effect of each identifiable relation in one layer."""
        outcome = self.pairs.of(code.gram)
        raw_moments = self._regressors.project(outcome[None])[0]
        adjusted = {m: m.adjust(outcome, raw_moments) for m in (self._plain, self._by_value)}
        coefficients = [test.solver @ adjusted[test.model][0] for test in self.tests.values()]
        fits = self._regressors.combine(np.array(coefficients))

        estimates = {}
        for (name, test), fit in zip(self.tests.items(), fits, strict=True):
            if (weights := test.weights) is None:
                continue
            effect = float(weights @ outcome)
            residual = (
                test.model.fixed.remove(outcome - fit) - effect / (weights @ weights) * weights
            )
            estimates[name] = Estimate(
                effect,
                self.space.states,
                state_scores=self.pairs.state_sums(weights * residual) * test.inflation,
                state_degrees=test.degrees,
                sampling=_unit_variance(code, weights, effect),
                blame=_blame(test.single_controls, adjusted),
            )
        return estimates

    def _controls(self, relation: Relation) -> dict[str, list[int]]:
        """The columns that a relation is controlled for, by the name of what they stand for."""
        groups = dict(self._confounds)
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
        groups = self._controls(relation)
        model = self._plain if relation.is_value else self._by_value
        (target,) = self._labellings[relation.name]["indicator"]
        related = self._regressors.columns[target]

        solver, rank = model.solver([column for group in groups.values() for column in group])
        contrast = _contrast(model, solver, target)
        unexplained = model.fixed.remove(self._regressors.combine(contrast[None])[0])
        size, variance = float(unexplained @ unexplained), float(related.var()) * len(related)
        leftover = size / variance if variance else 0.0
        spare = len(self.pairs) - rank - model.fixed.rank - 1
        identified = leftover >= MIN_LEFTOVER and spare >= MIN_RESIDUAL_DEGREES
        leverage = self.pairs.state_sums(unexplained**2)

        single_controls = {}
        compared: dict[str, list[int]] = {"": [], **groups} if identified else {}
        for control, group in compared.items():
            alone = model if control == "value" else self._plain
            alone_solver, alone_rank = alone.solver(group)
            row = _contrast(alone, alone_solver, target)
            left = len(self.pairs) - alone_rank - alone.fixed.rank
            single_controls[control] = SingleControl(
                alone, alone_solver, row / (row @ alone.gram[target]), left
            )
        return Test(
            tuple(groups),
            related,
            leftover,
            model,
            solver,
            weights=unexplained / size if identified else None,
            inflation=float(np.sqrt(len(self.pairs) / max(spare, 1))),
            # Each pair ties two states together, so there are half as many independent ones.
            degrees=max(leverage.sum() ** 2 / (leverage @ leverage) / 2, 1) if identified else 1,
            single_controls=single_controls,
        )


def _contrast(model: Stratified, solver: Floats, target: int) -> Floats:
    """The combination of columns that is the target minus its fit from the controls."""
    contrast = -solver @ model.gram[target]
    contrast[target] += 1
    return np.asarray(contrast)


def _blame(
    controls: dict[str, SingleControl], adjusted: dict[Stratified, tuple[Floats, float]]
) -> dict[str, float]:
    """The share of the raw effect that each control removes alone, times how well it fits.

    Many controls overlap with a relation. The fit tells the one that the code follows.
    """
    effects, errors = {}, {}
    for name, control in controls.items():
        moments, squares = adjusted[control.model]
        effects[name] = float(control.effect_row @ moments)
        errors[name] = float(squares - moments @ control.solver @ moments) / control.spare_degrees
    raw, total = max(effects.pop(""), 1e-12), max(errors.pop(""), 1e-12)
    return {
        name: float(np.clip(1 - effect / raw, 0, 1)) * (1 - errors[name] / total)
        for name, effect in effects.items()
    }


def _unit_variance(code: Geometry, weights: Floats, effect: float) -> Variance:
    """How the effect, a ratio of two sums over units, would vary with other units like these."""
    if code.n_units == 1:  # one unit cannot show that its tuning is more than chance
        return Variance(effect**2, np.inf)
    deviations = code.unit_contributions(squareform(weights)) - effect * code.unit_shares
    degrees = code.n_units - 1
    return Variance(float(deviations @ deviations) * code.n_units / degrees, degrees)
