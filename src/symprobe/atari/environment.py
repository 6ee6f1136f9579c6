"""ale-py's native vector environment, behind Stable-Baselines3's interface."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from symprobe.atari.games import SIZE, Game, emulator
from symprobe.support.types import Array


class NativeAtari(VecEnv):
    """Single 84×84 frames and clipped rewards. An episode ends with each life.

    `games` and `lives` gain a row (step, return) for each one that ends: the score of a whole
    game, and the clipped return of one life.
    """

    def __init__(self, game: Game, copies: int, *, rotated: bool = False, threads: int = 1):
        self.native = emulator(game, copies, threads=threads)
        self.quarter_turns = int(rotated)
        self.steps = 0
        self.games: list[tuple[int, float]] = []
        self.lives: list[tuple[int, float]] = []
        frame = spaces.Box(0, 255, (1, SIZE, SIZE), np.uint8)
        super().__init__(copies, frame, spaces.Discrete(game.n_actions))

    def reset(self) -> Array:
        seeds = np.random.default_rng(self._seeds[0]).integers(2**31 - 1, size=self.num_envs)
        frames, info = self.native.reset(seed=seeds)
        self._reset_seeds()
        self.lives_left = info["lives"]
        self.score, self.life_return = np.zeros((2, self.num_envs))
        return self._turned(frames)

    def step_async(self, actions: Array) -> None:
        self.native.send(actions)

    def step_wait(self) -> VecEnvStepReturn:
        frames, points, game_over, timed_out, info = self.native.recv()
        rewards = np.sign(points).astype(np.float32)
        restarted = game_over | timed_out
        ended = restarted | (info["lives"] < self.lives_left)
        self.lives_left = info["lives"]
        self.steps += self.num_envs
        self.score += points
        self.life_return += rewards
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for copy in np.flatnonzero(ended):
            last = info["final_obs"] if restarted[copy] else frames
            infos[copy]["terminal_observation"] = self._turned(last[copy])
            infos[copy]["TimeLimit.truncated"] = bool(timed_out[copy] and not game_over[copy])
            self.lives.append((self.steps, self.life_return[copy]))
            if restarted[copy]:
                self.games.append((self.steps, self.score[copy]))
        self.score[restarted] = self.life_return[ended] = 0
        return self._turned(frames), rewards, ended, infos

    def _turned(self, frames: Array) -> Array:
        return np.rot90(frames, self.quarter_turns, axes=(-2, -1))

    def close(self) -> None:
        self.native.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.native, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("The native games are not Python objects.")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("The native games are not Python objects.")

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
