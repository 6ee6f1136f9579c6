"""Deal many states into panels, within which every pair is compared.

A panel has to hold the pairs that the test turns on: those that a relation relates, and those that
only look as if it did because they are neighbours. Few of either would meet by
chance. So states are first tied into bundles, and a bundle is never split.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from symprobe.analysis.controls import controls_of
from symprobe.analysis.controls.control import Control
from symprobe.analysis.relation import Classes, classes_of
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Ints

UNDIVIDED = 1.5  # panels' worth of states, up to which every pair is compared
WHOLE_CLASSES = 4  # a class stays whole if this many such would fit into a panel
TIED_TO = 2  # bundles of neighbours. Larger ones would leave a panel too few parts of the layout.


def deal(space: StateSpace, size: int, seed: int) -> list[Ints]:
    """The rows of each panel. Each state is in one, and a few more than `size` make just one."""
    if len(space.states) <= UNDIVIDED * size:
        return [np.arange(len(space.states))]
    by_id = np.argsort(np.array(space.states))  # so that the order of a table's rows is no matter
    return [np.sort(by_id[rows]) for rows in _dealt(space.take(by_id), size, seed)]


def _dealt(space: StateSpace, size: int, seed: int) -> list[Ints]:
    count, controls = len(space.states), controls_of(space)
    rng, bundles = np.random.default_rng(seed), Bundles(count)
    labellings = [*space.relations.values(), space.strata]
    labellings += [control.labels for control in controls if control.labels is not None]
    partitions = [Classes(pd.factorize(classes_of(labels))[0]) for labels in labellings]
    finest_first = sorted(partitions, key=lambda classes: classes.ordered_pairs)

    whole = size // WHOLE_CLASSES
    for classes in finest_first:
        bundles.tie(_chains(classes, whole, rng), most=whole)
    for edges in _neighbours(space, controls):
        most = min(TIED_TO * np.ceil(bundles.typical_size), size / 2)
        bundles.tie(rng.permutation(edges), most)
    return bundles.panels(round(count / size), rng)


class Bundles:
    """States that stay together. At first each is alone."""

    def __init__(self, count: int) -> None:
        self._of = np.arange(count)

    @property
    def typical_size(self) -> float:
        return float(np.bincount(self._of)[self._of].mean())

    def tie(self, edges: Ints, most: float) -> None:
        """Join the bundles at the ends of each of the (edges, 2) in turn, up to `most` states."""
        sizes, ends = np.bincount(self._of), self._of[edges]
        possible = (ends[:, 0] != ends[:, 1]) & (sizes[ends].sum(axis=1) <= most)
        leader, size = list(range(len(sizes))), sizes.tolist()

        def leader_of(bundle: int) -> int:
            while leader[bundle] != bundle:
                bundle = leader[bundle]
            return bundle

        for one, other in zip(*ends[possible].T, strict=True):
            first, second = leader_of(int(one)), leader_of(int(other))
            if first != second and size[first] + size[second] <= most:
                leader[second] = first
                size[first] += size[second]
        self._of = np.array([leader_of(bundle) for bundle in range(len(leader))])[self._of]

    def panels(self, count: int, rng: np.random.Generator) -> list[Ints]:
        shuffled = rng.permutation(self._of.max() + 1)[self._of]
        sizes = np.bincount(shuffled)
        middles = sizes.cumsum() - sizes / 2
        panel = (middles * count / len(shuffled)).astype(np.int64)[shuffled]
        return np.split(np.argsort(panel, kind="stable"), np.bincount(panel).cumsum()[:-1])


def _chains(classes: Classes, most: float, rng: np.random.Generator) -> Ints:
    """(edges, 2). A path in a random order through each class of up to `most` states."""
    sizes = classes.sizes[classes.of]
    states = rng.permutation(np.flatnonzero(sizes <= most))
    states = states[np.argsort(classes.of[states], kind="stable")]
    edges = np.column_stack([states[:-1], states[1:]])
    return np.asarray(edges[classes.of[states[:-1]] == classes.of[states[1:]]])


def _neighbours(space: StateSpace, controls: list[Control]) -> Iterator[Ints]:
    """(edges, 2), in the layout and in what the user controls for; with no layout, in any input."""
    by_name = {control.name: control for control in controls}
    layout = [by_name[name] for name in ("path", "place") if name in by_name][:1]
    others = [c for c in controls if c.name in space.given or not layout]
    # Neighbours in several quantities together are near in each.
    widest = sorted(others, key=lambda c: 0 if c.points is None else c.points.shape[1])[-1:]
    for control in [*layout, *widest]:
        if (edges := control.neighbours()) is not None:
            yield edges
