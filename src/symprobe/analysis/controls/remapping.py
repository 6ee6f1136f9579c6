"""The same place in different contexts: a relation that is made of place, and its rival."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from symprobe.analysis.controls.control import Control
from symprobe.analysis.controls.path import path_controls
from symprobe.analysis.controls.place import place_controls
from symprobe.analysis.relation import UNLABELLED, Classes, Relation, encode_labels
from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Array, Ints

FEWEST_IN_A_CONTEXT = 3
MADE_OF_PLACE = ("place", "place by speed", "place by heading", "surroundings")


class Remapping(Control):
    """A new map in each context.

    It has each kernel of a stable map, without the pairs that lie in different contexts. Only
    those pairs can then speak for the relation, however well a kernel fits within a context.
    """

    name = "remapping"

    def __init__(self, space: StateSpace, relation: Relation, contexts: Sequence[Ints]) -> None:
        self._layout = [*place_controls(space), *path_controls(space)]
        self._labels, self._contexts = relation.labels, contexts

    def kernels(self, rows: Ints) -> Iterator[Array]:
        classes = Classes(self._labels[rows])
        alike = [_alike(labels[rows]) for labels in self._contexts]
        alike += [np.prod(alike, axis=0)] if len(alike) > 1 else []
        for control in self._layout:
            for kernel in control.layout_kernels(rows):
                stable = classes.averaged_kernel(kernel)
                yield from (stable * own for own in alike)


def remapping_controls(space: StateSpace) -> Iterator[Control]:
    for relation in space.tested:
        if contexts := _contexts(space, relation):
            yield Remapping(space, relation, contexts)


def across_contexts(space: StateSpace) -> list[str]:
    """The relations that join one place in different contexts."""
    return [relation.name for relation in space.tested if _contexts(space, relation)]


def without_mean_map(found: Representation) -> Representation:
    """Fields gather at walls and rewards in every context, so the units' mean map never remaps."""

    def centred(layers: Mapping[str, Array]) -> dict[str, Array]:
        flat = {name: own.reshape(len(own), -1) for name, own in layers.items()}
        return {name: own - own.mean(axis=1, keepdims=True) for name, own in flat.items()}

    nulls = [centred(null) for null in found.surrogates]
    return replace(found, layers=centred(found.layers), surrogates=nulls, fresh=None)


def with_remapping(space: StateSpace) -> StateSpace:
    """Such a relation is not controlled for place or its walls, nor for place by what it shares."""
    if not (asked := across_contexts(space)):
        return space
    shared = {f"place by {column}": labels for column, labels in _columns(space).items()}
    if space.links is not None:  # paths that stay within a context describe a map that changes
        shared["path"] = connected_components(space.links, False)[1][space.graph_nodes]

    def freed(relation: Relation) -> Relation:
        own = Classes(relation.labels)
        made_of = [name for name, labels in shared.items() if own.refines(Classes(labels + 1))]
        return replace(relation, exempt=(*relation.exempt, *MADE_OF_PLACE, *made_of))

    return replace(space, tested=[freed(r) if r.name in asked else r for r in space.tested])


def _contexts(space: StateSpace, relation: Relation) -> list[Ints]:
    """If the relation joins only states of one place, the columns in which those differ."""
    if space.place is None or relation.name not in space.descriptions:
        return []
    own = Classes(relation.labels)
    if not own.refines(Classes(np.unique(space.place, axis=0, return_inverse=True)[1].ravel())):
        return []
    return [
        labels
        for labels in _columns(space).values()
        if not own.refines(Classes(labels + 1))
        and np.median(np.bincount(labels[labels != UNLABELLED])) >= FEWEST_IN_A_CONTEXT
    ]


def _columns(space: StateSpace) -> dict[str, Ints]:
    return {
        column: encode_labels(texts.get(state, "") for state in space.states)
        for column, texts in space.descriptions.items()
    }


def _alike(labels: Ints) -> Array:
    """(states, states). A state without a label lies in every context, and has their mean map."""
    count = labels.max() + 1
    shares = np.where(
        labels[:, None] == UNLABELLED, 1 / max(count, 1), labels[:, None] == range(count)
    )
    return np.asarray(shares @ shares.T, np.float32)
