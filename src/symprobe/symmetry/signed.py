"""Maps that move the coordinates of a vector and change their signs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from symprobe.support.types import Array, Ints


@dataclass(frozen=True, eq=False)
class SignedPermutation:
    """Coordinate `i` of the flattened array goes to `to[i]`, times `sign[i]`.

    >>> quarter_turn = SignedPermutation(np.array([1, 0]), np.array([1, -1]))
    >>> quarter_turn([3, 4]).tolist(), str(quarter_turn)
    ([-4, 3], '0 → 1, 1 → −0')
    """

    to: Ints
    sign: Ints

    @classmethod
    def identity(cls, size: int) -> "SignedPermutation":
        return cls(np.arange(size), np.ones(size, np.int64))

    def __call__(self, vector: ArrayLike) -> Array:
        image: Array = self.of_rows(np.asarray(vector)[None])[0]
        return image

    def of_rows(self, rows: Array) -> Array:
        """(rows, ...) to the same shape and type."""
        flat = rows.reshape(len(rows), -1)
        images = np.empty_like(flat)
        images[:, self.to] = flat * self.sign
        return images.reshape(rows.shape)

    @property
    def moved(self) -> Ints:
        return np.flatnonzero((self.to != np.arange(len(self.to))) | (self.sign < 0))

    @property
    def on_axes(self) -> Ints:
        """As a plain permutation of the half-axes: 2i is +i, and 2i + 1 is −i."""
        positive = 2 * self.to + (self.sign < 0)
        return np.column_stack([positive, positive ^ 1]).ravel()

    def __str__(self) -> str:
        return self.described()

    def described(self, start: int = 0) -> str:
        """In words, with the coordinates counted from `start`."""
        negated, swapped, others = [], [], []
        for origin in self.moved.tolist():
            to, sign = self.to[origin], self.sign[origin]
            name, image = str(start + origin), f"−{start + to}" if sign < 0 else str(start + to)
            if to == origin:
                negated.append(name)
            elif self.to[to] != origin or self.sign[to] != sign:
                others.append(f"{name} → {image}")
            elif origin < to:
                swapped.append(f"{name} ↔ {image}")
        parts = {"negate ": negated, "swap ": swapped, "": others}
        return "; ".join(verb + ", ".join(own) for verb, own in parts.items() if own) or "unchanged"


@dataclass(frozen=True, eq=False)
class ActionPermutation:
    """A signed permutation of the coordinates that `spaces.flatten` gives an action.

    Those of a discrete action are one-hot, so this permutes the actions themselves.
    """

    space: spaces.Space[Any]
    coordinates: SignedPermutation

    def __call__(self, action: Any) -> Any:
        flat: Any = spaces.flatten(self.space, action)
        return spaces.unflatten(self.space, self.coordinates(flat))

    def __str__(self) -> str:
        return self.coordinates.described(first_action(self.space))


def first_action(actions: spaces.Space[Any]) -> int:
    """The number that users know the first of the flattened coordinates by."""
    return int(actions.start) if isinstance(actions, spaces.Discrete) else 0
