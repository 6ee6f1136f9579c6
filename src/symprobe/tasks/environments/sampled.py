"""States that were sampled, each with its images under a group."""

import numpy as np

from symprobe.analysis.inputs import with_input
from symprobe.analysis.relation import UNLABELLED, Relation
from symprobe.analysis.space import StateSpace
from symprobe.support.types import Array, Bools
from symprobe.symmetry.orbits import MIRROR, ORBIT, Orbits
from symprobe.tasks.environments.verification import Verifier

MAX_COORDINATES = 16


def sample_of_play(verifier: Verifier, count: int) -> Array:
    """(count, ...) different observations from random play, or all if there are fewer."""
    played = verifier.played
    rows = np.random.default_rng(0).permutation(len(played))
    distinct = {played.observations[row].tobytes(): row for row in rows}
    return played.observations[list(distinct.values())[:count]]


def orbit_space(name: str, orbits: Orbits) -> StateSpace:
    """One element's images after another's. What the input alone makes alike is controlled for."""
    order, count = orbits.images.shape[:2]
    flat = orbits.images.reshape(order * count, -1)
    place = None
    if flat.shape[1] <= MAX_COORDINATES:
        place = (flat - flat.mean(axis=0, dtype=float)) / flat.std(axis=0).clip(1e-12)
    sides = ["", "-mirror"] if order == 2 else ["", *(f"-g{n}" for n in range(1, order))]
    maps = tuple((row[:, None] * count + np.arange(count)).ravel() for row in orbits.products)
    labels = np.tile(np.where(distinct_orbits(orbits.images), np.arange(count), UNLABELLED), order)
    space = StateSpace(
        [f"s{number}{side}" for side in sides for number in range(count)],
        [Relation(MIRROR if order == 2 else ORBIT, labels, maps=maps)] if order > 1 else [],
        name=name,
        place=place,
    )
    return with_input(space, flat)


def distinct_orbits(images: Array) -> Bools:
    """(states,): whether a state's images all differ, from each other and from earlier states'.

    Equal observations give equal activations in any network, which says nothing about symmetry.
    """
    seen: set[bytes] = set()
    distinct = np.zeros(images.shape[1], bool)
    for state in range(images.shape[1]):
        own = {(image + 0).tobytes() for image in images[:, state]}  # −0.0 + 0 is 0.0
        distinct[state] = len(own - seen) == len(images)
        seen |= own
    return distinct
