"""A replay buffer that stores each frame once, where Stable-Baselines3 stores it eight times."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from symprobe.support.arrays import Array, Ints


class FrameReplayBuffer(ReplayBuffer):
    """Keeps the newest frame of each stack, and rebuilds stacks and n-step returns on demand.

    Stacks must be those of `VecFrameStack`: channels first, and black before an episode's start.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Box,
        action_space: spaces.Discrete,
        *,
        n_steps: int = 1,
        gamma: float = 0.99,
        stack: int = 4,
        **options: Any,
    ):
        channels, *size = observation_space.shape
        self.depth, self.channels = stack, channels // stack
        self.n_steps, self.gamma = n_steps, gamma
        # The parent holds actions, rewards and endings, beside one-byte stand-ins for the frames.
        super().__init__(buffer_size, spaces.Box(0, 0, (1,), np.uint8), action_space, **options)
        self.frames = np.zeros(
            (self.buffer_size, self.n_envs, self.channels, *size), observation_space.dtype
        )

    def add(
        self,
        obs: Array,
        next_obs: Array,
        action: Array,
        reward: Array,
        done: Array,
        infos: list[dict[str, Any]],
    ) -> None:
        self.frames[self.pos] = obs[:, -self.channels :]
        nothing = np.zeros((self.n_envs, 1), np.uint8)
        super().add(nothing, nothing, action, reward, done, infos)

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        # The oldest rows have lost their earlier frames, and the newest lack their later ones.
        oldest = self.pos + self.depth - 1 if self.full else 0
        newest = self.pos + self.full * self.buffer_size - self.n_steps
        rows = np.random.randint(oldest, newest, batch_size)  # noqa: NPY002 (SB3 seeds this one)
        copies = np.random.randint(self.n_envs, size=batch_size)  # noqa: NPY002
        return self.transitions(rows % self.buffer_size, copies)

    def transitions(self, rows: Ints, copies: Ints) -> ReplayBufferSamples:
        """G = Σ_{k<m} γᵏ r_{t+k}, to be completed by γᵐ V(s_{t+m}) unless the episode ended.

        m is `n_steps`, or less at an episode's end. The frame after a time-out is not kept, so
        there the return stops one step short and bootstraps from the frame before.
        """
        ahead = (rows[:, None] + np.arange(self.n_steps)) % self.buffer_size, copies[:, None]
        ends = self.dones[ahead]
        counted = (np.cumsum(ends, axis=1) - ends == 0) & (self.timeouts[ahead] == 0)
        lengths = counted.sum(axis=1)
        returns = (self.rewards[ahead] * counted) @ self.gamma ** np.arange(self.n_steps)
        return ReplayBufferSamples(
            observations=self._stacks(rows, copies),
            actions=self.to_torch(self.actions[rows, copies]),
            next_observations=self._stacks(rows + lengths, copies),
            dones=self._column((ends * counted).any(axis=1)),
            rewards=self._column(returns),
            discounts=self._column(self.gamma**lengths),
        )

    def _stacks(self, rows: Ints, copies: Ints) -> torch.Tensor:
        behind = (rows[:, None] + np.arange(1 - self.depth, 1)) % self.buffer_size, copies[:, None]
        stacks = self.frames[behind]
        ends = self.dones[behind][:, :-1]
        stacks[:, :-1][np.cumsum(ends[:, ::-1], axis=1)[:, ::-1] > 0] = 0
        return self.to_torch(stacks, copy=False).flatten(1, 2)

    def _column(self, values: Array) -> torch.Tensor:
        return self.to_torch(values.astype(np.float32)[:, None])
