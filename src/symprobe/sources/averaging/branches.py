"""What every kind of averaged model does: one branch for each element of the group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.sources.functions.outputs import Output
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.elements import Elements, products_of
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.environments.simulator import Player, Policy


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
        role, fits = Output(name, np.empty(0)).role, size == self.outward.shape[0]
        if acting or (fits and role == "actions"):
            return self.outward
        if fits and role == "neither":  # a spread has no sign
            return self._unsigned
        # A value is the same for a state and its image. What a hidden layer does is not known.
        return _unchanged(len(self)) if size == 1 else None

    def player(self, outputs: Player, among: Sequence[int] | None = None) -> Player:
        """From a player that gives outputs to one that acts on their mean over some branches."""
        elements = range(len(self)) if among is None else among

        def averaged() -> Policy:
            branches = {element: outputs() for element in elements}

            def act(seen: Array) -> Any:
                answers = [
                    self.outward.image(g, np.asarray(own(self.inward.image(g, seen)), float))
                    for g, own in branches.items()
                ]
                return self._action(np.mean(answers, axis=0))

            return act

        return averaged

    def _action(self, outputs: Array) -> Any:
        space = self.action_space
        if isinstance(space, spaces.Discrete):
            return space.start + outputs.argmax()
        assert isinstance(space, spaces.Box)
        return outputs.reshape(space.shape).clip(space.low, space.high).astype(space.dtype)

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
