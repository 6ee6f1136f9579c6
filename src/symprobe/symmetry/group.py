"""A finite group: its elements, its name, its real irreducible representations, and its images."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy
from scipy import sparse

from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.generator import Symmetry

Map: TypeAlias = Callable[[Array], Array]  # of rows

MAX_LISTED, MAX_ORDER = 400, 64  # elements: of any group, and of one that acts on observations
TELLING_STATES = 200  # enough to tell a group's elements apart
MIRROR, ORBIT = "mirror", "orbit"  # the relation of a group of two elements, and of any other
# Groups that are neither abelian nor dihedral, by how many elements they have of each order.
NAMED = {
    "Q8": {1: 1, 2: 1, 4: 6},
    "A4": {1: 1, 2: 3, 3: 8},
    "S4": {1: 1, 2: 9, 3: 8, 4: 6},
    "D4 × C2": {1: 1, 2: 11, 4: 4},
    "A4 × C2": {1: 1, 2: 7, 3: 8, 6: 8},
    "S4 × C2": {1: 1, 2: 19, 3: 8, 4: 12, 6: 8},
    "A5": {1: 1, 2: 15, 3: 20, 5: 24},
    "S5": {1: 1, 2: 25, 3: 20, 4: 30, 5: 24, 6: 20},
}


class Irrep(NamedTuple):
    """A real irreducible representation.

    Attributes:
        weights: (elements,). Σ weights[g]·f(g·s) is the part of a function f that transforms so.
    """

    name: str
    dimension: int
    weights: Floats


@dataclass(frozen=True, eq=False)
class Group:
    """
    Attributes:
        images: (elements, ...): what each makes of some points or observations. The first element
            is the identity.
        products: (generators, elements): the element that results when a generator follows each.

    >>> square = Group.generated_by([np.array([1, 2, 3, 0]), np.array([0, 3, 2, 1])])
    >>> square.name, square.order, [irrep.dimension for irrep in square.irreps]
    ('D4', 8, [1, 1, 1, 1, 2])
    """

    images: Array
    products: Ints

    @classmethod
    def generated_by(cls, permutations: Sequence[Ints]) -> "Group":
        identity = np.arange(len(permutations[0]) if len(permutations) else 1)
        numbers = {identity.tobytes(): 0}

        def number_of(image: Array, known: list[Array]) -> int:
            return numbers.setdefault(image.astype(identity.dtype).tobytes(), len(known))

        return _closure(identity, [own.take for own in permutations], number_of, MAX_LISTED)

    @property
    def order(self) -> int:
        return len(self.images)

    @cached_property
    def table(self) -> Ints:
        """(elements, elements): entry (g, h) is g after h."""
        maps = [own.take for own in self.products]
        return images_under(self.products, maps, np.arange(self.order))

    @cached_property
    def powers(self) -> Ints:
        """(exponents, elements): row k has each element applied k + 1 times."""
        everyone = np.arange(self.order)
        return np.array([*accumulate([everyone] * self.order, lambda a, b: self.table[a, b])])

    @property
    def periods(self) -> Ints:
        """(elements,): how often each must be applied to give the identity."""
        return np.asarray((self.powers == 0).argmax(axis=0) + 1)

    @cached_property
    def name(self) -> str:
        """Cn is cyclic, Dn dihedral with 2n elements, Sn symmetric and An alternating."""
        if self.order == 1:
            return "trivial"
        if (self.table == self.table.T).all():
            return " × ".join(f"C{size}" for size in self._cyclic_factors())
        counts, corners = Counter(self.periods.tolist()), self.order // 2
        if counts[corners] and counts[2] >= corners:
            return "S3" if corners == 3 else f"D{corners}"
        return next((name for name, own in NAMED.items() if own == counts), _unnamed(self.order))

    def _cyclic_factors(self) -> Iterator[int]:
        """Of an abelian group. Each is the longest period once the earlier ones are divided out."""
        divided = np.zeros(1, np.int64)
        while len(divided) < self.order:
            periods = np.isin(self.powers, divided).argmax(axis=0) + 1
            yield int(periods.max())
            divided = np.unique(self.table[divided][:, self.powers[:, periods.argmax()]])

    @cached_property
    def irreps(self) -> list[Irrep]:
        """The invariant one first, and the others by dimension.

        A random symmetric element of the centre of the group algebra acts as a different number
        on each real isotypic component, so its eigenspaces are those components.
        """
        table, inverse = self.table, self.table.argmin(axis=1)
        conjugacy_class = table[table, inverse[:, None]].min(axis=0)
        central = np.random.default_rng(0).normal(size=self.order)[conjugacy_class]
        values, vectors = np.linalg.eigh((central + central[inverse])[table[:, inverse]])
        components = np.split(vectors, np.flatnonzero(np.diff(values) > 1e-8) + 1, axis=1)
        found = [self._irrep(basis @ basis[0]) for basis in components]
        found.sort(key=lambda irrep: (irrep.dimension, (-irrep.weights).round(9).tolist()))
        names = [irrep.name for irrep in found]
        for at, name in enumerate(names):
            if names.count(name) > 1:
                found[at] = found[at]._replace(name=f"{name} ({names[: at + 1].count(name)})")
        return found

    def _irrep(self, weights: Floats) -> Irrep:
        """A one-dimensional one is named by the sign that each generator gives it."""
        # The Frobenius–Schur indicator tells real (1), complex (2) and quaternionic (4) type apart.
        indicator = np.sign(weights[np.diagonal(self.table)].sum().round(6))
        dimension = round(np.sqrt(weights[0] * self.order * {1: 1, 0: 2, -1: 4}[indicator]))
        signs = "".join("+" if weights[g] > 0 else "−" for g in self.products[:, 0])
        if dimension > 1:
            return Irrep(f"{dimension}-D", dimension, weights)
        if "−" not in signs:
            return Irrep("invariant", 1, weights)
        return Irrep("odd" if len(signs) == 1 else f"odd {signs}", 1, weights)


def observation_orbits(generators: Sequence[Symmetry], observations: Array) -> Group:
    """The group, with its elements told apart by their images of these observations."""

    def number_of(image: Array, known: list[Array]) -> int:
        same = (n for n, other in enumerate(known) if np.allclose(image, other, atol=1e-5))
        return next(same, len(known))

    maps = [generator.map_observations for generator in generators]
    return _closure(observations, maps, number_of, MAX_ORDER)


def products_of(generators: Sequence[Symmetry], shape: tuple[int, ...]) -> Ints:
    """The group's `products`, for observations of this shape."""
    rows = np.random.default_rng(0).normal(size=(2, *shape))
    return observation_orbits(generators, rows).products


def _closure(
    start: Array, maps: Sequence[Map], number_of: Callable[[Array, list[Array]], int], limit: int
) -> Group:
    """Apply the maps until nothing new appears. A new image has the next number."""
    images, products = [start], []
    for element in images:  # it grows on the way
        row = []
        for image in (apply(element) for apply in maps):
            row.append(number_of(image, images))
            if row[-1] == len(images):
                images.append(image)
        products.append(row)
        if len(images) > limit:
            raise SymprobeError(
                f"Applying the symmetries again and again gives over {limit} different "
                "images of a state. Give the generators of a smaller finite group."
            )
    return Group(np.array(images), np.array(products, np.int64).T)


def images_under(products: Ints, maps: Sequence[Map], rows: Array) -> Array:
    """(elements, rows, ...), given a group's `products` and how each generator maps rows."""
    images = {0: rows}
    for element, results in enumerate(products.T):  # each is reached from an earlier one
        for apply, result in zip(maps, results.tolist(), strict=True):
            if result not in images:
                images[result] = apply(images[element])
    return np.array([images[element] for element in range(len(images))])


def connected(permutations: Sequence[Ints]) -> Ints:
    """A label for the orbit of each point. The group, which can be huge, is never listed."""
    size = len(permutations[0])
    ends = np.tile(np.arange(size), len(permutations)), np.concatenate(permutations)
    links = sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(size, size))
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1])


def order_and_name(permutations: Sequence[Ints], least: int) -> tuple[int, str]:
    """Of a group with at least this many elements. If it cannot be listed, that is its order."""
    with suppress(SymprobeError):
        if least <= MAX_LISTED:
            return (group := Group.generated_by(permutations)).order, group.name
    return least, _unnamed(least)


def _unnamed(order: int) -> str:
    return f"of order {order:,}"


@dataclass(frozen=True, eq=False)
class Elements:
    """Under element g, coordinate i of an image is `sign[g, i] * x[source[g, i]] + offset[g, i]`.

    The first element is the identity. Batches are NumPy arrays, or torch tensors on any device.

    >>> mirror = Elements.of([np.negative], np.array([[1, 0]]), (2,))
    >>> mirror.image(1, np.array([[3.0, 4.0]])).tolist()
    [[-3.0, -4.0]]
    """

    source: Ints
    sign: Floats
    offset: Floats
    shape: tuple[int, ...]
    _on_devices: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, maps: Sequence[Map], products: Ints, shape: tuple[int, ...]) -> "Elements":
        """Each map is read off from where it sends 0 and the vector 1, 2, 3 and so on."""
        size = prod(shape)
        trial = np.random.default_rng(0).normal(size=size)
        rows = np.array([np.zeros(size), np.arange(1, size + 1), trial]).reshape(3, *shape)
        images = images_under(products, maps, rows).reshape(-1, 3, size)
        offset, moved = images[:, 0], images[:, 1] - images[:, 0]
        source = (np.abs(moved).round().astype(np.int64) - 1).clip(0, size - 1)
        if not np.allclose(np.sign(moved) * trial[source] + offset, images[:, 2], atol=1e-4):
            raise SymprobeError(
                "This needs symmetries that only move, negate and shift coordinates, as a mirror "
                "or a quarter turn does."
            )
        return cls(source, np.sign(moved), offset, shape)

    def __len__(self) -> int:
        return len(self.source)

    @property
    def inverses(self) -> "Elements":
        source = np.argsort(self.source, axis=1)
        sign, offset = (np.take_along_axis(own, source, 1) for own in (self.sign, self.offset))
        return Elements(source, sign, -sign * offset, self.shape)

    def image(self, element: int, batch: Any) -> Any:
        """(..., *shape) to the same shape and type."""
        source, sign, offset = self._like(batch)
        flat = batch.reshape(-1, source.shape[1])
        is_numpy = isinstance(batch, np.ndarray)
        image = flat.take(source[element], 1) if is_numpy else flat[:, source[element]]
        image *= sign[element]
        image += offset[element]
        return image.reshape(batch.shape)

    def stacked(self, batch: Any) -> Any:
        """The batch as it came, followed by one element's images after another's."""
        images = [self.image(element, batch) for element in range(1, len(self))]
        library = np if isinstance(batch, np.ndarray) else sys.modules["torch"]
        return library.concatenate([batch, *images])

    def _like(self, batch: Any) -> Any:
        if isinstance(batch, np.ndarray):
            return self.source, self.sign.astype(batch.dtype), self.offset.astype(batch.dtype)
        if (key := (batch.device, batch.dtype)) not in self._on_devices:
            torch = sys.modules["torch"]  # whoever has a tensor has imported it
            with torch.inference_mode(False):  # or training could not use them later
                source = torch.as_tensor(self.source, device=batch.device)
                own = source, batch.new_tensor(self.sign), batch.new_tensor(self.offset)
            self._on_devices[key] = own
        return self._on_devices[key]
