"""A representation, measured layer by layer on a set of states."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from symprobe.analysis import learned
from symprobe.analysis.comparison import Comparison, Layer
from symprobe.analysis.form import Form
from symprobe.analysis.forms import Forms
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.join import Join
from symprobe.analysis.loudness import DOMINATED, loud_states, loud_units
from symprobe.analysis.measurement import Key, Measurement, Scores
from symprobe.analysis.measures import FurtherMeasures
from symprobe.analysis.reliability import reliability
from symprobe.analysis.representation import Representation
from symprobe.analysis.similarity import RelatedPairs
from symprobe.analysis.space import StateSpace
from symprobe.settings.analysis import AnalysisSettings, Measure
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.types import Array, Ints


class Bench:
    """All that can be prepared for some `states` of a space before any layer is seen."""

    def __init__(
        self,
        space: StateSpace,
        states: Ints,
        settings: AnalysisSettings,
        only_trials: Ints | None = None,
    ) -> None:
        if not space.relations:
            raise SymprobeError("There is no relation to test. Add a column of labels to --states.")
        if unknown := set(settings.relations) - set(space.relations):
            raise SymprobeError(
                f"There is no relation {listing(unknown)}. "
                f"Choose from {listing(space.relations, 30)}."
            )
        self.space, self.states, self.settings = space, states, settings
        self.analysed = replace(space.take(states), only_trials=only_trials)
        self.comparison = Comparison(self.analysed, settings)
        self.related = RelatedPairs(self.analysed)
        self.forms = {
            name: Forms(self.comparison, self.analysed.relation(name))
            for name in self.comparison.relations
        }
        # Agents of one kind share their untrained copies.
        self.copies: tuple[object, dict[Key, list[Scores]]] | None = None

    def suits(self, space: StateSpace, join: Join) -> bool:
        if self.space is not space or not np.array_equal(self.states, join.states):
            return False
        ours, theirs = self.analysed.only_trials, join.only_trials
        if ours is None or theirs is None:
            return ours is theirs
        return np.array_equal(ours, theirs)


class Sitting:
    """One representation on a bench."""

    def __init__(self, bench: Bench, found: Representation, join: Join) -> None:
        self._bench, self._found, self._join = bench, found, join
        self._comparison = bench.comparison
        self._joins = [join.restricted(rows) for rows in bench.comparison.panels]
        self._further = FurtherMeasures(bench.space, join, bench.settings.seed)
        self._nulls: dict[str, tuple[list[Scores], list[float]]] = {}

    def measure(self, relations: Sequence[str] = ()) -> dict[Key, Measurement]:
        """The panels' designs may be too large to keep, so one pass over them serves all layers."""
        relations = relations or self._comparison.relations
        layers: dict[tuple[str, bool], Layer] = {}  # by name, and whether loud units are left out
        described: list[Measurement] = []
        for name, activations in self._found.layers.items():
            geometry = self._join.geometry(activations)
            quiet, rest, loud_rows, loud_share = self._without_loud(activations, geometry)
            quiet_layer = Layer(self._joins, rest, quiet)
            self._nulls[name] = self._surrogates(name)
            if geometry.n_units:
                layers[name, False] = Layer(self._joins, activations, geometry)
            if loud_share > DOMINATED and not len(loud_rows):
                layers[name, True] = quiet_layer
            forms = {r: self._bench.forms[r](quiet, quiet_layer, loud_rows) for r in relations}
            described += self._describe(name, geometry, forms, loud_share)

        estimates, measured = self._comparison.estimates(layers, relations), {}
        for one in described:
            estimate = None if one.circular else estimates.get(((one.layer, False), one.relation))
            if estimate and (null_effects := self._nulls[one.layer][0]):
                # In the units of the real layer: rescaled, a faint null would count as much as it.
                unscaled = np.array([null[one.relation] for null in null_effects])
                estimate = estimate.against(unscaled / layers[one.layer, False].scale)
            measured[one.layer, one.relation] = replace(
                one,
                estimate=estimate,
                quiet_estimate=estimates.get(((one.layer, True), one.relation)),
                controls=tuple(self._comparison.outlines[one.relation].controls),
            )
        return measured

    def glance(self, activations: Array, measures: Sequence[Measure] = ()) -> dict[str, Scores]:
        """By relation, a layer's measures and its effect, without intervals, forms or verdicts."""
        geometry = self._join.geometry(activations)
        return self._glance(activations, geometry, measures)

    def screen(self, name: str) -> tuple[dict[str, Scores], list[str]]:
        """A glance at a layer, and the relations whose states coincide in it."""
        activations = self._found.layers[name]
        geometry = self._join.geometry(activations)
        quiet, _, loud_rows, _ = self._without_loud(activations, geometry)
        forms = self._bench.forms
        coinciding = [relation for relation in forms if forms[relation].coincide(quiet, loud_rows)]
        return self._glance(activations, geometry), coinciding

    def _glance(
        self, activations: Array, geometry: Geometry, measures: Sequence[Measure] = ()
    ) -> dict[str, Scores]:
        scores: dict[str, Scores] = {name: {} for name in self._comparison.relations}
        if geometry.n_units == 0:
            return scores
        layer = Layer(self._joins, activations, geometry)
        measured = self._measures(activations, geometry, measures)
        effects = self._comparison.effects(layer)
        for name, own in scores.items():
            for kind, (score, baseline) in measured.get(name, {}).items():
                if kind == "cosine":
                    own |= {"similarity": score, "baseline": baseline}
                else:
                    own[kind] = score
            if name in effects:
                own["effect"] = effects[name]
            if self._bench.analysed.relation(name).maps:
                own["rigidity"] = self._bench.forms[name].rigidity(layer)
        return scores

    def _describe(
        self, name: str, geometry: Geometry, forms: Mapping[str, Form], loud_share: float
    ) -> Iterator[Measurement]:
        """All but what needs the pass over the panels."""
        bench, activations, varies = self._bench, self._found.layers[name], geometry.n_units > 0
        measures = self._measures(activations, geometry, bench.settings.measures) if varies else {}
        shares = bench.related.variance_shares(geometry) if varies else {}
        repeats = reliability(geometry, self._nulls[name][1]) if varies else None
        has_shape = varies and (repeats is None or repeats.above_chance)
        cosines = geometry.self_cosines
        details = {
            "units": geometry.n_units,
            "states": len(geometry),
            "ceiling": float(cosines.mean()) if len(cosines) else np.nan,
        }
        untrained = self._untrained() if varies else {}
        trained = self._glance(activations, geometry) if untrained else {}
        for relation in map(bench.analysed.relation, forms):
            form = forms[relation.name] if has_shape else Form()
            is_learned = None
            # The copies would have other labels of their own, so those say nothing about them.
            if any(copies := untrained.get((name, relation.name), [])) and not relation.defined_by:
                is_learned = learned.exceeds(
                    trained[relation.name], copies, form.name == "equivariant"
                )
            circular = name in relation.defined_by
            yield Measurement(
                name,
                relation.name,
                measures.get(relation.name, {}),
                form=Form() if circular else form,
                controlled=bench.settings.conditions or bench.analysed.layout_known,
                circular=circular,
                loud_share=loud_share,
                reliability=repeats,
                learned=is_learned,
                details={**details, **shares.get(relation.name, {}), **self._found.details},
            )

    def _measures(
        self, activations: Array, geometry: Geometry, names: Sequence[Measure]
    ) -> dict[str, dict[str, tuple[float, float]]]:
        """By relation and measure, (similarity, baseline)."""
        related = self._bench.related
        baseline = related.baseline(geometry)
        found = {
            r: {"cosine": (own, baseline)} for r, own in related.similarities(geometry).items()
        }
        relations = [relation for relation in self._comparison.relations if relation in found]
        for name in (name for name in names if name != "cosine"):
            for relation, scores in self._further(name, activations, relations).items():
                found[relation][name] = scores
        return found

    def _without_loud(
        self, activations: Array, geometry: Geometry
    ) -> tuple[Geometry, Array, Ints, float]:
        """The layer less its loud units, its loud states, and the most variance either holds."""
        columns, unit_share = loud_units(geometry)
        if len(columns):
            activations = np.delete(activations.reshape(len(activations), -1), columns, axis=1)
            geometry = self._join.geometry(activations)
        rows, state_share = loud_states(geometry)
        return geometry, activations, rows, max(unit_share, state_share)

    def _surrogates(self, name: str) -> tuple[list[Scores], list[float]]:
        """The unscaled effects and the ceiling of each null version of a layer."""
        effects, ceilings = [], []
        for surrogate in self._found.surrogates:
            null = self._join.geometry(surrogate[name])
            scaled = self._comparison.effects(Layer(self._joins, surrogate[name], null))
            effects.append({relation: effect * null.scale for relation, effect in scaled.items()})
            if len(null.self_cosines):
                ceilings.append(float(null.self_cosines.mean()))
        return effects, ceilings

    def _untrained(self) -> dict[Key, list[Scores]]:
        bench, found = self._bench, self._found
        if found.fresh is None:
            return {}
        identity = found.fresh, tuple(found.layers)
        if bench.copies is None or bench.copies[0] != identity:
            scores: dict[Key, list[Scores]] = {}
            for seed in range(1, learned.COPIES + 1):
                for layer, activations in found.fresh(seed).items():
                    if layer in found.layers:
                        for name, own in self.glance(activations).items():
                            scores.setdefault((layer, name), []).append(own)
            bench.copies = identity, scores
        return bench.copies[1]
