"""The one way to state a symmetry, and the signed permutations that most are made of."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, TypeAlias

import numpy as np
import scipy
from gymnasium import spaces
from numpy.typing import ArrayLike

from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError

Permutation: TypeAlias = Mapping[Any, Hashable] | Callable[[Any], object]

ROUNDING = 1e-6  # of a number's size, for observations in float32


@dataclass(frozen=True)
class Symmetry:
    """A generator of a task's symmetry group. Whatever it leaves out stays in place.

    Attributes:
        states: For a finite task: the image of each state's id, as a mapping or a function.
        actions: The image of each action, likewise. For numbered actions, a list will do.
        observations: For an environment: maps one observation, be it a vector, an image or a
            dict, to its image.
    """

    states: Permutation = field(default_factory=dict)
    actions: Permutation | Sequence[int] = field(default_factory=dict)
    observations: Callable[[Array], ArrayLike] | None = None

    @property
    def action_names(self) -> Sequence[str]:
        """One for each coordinate, or none at all."""
        return self.actions.coordinates.names if isinstance(self.actions, ActionPermutation) else ()

    @property
    def observation_names(self) -> Sequence[str]:
        return self.observations.names if isinstance(self.observations, SignedPermutation) else ()

    def map_action(self, action: Any) -> Any:
        if callable(self.actions):
            return self.actions(action)
        if isinstance(self.actions, Mapping):
            return self.actions.get(action, action) if self.actions else action
        return self.actions[action]

    def map_actions(self, actions: Array) -> Array:
        """(steps, ...) to the same shape and type."""
        try:
            own = self.actions
            if isinstance(own, ActionPermutation) and isinstance(own.space, spaces.Box):
                return own.coordinates.of_rows(actions)
            distinct, which = distinct_rows(actions)
            images = np.asarray([self.map_action(own.copy()) for own in distinct], actions.dtype)
            return images.reshape(distinct.shape)[which]
        except (IndexError, TypeError, ValueError) as error:
            raise SymprobeError(
                f"The symmetry does not map actions such as {actions[0]} to actions: {error}"
            ) from error

    def map_observations(self, observations: Array) -> Array:
        """(states, ...) to the same shape and type."""
        if self.observations is None:
            raise SymprobeError(
                "A symmetry of an environment acts on its observations. Give it as "
                "Symmetry(observations=..., actions=...)."
            )
        if isinstance(self.observations, SignedPermutation):
            if (size := len(self.observations.to)) != (found := prod(observations.shape[1:])):
                raise SymprobeError(
                    f"The symmetry maps {size} coordinates, but an observation has {found}."
                )
            return self.observations.of_rows(observations)
        images = [self.observations(seen.copy()) for seen in observations]
        mapped = np.asarray(images, observations.dtype)
        if mapped.shape != observations.shape:
            raise SymprobeError(
                f"The observations have the shape {observations.shape[1:]}, but their images "
                f"have {mapped.shape[1:]}."
            )
        return mapped


@dataclass(frozen=True, eq=False)
class SignedPermutation:
    """Coordinate `i` of the flattened array goes to `to[i]`, times `sign[i]`, plus `offset[i]`.

    `names` has one for each coordinate, or none at all.

    >>> quarter_turn = SignedPermutation(np.array([1, 0]), np.array([1, -1]))
    >>> quarter_turn([3, 4]).tolist(), str(quarter_turn)
    ([-4, 3], '0 → 1, 1 → −0')
    """

    to: Ints
    sign: Ints
    offset: Floats | float = 0.0
    names: Sequence[str] = ()

    @classmethod
    def identity(cls, size: int) -> "SignedPermutation":
        return cls(np.arange(size), np.ones(size, np.int64))

    @classmethod
    def joined(cls, parts: Sequence["SignedPermutation"]) -> "SignedPermutation":
        """Of vectors that are laid end to end."""
        starts = np.cumsum([0, *(len(part.to) for part in parts)])
        return cls(
            np.concatenate([part.to + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.sign for part in parts]),
            np.concatenate([part.offsets for part in parts]),
            [name for part in parts for name in part.names],
        )

    def about(self, centre: Floats) -> "SignedPermutation":
        """The same moves, with `centre` as the point that stays in place."""
        offset = centre[self.to] - self.sign * centre
        return replace(self, offset=np.where(np.abs(offset) > ROUNDING, offset, 0.0))

    @property
    def offsets(self) -> Floats:
        return np.zeros(len(self.to)) + self.offset

    def __call__(self, vector: ArrayLike) -> Array:
        image: Array = self.of_rows(np.asarray(vector)[None])[0]
        return image

    def of_rows(self, rows: Array) -> Array:
        """(rows, ...) to the same shape and type."""
        flat = rows.reshape(len(rows), -1)
        images = np.empty_like(flat)
        images[:, self.to] = flat * self.sign + self.offset
        return images.reshape(rows.shape)

    @property
    def moved(self) -> Ints:
        elsewhere = self.to != np.arange(len(self.to))
        return np.flatnonzero(elsewhere | (self.sign < 0) | (self.offsets != 0))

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
                negated += [name] * int(sign < 0)
            elif self.to[to] != origin or self.sign[to] != sign:
                others.append(f"{name} → {image}")
            elif origin < to:
                swapped.append(f"{name} ↔ {image}")
        added = [
            f"{x:.4g} to {start + to}" for x, to in zip(self.offsets, self.to, strict=True) if x
        ]
        parts = {"negate ": negated, "swap ": swapped, "": others, "then add ": added}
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


def best_match(ours: Sequence[Floats], theirs: Sequence[Floats]) -> SignedPermutation:
    """Pairs each of our rows with one of theirs. Among equals, a row stays in its place.

    Each side is (coordinates, samples) twice: to compare as it is, and for a change of sign.
    """
    costs = []
    for one, other in zip(ours, theirs, strict=True):
        sizes = np.add.outer(*(np.abs(own).sum(axis=1) for own in (one, other)))
        distances = scipy.spatial.distance.cdist(one, other, "cityblock")
        costs.append(distances / (sizes + ROUNDING * one.shape[1]))
    costs[0] -= ROUNDING * np.eye(len(costs[0]))
    origins, to = scipy.optimize.linear_sum_assignment(np.min(costs, axis=0))
    return SignedPermutation(to, 1 - 2 * np.argmin(costs, axis=0)[origins, to])


def distinct_rows(rows: Array) -> tuple[Array, Ints]:
    """The distinct rows, and which of them each row is."""
    distinct, which = np.unique(rows, axis=0 if rows.ndim > 1 else None, return_inverse=True)
    return distinct, which.ravel()


def first_action(actions: spaces.Space[Any]) -> int:
    """The number that users know the first of the flattened coordinates by."""
    return int(actions.start) if isinstance(actions, spaces.Discrete) else 0


def middle(actions: spaces.Space[Any]) -> Floats:
    """The point that a symmetry of the actions' range leaves in place. Without bounds, 0."""
    centre = np.zeros(spaces.flatdim(actions))
    if isinstance(actions, spaces.Box):
        ends = np.array([actions.low.ravel(), actions.high.ravel()], float)
        bounded = np.isfinite(ends).all(axis=0)
        centre[bounded] = ends[:, bounded].mean(axis=0)
    return centre


def unbounded(*shape: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, shape, np.float64)
