"""How near related states lie to each other, beside how near all others lie."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from symprobe.analysis.classes import Classes
from symprobe.analysis.geometry import FEW_STATES, Geometry
from symprobe.analysis.neighbours import ROUNDING
from symprobe.support.types import Floats, Ints

SAMPLED_PAIRS = 200
DISTANCES_AT_ONCE = 10_000_000


class Distances(NamedTuple):
    """Mean squared distances; NaN where there is no such pair.

    Attributes:
        in_a_class: As `related`, but each class counts the same, however many pairs it has.
    """

    related: float
    in_a_class: float
    unrelated: float


class Separation(NamedTuple):
    """
    Attributes:
        share: Of related pairs (s, t), those in which t is nearer to s than every unrelated state.
        blur: The root mean square of their squared distances, where that of unrelated ones is 1.
    """

    share: float
    blur: float


class Closeness:
    """Each method leaves out the `loud` states."""

    def __init__(self, classes: Classes) -> None:
        self._classes, self._everyone = classes, Classes(np.zeros_like(classes.of))

    def mean_distances(self, layer: Geometry, loud: Ints) -> Distances:
        heard, classes = np.ones(len(layer)), self._classes
        heard[loud] = 0
        within, related = _summed_distances(layer, classes, heard)
        total, pairs = _summed_distances(layer, self._everyone, heard)
        evened = heard * np.sqrt(classes.pair_weights())[classes.of]
        of_classes, count = _summed_distances(layer, classes, evened)
        unrelated = (total - within) / (pairs - related or np.nan)
        return Distances(within / (related or np.nan), of_classes / (count or np.nan), unrelated)

    def separation(
        self, layer: Geometry, loud: Ints, typical: float, by_class: bool = False
    ) -> Separation:
        """Among many states, or `by_class`, a sample of the pairs is held against all states."""
        sources, source, second = self._one_per_class if by_class else self._any_pairs
        to_partner, to_nearest = np.empty(len(second)), np.empty(len(second))
        batch = max(DISTANCES_AT_ONCE // len(layer), 1)
        for start in range(0, len(sources), batch):
            own = (start <= source) & (source < start + batch)
            rows, row = sources[start : start + batch], source[own] - start
            distances = layer.products(rows)
            distances *= -2
            distances += layer.squares
            to_partner[own] = distances[row, second[own]]
            distances[self._classes.of[rows, None] == self._classes.of] = np.inf
            to_nearest[own] = distances.min(axis=1)[row]
        heard = ~np.isin(sources, loud)[source] & ~np.isin(second, loud)
        if not heard.any():
            return Separation(np.nan, np.nan)
        apart = to_partner + ROUNDING * typical < to_nearest  # both lack the source's own square
        within = (to_partner + layer.squares[sources[source]])[heard] / typical
        return Separation(float(apart[heard].mean()), float(np.sqrt((within**2).mean())))

    @cached_property
    def _any_pairs(self) -> tuple[Ints, Ints, Ints]:
        count = self._classes.ordered_pairs
        if len(self._classes.of) <= FEW_STATES or count <= SAMPLED_PAIRS:
            return self._listed(np.arange(count))
        return self._listed(np.random.default_rng(0).integers(count, size=SAMPLED_PAIRS))

    @cached_property
    def _one_per_class(self) -> tuple[Ints, Ints, Ints]:
        return self._listed(self._classes.pair_of_each(np.random.default_rng(0), SAMPLED_PAIRS))

    def _listed(self, numbers: Ints) -> tuple[Ints, Ints, Ints]:
        """The distinct first states of these pairs; for each, which of those, and its second."""
        first, second = self._classes.pairs(numbers)
        return *np.unique(first, return_inverse=True), second


def _summed_distances(layer: Geometry, classes: Classes, weights: Floats) -> tuple[float, float]:
    """Over the ordered pairs within classes: Σ w_i·w_j·distance², and Σ w_i·w_j."""
    partners = weights * (classes.totals(weights)[classes.of] - weights)
    total = 2 * float(partners @ layer.squares - layer.pair_sum(classes, weights))
    return total, float(partners.sum())
