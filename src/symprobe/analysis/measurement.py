"""One representation, measured layer by layer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from symprobe.analysis import learned
from symprobe.analysis.design import Design
from symprobe.analysis.equivariance import rigidity
from symprobe.analysis.estimate import Estimate
from symprobe.analysis.form import Form, FormTest
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.join import Join
from symprobe.analysis.loudness import DOMINATED, loud_states, loud_units
from symprobe.analysis.measures import measure, variance_shares
from symprobe.analysis.reliability import Reliability, reliability
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings, Measure
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.types import Array, Ints

Key: TypeAlias = tuple[str, str]
"""A layer and a relation."""
Scores: TypeAlias = dict[str, float]


@dataclass(frozen=True, eq=False)
class Measurement:
    """One relation in one layer.

    Attributes:
        measures: (similarity, baseline) by the measure's name.
        controlled: Whether enough is known about the states for an effect to count.
        circular: Whether the relation's labels were read from this very layer.
        loud_share: The share of the variance that a few outlying states or units hold.
        quiet_estimate: Where only units drown the rest, the estimate without them.
        learned: None where there are no untrained copies to compare with.
        details: Further columns for the findings.
    """

    layer: str
    relation: str
    measures: Mapping[str, tuple[float, float]]
    estimate: Estimate | None
    form: Form
    controls: tuple[str, ...]
    controlled: bool
    circular: bool
    loud_share: float
    quiet_estimate: Estimate | None
    reliability: Reliability | None
    learned: bool | None
    details: Mapping[str, float]


class Bench:
    """All that can be prepared for a set of states before any layer is seen."""

    def __init__(self, space: StateSpace, states: Ints, settings: AnalysisSettings) -> None:
        if not space.relations:
            raise SymprobeError("There is no relation to test. Add a column of labels to --states.")
        if unknown := set(settings.relations) - set(space.relations):
            raise SymprobeError(
                f"There is no relation {listing(unknown)}. "
                f"Choose from {listing(space.relations, 30)}."
            )
        self.space, self.states, self._settings = space, states, settings
        self.design = design = Design(space.take(states), settings.relations)
        self.forms = {name: FormTest(design, design.space.relation(name)) for name in design.tests}
        # Agents of one kind share their untrained copies.
        self._copies: tuple[object, dict[Key, list[Scores]]] | None = None

    def measure(self, found: Representation, join: Join, layer: str) -> Iterator[Measurement]:
        design, settings = self.design, self._settings
        geometry = join.geometry(found.layers[layer])
        varies = geometry.n_units > 0
        names = dict.fromkeys(("cosine", *settings.measures)) if varies else {}
        measures = {name: measure(name, geometry, design, settings.seed) for name in names}
        estimates = design.estimate(geometry) if varies else {}
        null_effects, null_ceilings = self._surrogates(found, join, layer, geometry)
        quiet, loud_rows, loud_share = _without_loud(join, found.layers[layer], geometry)
        units_drown = loud_share > DOMINATED and not len(loud_rows)
        quiet_estimates = design.estimate(quiet) if units_drown else {}
        repeats = reliability(geometry, null_ceilings) if varies else None
        has_shape = varies and (repeats is None or repeats.above_chance)
        cosines = geometry.self_cosines
        details = {
            "units": geometry.n_units,
            "states": design.pairs.n,
            "ceiling": float(cosines.mean()) if len(cosines) else np.nan,
        }
        untrained = self._untrained(found, join) if varies else {}
        trained = self.glance(geometry) if untrained else {}
        for name, test in design.tests.items():
            relation, estimate = design.space.relation(name), estimates.get(name)
            if estimate and null_effects:
                estimate = estimate.against(np.array([null[name] for null in null_effects]))
            form = self.forms[name](quiet.gram, loud_rows) if has_shape else Form()
            is_learned = None
            if any(copies := untrained.get((layer, name), [])):
                is_learned = learned.exceeds(trained[name], copies, form.name == "equivariant")
            circular = layer in relation.defined_by
            shares = variance_shares(geometry, design, relation) if varies else {}
            yield Measurement(
                layer,
                name,
                {kind: scores[name] for kind, scores in measures.items() if name in scores},
                None if circular else estimate,
                Form() if circular else form,
                test.controls,
                controlled=settings.conditions or design.space.layout_known,
                circular=circular,
                loud_share=loud_share,
                quiet_estimate=quiet_estimates.get(name),
                reliability=repeats,
                # The copies would have other labels of their own, so these say nothing about them.
                learned=None if relation.defined_by else is_learned,
                details={**details, **shares, **found.details},
            )

    def glance(self, geometry: Geometry, measures: Sequence[Measure] = ()) -> dict[str, Scores]:
        """By relation, a layer's measures and its effect, without intervals, forms or verdicts."""
        design, settings = self.design, self._settings
        scores: dict[str, Scores] = {name: {} for name in design.tests}
        if geometry.n_units == 0:
            return scores
        for kind in dict.fromkeys(("cosine", *measures)):
            for name, (score, baseline) in measure(kind, geometry, design, settings.seed).items():
                own = {"similarity": score, "baseline": baseline}
                scores[name] |= own if kind == "cosine" else {kind: score}
        for name, effect in design.effects(geometry).items():
            scores[name]["effect"] = effect
        for name, own in scores.items():
            if maps := design.space.relation(name).maps:
                own["rigidity"] = rigidity(geometry.gram, maps)
        return scores

    def _surrogates(
        self, found: Representation, join: Join, layer: str, geometry: Geometry
    ) -> tuple[list[Scores], list[float]]:
        """The effects and the ceiling of each null version of a layer."""
        effects, ceilings = [], []
        for surrogate in found.surrogates:
            null = join.geometry(surrogate[layer])
            # In the units of the real layer: rescaled, a faint null would count as much as it.
            ratio = null.scale / geometry.scale
            effects.append({n: e * ratio for n, e in self.design.effects(null).items()})
            if len(null.self_cosines):
                ceilings.append(float(null.self_cosines.mean()))
        return effects, ceilings

    def _untrained(self, found: Representation, join: Join) -> dict[Key, list[Scores]]:
        if found.fresh is None:
            return {}
        identity = found.fresh, tuple(found.layers)
        if self._copies is None or self._copies[0] != identity:
            scores: dict[Key, list[Scores]] = {}
            for seed in range(1, learned.COPIES + 1):
                for layer, activations in found.fresh(seed).items():
                    if layer in found.layers:
                        for name, own in self.glance(join.geometry(activations)).items():
                            scores.setdefault((layer, name), []).append(own)
            self._copies = identity, scores
        return self._copies[1]


class Measurer:
    """Measures representations in turn, reusing the bench while the states stay the same."""

    def __init__(self, settings: AnalysisSettings) -> None:
        self._settings = settings
        self._bench: Bench | None = None
        self.notes: list[str] = []

    def __call__(self, found: Representation, space: StateSpace) -> dict[Key, Measurement]:
        join = Join(found, space, self._settings)
        bench = self.bench(space, join.states)
        self.notes += [*found.notes, *join.notes]
        measured = [m for layer in found.layers for m in bench.measure(found, join, layer)]
        return {(one.layer, one.relation): one for one in measured}

    def glance(self, found: Representation, space: StateSpace) -> dict[Key, Scores]:
        join = Join(found, space, self._settings)
        bench, glanced = self.bench(space, join.states), {}
        for layer, activations in found.layers.items():
            geometry = join.geometry(activations)
            for name, scores in bench.glance(geometry, self._settings.measures).items():
                if layer in space.relation(name).defined_by:
                    scores.pop("effect", None)
                glanced[layer, name] = scores
        return glanced

    def bench(self, space: StateSpace, states: Ints) -> Bench:
        latest = self._bench
        if latest and latest.space is space and np.array_equal(latest.states, states):
            return latest
        latest = self._bench = None  # a design can take gigabytes
        self._bench = Bench(space, states, self._settings)
        return self._bench


def _without_loud(join: Join, layer: Array, geometry: Geometry) -> tuple[Geometry, Ints, float]:
    """The layer less its loud units, its loud states, and the most variance that either holds."""
    columns, unit_share = loud_units(geometry)
    if len(columns):
        geometry = join.geometry(np.delete(layer.reshape(len(layer), -1), columns, axis=1))
    rows, state_share = loud_states(geometry)
    return geometry, rows, max(unit_share, state_share)
