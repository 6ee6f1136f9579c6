"""Any Gymnasium environment with numbered actions as a game, and MinAtar's with their mirrors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformAction, TransformObservation
from stable_baselines3.common.preprocessing import is_image_space_channels_first

from symprobe.atari.game import Game
from symprobe.atari.settings import MINATAR
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.environments.instances import make_env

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


class Reflection(NamedTuple):
    """Left and right change places in the top `rows`, and so do the channels `swapped`."""

    rows: int = 10
    swapped: tuple[str, ...] = ()


# Freeway is missing: its chicken walks in column 4 of 0 to 9, which a flip moves.
REFLECTIONS = {
    "asterix": Reflection(),
    "breakout": Reflection(),
    "seaquest": Reflection(rows=9),  # the last row holds the gauges
    # Approximate: of two columns of aliens equally near the cannon, the left one fires.
    "space_invaders": Reflection(swapped=("alien_left", "alien_right")),
}


class MinAtarGame(GymGame):
    """One of the 10×10 games of MinAtar (Young and Tian 2019).

    It has one channel for each kind of object, with the player in the first.
    """

    def __init__(self, name: str, env: gym.Env[Any, Any]):
        super().__init__(name, env)
        inner: Any = env.unwrapped
        rules = inner.game.env
        if reflection := REFLECTIONS.get(inner.game.env_name):
            self.rows = reflection.rows
            self.swapped = [rules.channels[channel] for channel in reflection.swapped]
            moves = [rules.action_map[action] for action in inner.action_set]
            opposite = {"l": "r", "r": "l"}
            self.mirrored_actions = tuple(moves.index(opposite.get(move, move)) for move in moves)

    def _has_channels_last(self, seen: gym.spaces.Box) -> bool:
        return True

    def mirror(self, screens: Array) -> Array:
        """Reflect frames (..., channels, 10, 10)."""
        mirrored = screens.copy()
        mirrored[..., : self.rows, :] = np.flip(screens[..., : self.rows, :], -1)
        mirrored[..., self.swapped, :, :] = mirrored[..., self.swapped[::-1], :, :]
        return mirrored


def gym_games(names: Sequence[str]) -> dict[str, Game]:
    """Games of one input shape, so that an encoder can go from each to any other."""
    unregistered = f"{MINATAR}Breakout-v1" not in gym.registry
    if unregistered and any(name.startswith(MINATAR) for name in names):
        from minatar.gym import register_envs

        register_envs()
    games = []
    for name in names:
        with make_env(name) as env:
            games.append((MinAtarGame if name.startswith(MINATAR) else GymGame)(name, env))
    shapes = [game.frame.shape for game in games]
    if len({shape[1:] or shape for shape in shapes}) > 1:
        found = listing([f"{game.name} has {game.frame.shape}" for game in games])
        raise SymprobeError(
            f"The games need observations of one shape, apart from an image's channels: {found}."
        )
    for game in games:
        game.pad(max(shape[0] for shape in shapes))
    return {game.name: game for game in games}
