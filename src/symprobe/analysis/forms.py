"""The form of a whole layer. Its numbers are of all states, and the leading panels name it."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from symprobe.analysis.classes import Classes
from symprobe.analysis.closeness import Closeness, Distances
from symprobe.analysis.comparison import Comparison, Layer
from symprobe.analysis.equivariance import EQUIVARIANT, quiet_rigidity
from symprobe.analysis.form import APART, APART_WHERE_HARD, COINCIDE, Form, FormTest, majority
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.relation import Relation
from symprobe.support.types import Ints

NO_STATES = np.empty(0, np.int64)
COINCIDE_BY_CLASS = 0.5
SHARP = 0.03  # with less blur than this, it is not noise that brings unrelated states as near


class Forms:
    """For one relation. `loud` always holds the states that are left out."""

    def __init__(self, comparison: Comparison, relation: Relation) -> None:
        self._comparison, self._relation = comparison, relation
        self._closeness = Closeness(Classes(relation.labels))

    def __call__(self, whole: Geometry, layer: Layer, loud: Ints) -> Form:
        distances = self._closeness.mean_distances(whole, loud)
        typical = distances.unrelated
        # Cross-validated distances of a layer with no signal can be negative.
        if np.isnan(distances.related) or not typical > 0:
            return Form()
        separation = self._closeness.separation(whole, loud, typical)
        numbers = {"coincidence": 1 - distances.related / typical, "separation": separation.share}
        if self._relation.maps:
            numbers["rigidity"] = self.rigidity(layer, loud)
        if not _coincide(distances):
            rigid = numbers.get("rigidity", 0) >= EQUIVARIANT
            return Form("equivariant" if rigid else "", numbers=numbers)

        named = [
            test(layer.in_panel(panel).gram, self._comparison.positions(panel, loud), typical)
            for panel, test in self._tests.items()
        ]
        name = majority([form.name for form in named])
        if name == "invariant":
            # A panel lacks most classes that its own could be merged with. And large classes hold
            # most of the pairs, but must not speak for the small ones.
            by_class = self._closeness.separation(whole, loud, typical, by_class=True)
            if separation.share < APART or by_class.share < APART_WHERE_HARD:
                name = "coarser" if by_class.blur < SHARP else ""
        follows = majority([form.follows for form in named])
        return Form(name, follows, next(iter(self.mimics), ""), numbers)

    def coincide(self, whole: Geometry, loud: Ints) -> bool:
        return _coincide(self._closeness.mean_distances(whole, loud))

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
        in_all = [name for name, count in counts.items() if count == len(self._tests)]
        return list(dict.fromkeys([*self._determining, *in_all]))

    @property
    def _determining(self) -> Iterator[str]:
        """The user's controls whose label decides the class, so that a code for one can be it."""
        space = self._comparison.terrain.space
        for name in space.given:
            if space.controls[name].dtype.kind != "f":
                own = Classes(space.controls[name])
                if len(own.crossed_with(self._relation.labels).sizes) == len(own.sizes):
                    yield name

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


def _coincide(distances: Distances) -> bool:
    related, in_a_class, unrelated = distances
    by_pairs = related <= (1 - COINCIDE) * unrelated
    return by_pairs and in_a_class <= (1 - COINCIDE_BY_CLASS) * unrelated
