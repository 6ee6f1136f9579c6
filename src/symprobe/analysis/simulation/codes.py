"""The codes of the battery, as far as a set of states allows them, each with its right answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist

from symprobe.analysis.controls import Control, controls_of
from symprobe.analysis.controls.path import PathControl
from symprobe.analysis.controls.place import spacing_of
from symprobe.analysis.controls.surroundings import FloorPlan
from symprobe.analysis.relation import Relation, classes_of
from symprobe.analysis.simulation import draws
from symprobe.analysis.simulation.draws import Draw
from symprobe.analysis.space import VALUE, StateSpace, value_levels
from symprobe.support.arrays import Floats, Ints

Mark = Literal["blind", "coarser", "symmetric", "partly"]
MOST_CENTRES = 512
NOISE = "noise"
ROUGH, SMOOTH = "one vector per class, in noise", "fields of width 0.2, averaged"
FIELD_WIDTHS = (0.1, 0.2, 0.3)  # of symmetric codes, as shares of the layout's width
# Decoys whose class-averaged versions are symmetric codes. No kernel matches the last four.
AVERAGED = (
    *("3 smooth fields", "coordinates, 2 layers", "path fields, width 3", "grid cells"),
    *("square grid", "fields stretched any way", "one-hot x and y, 1 layer"),
)


@dataclass(frozen=True, eq=False)
class Code:
    """
    Attributes:
        reason: What it is made from, which is why it has its mark.
        knows: The relations that it is made from, in whole or in part.
        share: How much of its variance needs those, where that is known.
    """

    name: str
    reason: str
    draw: Draw
    knows: tuple[str, ...] = ()
    share: float | None = None

    def mark(self, relation: Relation) -> Mark:
        """It is `coarser` where this task makes what it is made from constant on the classes."""
        if relation.name in self.knows:
            return "partly" if self.share is None else "symmetric"
        classes, layer = classes_of(relation.labels), self._example
        member = np.unique(classes, return_index=True)[1][classes]
        constant = np.allclose(layer, layer[member], atol=1e-6 * np.abs(layer).max())
        return "coarser" if constant and relation.points is None else "blind"

    @cached_property
    def _example(self) -> Floats:
        rng = np.random.default_rng(0)
        return np.hstack([self.draw(rng, 8) for _ in range(4)])


def decoys(space: StateSpace) -> dict[str, Code]:
    """Codes that are made without a look at the task's symmetry."""
    noise = partial(draws.noise_with_gain, len(space.states))
    reason = "independent in each state"
    codes = [
        Code(NOISE, reason, partial(draws.label_code, np.arange(len(space.states)))),
        Code("noise with gain", reason, noise),
    ]
    if space.value is not None:
        codes += _value_codes(space, space.value)
    codes += _label_codes(space)
    if len(space.states) <= MOST_CENTRES:  # each draw factorises a kernel
        codes += (_control_code(space, control) for control in controls_of(space))
    if space.place is not None:
        codes += _place_codes(space.place, noise)
    if space.links is not None:
        codes += _path_codes(space)
    if plan := FloorPlan.of(space):
        codes += _surroundings_codes(plan)
    found = {code.name: code for code in codes}
    for first, second in (
        ("value, broad tuning", "place fields, width 3"),
        ("value, narrow tuning", "path fields, width 3"),
        ("policy labels", "landmark distances"),
    ):
        if first in found and second in found:
            parts = found[first], found[second]
            name = f"{first.split(',')[0]} + {second.split(',')[0]}"
            mixture = partial(draws.summed, [part.draw for part in parts], (0.5, 0.5))
            found[name] = Code(name, "half of each", mixture, parts[0].knows + parts[1].knows)
    return found


def symmetric_codes(space: StateSpace, relation: Relation, share: float) -> dict[str, Code]:
    """Codes of which this share is constant on the relation's classes, beside a blind rest."""
    blind = {name: code.draw for name, code in decoys(space).items()}
    plain = {name: blind[name] for name in AVERAGED if name in blind}
    if space.place is not None:
        distances = cdist(space.place, space.place[_centres(len(space.place))])
        for width in FIELD_WIDTHS:
            size = width * np.ptp(space.place, axis=0).max()
            plain[f"fields of width {width}"] = partial(draws.fields, distances, size)
    averaged = {
        name: partial(draws.averaged, draw, relation.labels) for name, draw in plain.items()
    }
    classes = partial(draws.label_code, relation.labels)
    mixtures: dict[str, tuple[Draw, Draw]] = {ROUGH: (classes, blind[NOISE])}
    mixtures |= {f"{name}, averaged": (averaged[name], plain[name]) for name in plain}
    if smoothest := next(reversed(plain), None):
        mixtures[f"one vector per class, in {smoothest}"] = classes, plain[smoothest]
        mixtures[f"{smoothest}, averaged, in noise"] = averaged[smoothest], blind[NOISE]
    kinds: dict[str, Draw] = {
        name: partial(draws.summed, parts, (share, 1 - share)) for name, parts in mixtures.items()
    }
    first = next(iter(kinds.values()))
    kinds["with a loud state"] = partial(draws.with_loud_state, first)
    if space.place is not None:
        kinds["beside loud coordinates"] = partial(draws.with_loud_units, first, space.place[:, :2])
    reason = f"{share:.0%} of it is constant on the classes of {relation.name}"
    return {name: Code(name, reason, draw, (relation.name,), share) for name, draw in kinds.items()}


def _value_codes(space: StateSpace, value: Floats) -> Iterator[Code]:
    knows = tuple(relation.name for relation in space.tested if relation.is_value)
    gaps = np.abs(value[:, None] - value[_centres(len(value))]) / (np.ptp(value) or 1.0)
    reason, narrow = "a function of value", partial(draws.fields, gaps, 0.03)
    yield Code("value, broad tuning", reason, partial(draws.fields, gaps, 0.3), knows)
    yield Code("value, narrow tuning", reason, narrow, knows)
    ranks = value_levels(value)[:, None].astype(float)
    yield Code("value, 2 signals", reason, partial(draws.smooth_signals, ranks, 2), knows)
    if (walls := space.controls.get("walls")) is not None:
        product = partial(
            draws.gated, narrow, np.unique(walls, axis=0, return_inverse=True)[1].ravel()
        )
        yield Code("value × walls", "tuned to a value and the walls together", product, knows)
    if not space.continuous_value:
        levels = partial(draws.label_code, value_levels(value))
        yield Code("value, one code per level", reason, levels, knows)
    for relation in space.tested:
        if relation.is_action and relation.points is None:
            product = partial(draws.gated, narrow, relation.labels)
            reason = "tuned to a value and an action together"
            yield Code("value × action", reason, product, (*knows, relation.name))


def _label_codes(space: StateSpace) -> Iterator[Code]:
    for relation in space.tested:
        if relation.points is None and not relation.is_value and relation.rivals_labellings:
            # It is a decoy only for the relations that are controlled for this one.
            knows = tuple(r.name for r in space.tested if relation.name not in r.rivals)
            if len(knows) < len(space.tested):
                draw = partial(draws.label_code, relation.labels)
                yield Code(f"{relation.name} labels", "one vector per label", draw, knows)
    for name, bases in space.profiles.items():
        knows = tuple(relation.name for relation in space.tested if name in relation.exempt)
        yield Code(f"{name}, mixed", "linear in them", partial(draws.mixed, bases[0]), knows)


def _control_code(space: StateSpace, control: Control) -> Code:
    """Each draw has the inner products of two of the control's own kernels."""
    knows = tuple(
        relation.name
        for relation in space.tested
        if relation.name in control.made_from
        or control.name in relation.exempt
        or (relation.is_value and control.name == VALUE)
    )
    rows = np.arange(len(space.states))
    kernels = cache(lambda: [*control.layout_kernels(rows), *control.kernels(rows)])
    return Code(
        control.name,
        "drawn from the control's kernels",
        partial(draws.from_kernels, kernels),
        knows,
    )


def _place_codes(place: Floats, noise: Draw) -> Iterator[Code]:
    steps = (place - place.min(axis=0)) / spacing_of(place)
    distances = cdist(steps, steps[_centres(len(steps))])
    reason = "a function of place, drawn without regard to the task"
    kinds: dict[str, Draw] = {
        f"place fields, width {width}": partial(draws.fields, distances, width)
        for width in (1, 3, 8)
    }
    standardised = draws.unit_power(place) * np.sqrt(place.shape[1])
    kinds["coordinates, 1 layer"] = partial(draws.rectified, place)
    kinds["coordinates, 2 layers"] = partial(draws.network, standardised, 2)
    kinds["1 smooth field"] = partial(draws.smooth_signals, place, 1)
    for count in 3, 10:
        kinds[f"{count} smooth fields"] = partial(draws.smooth_signals, place, count)
    noisy = kinds["3 smooth fields"], noise
    kinds["3 smooth fields with noise"] = partial(draws.summed, noisy, (0.8, 0.2))
    kinds["5 place fields, copied"] = partial(draws.copied, kinds["place fields, width 3"], 5)
    if place.shape[1] == 2:
        cells = np.rint(steps).astype(np.int64)
        one_hot = np.hstack([axis[:, None] == np.unique(axis) for axis in cells.T]).astype(float)
        angles = (steps[:, :, None] * 0.5 ** np.arange(4)).reshape(len(steps), -1)
        kinds |= {
            "one-hot x and y": partial(draws.mixed, one_hot),
            "one-hot x and y, 1 layer": partial(draws.rectified, one_hot),
            "sinusoidal position": partial(
                draws.mixed, np.hstack([np.sin(angles), np.cos(angles)])
            ),
            "square grid": partial(draws.square_grid, steps),
            "grid cells": partial(draws.hexagonal_grids, steps),
            "fields stretched along x": partial(draws.stretched_fields, steps, (4, 2), 0),
            "fields stretched along y": partial(draws.stretched_fields, steps, (2, 4), 0),
            "fields stretched any way": partial(draws.stretched_fields, steps, (6, 1.5), None),
        }
    for name, draw in kinds.items():
        yield Code(name, reason, draw)


def _path_codes(space: StateSpace) -> Iterator[Code]:
    path, count = PathControl(space), len(space.states)
    steps = path.steps(_centres(count), np.arange(count)).T
    reason = "a function of the links, blind to rewards"
    for width in (1, 3, 8):
        yield Code(f"path fields, width {width}", reason, partial(draws.fields, steps, width))
    yield Code("landmark distances", reason, partial(draws.landmarks, steps))
    yield Code(
        "10 Laplacian eigenvectors",
        reason,
        partial(draws.mixed, _modes(path.graph, space.graph_nodes, 10)),
    )


def _modes(graph: sparse.csr_array, nodes: Ints, count: int) -> Floats:
    stiffness = laplacian(graph[nodes][:, nodes])
    if len(nodes) <= MOST_CENTRES:
        return np.asarray(np.linalg.eigh(stiffness.toarray())[1][:, 1 : count + 1])
    start = np.random.default_rng(0).normal(size=len(nodes))
    rates, modes = eigsh(stiffness.tocsc(), count + 1, sigma=-1e-6, v0=start)
    return np.asarray(modes[:, np.argsort(rates)[1:]])


def _centres(count: int) -> Ints:
    """The states that fields can lie on."""
    return np.sort(np.random.default_rng(1).permutation(count)[:MOST_CENTRES])


def _surroundings_codes(plan: FloorPlan) -> Iterator[Code]:
    reason, rays = "what can be seen of the walls", plan.rays()
    yield Code("5×5 view", reason, partial(draws.rectified, plan.view(2).astype(float)))
    yield Code("16 lidar rays", reason, partial(draws.rectified, rays))
    yield Code("boundary cells", reason, partial(draws.boundary_cells, rays))
    if np.ptp(plan.wall_distance) > 0:
        gaps = np.abs(plan.wall_distance[:, None] - plan.wall_distance[_centres(len(rays))])
        reason = "a function of the distance to the nearest wall"
        yield Code("wall distance, tuned", reason, partial(draws.fields, gaps, 1))
