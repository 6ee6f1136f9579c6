"""Relations against their controls, on any number of states: the mean of a fit in each panel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from symprobe.analysis.controls import controls_of
from symprobe.analysis.geometry.form import Forms
from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.repeats import Surrogate
from symprobe.analysis.geometry.similarity import RelatedPairs
from symprobe.analysis.model.design import Design, Part
from symprobe.analysis.model.estimate import Estimate, means, pool_parts
from symprobe.analysis.model.fit import LEAST_DEGREES, Fit
from symprobe.analysis.model.panels import deal
from symprobe.analysis.relation import Classes, Relation
from symprobe.analysis.space import StateSpace
from symprobe.analysis.verdict import BOUNDS
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.threads import in_threads

MOST_PANELS = 4  # what more could average away is by then less than the model's own error
PERMUTATIONS = 999
MOST_UNCHANGED = 0.02  # of the permutations. With more, none could make a result significant.


class Permutations:
    """They are the same for every replicate, so that what all of those share stays together.

    Labels move among states that agree in the controls, if that leaves enough ways, and finer
    classes move as a whole.

    Attributes:
        are_enough: Whether there are enough ways for a test.
    """

    def __init__(self, design: Design, relation: Relation, seed: int) -> None:
        own, count = Classes(relation.labels), len(relation.labels)
        blocks = design.finer_classes(relation) or Classes(np.arange(count))
        member = np.unique(blocks.of, return_index=True)[1]
        for strata in design.strata(relation).of[member], np.zeros(len(member), int):
            orders = _shuffled_within(strata, np.random.default_rng(seed))
            self._labels = np.vstack([own.of, own.of[member][orders][:, blocks.of]])
            first = np.unique(own.of, return_index=True)[1][own.of]  # of each state's class
            unchanged = (self._labels[1:] == self._labels[1:, first]).all(axis=1)
            self.are_enough = bool(np.mean(unchanged) <= MOST_UNCHANGED)
            if self.are_enough:
                break

    def scores(self, gram: Array) -> Floats | None:
        """The mean over related pairs for the true labels and then for each permutation, as z."""
        if not self.are_enough:
            return None
        apart = gram - np.diag(np.diagonal(gram))
        means = np.empty(len(self._labels))
        for number, labels in enumerate(self._labels):
            related = labels[:, None] == labels
            means[number] = np.vdot(apart, related) / max(related.sum() - len(labels), 1)
        return np.asarray((means - means.mean()) / (means.std() or 1.0))


def _shuffled_within(strata: Ints, rng: np.random.Generator) -> Ints:
    """(PERMUTATIONS, items). Orders in which each item stays in its stratum."""
    shuffled = np.argsort(strata + rng.random((PERMUTATIONS, len(strata))), axis=1)
    return np.asarray(shuffled[:, np.argsort(np.argsort(strata, kind="stable"))])


class Comparison:
    """All that can be prepared for a set of states before any layer is seen.

    Attributes:
        related: The pairs of each relation.
        forms: By relation, what names the form of a layer.
    """

    def __init__(self, space: StateSpace, settings: AnalysisSettings) -> None:
        self.space, self.relations = space, [*(settings.relations or space.relations)]
        self.controls, self._settings = controls_of(space), settings
        self.related = RelatedPairs(space)
        is_sampled = space.links is None and space.has_input
        self.forms = {
            name: Forms(classes, self.related.everyone, is_sampled)
            for name, classes in self.related.classes.items()
        }

    @cached_property
    def panels(self) -> list[Ints]:
        """The rows of the space in each panel that is fitted."""
        return deal(self.space, self._settings.panel_size, self._settings.seed)[:MOST_PANELS]

    @cached_property
    def designs(self) -> list[Design]:
        def design(rows: Ints) -> Design:
            return Design(self.space, self.controls, rows, self.relations, self._settings.without)

        return in_threads(design, self.panels)

    def controls_for(self, relation: str) -> list[str]:
        parts = self.designs[0].controls_for(self.space.relation(relation))
        return list(dict.fromkeys(part.name for part in parts))

    def leftover(self, relation: str) -> float:
        """How much of the relation the controls cannot imitate, from 0 to 1."""
        tests = [design.tests[relation] for design in self.designs if relation in design.tests]
        return float(np.mean([test.leftover for test in tests])) if tests else 0.0

    def is_identifiable(self, relation: str) -> bool:
        return self.leftover(relation) >= BOUNDS.least_leftover

    @cached_property
    def mimics(self) -> dict[str, list[str]]:
        """By relation, the controls that tie the very same states."""
        found = {}
        for name in self.relations:
            first, *others = (d.mimics(d.space.relation(name)) for d in self.designs)
            found[name] = [mimic for mimic in first if all(mimic in own for own in others)]
        return found

    def effects(self, layer: Sequence[Geometry]) -> dict[str, float]:
        """From its geometry in each panel, with no test or interval."""

        def in_panel(design: Design, geometry: Geometry) -> dict[str, float]:
            if (fit := _fitted(design, geometry)) is None:
                return {}
            return {name: fit.effect(design.tests[name]) for name in self._testable(design, fit)}

        return means(in_threads(in_panel, self.designs, layer))

    def divide(
        self, layer: Sequence[Geometry], surrogates: Sequence[Sequence[Surrogate]] = ()
    ) -> tuple[dict[str, Estimate], dict[Part, float]]:
        """From its geometry in some first panels: an estimate for each relation, and all shares."""
        panels = in_threads(self._divided, self.designs, layer, *surrogates)
        estimates = {
            name: pool_parts(found)
            for name in self.relations
            if (found := [own[name] for own, _ in panels if name in own])
        }
        return estimates, _agreeing(means([shares for _, shares in panels if shares]), estimates)

    def too_few_conditions(self) -> list[str]:
        """The relations whose labels cannot be permuted in enough ways."""
        return [
            name
            for name, own in self._permutations.items()
            if not own.are_enough and self.is_identifiable(name)
        ]

    def _divided(
        self, design: Design, geometry: Geometry, *surrogates: Surrogate
    ) -> tuple[dict[str, Estimate], dict[Part, float]]:
        if (fit := _fitted(design, geometry)) is None:
            return {}, {}
        estimates = {}
        for name in self._testable(design, fit):
            estimate = fit.estimate(design.tests[name], surrogates)
            if permutations := self._permutations.get(name):
                scores = permutations.scores(fit.unexplained(design.tests[name]))
                estimate = replace(estimate, evidence=estimate.evidence.on_fixed_states(scores))
            estimates[name] = estimate
        return estimates, dict.fromkeys(self._parts, 0.0) | fit.shares()

    def _testable(self, design: Design, fit: Fit) -> Iterator[str]:
        for name, test in design.tests.items():
            least = min(test.leftover, self.leftover(name))
            if least >= BOUNDS.least_leftover and fit.degrees >= LEAST_DEGREES:
                yield name

    @cached_property
    def _parts(self) -> list[Part]:
        return list(dict.fromkeys(part for design in self.designs for part in design.parts))

    @cached_property
    def _permutations(self) -> dict[str, Permutations]:
        """Only for conditions, and not for so many that they are dealt into panels."""
        if not self._settings.conditions or len(self.panels) > 1:
            return {}
        (design,), seed = self.designs, self._settings.seed
        return {
            name: Permutations(design, self.space.relation(name), seed) for name in design.tests
        }


def _fitted(design: Design, geometry: Geometry) -> Fit | None:
    return Fit(design, geometry) if geometry.n_units and len(design.parts) > 1 else None


def _agreeing(shares: Mapping[Part, float], estimates: Mapping[str, Estimate]) -> dict[Part, float]:
    """Each relation gets its effect, and the other parts divide what is left.

    The two differ where a relation is not controlled for all else, as `policy` is not for the
    action values. Two relations that are not controlled for each other can overlap, and shrink.
    """
    own = {Part(name, "relation"): estimate.effect for name, estimate in estimates.items()}
    others = {part: share for part, share in shares.items() if part not in own}
    scale = max(1 - sum(own.values()), 0.0) / (sum(others.values()) or 1.0)
    found = own | {part: share * scale for part, share in others.items()}
    total = sum(found.values())
    return {part: share / total for part, share in found.items()} if total else {}
