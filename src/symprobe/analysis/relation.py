"""A relation between states: its labels, its classes and its pairs."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from symprobe.support.arrays import Array, Bools, Floats, Ints

UNLABELLED = -1
CLOSEST_SHARE = 0.2  # of all pairs, which a relation by degree relates


@dataclass(frozen=True, eq=False)
class Relation:
    """
    Attributes:
        labels: (states,). States with the same label are related, unless it is UNLABELLED.
        rivals: The other relations that it is controlled for.
        exempt: The confounds that it is made from, and so is not controlled for.
        maps: For each generator of the group behind it, (states,): the row of each state's
            image, or −1 if the image is not among the states.
        points: (states, k), for a relation by degree, such as having similar continuous actions.
            The closest pairs are then related, and `labels` relate none.
        defined_by: The layers that the labels were read from, which therefore get no verdict.
        is_value: It groups states of equal value, and so is not controlled for value.
        is_action: Its labels are actions. As a control, it then also covers each pair of labels
            and cells that are tuned to an action and a value together.
        rivals_labellings: Whether users' labellings are controlled for it. Not so for a relation
            that they are often a part of, or another account of.
        label_names: What a picture calls each label, such as the name of an action.
    """

    name: str
    labels: Ints
    rivals: tuple[str, ...] = ()
    exempt: tuple[str, ...] = ()
    maps: tuple[Ints, ...] = ()
    points: Floats | None = None
    defined_by: tuple[str, ...] = ()
    is_value: bool = False
    is_action: bool = False
    rivals_labellings: bool = True
    label_names: Sequence[str] = ()

    def take(self, rows: Ints) -> "Relation":
        # One entry more than there are states, so that an image of −1 stays −1.
        new_row = np.full(len(self.labels) + 1, -1)
        new_row[rows] = np.arange(len(rows))
        maps = tuple(new_row[image[rows]] for image in self.maps)
        points = None if self.points is None else self.points[rows]
        return replace(self, labels=self.labels[rows], maps=maps, points=points)

    def controlled_for(self, others: Iterable["Relation"]) -> "Relation":
        names = [other.name for other in others if other.name != self.name]
        return replace(self, rivals=tuple(dict.fromkeys([*self.rivals, *names])))


def encode_labels(labels: Iterable[Hashable]) -> Ints:
    """Number labels by first appearance. `None` and the empty string relate a state to no other.

    >>> encode_labels(["b", "a", "", "b"]).tolist()
    [0, 1, -1, 0]
    """
    codes: dict[Hashable, int] = {}
    return np.array(
        [UNLABELLED if x is None or x == "" else codes.setdefault(x, len(codes)) for x in labels],
        dtype=np.int64,
    )


def classes_of(labels: Ints) -> Ints:
    """Numbers from 0, with a class of its own for each unlabelled state.

    >>> classes_of(np.array([7, -1, 7, -1])).tolist()
    [0, 1, 0, 2]
    """
    own = labels.max() + 1 + np.arange(len(labels))
    return np.unique(np.where(labels == UNLABELLED, own, labels), return_inverse=True)[1]


class Classes:
    """The classes of (states,) labels. An unlabelled state is alone in its own.

    Attributes:
        of: (states,). Each one's class, numbered from 0.
        sizes: (classes,).
        ordered_pairs: How many pairs of different states share a class, each counted both ways.
    """

    def __init__(self, labels: Ints) -> None:
        self.of = classes_of(labels)
        self.sizes = np.bincount(self.of)
        self.ordered_pairs = int(self.sizes @ (self.sizes - 1))
        self._members = np.argsort(self.of, kind="stable")
        self._starts = np.concatenate([[0], self.sizes.cumsum()])

    def totals(self, weights: Floats) -> Floats:
        """(states,) to (classes,)."""
        return np.bincount(self.of, weights).astype(float)

    def sums(self, rows: Any, weights: Floats) -> Any:
        """Dense or sparse (states, k) to the weighted sums of each class, (classes, k)."""
        shape = len(self.sizes), len(self.of)
        return sparse.csr_array((weights[self._members], self._members, self._starts), shape) @ rows

    def averaged(self, rows: Array) -> Array:
        """(states, k), with each row replaced by the mean of its class."""
        weights = (1 / self.sizes[self.of]).astype(rows.dtype)
        return np.asarray(self.sums(rows, weights)[self.of])

    def averaged_kernel(self, kernel: Array) -> Array:
        """(states, states). The inner products of a code, once it is averaged over each class."""
        return self.averaged(self.averaged(kernel).T)

    def refines(self, other: "Classes") -> bool:
        """Whether each of these classes lies within one of the other's."""
        return len(self.crossed_with(other.of).sizes) == len(self.sizes)

    def pair_sum(self, weights: Floats) -> float:
        """Σ w_i·w_j over the ordered pairs."""
        totals = self.totals(weights)
        return float(totals @ totals - weights @ weights)

    def pairs(self, numbers: Ints) -> tuple[Ints, Ints]:
        """The two states of the ordered pairs with these numbers, from 0 to `ordered_pairs`.

        >>> [side.tolist() for side in Classes(np.array([5, 7, 5])).pairs(np.arange(2))]
        [[0, 2], [2, 0]]
        """
        counts = self.sizes * (self.sizes - 1)
        ends = counts.cumsum()
        own = np.searchsorted(ends, numbers, side="right")
        first, second = np.divmod(numbers - (ends - counts)[own], self.sizes[own] - 1)
        second += second >= first
        return self._members[self._starts[own] + first], self._members[self._starts[own] + second]

    def pair_weights(self) -> Floats:
        """(classes,). What each of its pairs counts, if all classes with any count the same."""
        return np.asarray(1 / (self.sizes * (self.sizes - 1)).clip(1))

    def pair_of_each(self, rng: np.random.Generator, most: int) -> Ints:
        """The number of one ordered pair in each of up to `most` classes."""
        counts = self.sizes * (self.sizes - 1)
        chosen = rng.permutation(np.flatnonzero(counts))[:most]
        return np.asarray((counts.cumsum() - counts)[chosen] + rng.integers(counts[chosen]))

    def crossed_with(self, labels: Ints) -> "Classes":
        """The states that share both a class and a label."""
        other = classes_of(labels)
        return Classes(self.of * (other.max() + 1) + other)


class Pairs:
    """The pairs i < j of `n` states, in the order of SciPy's condensed distance matrices."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.first, self.second = np.triu_indices(n, 1)

    def __len__(self) -> int:
        return len(self.first)

    @staticmethod
    def of(matrix: Array) -> Array:
        return np.asarray(scipy.spatial.distance.squareform(matrix, checks=False))

    def related(self, labels: Ints) -> Bools:
        return self.of((labels[:, None] == labels) & (labels != UNLABELLED))

    def of_relation(self, relation: Relation) -> Bools:
        if relation.points is None:
            return self.related(relation.labels)
        distances = scipy.spatial.distance.pdist(relation.points)
        return np.asarray(distances <= np.quantile(distances, CLOSEST_SHARE))
