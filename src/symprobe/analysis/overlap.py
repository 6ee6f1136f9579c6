"""How the relations of a task overlap, and similarities among chosen kinds of pair."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.geometry import Geometry
from symprobe.analysis.pairs import Pairs
from symprobe.analysis.relation import UNLABELLED
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.support.types import Bools, Ints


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
