"""A representation, measured layer by layer on a set of states."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from symprobe.analysis import learned
from symprobe.analysis.geometry.form import Form, Forms, rigidity
from symprobe.analysis.geometry.gram import Geometry, loud_states, loud_units
from symprobe.analysis.geometry.measures import FurtherMeasures
from symprobe.analysis.geometry.repeats import Reliability, reliability
from symprobe.analysis.geometry.similarity import RelatedPairs
from symprobe.analysis.join import MIN_STATES, Join
from symprobe.analysis.model.comparison import Comparison
from symprobe.analysis.model.design import MANY_CLASSES, Part
from symprobe.analysis.model.estimate import Estimate
from symprobe.analysis.relation import classes_of
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.analysis.verdict import BOUNDS
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError, listing

Key: TypeAlias = tuple[str, str]
"""A layer and a relation."""
Scores: TypeAlias = dict[str, float]
MOSTLY_OFFSETS = 0.7
KEPT_BENCHES = 2  # one for all states, and one without a layer's loud ones


@dataclass(frozen=True, eq=False)
class Measurement:
    """What is known of one relation in one layer, before it is judged.

    Attributes:
        measures: By name: the similarity, its baseline and, where a null was drawn, its top.
        details: Further columns for the findings.
        judged: Whether it gets a verdict. Not so if the labels were read from this very layer.
        controlled: Whether enough is known about the states for an effect to count.
        likeness: The similarity less its baseline, without loud units and states.
        shares: The whole layer's.
        mimics: The controls that tie the very states that the relation relates.
        learned: None where there are no untrained copies to compare with.
    """

    layer: str
    relation: str
    measures: Mapping[str, tuple[float, ...]]
    details: Mapping[str, float]
    judged: bool = False
    controlled: bool = True
    likeness: float = np.nan
    estimate: Estimate | None = None
    shares: Mapping[Part, float] = field(default_factory=dict)
    controls: Sequence[str] = ()
    mimics: Sequence[str] = ()
    form: Form = field(default_factory=Form)
    reliability: Reliability | None = None
    learned: bool | None = None

    @property
    def is_reliable(self) -> bool:
        """Also where nothing was measured twice."""
        return self.reliability is None or self.reliability.above_chance


class Bench:
    """All that can be prepared for the states of a join before any layer is seen."""

    def __init__(self, space: StateSpace, join: Join, settings: AnalysisSettings) -> None:
        self.whole, self.states, self._settings = space, join.states, settings
        self.space = replace(space.take(join.states), only_trials=join.only_trials)
        self.related = RelatedPairs(self.space)
        is_sampled = space.links is None and space.has_input
        self.forms = {r.name: Forms(r.labels, is_sampled) for r in self.space.tested}

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.space, self._settings)

    def suits(self, space: StateSpace, join: Join) -> bool:
        if self.whole is not space or not np.array_equal(self.states, join.states):
            return False
        ours, theirs = self.space.only_trials, join.only_trials
        return ours is theirs if ours is None or theirs is None else np.array_equal(ours, theirs)

    def rigidity(self, relation: str, layer: Sequence[Geometry]) -> float:
        """From the layer's geometry in each panel."""
        own = self.space.relation(relation)
        scores = [
            rigidity(geometry.gram, own.take(rows).maps)
            for geometry, rows in zip(
                layer if own.maps else (), self.comparison.panels, strict=False
            )
        ]
        known = [score for score in scores if not np.isnan(score)]
        return float(np.mean(known)) if known else np.nan


class Layer:
    """One layer's activations, matched to the states of a bench."""

    def __init__(self, activations: Array, join: Join, bench: Bench) -> None:
        self.activations, self.join, self.bench = activations, join, bench
        self.geometry = join.geometry(activations)

    @cached_property
    def in_panels(self) -> list[Geometry]:
        if len(self.bench.comparison.panels) == 1:
            return [self.geometry]
        return self.like(self.activations)

    def like(self, activations: Array) -> list[Geometry]:
        """The geometry in each panel of activations with the same rows, on this layer's scale."""
        return [
            self.join.restricted(rows).geometry(activations, self.geometry.scale)
            for rows in self.bench.comparison.panels
        ]

    @cached_property
    def similarities(self) -> dict[str, tuple[float, float]]:
        """By relation, the paper's measure and its baseline."""
        if not self.geometry.n_units:
            return {}
        baseline = self.bench.related.baseline(self.geometry)
        found = self.bench.related.similarities(self.geometry)
        return {name: (similarity, baseline) for name, similarity in found.items()}

    def likeness(self, relation: str) -> float:
        similarity, baseline = self.similarities.get(relation, (np.nan, np.nan))
        return similarity - baseline

    def symmetry(self, relation: str) -> learned.Symmetry:
        return learned.Symmetry(
            self.likeness(relation), self.bench.rigidity(relation, self.in_panels)
        )


class Measurer:
    """It keeps what it prepared for as long as the states stay the same."""

    def __init__(self, settings: AnalysisSettings) -> None:
        self._settings = settings
        self._benches: list[Bench] = []
        # Agents of one kind share their untrained copies.
        self._copies: tuple[object, dict[Key, list[learned.Symmetry]]] = None, {}
        self.notes: list[str] = []

    def __call__(
        self, found: Representation, space: StateSpace, judged: bool = True
    ) -> dict[Key, Measurement]:
        """Unless it is to be `judged`, it gets only the measures, at a fraction of the cost."""
        join, measured = self._joined(found, space), {}
        self.notes += [*found.notes, *join.notes]
        further = FurtherMeasures(space, join, self._settings.seed)
        for name, activations in found.layers.items():
            layer = Layer(activations, join, self.bench(space, join))
            described = self._described(found, name, layer, further)
            for one in self._judged(found, name, layer, described) if judged else described:
                measured[name, one.relation] = one
        return measured

    def glance(self, found: Representation, space: StateSpace) -> dict[Key, Scores]:
        """The measures and the effects, with no interval or verdict."""
        join, glanced = self._joined(found, space), {}
        further = FurtherMeasures(space, join, self._settings.seed)
        for name, activations in found.layers.items():
            layer = Layer(activations, join, self.bench(space, join))
            quiet = self._quiet(layer)[0]
            effects = quiet.bench.comparison.effects(quiet.in_panels)
            for one in self._described(found, name, layer, further):
                scores = {kind: own[0] for kind, own in one.measures.items()}
                if "cosine" in scores:
                    scores |= {
                        "similarity": scores.pop("cosine"),
                        "baseline": one.measures["cosine"][1],
                    }
                relation = space.relation(one.relation)
                if one.relation in effects and name not in relation.defined_by:
                    scores["effect"] = effects[one.relation]
                if relation.maps and scores:
                    scores["rigidity"] = quiet.symmetry(one.relation).rigidity
                glanced[name, one.relation] = scores
        return glanced

    def bench(self, space: StateSpace, join: Join) -> Bench:
        kept = next((bench for bench in self._benches if bench.suits(space, join)), None)
        others = [bench for bench in self._benches if bench is not kept]
        self._benches = [kept or Bench(space, join, self._settings), *others][:KEPT_BENCHES]
        return self._benches[0]

    def _joined(self, found: Representation, space: StateSpace) -> Join:
        if not space.relations:
            raise SymprobeError("There is no relation to test. Add a column of labels to --states.")
        if unknown := set(self._settings.relations) - set(space.relations):
            raise SymprobeError(
                f"There is no relation {listing(unknown)}. "
                f"Choose from {listing(space.relations, 30)}."
            )
        return Join(found, space, self._settings)

    def _described(
        self, found: Representation, name: str, layer: Layer, further: FurtherMeasures
    ) -> list[Measurement]:
        """All that needs no controls."""
        geometry, relations = (
            layer.geometry,
            self._settings.relations or layer.bench.space.relations,
        )
        measures: dict[str, dict[str, tuple[float, ...]]] = {
            r: {"cosine": own} for r, own in layer.similarities.items() if r in relations
        }
        for kind in self._settings.measures:
            if kind != "cosine" and measures:
                for relation, scores in further(kind, layer.activations, list(measures)).items():
                    measures[relation][kind] = scores
        cosines = geometry.self_cosines
        details = {
            "units": geometry.n_units,
            "states": len(geometry),
            "ceiling": float(cosines.mean()) if len(cosines) else np.nan,
            **found.details,
        }
        between = layer.bench.related.variance_shares(geometry) if geometry.n_units else {}
        return [
            Measurement(name, r, measures.get(r, {}), details | between.get(r, {}))
            for r in relations
        ]

    def _judged(
        self, found: Representation, name: str, whole: Layer, described: Sequence[Measurement]
    ) -> Iterator[Measurement]:
        layer, units, loud_share = self._quiet(whole)
        bench, geometry, comparison = layer.bench, layer.geometry, layer.bench.comparison
        nulls = [np.delete(own[name], units, axis=1) for own in found.surrogates]
        null_ceilings = [whole.join.geometry(null).self_cosines for null in nulls]
        repeats = reliability(geometry, [own.mean() for own in null_ceilings if len(own)])
        estimates, shares = comparison.divide(layer.in_panels, [layer.like(null) for null in nulls])
        has_shape = geometry.n_units > 0 and (repeats is None or repeats.above_chance)
        self._note_conditions(comparison)
        if not found.surrogates and geometry.offset_share > MOSTLY_OFFSETS:
            self.notes.append(
                f"{found.source} differs mostly from run to run, and its runs hold different "
                "states. Remove each run's baseline, as by z-scoring each unit within each run."
            )
        for one in described:
            relation = bench.space.relation(one.relation)
            is_judged, form, is_learned = name not in relation.defined_by, Form(), None
            if has_shape and is_judged:
                symmetry = layer.symmetry(relation.name)
                form = bench.forms[relation.name](geometry, symmetry.rigidity)
                # Copies would have other labels of their own, so they say nothing about these.
                if not relation.defined_by and (
                    copies := self._untrained(found, whole).get((name, relation.name))
                ):
                    is_learned = learned.exceeds(symmetry, copies)
            estimate = estimates.get(relation.name) if is_judged else None
            is_only_in_loud = (
                whole.likeness(relation.name) >= BOUNDS.alike > layer.likeness(relation.name)
            )
            if (
                estimate and len(units) > 1 and is_only_in_loud
            ):  # too few to test, but not ruled out
                estimate = replace(estimate, above=max(estimate.above, loud_share))
            yield replace(
                one,
                details={**one.details, "loud_share": loud_share},
                judged=is_judged,
                controlled=self._settings.conditions or bench.space.layout_known,
                likeness=layer.likeness(relation.name) / _ceiling(geometry),
                estimate=estimate,
                shares=shares if has_shape else {},
                controls=comparison.controls_for(relation.name),
                mimics=comparison.mimics[relation.name],
                form=form,
                reliability=repeats if geometry.n_units else None,
                learned=is_learned,
            )

    def _quiet(self, layer: Layer) -> tuple[Layer, Ints, float]:
        """The layer without its loud units and states, those units, and the most either held."""
        units, unit_share = loud_units(layer.geometry)
        if len(units):
            rest = np.delete(layer.activations.reshape(len(layer.activations), -1), units, axis=1)
            layer = Layer(rest, layer.join, layer.bench)
        states, state_share = loud_states(layer.geometry)
        is_loud = np.isin(np.arange(len(layer.geometry)), states)
        for relation in layer.bench.space.tested if len(states) else ():
            classes = classes_of(relation.labels)
            with_classmates = np.isin(classes, classes[states])
            if relation.maps:  # a whole orbit goes, so that a group still acts
                is_loud |= with_classmates
            elif with_classmates.sum() == len(states) > 1 and classes.max() < MANY_CLASSES:
                return layer, units, unit_share  # one of a few classes is no outlier, but the code
        if len(states) and np.count_nonzero(~is_loud) >= MIN_STATES:
            join = layer.join.restricted(np.flatnonzero(~is_loud))
            layer = Layer(layer.activations, join, self.bench(layer.bench.whole, join))
        return layer, units, max(unit_share, state_share)

    def _untrained(self, found: Representation, like: Layer) -> dict[Key, list[learned.Symmetry]]:
        identity = found.fresh, tuple(found.layers), like.bench
        if found.fresh is not None and self._copies[0] != identity:
            copies: dict[Key, list[learned.Symmetry]] = {}
            for seed in range(1, learned.COPIES + 1):
                for name, activations in found.fresh(seed).items():
                    if name in found.layers:
                        layer = Layer(activations, like.join, like.bench)
                        for relation in layer.similarities:
                            copies.setdefault((name, relation), []).append(layer.symmetry(relation))
            self._copies = identity, copies
        return {} if found.fresh is None else self._copies[1]

    def _note_conditions(self, comparison: Comparison) -> None:
        for relation in comparison.too_few_conditions():
            self.notes.append(
                f"There are too few conditions to permute the labels of {relation!r}, so its "
                "verdict is about these conditions alone."
            )


def _ceiling(geometry: Geometry) -> float:
    """Noise takes its share, so even states with the same code reach only this similarity."""
    cosines = geometry.self_cosines
    return float(np.clip(cosines.mean(), 1e-3, 1)) if len(cosines) else 1.0
