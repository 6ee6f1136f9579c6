"""A finite group: its elements, its name and its real irreducible representations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import lcm
from typing import NamedTuple

import numpy as np

from symprobe.support.errors import SymprobeError
from symprobe.support.types import Floats, Ints

MAX_LISTED = 400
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
        elements: (elements, points): where each sends the points. The first is the identity.
        products: (generators, elements): the element that results when a generator follows each.

    >>> square = Group.generated_by([np.array([1, 2, 3, 0]), np.array([0, 3, 2, 1])])
    >>> square.name, square.order, [irrep.dimension for irrep in square.irreps]
    ('D4', 8, [1, 1, 1, 1, 2])
    """

    elements: Ints
    products: Ints

    @classmethod
    def generated_by(cls, permutations: Sequence[Ints]) -> "Group":
        elements = [np.arange(len(permutations[0]) if len(permutations) else 1)]
        numbers, products = {elements[0].tobytes(): 0}, []
        for element in elements:  # it grows on the way
            row = []
            for generator in permutations:
                image = generator[element].astype(element.dtype)
                row.append(numbers.setdefault(image.tobytes(), len(elements)))
                if row[-1] == len(elements):
                    elements.append(image)
            products.append(row)
            if len(elements) > MAX_LISTED:
                raise SymprobeError(f"The group has over {MAX_LISTED} elements.")
        return cls(np.array(elements), np.array(products, np.int64).T)

    @property
    def order(self) -> int:
        return len(self.elements)

    @cached_property
    def table(self) -> Ints:
        """(elements, elements): entry (g, h) is g after h."""
        rows: dict[int, Ints] = {0: np.arange(self.order)}
        for element, products in enumerate(self.products.T):  # each is reached from an earlier one
            for generator, result in enumerate(products.tolist()):
                rows.setdefault(result, self.products[generator][rows[element]])
        return np.array([rows[element] for element in range(self.order)])

    @cached_property
    def periods(self) -> Ints:
        """(elements,): how often each must be applied to give the identity."""
        everyone = np.arange(self.order)
        power: Ints = everyone
        periods = np.zeros(self.order, np.int64)
        for exponent in range(1, self.order + 1):
            periods[(power == 0) & (periods == 0)] = exponent
            power = self.table[everyone, power]
        return periods

    @cached_property
    def name(self) -> str:
        """Cn is cyclic, Dn dihedral with 2n elements, Sn symmetric and An alternating."""
        if self.order == 1:
            return "trivial"
        if (self.table == self.table.T).all():
            return " × ".join(f"C{size}" for size in _cyclic_factors(self.periods))
        counts, corners = Counter(self.periods.tolist()), self.order // 2
        if counts[corners] and counts[2] >= corners:
            return "S3" if corners == 3 else f"D{corners}"
        return next((name for name, own in NAMED.items() if own == counts), unnamed(self.order))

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
        totals, seen = Counter(irrep.name for irrep in found), Counter[str]()
        for position, irrep in enumerate(found):
            seen[irrep.name] += 1
            if totals[irrep.name] > 1:
                found[position] = irrep._replace(name=f"{irrep.name} ({seen[irrep.name]})")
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


def unnamed(order: int) -> str:
    return f"of order {order:,}"


def group_name(permutations: Sequence[Ints], order: int) -> str:
    """For a group whose order is known, and may be too large to list."""
    return Group.generated_by(permutations).name if order <= MAX_LISTED else unnamed(order)


def _cyclic_factors(periods: Ints) -> tuple[int, ...]:
    """The invariant factors of an abelian group, which the orders of its elements determine."""
    wanted = Counter(periods.tolist())

    def chains(size: int, multiple: int) -> list[tuple[int, ...]]:
        if size == 1:
            return [()]
        firsts = [n for n in range(2, size + 1) if size % n == 0 and multiple % n == 0]
        return [(first, *rest) for first in firsts for rest in chains(size // first, first)]

    def periods_of(factors: tuple[int, ...]) -> Counter[int]:
        cycles = [(size // np.gcd(np.arange(size), size)).tolist() for size in factors]
        return Counter(lcm(*parts) for parts in product(*cycles))

    return next(own for own in chains(len(periods), len(periods)) if periods_of(own) == wanted)
