"""What every kind of averaged model does: one branch for each element of the group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.sources.functions.outputs import role_of
from symprobe.support.arrays import Array, Bools
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.group import Elements, products_of
from symprobe.tasks.model import Model, Policy, as_actions


@dataclass(frozen=True, eq=False)
class Branches:
    """Branch g sees `inward`'s image g of the observation, and its outputs go back by `outward`.

    For discrete actions, the outputs are a score for each.
    """

    inward: Elements
    outward: Elements
    action_space: spaces.Space[Any]

    @classmethod
    def of(
        cls, generators: Sequence[Symmetry], shape: tuple[int, ...], actions: spaces.Space[Any]
    ) -> "Branches":
        if not isinstance(actions, spaces.Box | spaces.Discrete):
            raise SymprobeError(f"Only Box and Discrete actions can be averaged, not {actions}.")
        products = products_of(generators, shape)
        inward = Elements.of([own.map_observations for own in generators], products, shape)
        maps = [_on_outputs(own, actions) for own in generators]
        outward = Elements.of(maps, products, (spaces.flatdim(actions),)).inverses
        return cls(inward, outward, actions)

    def __len__(self) -> int:
        return len(self.inward)

    def back(self, name: str, size: int, acting: bool) -> Elements | None:
        """How an output of `size` numbers returns from the branches. None: the first's is kept."""
        role, fits = role_of(name), size == self.outward.shape[0]
        if acting or (fits and role == "actions"):
            return self.outward
        if fits and role == "neither":  # a spread has no sign
            return self._unsigned
        # A value is the same for a state and its image. What a hidden layer does is not known.
        return _unchanged(len(self)) if size == 1 else None

    def actor(self, raw: Model, among: Sequence[int] | None = None) -> Policy:
        """It acts on the mean of a model's raw outputs over some branches, by default over all."""
        elements, act, space = among or range(len(self)), raw.actor(), self.action_space

        def averaged(seen: Array, allowed: Bools | None) -> Any:
            images = np.concatenate([self.inward.image(g, seen) for g in elements])
            outputs = np.array(act(images, None), float).reshape(len(elements), len(seen), -1)
            mean = np.mean([*map(self.outward.image, elements, outputs)], axis=0)
            return as_actions(mean, space).astype(space.dtype)

        return averaged

    @cached_property
    def _unsigned(self) -> Elements:
        return replace(self.outward, sign=np.abs(self.outward.sign), offset=0 * self.outward.offset)


def _unchanged(order: int) -> Elements:
    return Elements(np.zeros((order, 1), np.int64), np.ones((order, 1)), np.zeros((order, 1)), (1,))


def _on_outputs(symmetry: Symmetry, actions: spaces.Space[Any]) -> Callable[[Array], Array]:
    if isinstance(actions, spaces.Discrete):
        to = symmetry.map_actions(actions.start + np.arange(actions.n)) - actions.start
        return lambda scores: scores[:, np.argsort(to)]
    shape = actions.shape or ()
    return lambda rows: symmetry.map_actions(rows.reshape(-1, *shape)).reshape(rows.shape)
