"""The one type for whatever could imitate a relation."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from symprobe.support.arrays import Array, Floats, Ints

NEIGHBOURS = 4
SEARCHED_DIMENSIONS = 4  # a tree finds neighbours quickly only in a few


class Control(ABC):
    """Something about the states that a code could follow without knowing any symmetry.

    The fit reads its kernels, the test of single cells its distances, the panels its neighbours,
    and the battery draws decoys from it. `rows` always names some states of the space.

    Attributes:
        labels: (states,). For a control that sorts the states into kinds.
        points: (states, k). For one that places them along quantities.
        made_from: The relations that it is made of, and so is no control for.
    """

    name: str
    labels: Ints | None = None
    points: Floats | None = None
    made_from: tuple[str, ...] = ()

    @abstractmethod
    def kernels(self, rows: Ints) -> Iterable[Array]:
        """(rows, rows) each. The inner products that a family of codes for it would have."""

    def layout_kernels(self, rows: Ints) -> Iterable[Array]:
        """Further kernels, of smooth codes for where a state is. A symmetric code can be a
        smooth one that is averaged over each class, so the relations get such twins of these."""
        return ()

    def distances(self, rows: Ints) -> Floats | None:
        """(rows, rows). How unlike the states are in this respect, if one number can say."""
        if self.points is not None:
            return np.asarray(cdist(self.points[rows], self.points[rows]))
        return None if self.labels is None else (self.labels[rows, None] != self.labels[rows]) * 1.0

    def neighbours(self) -> Ints | None:
        """(edges, 2). The states that are nearest to each other in this respect."""
        if (points := self.points) is None:
            return None
        if points.shape[1] > SEARCHED_DIMENSIONS:
            sample = points[:: len(points) // 256 + 1]
            axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2]
            points = points @ axes[:SEARCHED_DIMENSIONS].T
        nearest = KDTree(points).query(points, NEIGHBOURS + 1)[1]
        return np.column_stack([np.repeat(np.arange(len(points)), NEIGHBOURS + 1), nearest.ravel()])
