"""A relation between states, with all that its test needs to know about it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symprobe.support.types import Floats, Ints

UNLABELLED = -1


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
