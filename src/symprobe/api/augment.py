"""Batches of observations and actions with their images, for a user's own training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.symmetry.files import Generators, vector_generators
from symprobe.symmetry.generator import (
    ActionPermutation,
    SignedPermutation,
    Symmetry,
    unbounded,
)
from symprobe.symmetry.group import Elements, images_under, observation_orbits, products_of


class Augmenter:
    """Appends to a batch its images under every element of a group.

    It takes NumPy arrays, and torch tensors on any device, through which gradients flow. It can
    be given to rsl_rl as its `data_augmentation_func`.

    >>> augment = Augmenter(Symmetry(observations=np.negative, actions=[1, 0]))
    >>> observations, actions = augment(np.array([[1.0, 2.0]]), np.array([0]))
    >>> observations.tolist(), actions.tolist()
    ([[1.0, 2.0], [-1.0, -2.0]], [0, 1])

    Args:
        generators: A table such as symmetries.csv, a `Symmetry` or a list of them. Where
            observations come in named groups, as `policy` and `critic`, a dict of those by group.
    """

    def __init__(self, generators: Generators | Mapping[str, Generators]) -> None:
        self._given = dict(generators) if isinstance(generators, Mapping) else {"": generators}
        self._groups = {
            name: vector_generators(own, None, None) for name, own in self._given.items()
        }
        if not self._groups or not all(self._groups.values()):
            raise SymprobeError("There is no symmetry to augment with: the generators are empty.")
        on_actions = {tuple(map(_on_actions, own)) for own in self._groups.values()}
        if len(on_actions) > 1:
            raise SymprobeError(
                "The groups' generators must map the actions alike. Discover them all from one "
                "body, with the same joints."
            )
        self._elements: dict[tuple[object, ...], Elements] = {}
        self._products: Ints | None = None
        for own in self._groups.values():
            if isinstance(first := own[0].observations, SignedPermutation):
                self._meet(products_of(own, first.to.shape))

    def __call__(
        self, obs: Any = None, actions: Any = None, env: object = None, obs_type: str = "policy"
    ) -> tuple[Any, Any]:
        """The batches as they came, followed by one element's images after another's.

        Args:
            obs: (rows, ...), or a dict or TensorDict of such batches. None stays None.
            actions: (rows, ...). Whole numbers are discrete actions. None stays None.
            env: Ignored. rsl_rl passes it.
            obs_type: The group that `obs` belongs to, if it is a single batch.
        """
        if hasattr(obs, "keys"):
            if "" in self._groups and len(obs.keys()) > 1:
                raise self._no_such_group(list(obs.keys()))
            mapped = {name: self._observations(own, name) for name, own in obs.items()}
            if hasattr(obs, "batch_size"):
                rows = len(next(iter(mapped.values())))
                mapped = type(obs)(mapped, [rows, *obs.batch_size[1:]], device=obs.device)
            obs = mapped
        elif obs is not None:
            obs = self._observations(obs, obs_type)
        return obs, None if actions is None else self._actions(actions)

    def _observations(self, batch: Any, name: str) -> Any:
        group = "" if "" in self._groups else name
        if group not in self._groups:
            raise self._no_such_group([name])
        if batch.ndim < 2:
            raise SymprobeError("Give a batch of observations, with one in each row.")
        if (key := (group, shape := tuple(batch.shape[1:]))) not in self._elements:
            own = vector_generators(self._given[group], int(np.prod(shape)), None)
            products = self._meet(products_of(own, shape))
            self._elements[key] = Elements.of([g.map_observations for g in own], products, shape)
        return self._elements[key].stacked(batch)

    def _actions(self, batch: Any) -> Any:
        if "float" not in str(batch.dtype):
            return self._discrete(batch)
        if (key := (None, shape := tuple(batch.shape[1:]))) not in self._elements:
            own = vector_generators(next(iter(self._given.values())), None, unbounded(*shape))
            products = self._known_products(own, np.random.default_rng(0).normal(size=(2, *shape)))
            self._elements[key] = Elements.of([g.map_actions for g in own], products, shape)
        return self._elements[key].stacked(batch)

    def _discrete(self, batch: Any) -> Any:
        actions = batch if isinstance(batch, np.ndarray) else batch.cpu().numpy()
        rows, own = actions, next(iter(self._groups.values()))
        if actions.size == len(actions):
            rows, own = actions.ravel(), [*map(_on_numbers, own)]
        images = images_under(self._known_products(own, rows), [g.map_actions for g in own], rows)
        stacked = images.reshape(-1, *actions.shape[1:])
        return stacked if actions is batch else batch.new_tensor(stacked)

    def _meet(self, products: Ints) -> Ints:
        """One group of observations may not tell all the elements apart, so the largest counts."""
        if self._products is None or products.size > self._products.size:
            self._products = products
            self._elements.clear()
        return self._products

    def _known_products(self, generators: Sequence[Symmetry], actions: Array) -> Ints:
        if self._products is not None:
            return self._products
        as_observations = [Symmetry(observations=own.map_action) for own in generators]
        return self._meet(observation_orbits(as_observations, actions).products)

    def _no_such_group(self, names: Sequence[str]) -> SymprobeError:
        return SymprobeError(
            f"The observations have the groups {listing(names)}, and each needs a map of its own. "
            f"Pass a dict, such as Augmenter({{{names[0]!r}: 'symmetries.csv', ...}})."
        )


def _on_actions(symmetry: Symmetry) -> str:
    return str(symmetry.actions) if isinstance(symmetry.actions, ActionPermutation) else ""


def _on_numbers(symmetry: Symmetry) -> Symmetry:
    """A table's actions are read as coordinates, before any batch shows them to be discrete."""
    own = symmetry.actions
    if not isinstance(own, ActionPermutation) or not isinstance(own.space, spaces.Box):
        return symmetry
    if (own.coordinates.sign < 0).any():
        raise SymprobeError("The generators negate actions, so give those as floats.")
    return replace(symmetry, actions=dict(enumerate(own.coordinates.to.tolist())))
