"""What follows from the links between states: the steps between them, and the slowest modes."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.csgraph import dijkstra, laplacian

from symprobe.analysis.geometry import FEW_STATES
from symprobe.analysis.space import StateSpace
from symprobe.support.types import Floats, Ints

SAMPLED_LANDMARKS = 256
SMALL_SEARCH = 2_000_000  # states × nodes, up to which compiling a search would not pay
NODE_VISITS = 200_000_000  # that the searches from all states may make together
LEAST_SEARCHED = 512
POOLINGS, WIDEST_SPREAD = 3, 100  # times; nodes, beyond which it is no longer local
MOST_CELLS = 1_000
SMOOTHING_STEPS = 20


def landmarks_of(count: int) -> Ints:
    """The states that fields are centred on: all of them, or a fixed sample."""
    if count <= FEW_STATES:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, SAMPLED_LANDMARKS, replace=False))


def path_distances(space: StateSpace) -> Floats:
    """(states, landmarks). Steps along links in either direction; unreachable is farthest."""
    return Paths(space, landmarks_of(len(space.states))).to_landmarks.astype(float)


class Paths:
    """In a large graph only the nearest nodes are searched, and landmarks tell the rest."""

    def __init__(self, space: StateSpace, landmarks: Ints) -> None:
        self._graph, self._nodes = undirected(space), space.graph_nodes
        self._small = len(self._nodes) * self._graph.shape[0] <= SMALL_SEARCH
        self._landmarks = landmarks

    @cached_property
    def to_landmarks(self) -> Floats:
        """(states, landmarks)."""
        if self._small:
            return np.asarray(self._between_all[:, self._landmarks])
        steps = self._search(self._nodes[self._landmarks], self._nodes, self._graph.shape[0])
        return np.ascontiguousarray(_with_unreachable(steps).T)

    def between(self, rows: Ints) -> Floats:
        """(rows, rows)."""
        if self._small:
            return np.asarray(self._between_all[np.ix_(rows, rows)])
        from symprobe.analysis.searching import estimate_unknown

        nodes = self._nodes[rows]
        steps = self._search(nodes, nodes, max(NODE_VISITS // len(self._nodes), LEAST_SEARCHED))
        estimate_unknown(steps, self.to_landmarks[rows])
        return _with_unreachable(steps)

    def overlaps(self, rows: Ints) -> Iterator[Floats]:
        """(rows, rows). The inner products of noise that is pooled over neighbours, a few times.

        Steps alone miss this: in a tree, two leaves of one fork share all their neighbours.
        """
        for pooling in self._poolings:
            spread = pooling[self._nodes[rows]]
            for _ in range(POOLINGS):
                products = (spread @ spread.T).toarray()
                yield products / products.max()
                if spread.nnz > WIDEST_SPREAD * len(rows):
                    break
                spread = spread @ pooling

    @cached_property
    def _poolings(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The sum over a node and its neighbours, and their mean."""
        sums = sparse.csr_array(self._graph.maximum(sparse.eye_array(self._graph.shape[0])))
        return sums, sparse.csr_array(sparse.diags_array(1 / sums.sum(axis=1)) @ sums)

    @cached_property
    def _between_all(self) -> Floats:
        steps = dijkstra(self._graph, indices=self._nodes, unweighted=True)[:, self._nodes]
        return _with_unreachable(steps.astype(np.float32))

    def _search(self, sources: Ints, targets: Ints, most: int) -> Floats:
        from symprobe.analysis.searching import search

        return search(self._graph.indptr, self._graph.indices, sources, targets, most)


def slowest_modes(space: StateSpace, count: int) -> Floats:
    """(states, up to `count`). The Laplacian's first eigenvectors, of which diffusion is made."""
    nodes = space.graph_nodes
    graph = undirected(space)[nodes][:, nodes]
    stiffness, wanted = laplacian(graph).tocsr(), (1, min(count, len(nodes) // 2))
    if len(nodes) <= MOST_CELLS:
        return np.asarray(eigh(stiffness.toarray(), subset_by_index=wanted)[1])

    # Solve on cells of the graph, and smooth away their borders.
    centres = np.random.default_rng(0).choice(len(nodes), MOST_CELLS, replace=False)
    _, _, nearest = dijkstra(graph, indices=centres, min_only=True, return_predecessors=True)
    cell = np.unique(nearest, return_inverse=True)[1]
    cells = sparse.csr_array((np.bincount(cell)[cell] ** -0.5, (np.arange(len(cell)), cell)))
    modes = cells @ eigh((cells.T @ stiffness @ cells).toarray(), subset_by_index=wanted)[1]
    step = 0.5 / stiffness.diagonal().clip(1)[:, None]
    for _ in range(SMOOTHING_STEPS):
        modes -= step * (stiffness @ modes)
    return np.asarray(modes)


def undirected(space: StateSpace) -> sparse.csr_array:
    links = sparse.csr_array(space.links, dtype=float)
    graph = sparse.csr_array((links + links.T) > 0, dtype=float)
    # SciPy's searches take 32-bit indices.
    graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    return graph


def _with_unreachable(steps: Floats) -> Floats:
    reachable = np.isfinite(steps)
    steps[~reachable] = steps.max(where=reachable, initial=0) + 1
    return steps
