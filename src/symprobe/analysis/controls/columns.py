"""Controls that are a column of the states: labels, quantities, profiles and the value."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from symprobe.analysis.controls import kernels
from symprobe.analysis.controls.control import Control
from symprobe.analysis.relation import UNLABELLED, Classes
from symprobe.analysis.space import INPUT, VALUE, StateSpace, value_levels
from symprobe.support.arrays import Array, Floats, Ints

FEW_LABELS = 8
MANY_ALONE = 0.1
NEAR_TIES = (0.003, 0.01)  # the narrowest tuning to a value, as shares of its range


class Labels(Control):
    labels: Ints

    def __init__(self, name: str, labels: Ints) -> None:
        self.name, self.labels = name, labels

    def kernels(self, rows: Ints) -> Iterator[Array]:
        yield kernels.same(self.labels[rows])
        if len(distinct := np.unique(self.labels[rows])) <= FEW_LABELS:  # some may stand out
            yield from (kernels.linear((self.labels[rows, None] == one) * 1.0) for one in distinct)


class Quantity(Control):
    points: Floats

    def __init__(self, name: str, numbers: Floats) -> None:
        self.name, self.points = name, numbers.reshape(len(numbers), -1)

    def kernels(self, rows: Ints) -> Iterator[Array]:
        narrowest = NEAR_TIES if self.points.shape[1] == 1 else ()
        return kernels.tuned(self.points[rows], (*narrowest, *kernels.TUNING_WIDTHS))


class RankedQuantity(Quantity):
    """Also in its ranks, since one outlier would leave all other states too close to tell apart."""

    def kernels(self, rows: Ints) -> Iterator[Array]:
        yield from super().kernels(rows)
        yield from kernels.tuned(self._ranks[rows])

    @cached_property
    def _ranks(self) -> Floats:
        return np.column_stack([value_levels(own) for own in self.points.T]).astype(float)


class Input(Quantity):
    """What a network is given. Where the states have no place, this is their layout."""

    def __init__(self, received: Floats, is_layout: bool) -> None:
        super().__init__(INPUT, received)
        self._is_layout = is_layout

    def kernels(self, rows: Ints) -> Iterator[Array]:
        yield from (kernels.rectified(self.points[rows], bias) for bias in kernels.OTHER_BIASES)
        if not self._is_layout:
            yield from super().kernels(rows)

    def layout_kernels(self, rows: Ints) -> Iterator[Array]:
        if self._is_layout:
            yield from super().kernels(rows)


class Profile(Control):
    """A code for it is a linear mixture of one of its (states, k) bases."""

    def __init__(self, name: str, bases: Sequence[Floats]) -> None:
        self.name, self._bases = name, bases

    def kernels(self, rows: Ints) -> Iterator[Array]:
        return (kernels.linear(basis[rows]) for basis in self._bases)

    def distances(self, rows: Ints) -> Floats:
        scaled = [basis[rows] / (np.ptp(basis, axis=0).max() or 1) for basis in self._bases]
        return kernels.distances_between(np.hstack(scaled))


class Value(RankedQuantity):
    """Tuning to the value and to its rank and, if it has few levels, a pattern for each."""

    def __init__(self, value: Floats, is_continuous: bool) -> None:
        super().__init__(VALUE, value)
        self.labels = None if is_continuous else value_levels(value)

    def kernels(self, rows: Ints) -> Iterator[Array]:
        yield from super().kernels(rows)
        yield self.ties(rows)

    def ties(self, rows: Ints) -> Array:
        """Exact ties in a continuous value are the symmetry itself, so near-ties stand in."""
        return (
            self.tuning(rows, NEAR_TIES[0])
            if self.labels is None
            else kernels.same(self.labels[rows])
        )

    def tuning(self, rows: Ints, width: float) -> Array:
        value = self.points[rows]
        return kernels.gaussian(value - value.T, width * float(np.ptp(value) or 1.0))


class ValueByLabel(Control):
    """Cells that are tuned to a value and to one kind of state together."""

    def __init__(self, value: Value, name: str, labels: Ints) -> None:
        self.name, self.made_from = f"{VALUE} × {name}", (VALUE, name)
        self._value, self._labels = value, labels

    def kernels(self, rows: Ints) -> Iterator[Array]:
        alike = kernels.same(self._labels[rows])
        yield alike * self._value.ties(rows)
        yield alike * self._value.tuning(rows, kernels.TUNING_WIDTHS[0])


class SharedTrial(Control):
    """States that were measured in one trial only keep its noise, which related ones may share."""

    name = "shared trial"

    def __init__(self, trials: Ints, labellings: Sequence[Ints]) -> None:
        self._trials, self._labellings = trials, labellings

    def kernels(self, rows: Ints) -> Iterator[Array]:
        together = kernels.same(self._trials[rows]) * (self._trials[rows] != UNLABELLED)
        yield np.diag(np.diagonal(together))
        yield from (together * kernels.same(labels[rows]) for labels in self._labellings)


def column_controls(space: StateSpace) -> Iterator[Control]:
    if space.only_trials is not None:
        yield SharedTrial(space.only_trials, list(space.relations.values()))
    if space.value is not None:
        yield (value := Value(space.value, space.continuous_value))
        for relation in space.tested:
            if relation.is_action and relation.points is None:
                yield ValueByLabel(value, relation.name, relation.labels)
        if (walls := space.controls.get("walls")) is not None:
            patterns = np.unique(walls, axis=0, return_inverse=True)[1].ravel()
            yield ValueByLabel(value, "walls", patterns)
    for name, column in space.controls.items():
        if name == INPUT:
            yield Input(column, is_layout=space.place is None)
        elif column.dtype.kind != "f":
            yield Labels(name, column)
        else:
            yield (RankedQuantity if name in space.given else Quantity)(name, column)
    for relation in space.tested:
        # Where many states have no partner, a code for just that makes all partners alike.
        classes = Classes(relation.labels)
        is_alone = classes.sizes[classes.of] == 1
        if (
            relation.rivals_labellings
            and is_alone.mean() > MANY_ALONE
            and np.count_nonzero(classes.sizes > 1) > 1
        ):
            yield Labels(f"no {relation.name}", is_alone.astype(np.int64))
    for name, bases in space.profiles.items():
        if any(relation.is_value and name in relation.exempt for relation in space.tested):
            # It is made from the value, which should get the credit for what the two share.
            plain = np.vander(np.asarray(space.value), 2)
            bases = [
                basis - plain @ np.linalg.lstsq(plain, basis, rcond=None)[0] for basis in bases
            ]
        yield Profile(name, bases)
