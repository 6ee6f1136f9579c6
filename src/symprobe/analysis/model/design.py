"""The kernels of one panel of states. They depend on no layer, so one design serves them all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import squareform

from symprobe.analysis.controls import kernels
from symprobe.analysis.controls.control import Control
from symprobe.analysis.controls.place import axes_of
from symprobe.analysis.geometry.gram import double_centred, square_root
from symprobe.analysis.model.least_squares import imitation, inner_products, weighted_sum
from symprobe.analysis.relation import UNLABELLED, Classes, Pairs, Relation
from symprobe.analysis.space import VALUE, StateSpace, value_levels
from symprobe.support.arrays import Array, Bools, Floats, Ints

MANY_CLASSES = 10
SMALL_CLASS = 4
SLICES = 8
NEAR = 0.25  # the width of a field, as a share of the distance between related states
NEGLIGIBLE = 1e-4  # of a kernel's mean variance, which is a hundredth of the fit's ridge
NOTHING_LEFT = 1e-5  # of a kernel's variance, once it is centred


class Part(NamedTuple):
    """What a share of the variance can go to. `kind` is relation, control or rest."""

    name: str
    kind: str


REST = Part("rest", "rest")


@dataclass(frozen=True, eq=False)
class Test:
    """One relation against its controls.

    Attributes:
        own, controls: (kernels,). The relation's, and those that it has to beat.
        indicator: Which kernel relates just the related states.
        leftover: The share of that kernel's sum of squares that the controls cannot imitate.
        likeness: (kernels,). How much more alike related states are than others in each.
        related: (states, states).
        groupings: Each is (states,): groups whose evidence may not be independent.
        is_smooth: As `can_be_smooth` says.
    """

    own: Bools
    controls: Bools
    indicator: int
    leftover: float
    likeness: Floats
    related: Bools
    groupings: Sequence[Ints]
    is_smooth: bool


class Design:
    """The states in some `rows` of a space, with a kernel for every way to be alike.

    Attributes:
        kernels: (kernels, states, states). Each is centred and has a trace of 1.
        normal: (kernels, kernels). Their inner products.
        parts: What each kernel stands for.
        tests: For each of the `relations` that relates some of these states and not all.
    """

    def __init__(
        self,
        space: StateSpace,
        controls: Sequence[Control],
        rows: Ints,
        relations: Sequence[str],
        without: Sequence[str] = (),
    ) -> None:
        self.space, self._rows, self._without = space.take(rows), rows, set(without)
        self._controls = [c for c in controls if self._without.isdisjoint([c.name, *c.made_from])]
        self._dropped = [control for control in controls if control not in self._controls]
        self._relations = [
            relation
            for relation in self.space.tested
            if relation.name in relations or relation.name not in without
        ]
        # States that were only ever measured together share that trial's noise. Centring each
        # such set on its own mean takes it out.
        trials = self.space.only_trials
        self._blocks = Classes(np.zeros(len(rows), int) if trials is None else trials - UNLABELLED)
        self.parts: list[Part] = []
        self._indicators: dict[str, int] = {}
        self._factors: dict[int, Array] = {}
        self.kernels = np.fromiter(self._usable_kernels(), (np.float32, (len(rows), len(rows))))
        self.normal = inner_products(self.kernels)
        tests = {r.name: self._test(r) for r in self._relations if r.name in relations}
        self.tests = {name: test for name, test in tests.items() if test}

    def factor(self, number: int) -> Array:
        """(states, rank). Features whose inner products are that kernel. Most have few."""
        if number not in self._factors:
            kernel = self.kernels[number]
            self._factors[number] = square_root(kernel, NEGLIGIBLE / len(kernel))
        return self._factors[number]

    def centred(self, gram: Array) -> Array:
        """(states, states). The inner products once each block's mean is subtracted."""
        if len(self._blocks.sizes) == 1:
            return double_centred(gram)
        half = (gram - self._blocks.averaged(gram)).T
        return np.asarray(half - self._blocks.averaged(half))

    def combined(self, weights: Floats) -> Array:
        """(states, states). The weighted sum of the kernels."""
        return weighted_sum(weights, self.kernels)

    def of_part(self, part: Part) -> Bools:
        return np.array([own == part for own in self.parts])

    def controls_for(self, relation: Relation) -> list[Part]:
        parts = [
            self._part(control)
            for control in self._controls
            if control.name not in relation.exempt and relation.name not in control.made_from
        ]
        rivals = [name for name in relation.rivals if name not in self._without]
        parts += [Part(name, "relation") for name in rivals]
        return [part for part in dict.fromkeys(parts) if part != Part(relation.name, "relation")]

    def mimics(self, relation: Relation) -> list[str]:
        """The controls that tie just the states that the relation relates."""
        own = Classes(relation.labels)
        return [
            part.name
            for part, ties in self._partitions(relation, quantities=True)
            if own.ordered_pairs and ties.refines(own) and own.refines(ties)
        ]

    def finer_classes(self, relation: Relation) -> Classes | None:
        """The coarsest classes of a control that divide the relation's, such as kinds of animal."""
        own = Classes(relation.labels)
        finer = [ties for _, ties in self._partitions(relation) if ties.refines(own)]
        return max(finer, key=lambda ties: ties.ordered_pairs, default=None)

    def strata(self, relation: Relation) -> Classes:
        """The states that agree in every control's label that does not divide the relation."""
        own, strata = Classes(relation.labels), self._blocks
        for _, ties in self._partitions(relation):
            if not ties.refines(own):
                strata = strata.crossed_with(ties.of)
        return strata

    def _part(self, control: Control) -> Part:
        """Where equal value is a relation, codes for value are that relation's own."""
        is_relation = control.name == VALUE and any(r.is_value for r in self._relations)
        return Part(control.name, "relation" if is_relation else "control")

    def _usable_kernels(self) -> Iterator[Array]:
        """Those that centring leaves something of. Their parts are noted on the way."""
        for part, kernel, is_indicator in self._all_kernels():
            whole, kernel = float(np.trace(kernel)), self.centred(kernel)
            if np.trace(kernel) > NOTHING_LEFT * whole:
                if is_indicator:
                    self._indicators[part.name] = len(self.parts)
                self.parts.append(part)
                yield kernel / np.trace(kernel)

    def _all_kernels(self) -> Iterator[tuple[Part, Array, bool]]:
        """Each with its part, and whether it is a relation's indicator."""
        yield REST, np.eye(len(self._rows), dtype=np.float32), False
        layouts = {
            control: [double_centred(own) for own in control.layout_kernels(self._rows)]
            for control in (*self._dropped, *self._controls)
        }
        for control in self._controls:
            for kernel in (*layouts[control], *control.kernels(self._rows)):
                yield self._part(control), kernel, False
        for relation in self._relations:
            part, classes = Part(relation.name, "relation"), Classes(relation.labels)
            if relation.points is not None:
                for number, kernel in enumerate(kernels.tuned(relation.points)):
                    yield part, kernel, number == 0
            elif classes.ordered_pairs and not (relation.is_value and self.space.continuous_value):
                yield part, kernels.same(relation.labels), True
                if can_be_smooth(relation):
                    yield from ((*own, False) for own in self._twins(part, classes, layouts))

    def _twins(
        self, part: Part, classes: Classes, layouts: Mapping[Control, Sequence[Array]]
    ) -> Iterator[tuple[Part, Array]]:
        """Each layout kernel averaged over the classes, and its local part for the control."""
        for control, layout in layouts.items():
            twins = [classes.averaged_kernel(own) for own in layout]
            yield from ((part, twin) for twin in twins)
            if not twins or control not in self._controls:
                continue
            if (near := _nearness(control.distances(self._rows), classes)) is not None:
                yield from ((self._part(control), twin * near) for twin in twins)

    def _test(self, relation: Relation) -> Test | None:
        related = squareform(Pairs(len(self._rows)).of_relation(relation))
        unrelated = ~related & ~np.eye(len(related), dtype=bool)
        if relation.name not in self._indicators or not (related.any() and unrelated.any()):
            return None
        rivals, indicator = [REST, *self.controls_for(relation)], self._indicators[relation.name]
        controls = np.array([part in rivals for part in self.parts])
        left = np.eye(len(self.parts))[indicator]
        left -= imitation(self.normal, left, controls)
        leftover = float(left @ self.normal @ left / self.normal[indicator, indicator])
        own_classes = Classes(relation.labels)
        if any(
            p.name in self.space.given and ties.refines(own_classes)
            for p, ties in self._partitions(relation)
        ):
            leftover = 0.0  # the user asked to rule out any code for a label that decides this one
        contrast = (related / related.sum() - unrelated / unrelated.sum()).astype(np.float32)
        likeness = np.tensordot(self.kernels, contrast).astype(float)
        own = self.of_part(Part(relation.name, "relation"))
        return Test(
            own,
            controls,
            indicator,
            leftover,
            likeness,
            related,
            self._groups(relation),
            can_be_smooth(relation),
        )

    def _groups(self, relation: Relation) -> list[Ints]:
        """Classes, or states if those are few and large. Many classes also get slices of space."""
        classes, finer = Classes(relation.labels), self.finer_classes(relation)
        if finer:
            groupings = [finer.of]
        elif can_be_smooth(relation) or classes.sizes.max() <= SMALL_CLASS:
            groupings = [classes.of]
        else:
            groupings = [np.arange(len(self._rows))]
        place = self.space.place
        for along in axes_of(place) if place is not None and can_be_smooth(relation) else ():
            slices = np.searchsorted(np.quantile(along, np.arange(1, SLICES) / SLICES), along)
            groupings += [slices] if len(np.unique(slices)) > SLICES // 2 else []
        return groupings

    def _partitions(
        self, relation: Relation, quantities: bool = False
    ) -> Iterator[tuple[Part, Classes]]:
        """Those of the relation's controls that sort the states, or with `quantities` tie some."""
        parts = self.controls_for(relation)
        for control in self._controls:
            labels, points = control.labels, control.points
            if labels is None and quantities and points is not None and points.shape[1] == 1:
                labels = value_levels(points[:, 0])
            if labels is not None and self._part(control) in parts:
                yield self._part(control), Classes(labels[self._rows])
        for rival in self._relations:
            part = Part(rival.name, "relation")
            if part in parts and rival.points is None and not rival.is_value:
                yield part, Classes(rival.labels)


def _nearness(distances: Floats | None, classes: Classes) -> Array | None:
    """(states, states), from 1 down to about 0 at the distance of a typical related pair.

    A twin also says where a code is strong or fine, which a blind code can match among neighbours.
    Its product with this keeps just that, for the control. Only the related states that lie far
    apart can then speak for the relation.
    """
    if distances is None:
        return None
    first, second = classes.pairs(np.arange(classes.ordered_pairs))
    if not (width := NEAR * float(np.median(distances[first, second]))):
        return None
    fields = kernels.gaussian(distances, width)
    fields /= np.linalg.norm(fields, axis=1, keepdims=True)
    return np.asarray(fields @ fields.T)


def can_be_smooth(relation: Relation) -> bool:
    """Whether its classes are so many that a code could vary gradually from one to the next."""
    is_fine = len(Classes(relation.labels).sizes) > MANY_CLASSES
    return is_fine and not relation.is_action and not relation.is_value
