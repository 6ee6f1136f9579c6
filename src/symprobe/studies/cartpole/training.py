"""Stable-Baselines3's DQN and PPO on CartPole: the paper's networks, the zoo's hyperparameters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from torch import nn

from symprobe.agents.devices import check_device
from symprobe.agents.trainer import Facts
from symprobe.atari.learners import ROUNDS
from symprobe.atari.training import PolicyTrainer
from symprobe.studies.cartpole.settings import SOLVED_RETURN, CartPoleStudy
from symprobe.support.arrays import Array

TASK, EPISODES = "CartPole-v1", 20
DQN_ZOO: dict[str, Any] = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1_000,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_final_eps": 0.04,
}
EXPLORATION_STEPS = 8_000
PPO_ZOO: dict[str, Any] = {
    "learning_rate": 1e-3,
    "n_steps": 32,
    "batch_size": 256,
    "n_epochs": 20,
    "gamma": 0.98,
    "gae_lambda": 0.8,
}


class PoleTrainer(PolicyTrainer):
    """Its budget also ends once the task is solved."""

    def __init__(
        self, algorithm: str, seed: int, settings: CartPoleStudy, folder: Path, device: str
    ):
        check_device(device)  # Stable-Baselines3 would fall back on the CPU
        exploring: dict[str, Any] = {"exploration_fraction": EXPLORATION_STEPS / settings.steps}
        copies, own = (1, DQN_ZOO | exploring) if algorithm == "dqn" else (8, PPO_ZOO)
        network = {"net_arch": [256, 256], "activation_fn": nn.ReLU}
        shared: dict[str, Any] = {"policy_kwargs": network, "seed": seed, "device": device}
        learner = ROUNDS[algorithm]("MlpPolicy", make_vec_env(TASK, copies), **own, **shared)
        super().__init__(learner, folder, settings.steps)
        self._curve, self._check_every = list[tuple[int, float]](), settings.check_every
        self._games = make_vec_env(TASK, EPISODES, seed=10_000 + seed * EPISODES)

    def learn(self, spent: float) -> None:
        super().learn(spent)
        if (steps := self.learner.num_timesteps) >= (len(self._curve) + 1) * self._check_every:
            score = np.mean(evaluate_policy(self.learner, self._games, EPISODES)[0])
            self._curve.append((steps, float(score)))

    def used(self) -> float:
        return 1.0 if self._curve and self._curve[-1][1] >= SOLVED_RETURN else super().used()

    def restore(self, arrays: Mapping[str, Array], facts: Facts) -> None:
        super().restore(arrays, facts)
        self._curve = facts["curve"]

    def facts(self) -> Facts:
        return super().facts() | {"curve": self._curve}
