"""Copies of a game behind Stable-Baselines3's interface, with a log of their scores."""

from typing import Any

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

    def __init__(self, game: Game, copies: int, *, rotated: bool = False, threads: int = 1):
        self.copies, self.stack, self.rotated = game.copies(copies, threads), game.stack, rotated
        self.steps = 0
        self.games: list[tuple[int, float]] = []
        self.lives: list[tuple[int, float]] = []
        super().__init__(copies, game.frame, game.action_space)

    def stacked(self) -> VecEnv:
        """With whole observations, as a learner takes them."""
        return VecFrameStack(self, self.stack, "first") if self.stack > 1 else self

    def reset(self) -> Array:
        seeds = np.random.default_rng(self._seeds[0]).integers(2**31 - 1, size=self.num_envs)
        self._reset_seeds()
        self.score, self.life_return = np.zeros((2, self.num_envs))
        return self._turned(self.copies.reset(seeds))

    def step_async(self, actions: Array) -> None:
        self.actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step = self.copies.step(self.actions)
        restarted = step.game_over | step.timed_out
        ended = restarted | step.life_lost
        self.steps += self.num_envs
        self.score += step.points
        self.life_return += step.rewards
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for copy in np.flatnonzero(ended):
            last = step.last_frames if restarted[copy] else step.frames
            truncated = bool(step.timed_out[copy] and not step.game_over[copy])
            infos[copy]["terminal_observation"] = self._turned(last[copy])
            infos[copy]["TimeLimit.truncated"] = truncated
            self.lives.append((self.steps, self.life_return[copy]))
            if restarted[copy]:
                self.games.append((self.steps, self.score[copy]))
        self.score[restarted] = self.life_return[ended] = 0
        return self._turned(step.frames), step.rewards.astype(np.float32), ended, infos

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
