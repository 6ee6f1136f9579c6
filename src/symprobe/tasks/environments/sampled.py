"""States that were sampled, each with its images under a group."""

import numpy as np

from symprobe.analysis.inputs import with_input
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace
from symprobe.symmetry.orbits import Orbits

MAX_COORDINATES = 16


def orbit_space(name: str, orbits: Orbits) -> StateSpace:
    """One element's images after another's. What the input alone makes alike is controlled for."""
    order, count = orbits.images.shape[:2]
    flat = orbits.images.reshape(order * count, -1)
    place = None
    if flat.shape[1] <= MAX_COORDINATES:
        place = (flat - flat.mean(axis=0, dtype=float)) / flat.std(axis=0).clip(1e-12)
    sides = ["", "-mirror"] if order == 2 else ["", *(f"-g{n}" for n in range(1, order))]
    maps = tuple((row[:, None] * count + np.arange(count)).ravel() for row in orbits.products)
    labels = np.tile(np.arange(count), order)
    space = StateSpace(
        [f"s{number}{side}" for side in sides for number in range(count)],
        [Relation("mirror" if order == 2 else "orbit", labels, maps=maps)],
        name=name,
        place=place,
    )
    return with_input(space, flat)
