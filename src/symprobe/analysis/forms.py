"""The form of a whole layer. Its numbers are of all states, and the leading panels name it."""

from collections import Counter
from functools import cached_property

import numpy as np

from symprobe.analysis.classes import Classes
from symprobe.analysis.closeness import Closeness
from symprobe.analysis.comparison import Comparison, Layer
from symprobe.analysis.equivariance import EQUIVARIANT, quiet_rigidity
from symprobe.analysis.form import APART, COINCIDE, Form, FormTest, majority
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.relation import Relation
from symprobe.support.types import Ints

NO_STATES = np.empty(0, np.int64)


class Forms:
    """For one relation. `loud` always holds the states that are left out."""

    def __init__(self, comparison: Comparison, relation: Relation) -> None:
        self._comparison, self._relation = comparison, relation
        self._closeness = Closeness(Classes(relation.labels))

    def __call__(self, whole: Geometry, layer: Layer, loud: Ints) -> Form:
        within, typical = self._closeness.mean_distances(whole, loud)
        # Cross-validated distances of a layer with no signal can be negative.
        if np.isnan(within) or not typical > 0:
            return Form()
        numbers = {
            "coincidence": 1 - within / typical,
            "separation": self._closeness.separation(whole, loud, typical),
        }
        if self._relation.maps:
            numbers["rigidity"] = self.rigidity(layer, loud)
        if numbers["coincidence"] < COINCIDE:
            rigid = numbers.get("rigidity", 0) >= EQUIVARIANT
            return Form("equivariant" if rigid else "", numbers=numbers)

        named = [
            test(layer.in_panel(panel).gram, self._comparison.positions(panel, loud), typical)
            for panel, test in self._tests.items()
        ]
        name = majority([form.name for form in named])
        # A panel holds a class's neighbours, but not each distant class that it is merged with.
        if name == "invariant" and numbers["separation"] < APART:
            name = "coarser"
        follows = majority([form.follows for form in named])
        return Form(name, follows, next(iter(self.mimics), ""), numbers)

    def coincide(self, whole: Geometry, loud: Ints) -> bool:
        within, typical = self._closeness.mean_distances(whole, loud)
        return within <= (1 - COINCIDE) * typical

    def rigidity(self, layer: Layer, loud: Ints = NO_STATES) -> float:
        comparison = self._comparison
        scores = [
            quiet_rigidity(layer.in_panel(panel).gram, relation, comparison.positions(panel, loud))
            for panel, relation in self._in_panels.items()
        ]
        known = [score for score in scores if not np.isnan(score)]
        return float(np.mean(known)) if known else np.nan

    @cached_property
    def mimics(self) -> list[str]:
        """The rivals that tell the classes apart just as well as the relation does."""
        counts = Counter(name for test in self._tests.values() for name in test.mimics)
        return [name for name, count in counts.items() if count == len(self._tests)]

    @cached_property
    def _in_panels(self) -> dict[int, Relation]:
        panels = self._comparison.panels
        return {panel: self._relation.take(panels[panel]) for panel in self._comparison.leading}

    @cached_property
    def _tests(self) -> dict[int, FormTest]:
        return {
            panel: FormTest(self._comparison.design(panel), relation)
            for panel, relation in self._in_panels.items()
            if Classes(relation.labels).ordered_pairs
        }
