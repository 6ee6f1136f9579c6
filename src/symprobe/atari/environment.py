"""Copies of a game behind Stable-Baselines3's interface, with a log of their scores."""

from typing import Any, cast

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from symprobe.atari.game import Game
from symprobe.support.arrays import Array


class TrainingGames(VecEnv):
    """Single frames. An episode ends with each life.

    `games` and `lives` gain a row (step, return) for each one that ends: the score of a whole
    game, and the rewards of one life.
    """

    def __init__(self, game: Game, copies: int, rotated: bool = False, threads: int = 1):
        self.copies, self.game, self.rotated = game.vector_env(copies, threads), game, rotated
        self.steps = 0
        self.games: list[tuple[int, float]] = []
        self.lives: list[tuple[int, float]] = []
        super().__init__(copies, game.frame, game.action_space)

    def stacked(self) -> VecEnv:
        """With whole observations, as a learner takes them."""
        return VecFrameStack(self, self.game.stack, "first") if self.game.stack > 1 else self

    def reset(self) -> Array:
        seeds = np.random.default_rng(self._seeds[0]).integers(2**31 - 1, size=self.num_envs)
        self._reset_seeds()
        self.score, self.life_return = np.zeros((2, self.num_envs))
        frames, info = self.copies.reset(seed=cast(Any, seeds))
        self._lives_left = info.get("lives", 0)
        return self._turned(frames)

    def step_async(self, actions: Array) -> None:
        self.actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        frames, points, game_over, timed_out, info = self.copies.step(self.actions)
        rewards = np.sign(points) if self.game.is_atari else points
        restarted, lives_left = game_over | timed_out, info.get("lives", 0)
        ended, self._lives_left = restarted | (lives_left < self._lives_left), lives_left
        self.steps += self.num_envs
        self.score += points
        self.life_return += rewards
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for copy in np.flatnonzero(ended):
            last = info["final_obs"] if restarted[copy] else frames
            truncated = bool(timed_out[copy] and not game_over[copy])
            infos[copy]["terminal_observation"] = self._turned(last[copy])
            infos[copy]["TimeLimit.truncated"] = truncated
            self.lives.append((self.steps, self.life_return[copy]))
            if restarted[copy]:
                self.games.append((self.steps, self.score[copy]))
        self.score[restarted] = self.life_return[ended] = 0
        return self._turned(frames), rewards.astype(np.float32), ended, infos

    def _turned(self, frames: Array) -> Array:
        return np.rot90(frames, axes=(-2, -1)).copy() if self.rotated else frames

    def close(self) -> None:
        self.copies.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Stable-Baselines3 asks only for `render_mode`."""
        return [None for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("The single games are out of reach.")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("The single games are out of reach.")

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
