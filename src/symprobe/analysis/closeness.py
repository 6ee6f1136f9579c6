"""How near related states lie to each other, beside how near all others lie."""

from functools import cached_property

import numpy as np

from symprobe.analysis.classes import Classes
from symprobe.analysis.geometry import FEW_STATES, Geometry
from symprobe.analysis.neighbours import ROUNDING
from symprobe.support.types import Bools, Floats, Ints

SAMPLED_PAIRS = 200
DISTANCES_AT_ONCE = 10_000_000


class Closeness:
    """Each method leaves out the `loud` states."""

    def __init__(self, classes: Classes) -> None:
        self._classes, self._everyone = classes, Classes(np.zeros_like(classes.of))

    def mean_distances(self, layer: Geometry, loud: Ints) -> tuple[float, float]:
        """The mean squared distance of related pairs, and of unrelated ones. NaN with none."""
        heard = np.ones(len(layer))
        heard[loud] = 0
        within, related = _summed_distances(layer, self._classes, heard)
        total, pairs = _summed_distances(layer, self._everyone, heard)
        return within / (related or np.nan), (total - within) / (pairs - related or np.nan)

    def separation(self, layer: Geometry, loud: Ints, typical: float) -> float:
        """The share of related pairs (s, t) in which t is nearer to s than every unrelated state.

        Among many states, a sample of the pairs is held against all states.
        """
        sources, source, second = self._pairs
        apart = np.empty(len(second), bool)
        batch = max(DISTANCES_AT_ONCE // len(layer), 1)
        for start in range(0, len(sources), batch):
            own = (start <= source) & (source < start + batch)
            rows = sources[start : start + batch]
            apart[own] = self._nearer(layer, rows, source[own] - start, second[own], typical)
        heard = ~np.isin(sources, loud)[source] & ~np.isin(second, loud)
        return float(apart[heard].mean()) if heard.any() else np.nan

    def _nearer(
        self, layer: Geometry, rows: Ints, row: Ints, partner: Ints, typical: float
    ) -> Bools:
        distances = layer.products(rows)  # but for each row's own square, which decides nothing
        distances *= -2
        distances += layer.squares
        to_partner = distances[row, partner]
        distances[self._classes.of[rows, None] == self._classes.of] = np.inf
        return np.asarray(to_partner + ROUNDING * typical < distances.min(axis=1)[row])

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints, Ints]:
        """The distinct first states of the pairs; for each pair, which of them, and its second."""
        count = self._classes.ordered_pairs
        if len(self._classes.of) <= FEW_STATES or count <= SAMPLED_PAIRS:
            numbers = np.arange(count)
        else:
            numbers = np.random.default_rng(0).integers(count, size=SAMPLED_PAIRS)
        first, second = self._classes.pairs(numbers)
        return *np.unique(first, return_inverse=True), second


def _summed_distances(layer: Geometry, classes: Classes, heard: Floats) -> tuple[float, float]:
    """The squared distances of the ordered pairs within classes, and how many those are."""
    partners = heard * (classes.totals(heard)[classes.of] - 1)
    return 2 * float(partners @ layer.squares - layer.pair_sum(classes, heard)), float(
        partners.sum()
    )
