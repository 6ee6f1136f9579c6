"""The form of a layer: whether related states coincide, and whether unrelated ones stay apart.

An effect is a share of variance, so it misses a smooth code that is exactly invariant. The form
asks which states are nearest to each other, which does not depend on how much variance that takes.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import squareform

from symprobe.analysis.design import Design
from symprobe.analysis.neighbours import ROUNDING, Neighbours, lies_on_a_curve
from symprobe.analysis.pairs import between_classes
from symprobe.analysis.relation import Relation, classes_of
from symprobe.support.types import Array, Bools, Floats, Ints

COINCIDE = 0.9
APART = 0.9
APART_WHERE_HARD = 0.75
FOLLOWS = 0.9
MERGED = 0.1
AS_NEAR = 1.5  # times the squared distance within classes
EXACT = 1e-6
JUMP = 100.0
LEAST_ODDS = 1e3  # against a chance arrangement of the states that would look invariant
# A finite task's few classes can lie on a curve and be all that there is. Sampled ones are not all.
MIN_CLASSES_FOR_A_CURVE, MIN_SAMPLED_CLASSES_FOR_A_CURVE = 50, 10
TOO_NOISY = 0.1  # the spread of the distances within classes, which have the mean 1 across them


@dataclass(frozen=True)
class Form:
    """
    Attributes:
        name: Empty if the geometry alone is none of these.
        follows: For a coarser layer, the confound that it is a code for, if one is known.
        cannot_tell: A confound that relates the same states, so that a code for it is invariant.
        numbers: Columns for the findings.
    """

    name: Literal["invariant", "coarser", "equivariant", ""] = ""
    follows: str = ""
    cannot_tell: str = ""
    numbers: Mapping[str, float] = field(default_factory=dict)


def majority(words: Sequence[Any]) -> Any:
    """The word that over half give, or else none."""
    return next((word for word, count in Counter(words).items() if 2 * count > len(words)), "")


@dataclass(frozen=True, eq=False)
class Rival:
    """A confound or another relation, as a code whose distances are its own.

    Attributes:
        distances: (pairs,).
        hard: For each related pair, whether it puts an unrelated state at least as near.
        reach: (states,). Its distance to about the second nearest other class.
        spread: The mean square of its distances within classes, whose mean across them is 1.
    """

    distances: Array
    hard: Bools
    reach: Floats
    spread: float

    @property
    def is_mimic(self) -> bool:
        """Whether a code for it would separate the classes too."""
        return bool(self.hard.mean() <= (0 if self.spread < EXACT else 1 - APART))


class FormTest:
    """The forms that one relation allows on a design's states."""

    def __init__(self, design: Design, relation: Relation) -> None:
        self._design, self._relation = design, relation
        self._classes = classes_of(relation.labels)
        self._neighbours = Neighbours(self._classes)

    def __call__(self, gram: Floats, loud_states: Ints, typical: float) -> Form:
        """For a layer in which related states coincide.

        Args:
            typical: The mean squared distance of its unrelated states.
        """
        neighbours = self._neighbours
        heard = ~np.isin(neighbours.first, loud_states) & ~np.isin(neighbours.second, loud_states)
        if not heard.any() or self._classes.max() == 0:
            return Form()
        squares = np.diagonal(gram)
        distances = (squares[:, None] + squares - 2 * gram) / typical
        apart = neighbours.nearer_than_unrelated(distances)
        within = distances[neighbours.first, neighbours.second][heard]
        followed = self._followed(distances)
        if self._separates(distances, apart, heard) and not set(followed) & set(self.mimics):
            # Where each class is a tight cluster, any smooth code nearly coincides on it.
            clustered = any(self._rivals[name].spread >= EXACT for name in self.mimics)
            convincing = self._beyond_chance and (within.mean() < EXACT or not clustered)
            return Form("invariant" if convincing else "")
        if followed or (within.std() < TOO_NOISY and self._merges(distances)):
            return Form("coarser", next(iter(followed), ""))
        return Form()  # only noise blurs the classes

    @cached_property
    def mimics(self) -> list[str]:
        """The rivals that tell the classes apart just as well as the relation does."""
        return [name for name, rival in self._rivals.items() if rival.is_mimic]

    @cached_property
    def _rivals(self) -> dict[str, Rival]:
        design, relation, neighbours = self._design, self._relation, self._neighbours
        if not len(neighbours.first):
            return {}
        found: dict[str, Array] = {name: ~design.related[name] for name in relation.rivals}
        found |= design.distances
        rivals = {}
        for name in design.tests[relation.name].controls:
            if name in found and found[name].any():
                square = squareform(found[name].astype(np.float32))
                square /= neighbours.mean_unrelated(square) or 1.0
                hard = ~neighbours.nearer_than_unrelated(square)
                spread = float((square[neighbours.first, neighbours.second] ** 2).mean())
                reach = neighbours.reach(square, classes=2)
                rivals[name] = Rival(design.pairs.of(square), hard, reach, spread)
        return rivals

    @cached_property
    def _beyond_chance(self) -> bool:
        count = self._classes.max() + 1
        return bool((len(self._classes) - count) * np.log(count) >= np.log(LEAST_ODDS))

    @cached_property
    def _far(self) -> Bools:
        """(states, states). Whose classes lie nowhere near each other; all, with no layout."""
        layout, unrelated = self._design.layout_distance, self._neighbours.unrelated
        if layout is None:
            return unrelated
        distances = between_classes(squareform(layout), self._classes)
        near = max(4, (self._classes.max() + 1) // 10)
        return unrelated & (distances > self._neighbours.reach(distances, near)[:, None])

    def _separates(self, distances: Floats, apart: Bools, heard: Bools) -> bool:
        """In a tree, value alone tells most classes apart. So a layer must do better than each."""
        if apart[heard].mean() < APART:
            return False
        for rival in self._rivals.values():
            hard = rival.hard & heard
            if hard.any() and apart[hard].mean() < APART_WHERE_HARD:
                return False
        return not self._is_one_quantity(distances)

    def _is_one_quantity(self, distances: Floats) -> bool:
        """Among sampled states, even one invariant coordinate differs between all classes."""
        sampled = self._design.space.links is None
        least = MIN_SAMPLED_CLASSES_FOR_A_CURVE if sampled else MIN_CLASSES_FOR_A_CURVE
        if self._classes.max() + 1 < least or self._design.layout_distance is None:
            return False
        nearest = self._neighbours.nearest_unrelated(distances)
        strangers = self._far[np.arange(len(nearest)), nearest].mean()
        members = np.unique(self._classes, return_index=True)[1]
        return bool(strangers > 1 / 3) and lies_on_a_curve(distances[np.ix_(members, members)])

    def _merges(self, distances: Floats) -> bool:
        """Whether many states are as near to a distant class as to their own."""
        apart = self._neighbours.nearer_than_unrelated(distances, among=self._far)
        return bool(1 - apart.mean() >= MERGED) or self._is_one_quantity(distances)

    def _jumps(self, distances: Floats, square: Floats, rival: Rival) -> bool:
        """Whether it keeps classes well apart that a perfect mimic, such as value, barely does.

        A smooth function of the mimic cannot.
        """
        if rival.hard.any():
            return False
        closest = np.arange(len(square)), self._neighbours.nearest_unrelated(square)
        slopes = (distances[closest] - ROUNDING) / square[closest].astype(float) ** 2
        return bool(slopes.max() > JUMP * np.median(slopes) > 0)

    def _followed(self, distances: Floats) -> list[str]:
        """The rivals that the layer is a code for, the best first.

        It merges the classes that such a rival merges, or agrees on which other class is nearest.
        """
        pairs, neighbours = self._design.pairs, self._neighbours
        nearest, fits = neighbours.nearest_unrelated(distances), {}
        within = max(float(distances[neighbours.first, neighbours.second].mean()), EXACT)
        for name, rival in self._rivals.items():
            if rival.spread > 1 - COINCIDE and not rival.is_mimic:
                continue
            square = squareform(rival.distances)
            merged = distances[neighbours.unrelated & (square < EXACT)]
            merges_too = len(merged) > 0 and merged.mean() <= AS_NEAR * within
            agreement = (square[np.arange(pairs.n), nearest] <= rival.reach).mean()
            if merges_too or (agreement >= FOLLOWS and not self._jumps(distances, square, rival)):
                fits[name] = _explained(pairs.of(distances), rival.distances)
        return sorted(fits, key=fits.__getitem__, reverse=True)


def _explained(distances: Floats, by: Array) -> float:
    """The share of the variance of (pairs,) distances that lies between bins of others."""
    edges = np.unique(np.quantile(by, np.geomspace(0.005, 1, 12)))
    bins = np.searchsorted(edges, by)
    means = np.bincount(bins, distances) / np.bincount(bins).clip(1)
    return float(means[bins].var() / (distances.var() or 1.0))
