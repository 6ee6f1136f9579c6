"""Deal many states into panels, within which every pair is compared.

A panel has to hold the pairs that the test turns on: those that a relation relates, and those that
only look as if it did, because they are neighbours or share a value. Few of either would meet by
chance. So states are first tied into bundles, and a bundle is never split.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from symprobe.analysis.classes import Classes
from symprobe.analysis.space import StateSpace
from symprobe.support.types import Floats, Ints

UNDIVIDED = 2.5  # panels' worth of states, up to which every pair is compared
WHOLE_CLASSES = 4  # a class stays whole if this many such would fit into a panel
NEIGHBOURS = 4
MET_BY_CHANCE = 4  # with this many classmates in a random panel, a state needs no tie to one
SEARCHED_DIMENSIONS = 4  # a tree finds neighbours quickly only in a few


def deal(space: StateSpace, strata: Ints, size: int, seed: int) -> list[Ints]:
    """The rows of each panel. Each state is in one, and a few more than `size` make just one."""
    count = len(space.states)
    if count <= UNDIVIDED * size:
        return [np.arange(count)]
    rng, bundles = np.random.default_rng(seed), Bundles(count)
    labellings = [*space.relations.values(), strata]
    labellings += [labels for labels in space.controls.values() if labels.dtype.kind != "f"]
    finest_first = sorted(map(Classes, labellings), key=lambda classes: classes.ordered_pairs)

    whole = size // WHOLE_CLASSES
    for classes in finest_first:
        bundles.tie(_chains(classes, whole, rng), most=whole)
    for edges in _neighbours(space):
        most = min(NEIGHBOURS * np.ceil(bundles.typical_size), size / 2)
        bundles.tie(rng.permutation(edges), most)
    for classes in finest_first:
        edges = _chains(classes, MET_BY_CHANCE * count / size, rng)
        bundles.tie(edges, most=min(2 * np.ceil(bundles.typical_size), size / 3))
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

        for first, second in ends[possible].tolist():
            first, second = leader_of(first), leader_of(second)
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


def _neighbours(space: StateSpace) -> Iterator[Ints]:
    """(edges, 2), in the layout and in what the user controls for; with no layout, in any input."""
    if space.links is not None:
        nodes = space.graph_nodes
        yield np.column_stack(sparse.csr_array(space.links)[nodes][:, nodes].nonzero())
    elif space.place is not None:
        yield _nearest(space.place)
    names = space.controls if space.links is None and space.place is None else space.given
    quantities = [space.controls[name].reshape(len(space.states), -1) for name in names]
    # Neighbours in several quantities together are near in each.
    if numeric := [own for own in quantities if own.dtype.kind == "f"]:
        yield _nearest(max(numeric, key=lambda own: own.shape[1]))


def _nearest(points: Floats) -> Ints:
    if points.shape[1] > SEARCHED_DIMENSIONS:
        sample = points[:: len(points) // 256 + 1]
        axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2]
        points = points @ axes[:SEARCHED_DIMENSIONS].T
    nearest = KDTree(points).query(points, NEIGHBOURS + 1)[1]
    return np.column_stack([np.repeat(np.arange(len(points)), NEIGHBOURS + 1), nearest.ravel()])
