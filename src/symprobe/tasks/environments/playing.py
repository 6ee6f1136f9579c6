"""A model at play in an environment, and the states that it meets."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Bools, Ints
from symprobe.tasks.environments.simulator import Simulator
from symprobe.tasks.model import Model

MAX_EPISODE_STEPS = 5_000
MIN_SPACING = 0.05  # between two sampled states, in standard deviations of the observations
MAX_COMPARED = 256  # coordinates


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
        with self.playing():
            return self._episode(seed, exploration)

    def playing(self) -> AbstractContextManager[Any]:
        return self.model.playing() if self.model else nullcontext()

    def _episode(self, seed: int, exploration: float) -> Episode:
        env, rng = self.simulator.env, np.random.default_rng(seed)
        act = self.model.player() if self.model and self.model.acts else None
        observations, masks, score = [], [], 0.0
        seen, info = env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(MAX_EPISODE_STEPS):
            observations.append(np.array(self.simulator.pack(seen)))
            allowed = self._allowed(info)
            masks.append(allowed)
            action = act(observations[-1], allowed) if act else None
            if not act or rng.random() < exploration:
                action = self._random_action(allowed)
            seen, reward, terminal, timed_out, info = env.step(action)
            score += float(reward)
            if terminal or timed_out:
                break
        return Episode(np.array(observations), np.array(masks) if self.masked else None, score)

    def player(self) -> Callable[[Any], Any]:
        """For one episode that another runs: from the environment's own observations to actions."""
        assert self.model and not self.masked
        act = self.model.player()
        return lambda seen: act(self.simulator.pack(seen))

    def _allowed(self, info: dict[str, Any]) -> Bools | None:
        if not self.masked:
            return None
        env = self.simulator.env
        if env.has_wrapper_attr("action_masks"):
            return np.array(env.get_wrapper_attr("action_masks")(), bool)
        if "action_mask" in info:
            return np.array(info["action_mask"], bool)
        raise SymprobeError(
            f"The agent was trained with action masks, but {self.simulator.name} gives none. In "
            "Python, pass the environment inside its ActionMasker. If every action is always "
            "allowed, pass --no-masks."
        )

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


def distinct_states(images: Array, count: int) -> Ints:
    """Up to `count` of the states, at random, of which none is almost another or another's image.

    `images` is (elements, states, ...). An agent that has settled visits one state over and over,
    and such copies would be alike in any network without being related.
    """
    rng = np.random.default_rng(0)
    points = images.reshape(*images.shape[:2], -1)
    points = points[..., np.ptp(points, axis=(0, 1)) > 0].astype(np.float32)
    if points.shape[2] == 0:
        return np.zeros(1, np.int64)
    points /= points.std(axis=(0, 1)) * np.sqrt(points.shape[2])
    if points.shape[2] > MAX_COMPARED:  # a random projection keeps the distances
        points = points @ (rng.normal(size=(points.shape[2], MAX_COMPARED)) / np.sqrt(MAX_COMPARED))
    chosen: list[int] = []
    for state in rng.permutation(points.shape[1]).tolist():
        others = np.concatenate([points[1:, state], *points[:, chosen]])
        if (np.linalg.norm(others - points[0, state], axis=1) > MIN_SPACING).all():
            chosen.append(state)
            if len(chosen) == count:
                break
    return np.sort(np.array(chosen, np.int64))


def joined(episodes: Sequence[Episode]) -> tuple[Array, Ints]:
    """All their observations, and the age of each in its episode."""
    ages = [np.arange(len(episode.observations)) for episode in episodes]
    return np.concatenate([episode.observations for episode in episodes]), np.concatenate(ages)
