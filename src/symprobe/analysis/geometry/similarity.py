"""What describes relations with no controls: the paper's similarity, and how they overlap."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from symprobe.analysis.geometry.gram import Geometry, landmarks_of
from symprobe.analysis.relation import UNLABELLED, Classes, Pairs
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Bools, Ints


class RelatedPairs:
    """Every relation of a space that relates any two of its states."""

    def __init__(self, space: StateSpace) -> None:
        count = len(space.states)
        self.everyone, self._values = Classes(np.zeros(count, np.int64)), Classes(space.strata)
        self.classes = {one.name: Classes(one.labels) for one in space.tested}
        self._cells = {
            name: self._values.crossed_with(own.of)
            for name, own in self.classes.items()
            if space.relation(name).points is None
        }
        # A relation by degree has no classes to sum over, so a sample of the states stands in.
        self._sample = landmarks_of(count)
        self._by_degree = {
            one.name: squareform(Pairs(len(self._sample)).of_relation(one.take(self._sample)))
            for one in space.tested
            if one.points is not None
        }

    def count(self, relation: str) -> int:
        """How many unordered pairs it relates."""
        if relation not in self._by_degree:
            return self.classes[relation].ordered_pairs // 2
        share = float(Pairs.of(self._by_degree[relation]).mean())
        return round(share * self.everyone.ordered_pairs / 2)

    def similarities(self, code: Geometry) -> dict[str, float]:
        """The paper's measure: the mean cosine of related pairs. NaN for a constant code."""
        found = {
            name: _mean_cosine(code, classes)
            for name, classes in self.classes.items()
            if classes.ordered_pairs
        }
        for name, related in self._by_degree.items():
            inverse = code.inverse_norms[self._sample]
            cosines = code.products(self._sample, self._sample) * inverse * inverse[:, None]
            found[name] = float(cosines[related].mean())
        return found if code.n_units else dict.fromkeys(found, np.nan)

    def baseline(self, code: Geometry) -> float:
        """The mean cosine of all pairs."""
        return _mean_cosine(code, self.everyone)

    def variance_shares(self, code: Geometry) -> dict[str, dict[str, float]]:
        """By relation: between values, between classes of one value, and within those classes."""
        if code.squares.sum() <= 0:
            return {}
        values, shares = _between(code, self._values), {}
        for name, cells in self._cells.items():
            classes = _between(code, cells)
            shares[name] = {
                "between_values": values,
                "between_classes": classes - values,
                "within_classes": 1 - classes,
            }
        return shares


def _mean_cosine(code: Geometry, classes: Classes) -> float:
    return code.pair_sum(classes, code.inverse_norms) / classes.ordered_pairs


def _between(code: Geometry, classes: Classes) -> float:
    weights = classes.sizes[classes.of] ** -0.5
    return float((code.pair_sum(classes, weights) + weights**2 @ code.squares) / code.squares.sum())


def count_pairs(*labellings: Ints) -> int:
    """The unordered pairs of states that every one of the labellings relates."""
    labels = np.array(labellings)
    sizes = np.unique(labels[:, (labels != UNLABELLED).all(axis=0)], axis=1, return_counts=True)[1]
    return int((sizes * (sizes - 1)).sum() // 2)


def overlap(space: StateSpace) -> pd.DataFrame:
    """A row for each relation, and one for each two of them."""
    total = len(space.states) * (len(space.states) - 1) // 2
    alone = {name: count_pairs(labels) for name, labels in space.relations.items()}
    rows: list[dict[str, Any]] = [{"first": n, "second": "", "pairs": c} for n, c in alone.items()]
    for first, second in combinations(alone, 2):
        both = count_pairs(space.relations[first], space.relations[second])
        shares = {
            "of_first": both / (alone[first] or np.nan),
            "of_second": both / (alone[second] or np.nan),
        }
        rows.append({"first": first, "second": second, "pairs": both, **shares})
    table = pd.DataFrame(rows, columns=["first", "second", "pairs", "of_first", "of_second"])
    return table.assign(of_all=table.pairs / total)


def pair_means(found: Representation, kinds: Mapping[Any, Bools]) -> Iterator[dict[str, Any]]:
    """The paper's measure in each layer, for each kind of pair that occurs."""
    pairs = Pairs(len(found.states))
    for layer, activations in found.layers.items():
        cosines = pairs.of(Geometry(activations).cosine)
        for kind, chosen in kinds.items():
            if chosen.any():
                origin = {"source": found.source, "replicate": found.replicate, "step": found.step}
                yield {
                    **origin,
                    "layer": layer,
                    "pairs": kind,
                    "similarity": cosines[chosen].mean(),
                }
