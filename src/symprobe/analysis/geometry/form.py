"""The form of a layer: whether related states coincide, and whether unrelated ones stay apart.

It describes the layer's geometry, whatever the cause. It has no part in the verdict.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from symprobe.analysis.geometry.gram import FEW_STATES, NUMBERS_AT_ONCE, Geometry
from symprobe.analysis.relation import Classes
from symprobe.support.arrays import Floats, Ints

FORMS = {
    "invariant": "related states coincide, and unrelated ones stay apart",
    "coarser": "related states coincide, but so do many unrelated ones",
    "equivariant": "related states differ, but the symmetry moves the whole layer rigidly",
    "partial": "related states are more alike, but do not coincide",
}
COINCIDE, APART = 0.9, 0.9
# Large classes hold most of the pairs, but must not speak for the small ones.
COINCIDE_BY_CLASS, APART_BY_CLASS = 0.5, 0.75
TOO_NOISY = 0.1  # the spread of the distances within classes, which have the mean 1 across them
CURVE_DIMENSION, LEAST_ON_A_CURVE = 1.4, 10
ROUNDING = 1e-9
SAMPLED_PAIRS = 200
EQUIVARIANT = 0.95  # the least rigidity of a layer that is called so
UNMOVED = 1e-9  # of a layer's variance: what float32 rounding leaves of an invariant layer


@dataclass(frozen=True)
class Form:
    """`name` is one of `FORMS`, or empty. `numbers` are columns for the findings."""

    name: str = ""
    numbers: Mapping[str, float] = field(default_factory=dict)


class Forms:
    """For the classes of one relation.

    Args:
        everyone: One class of all the states.
        sampled: Whether the states are a sample from a continuum.
    """

    def __init__(self, classes: Classes, everyone: Classes, sampled: bool) -> None:
        self._classes, self._everyone, self._sampled = classes, everyone, sampled

    def __call__(self, layer: Geometry, rigidity: float = np.nan) -> Form:
        classes, evenly = self._classes, np.ones(len(layer))
        within, related = _summed_distances(layer, classes, evenly)
        total, pairs = _summed_distances(layer, self._everyone, evenly)
        # Cross-validated distances of a layer with no signal can be negative.
        if not 0 < related < pairs or total <= within:
            return Form()
        typical = (total - within) / (pairs - related)
        coincidence = 1 - within / related / typical
        separation, blur = self._separation(layer, self._any_pairs, typical)
        numbers = {"coincidence": coincidence, "separation": separation, "rigidity": rigidity}

        within, related = _summed_distances(
            layer, classes, np.sqrt(classes.pair_weights())[classes.of]
        )
        if coincidence < COINCIDE or 1 - within / related / typical < COINCIDE_BY_CLASS:
            return Form("equivariant" if rigidity >= EQUIVARIANT else "", numbers)
        by_class = self._separation(layer, self._one_per_class, typical)[0]
        if separation >= APART and by_class >= APART_BY_CLASS and not self._is_a_curve(layer):
            return Form("invariant", numbers)
        return Form("coarser" if blur < TOO_NOISY else "", numbers)

    def _separation(
        self, layer: Geometry, pairs: Sequence[Ints], typical: float
    ) -> tuple[float, float]:
        """The share of pairs (s, t) in which t is nearer to s than every unrelated state is, and
        the spread of their squared distances."""
        (sources, source), second = np.unique(pairs[0], return_inverse=True), pairs[1]
        to_partner, to_nearest = np.empty(len(second)), np.empty(len(second))
        batch = max(NUMBERS_AT_ONCE // len(layer), 1)
        for start in range(0, len(sources), batch):
            own = (start <= source) & (source < start + batch)
            rows, row = sources[start : start + batch], source[own] - start
            distances = layer.squares[rows, None] + layer.squares - 2 * layer.products(rows)
            to_partner[own] = distances[row, second[own]] / typical
            distances[self._classes.of[rows, None] == self._classes.of] = np.inf
            to_nearest[own] = distances.min(axis=1)[row] / typical
        return float(np.mean(to_partner + ROUNDING < to_nearest)), float(to_partner.std())

    def _is_a_curve(self, layer: Geometry) -> bool:
        """Among sampled states, even one invariant coordinate differs between all classes.

        The dimension is estimated from each one's two nearest neighbours (Facco et al. 2017).
        """
        members = self._one_per_class[0]
        if not self._sampled or len(members) < LEAST_ON_A_CURVE:
            return False
        squares = layer.squares[members]
        distances = squares[:, None] + squares - 2 * layer.products(members, members)
        nearest = np.partition(distances.clip(1e-18), (1, 2), axis=1)
        return bool(np.log(nearest[:, 2] / nearest[:, 1]).mean() / 2 * CURVE_DIMENSION > 1)

    @cached_property
    def _any_pairs(self) -> tuple[Ints, Ints]:
        count = self._classes.ordered_pairs
        if len(self._classes.of) <= FEW_STATES or count <= SAMPLED_PAIRS:
            return self._classes.pairs(np.arange(count))
        return self._classes.pairs(np.random.default_rng(0).integers(count, size=SAMPLED_PAIRS))

    @cached_property
    def _one_per_class(self) -> tuple[Ints, Ints]:
        return self._classes.pairs(
            self._classes.pair_of_each(np.random.default_rng(0), SAMPLED_PAIRS)
        )


def _summed_distances(layer: Geometry, classes: Classes, weights: Floats) -> tuple[float, float]:
    """Over the ordered pairs within classes: Σ w_i·w_j·distance², and Σ w_i·w_j."""
    partners = weights * (classes.totals(weights)[classes.of] - weights)
    total = 2 * float(partners @ layer.squares - layer.pair_sum(classes, weights))
    return total, float(partners.sum())


def rigidity(gram: Floats, maps: Sequence[Ints]) -> float:
    """1 if K(g·s, g·t) = K(s, t) for every generator g, and about 0 if the two are unrelated.

    That holds just when the layer is equivariant under an orthogonal representation, and nothing
    is fitted. The rigidity is 1 − ‖K − gK‖ / √(‖K‖·‖D‖), where D holds the inner products of the
    displacements h(s) − h(g·s). So it is the part that moves that must be rigid, however much of
    the layer is invariant. Pairs within an orbit are left out: their products are large and equal
    in any noise.

    Args:
        gram: (states, states), centred.
        maps: For each generator, (states,): the row of each state's image, or −1.
    """
    scores = []
    for image in maps:
        kept = np.flatnonzero(image >= 0)
        to = image[kept]
        apart = (kept[:, None] != kept) & (to[:, None] != kept) & (kept[:, None] != to)
        if not apart.any():
            continue
        before, after = gram[np.ix_(kept, kept)], gram[np.ix_(to, to)]
        across = gram[np.ix_(kept, to)]
        displacements = before + after - across - across.T
        if np.trace(displacements) <= UNMOVED * np.trace(before):
            scores.append(1.0)
            continue
        # Without their means, which centring gives to the products of any code.
        size = np.sqrt(before[apart].std() * displacements[apart].std())
        error = (before - after)[apart].std()
        scores.append(1 - error / max(size, UNMOVED * np.trace(before) / len(kept)))
    return float(min(scores, default=np.nan))
