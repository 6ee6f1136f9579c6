"""Any Gymnasium environment with numbered actions, as a game."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformAction, TransformObservation
from stable_baselines3.common.preprocessing import is_image_space_channels_first

from symprobe.atari.game import Game
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError

TIME_LIMIT = 10_000  # steps, where a game has no limit of its own: a good agent may never lose


class GymGame(Game):
    """Its observations are vectors or images, and its rewards are not clipped."""

    stack, reference_scores = 1, None
    mirrored_actions: tuple[int, ...] | None = None

    def __init__(self, name: str, env: gym.Env[Any, Any]):
        seen, actions = env.observation_space, env.action_space
        if not isinstance(actions, spaces.Discrete):
            raise SymprobeError(f"A game needs Discrete actions, but {name} has {actions}.")
        if not isinstance(seen, spaces.Box) or len(seen.shape) not in (1, 2, 3):
            raise SymprobeError(
                f"A game's observations must be a Box of vectors or images, but {name} has "
                f"{seen}. Register it with a wrapper such as FlattenObservation."
            )
        assert env.spec is not None
        # The spec travels to the workers, where the id may not be registered.
        spec = gym.spec(env.spec.id)
        limit = spec.max_episode_steps or TIME_LIMIT
        self.spec = replace(spec, max_episode_steps=limit, disable_env_checker=True)
        self.name, self.n_actions, self.first_action = name, int(actions.n), int(actions.start)
        self.channels_last = len(seen.shape) == 3 and self._has_channels_last(seen)
        # A grid of flags is kept as bytes too, but only pixels are divided by 255.
        in_bytes = seen.dtype in (np.bool_, np.uint8)
        high = int(seen.high.max()) if in_bytes else np.inf
        shape = self._channels_first(seen.low).shape
        self.frame = spaces.Box(
            0 if in_bytes else -np.inf, high, shape, np.uint8 if in_bytes else np.float32
        )

    def _has_channels_last(self, seen: spaces.Box) -> bool:
        return not is_image_space_channels_first(seen)

    def _channels_first(self, observation: Array) -> Array:
        if self.channels_last:
            return observation.transpose(2, 0, 1)
        return observation[None] if observation.ndim == 2 else observation

    def pad(self, channels: int) -> None:
        """Give its images this many channels. The added ones stay empty."""
        shape, frame = (channels, *self.frame.shape[1:]), self.frame
        self.frame = spaces.Box(frame.low.min(), frame.high.max(), shape, frame.low.dtype.type)

    def frames(self, observations: list[Array]) -> Array:
        """(observations, *frame.shape)."""
        own = np.array([self._channels_first(np.asarray(seen)) for seen in observations])
        frames = np.zeros((len(own), *self.frame.shape), self.frame.dtype)
        frames[:, : own.shape[1]] = own
        return frames

    def vector_env(self, count: int, threads: int) -> "Environments":
        return Environments(self, count)

    def make(self) -> gym.Env[Any, Any]:
        env: gym.Env[Any, Any] = gym.make(self.spec)
        env = TransformObservation(env, lambda seen: self.frames([seen])[0], self.frame)
        return TransformAction(env, lambda n: int(n) + self.first_action, self.action_space)

    def mirror(self, screens: Array) -> Array:
        raise SymprobeError(f"The mirror of {self.name} is not known.")

    def observe(self, screens: Array) -> Array:
        return screens

    def picture(self, screens: Array) -> Array:
        """Each channel has a grey of its own, and the first is white."""
        greys = np.linspace(255, 70, screens.shape[1])[:, None, None]
        return np.asarray((greys * (screens > 0)).max(axis=1), np.uint8)


class Environments(gym.vector.VectorEnv[Any, Any, Any]):
    """A plain loop: Gymnasium's own takes longer than a step of a small game."""

    def __init__(self, game: GymGame, count: int):
        self.game, self.envs = game, [gym.make(game.spec) for _ in range(count)]

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        pairs = zip(self.envs, seed.tolist(), strict=True)
        return self.game.frames([env.reset(seed=own)[0] for env, own in pairs]), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        pairs = zip(self.envs, (actions + self.game.first_action).tolist(), strict=True)
        seen, *results, _ = zip(*(env.step(action) for env, action in pairs), strict=True)
        points, (game_over, timed_out) = np.array(results[0], float), np.array(results[1:], bool)
        last_frames = self.game.frames(list(seen))
        frames = last_frames.copy()
        for copy in np.flatnonzero(game_over | timed_out):
            frames[copy] = self.game.frames([self.envs[copy].reset()[0]])[0]
        return frames, points, game_over, timed_out, {"final_obs": last_frames}

    def close_extras(self, **_: Any) -> None:
        for env in self.envs:
            env.close()
