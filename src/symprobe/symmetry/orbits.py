"""The images of observations under every element of a finite group."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Ints
from symprobe.symmetry.evidence import Discovery, Tested, of_claims
from symprobe.symmetry.generator import Symmetry

MAX_ORDER = 64
TELLING_STATES = 200  # enough to tell a group's elements apart
MIRROR, ORBIT = "mirror", "orbit"  # the relation of a group of two elements, and of any other


class Orbits(NamedTuple):
    """
    Attributes:
        images: (elements, states, ...). The first element is the identity.
        products: (generators, elements): the element that results when a generator follows each.
    """

    images: Array
    products: Ints


def observation_orbits(generators: Sequence[Symmetry], observations: Array) -> Orbits:
    """Apply the generators until nothing new appears. Elements are told apart by their images."""
    images, products = [observations], []
    for element in images:  # it grows on the way
        row = []
        for generator in generators:
            image = generator.map_observations(element)
            known = [n for n, other in enumerate(images) if np.allclose(image, other, atol=1e-5)]
            if not known:
                images.append(image)
            row.append(known[0] if known else len(images) - 1)
        products.append(row)
        if len(images) > MAX_ORDER:
            raise SymprobeError(
                f"Applying the symmetries again and again gives over {MAX_ORDER} different "
                "images of a state. Give the generators of a smaller finite group."
            )
    return Orbits(np.array(images), np.array(products, np.int64).T)


def of_observation_claims(tested: Sequence[Tested], observations: Array) -> Discovery:
    accepted = [symmetry for symmetry, evidence in tested if evidence.accepted]
    return of_claims(tested, list(observation_orbits(accepted, observations).products))


def images_under(products: Ints, maps: Sequence[Callable[[Array], Array]], rows: Array) -> Array:
    """(elements, rows, ...), given how each generator maps rows and the `products` of `Orbits`."""
    images = {0: rows}
    for element, results in enumerate(products.T):  # each is reached from an earlier one
        for apply, result in zip(maps, results.tolist(), strict=True):
            if result not in images:
                images[result] = apply(images[element])
    return np.array([images[element] for element in range(len(images))])
