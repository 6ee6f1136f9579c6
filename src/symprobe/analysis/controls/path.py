"""The control for the steps between states, along the task's links."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, laplacian
from scipy.spatial.distance import cdist

from symprobe.analysis.controls import kernels
from symprobe.analysis.controls.control import Control
from symprobe.analysis.geometry.gram import NUMBERS_AT_ONCE
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Array, Floats, Ints

FIELD_SIZES = 7  # from most of a step to a third of the longest way
POOLINGS, WIDEST_SPREAD = 3, 100  # times; nodes, beyond which it is no longer local
MODE_COUNTS, MOST_FOR_MODES = (2, 4, 7, 10, 14, 20, 30), 1_500
# In a graph of more nodes, a search goes only so many steps, and landmarks give the longer ways.
MOST_SEARCHED, SEARCHED_STEPS, LANDMARKS = 20_000, 40, 24


class PathControl(Control):
    """Fields that spread along the links, landmarks, slow modes, and sums over neighbours."""

    name = "path"

    def __init__(self, space: StateSpace) -> None:
        self._space = space
        self._searched: dict[bytes, Floats] = {}

    def layout_kernels(self, rows: Ints) -> Iterator[Array]:
        steps = self._to_centres(rows)
        return (kernels.fields(steps, width) for width in _widths(steps)[:-1:2])

    def kernels(self, rows: Ints) -> Iterator[Array]:
        steps = self._to_centres(rows)
        widths = _widths(steps)
        yield from (kernels.fields(steps, width) for width in (*widths[1::2], widths[-1]))
        yield kernels.linear(steps)
        yield from (kernels.linear(band[rows]) for band in self._mode_bands)
        # Steps alone miss noise that is pooled over neighbours: in a tree, the two leaves of a
        # fork share all of theirs.
        for pooling in self._poolings:
            spread = pooling[self._space.graph_nodes[rows]]
            for _ in range(POOLINGS):
                yield (spread @ spread.T).toarray()
                if spread.nnz > WIDEST_SPREAD * len(rows):
                    break
                spread = spread @ pooling

    def distances(self, rows: Ints) -> Floats:
        steps = self._to_centres(rows)
        return steps if steps.shape[1] == len(rows) else steps[:, rows]

    def neighbours(self) -> Ints:
        nodes = self._space.graph_nodes
        return np.column_stack(self.graph[nodes][:, nodes].sorted_indices().nonzero())

    def steps(self, sources: Ints, targets: Ints) -> Floats:
        """(sources, targets), along links in either direction. Unreachable is farthest."""
        nodes, count = self._space.graph_nodes, self.graph.shape[0]
        limit = np.inf if count <= MOST_SEARCHED else SEARCHED_STEPS
        batches = min(-(-len(sources) * count // NUMBERS_AT_ONCE), len(sources))
        steps = np.vstack(
            [
                dijkstra(self.graph, indices=nodes[batch], limit=limit)[:, nodes[targets]]
                for batch in np.array_split(sources, batches)
            ]
        )
        if count > MOST_SEARCHED:
            # Two states are at least as far apart as their distances to any landmark differ.
            at_least = cdist(self._to_landmarks[sources], self._to_landmarks[targets], "chebyshev")
            steps = np.where(np.isfinite(steps), steps, at_least.clip(limit + 1))
        return _unreachable_farthest(steps)

    @cached_property
    def _to_landmarks(self) -> Array:
        """(states, LANDMARKS), in steps. Each landmark is the node farthest from those before."""
        nearest, columns = np.full(self.graph.shape[0], np.inf), []
        for _ in range(LANDMARKS):
            steps = dijkstra(self.graph, indices=nearest.argmax())
            nearest = np.minimum(nearest, steps)
            columns.append(_unreachable_farthest(steps)[self._space.graph_nodes].astype(np.float32))
        return np.column_stack(columns)

    def _to_centres(self, rows: Ints) -> Floats:
        """Kept for each panel, whose kernels and distances all need the same search."""
        if (panel := rows.tobytes()) not in self._searched:
            self._searched[panel] = self.steps(rows, kernels.centres(rows, len(self._space.states)))
        return self._searched[panel]

    @cached_property
    def graph(self) -> sparse.csr_array:
        links = sparse.csr_array(self._space.links, dtype=float)
        graph = sparse.csr_array((links + links.T) > 0, dtype=float)
        # SciPy's searches take 32-bit indices.
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        return graph

    @cached_property
    def _mode_bands(self) -> list[Floats]:
        """Each is (states, modes): some of the slowest ways in which activity could diffuse."""
        nodes = self._space.graph_nodes
        if len(nodes) > MOST_FOR_MODES:
            return []
        modes = np.linalg.eigh(laplacian(self.graph[nodes][:, nodes]).toarray())[1][:, 1:]
        return [modes[:, :count] for count in MODE_COUNTS if 2 * count < len(nodes)]

    @cached_property
    def _poolings(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The sum over a node and its neighbours, and their mean."""
        sums = sparse.csr_array(self.graph.maximum(sparse.eye_array(self.graph.shape[0])))
        return sums, sparse.csr_array(sparse.diags_array(1 / sums.sum(axis=1)) @ sums)


def path_controls(space: StateSpace) -> Iterator[Control]:
    if space.links is not None:
        yield PathControl(space)


def _unreachable_farthest(steps: Floats) -> Floats:
    reachable = np.isfinite(steps)
    return np.where(reachable, steps, steps.max(where=reachable, initial=0) + 1)


def _widths(steps: Floats) -> Floats:
    return np.geomspace(0.7, max(steps.max(), 1) / 3, FIELD_SIZES)
