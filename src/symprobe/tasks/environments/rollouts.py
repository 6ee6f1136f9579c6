"""A model at play in an environment: directly, or through a symmetry."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from symprobe.support.arrays import Array, Bools, Ints
from symprobe.symmetry.experience import Experience
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.orbits import MAX_ORDER
from symprobe.tasks.environments.simulator import Player, Policy, Simulator
from symprobe.tasks.model import Model


class Episode(NamedTuple):
    """
    Attributes:
        observations: (steps, ...). Those that were acted on.
        allowed: (steps, actions). The action masks, if the model was given any.
    """

    observations: Array
    allowed: Bools | None
    score: float


@dataclass(frozen=True, eq=False)
class Game:
    """`masked`: the model is told which actions are on offer. Without a model, play is random."""

    simulator: Simulator
    model: Model | None
    masked: bool = False

    def episode(self, seed: int, exploration: float = 0.0) -> Episode:
        """`exploration` is the share of random actions."""
        rng, greedy = np.random.default_rng(seed), None
        if self.model and self.model.acts:
            greedy = self.player()

        def act(seen: Array, allowed: Bools | None = None) -> Any:
            own = greedy(seen, allowed) if greedy else None  # always asked, as it may have a memory
            return own if greedy and rng.random() >= exploration else self._random_action(allowed)

        self.simulator.env.action_space.seed(seed)
        with self.playing():
            steps = list(self.simulator.rollout(act, seed, masked=self.masked))
        return Episode(
            np.array([step.observation for step in steps]),
            np.array([step.allowed for step in steps]) if self.masked else None,
            sum(step.reward for step in steps),
        )

    def playing(self) -> AbstractContextManager[Any]:
        return self.model.playing() if self.model else nullcontext()

    def player(self) -> Policy:
        """The model's policy for one episode."""
        assert self.model
        act = self.model.player()
        return lambda seen, allowed=None: act(self.simulator.shown(seen[None])[0], allowed)

    def _random_action(self, allowed: Bools | None) -> Any:
        space = self.simulator.env.action_space
        if allowed is None:
            return space.sample()
        mask = allowed.astype(np.int8)
        sizes = getattr(space, "nvec", None)
        return space.sample(mask if sizes is None else tuple(np.split(mask, np.cumsum(sizes)[:-1])))


def mean_return(simulator: Simulator, model: Model, episodes: int) -> float:
    game = Game(simulator, model)
    return float(np.mean([game.episode(seed).score for seed in range(episodes)]))


def joined(episodes: Sequence[Episode]) -> tuple[Array, Ints]:
    """All their observations, and the age of each in its episode."""
    ages = [np.arange(len(episode.observations)) for episode in episodes]
    return np.concatenate([episode.observations for episode in episodes]), np.concatenate(ages)


def sample_of_play(played: Experience, count: int) -> Array:
    """(count, ...) different observations or all if there are fewer."""
    rows = np.random.default_rng(0).permutation(len(played))
    distinct = {played.observations[row].tobytes(): row for row in rows}
    return played.observations[list(distinct.values())[:count]]


def through(simulator: Simulator, symmetry: Symmetry, player: Player) -> Player:
    """The policy g⁻¹·π(g·s): the agent sees the image, and its action is mapped back."""
    period = _action_period(simulator, symmetry)

    def mapped_player() -> Policy:
        act = player()

        def mapped(seen: Array) -> Any:
            image = symmetry.map_observations(seen[None])[0]
            action = np.asarray(act(image))[None]
            for _ in range(period - 1):
                action = symmetry.map_actions(action)
            return action[0]

        return mapped

    return mapped_player


def _action_period(simulator: Simulator, symmetry: Symmetry) -> int:
    """How often the map of the actions must be applied to undo itself."""
    actions = images = simulator.random_actions(100, seed=0)
    for period in range(1, MAX_ORDER):
        images = symmetry.map_actions(images)
        if np.allclose(images, actions, atol=1e-4):
            return period
    return MAX_ORDER
