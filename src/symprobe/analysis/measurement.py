"""A representation, measured layer by layer on a set of states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from symprobe.analysis.geometry.form import Form, rigidity
from symprobe.analysis.geometry.gram import Geometry, loud_states, loud_units
from symprobe.analysis.geometry.measures import FurtherMeasures
from symprobe.analysis.geometry.repeats import Reliability, Surrogate, reliability
from symprobe.analysis.join import MIN_STATES, Join
from symprobe.analysis.learned import COPIES, SymmetryScores, against_copies
from symprobe.analysis.model.comparison import Comparison
from symprobe.analysis.model.design import MANY_CLASSES, Part
from symprobe.analysis.model.estimate import Estimate
from symprobe.analysis.relation import classes_of
from symprobe.analysis.representation import UNTRAINED_STEP, Key, Representation
from symprobe.analysis.space import StateSpace
from symprobe.analysis.verdict import BOUNDS, NO_VERDICT
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError, listing

Scores: TypeAlias = dict[str, float]
MOSTLY_OFFSETS = 0.7
UNTRAINED_PANELS = 2  # the untrained network is only a yardstick
KEPT_COMPARISONS = 2  # one for all states, and one without a layer's loud ones


@dataclass(frozen=True, eq=False)
class Measurement:
    """What is known of one relation in one layer.

    Attributes:
        measures: By name: the similarity, its baseline and, where a null was drawn, its top.
        details: Further columns for the findings.
        judged: Whether it gets a verdict. Not so if the labels were read from this very layer.
        controlled: Whether enough is known about the states for an effect to count.
        likeness: The similarity less its baseline, without loud units and states.
        shares: The whole layer's.
        mimics: The controls that tie the very states that the relation relates.
        learned: None where there are no untrained copies to compare with.
        p_adjusted, verdict: Set once it is judged, with the others of its snapshot.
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
    p_adjusted: float = np.nan
    verdict: str = NO_VERDICT

    @property
    def is_reliable(self) -> bool:
        """Also where nothing was measured twice."""
        return self.reliability is None or self.reliability.above_chance


class JoinedLayer:
    """One layer's activations, matched to the states of a comparison.

    Args:
        width: How many units vary, if the activations are only points with the layer's geometry.
    """

    def __init__(
        self, activations: Array, join: Join, comparison: Comparison, width: int | None = None
    ) -> None:
        self.activations, self.join, self.comparison = activations, join, comparison
        self.geometry, self.width = join.geometry(activations), width
        if width and self.geometry.n_units:
            self.geometry.n_units = width

    @cached_property
    def in_panels(self) -> list[Geometry]:
        if len(self.comparison.panels) == 1:
            return [self.geometry]
        if self.join.has_repeats:
            return [join.geometry(self.activations, self.geometry.scale) for join in self._joins]
        return [self.geometry.part(rows) for rows in self.comparison.panels]

    def surrogate(self, activations: Array, without: Ints) -> list[Surrogate]:
        """In each panel: a null version of this layer, on its scale and `without` these units."""
        kept = np.delete(activations, without, axis=1) if len(without) else activations
        geometries = (join.geometry(kept, self.geometry.scale) for join in self._joins)
        return [Surrogate(own.gram, own.self_cosines) for own in geometries]

    @cached_property
    def similarities(self) -> dict[str, tuple[float, float]]:
        """By relation, the paper's measure and its baseline."""
        if not self.geometry.n_units:
            return {}
        baseline = self.comparison.related.baseline(self.geometry)
        found = self.comparison.related.similarities(self.geometry)
        return {name: (similarity, baseline) for name, similarity in found.items()}

    def likeness(self, relation: str) -> float:
        similarity, baseline = self.similarities.get(relation, (np.nan, np.nan))
        return similarity - baseline

    def rigidity(self, relation: str) -> float:
        """The mean over the panels. NaN unless a group is behind the relation."""
        if not (own := self.comparison.space.relation(relation)).maps:
            return np.nan
        panels = zip(self.in_panels, self.comparison.panels, strict=True)
        scores = [rigidity(geometry.gram, own.take(rows).maps) for geometry, rows in panels]
        known = [score for score in scores if not np.isnan(score)]
        return float(np.mean(known)) if known else np.nan

    @cached_property
    def _joins(self) -> list[Join]:
        return [self.join.restricted(rows) for rows in self.comparison.panels]


class Measurer:
    """It keeps what it prepared for as long as the states stay the same."""

    def __init__(self, settings: AnalysisSettings) -> None:
        self._settings = settings
        self._comparisons: dict[tuple[StateSpace, bytes, bytes], Comparison] = {}
        self.notes: list[str] = []

    def __call__(
        self, found: Representation, space: StateSpace, judged: bool = True
    ) -> dict[Key, Measurement]:
        """Unless it is to be `judged`, it gets only the measures, at a fraction of the cost."""
        join = self._joined(found, space)
        self.notes += [*found.notes, *join.notes]
        further = FurtherMeasures(space, join, self._settings.seed)
        comparison = self.comparison(space, join)
        measured: dict[Key, Measurement] = {}
        scores: dict[Key, SymmetryScores] = {}
        for name, activations in found.layers.items():
            layer = JoinedLayer(activations, join, comparison, found.widths.get(name))
            own = self._described(found, name, layer, further)
            if judged:
                own, symmetries = self._judged(found, name, layer, space, own)
                scores |= symmetries
            measured |= {(name, one.relation): one for one in own}
        if found.fresh is not None:
            fresh = found.fresh
            copies = (fresh(seed) for seed in range(1, COPIES + 1))
            learned = against_copies(scores, copies, lambda own: JoinedLayer(own, join, comparison))
            measured |= {key: replace(measured[key], learned=own) for key, own in learned.items()}
        return measured

    def glance(self, found: Representation, space: StateSpace) -> dict[Key, Scores]:
        """The measures and the effects, with no interval or verdict."""
        join, glanced = self._joined(found, space), {}
        further = FurtherMeasures(space, join, self._settings.seed)
        comparison = self.comparison(space, join)
        for name, activations in found.layers.items():
            layer = JoinedLayer(activations, join, comparison, found.widths.get(name))
            quiet = self._quiet(layer, space)[0]
            effects = quiet.comparison.effects(quiet.in_panels)
            for one in self._described(found, name, layer, further):
                scores = {kind: own[0] for kind, own in one.measures.items() if kind != "cosine"}
                if "cosine" in one.measures:
                    scores["similarity"], scores["baseline"] = one.measures["cosine"]
                relation = space.relation(one.relation)
                if one.relation in effects and name not in relation.defined_by:
                    scores["effect"] = effects[one.relation]
                if relation.maps and scores:
                    scores["rigidity"] = quiet.rigidity(one.relation)
                glanced[name, one.relation] = scores
        return glanced

    def comparison(self, space: StateSpace, join: Join) -> Comparison:
        trials = join.only_trials
        key = space, join.states.tobytes(), b"" if trials is None else trials.tobytes()
        kept = self._comparisons.pop(key, None) or Comparison(
            replace(space.take(join.states), only_trials=trials), self._settings
        )
        latest = [*self._comparisons.items(), (key, kept)]
        self._comparisons = dict(latest[-KEPT_COMPARISONS:])
        return kept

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
        self, found: Representation, name: str, layer: JoinedLayer, further: FurtherMeasures
    ) -> list[Measurement]:
        """All that needs no controls."""
        geometry, relations = layer.geometry, layer.comparison.relations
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
        between = layer.comparison.related.variance_shares(geometry) if geometry.n_units else {}
        return [
            Measurement(name, r, measures.get(r, {}), details | between.get(r, {}))
            for r in relations
        ]

    def _judged(
        self,
        found: Representation,
        name: str,
        whole: JoinedLayer,
        space: StateSpace,
        described: Sequence[Measurement],
    ) -> tuple[list[Measurement], dict[Key, SymmetryScores]]:
        """With the fit; and the scores that untrained copies can be compared with."""
        layer, units, loud_share = self._quiet(whole, space)
        geometry, comparison = layer.geometry, layer.comparison
        nulls = [layer.surrogate(own[name], units) for own in found.surrogates]
        repeats = reliability(geometry, nulls)
        panels = UNTRAINED_PANELS if found.step == UNTRAINED_STEP else None
        estimates, shares = comparison.divide(layer.in_panels[:panels], nulls)
        has_shape = geometry.n_units > 0 and (repeats is None or repeats.above_chance)
        self._note_design(found, layer)
        judged, symmetries = [], {}
        for one in described:
            relation = comparison.space.relation(one.relation)
            likeness = layer.likeness(one.relation)
            is_judged, form = name not in relation.defined_by, Form()
            if has_shape and is_judged:
                symmetry = SymmetryScores(likeness, layer.rigidity(relation.name))
                form = comparison.forms[relation.name](geometry, symmetry.rigidity)
                # Copies would have other labels of their own, so they say nothing about these.
                if not relation.defined_by and relation.name in layer.similarities:
                    symmetries[name, relation.name] = symmetry
            estimate = estimates.get(relation.name) if is_judged else None
            is_only_in_loud = whole.likeness(relation.name) >= BOUNDS.alike > likeness
            if estimate and len(units) > 1 and is_only_in_loud:
                # They are too few to test, but cannot be ruled out.
                estimate = replace(estimate, above=max(estimate.above, loud_share))
            one = replace(
                one,
                details={**one.details, "loud_share": loud_share},
                judged=is_judged,
                controlled=self._settings.conditions or space.layout_known,
                likeness=likeness / _ceiling(geometry),
                estimate=estimate,
                shares=shares if has_shape else {},
                controls=comparison.controls_for(relation.name),
                mimics=comparison.mimics[relation.name],
                form=form,
                reliability=repeats if geometry.n_units else None,
            )
            judged.append(one)
        return judged, symmetries

    def _quiet(self, layer: JoinedLayer, space: StateSpace) -> tuple[JoinedLayer, Ints, float]:
        """The layer without its loud units and states, those units, and the most either held."""
        units, unit_share = loud_units(layer.geometry)
        if len(units):
            rest = np.delete(layer.activations.reshape(len(layer.activations), -1), units, axis=1)
            layer = JoinedLayer(rest, layer.join, layer.comparison, layer.width)
        states, state_share = loud_states(layer.geometry)
        is_loud = np.isin(np.arange(len(layer.geometry)), states)
        for relation in layer.comparison.space.tested if len(states) else ():
            classes = classes_of(relation.labels)
            with_classmates = np.isin(classes, classes[states])
            if relation.maps:  # a whole orbit goes, so that a group still acts
                is_loud |= with_classmates
            elif with_classmates.sum() == len(states) > 1 and classes.max() < MANY_CLASSES:
                return layer, units, unit_share  # one of a few classes is no outlier, but the code
        if len(states) and np.count_nonzero(~is_loud) >= MIN_STATES:
            join = layer.join.restricted(np.flatnonzero(~is_loud))
            layer = JoinedLayer(layer.activations, join, self.comparison(space, join), layer.width)
        return layer, units, max(unit_share, state_share)

    def _note_design(self, found: Representation, layer: JoinedLayer) -> None:
        for relation in layer.comparison.too_few_conditions():
            self.notes.append(
                f"There are too few conditions to permute the labels of {relation!r}, so its "
                "verdict is about these conditions alone. Add conditions to generalise from them."
            )
        if not found.surrogates and layer.geometry.offset_share > MOSTLY_OFFSETS:
            self.notes.append(
                f"{found.source} differs mostly from run to run, and its runs hold different "
                "states. Remove each run's baseline, as by z-scoring each unit within each run."
            )


def _ceiling(geometry: Geometry) -> float:
    """Noise takes its share, so even states with the same code reach only this similarity."""
    cosines = geometry.self_cosines
    return float(np.clip(cosines.mean(), 1e-3, 1)) if len(cosines) else 1.0
