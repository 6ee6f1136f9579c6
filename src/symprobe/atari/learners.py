"""Stable-Baselines3's DQN and PPO and sb3-contrib's QR-DQN, made to learn round by round.

Their own schedules follow the steps alone. Here they follow whichever budget ends first.
"""

from dataclasses import asdict
from typing import Any, TypeAlias

import torch
from sb3_contrib import QRDQN
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.utils import ConstantSchedule, FloatSchedule, LinearSchedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from symprobe.atari.encoder import encoder_class
from symprobe.atari.game import GameTraining
from symprobe.atari.replay import FrameReplayBuffer
from symprobe.atari.settings import PolicyGradient, QLearning, QuantileLearning


class ReplayRounds(OffPolicyAlgorithm):
    """For either learner of action values. Until the step `refilled_at`, it only plays."""

    exploration_initial_eps: float
    exploration_final_eps: float
    exploration_fraction: float
    exploration_schedule: Any
    refilled_at = 0

    def learn_round(self, spent: float) -> None:
        ends = self.exploration_initial_eps, self.exploration_final_eps
        epsilon = LinearSchedule(*ends, self.exploration_fraction)(1 - spent)
        self.exploration_schedule = ConstantSchedule(epsilon)
        self.learn(1, reset_num_timesteps=False)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if self.num_timesteps > self.refilled_at:
            super().train(gradient_steps, batch_size)


class SortingQRDQN(QRDQN):
    """Finds the gradient of its loss by sorting. Its learning rate is constant."""

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        assert self.replay_buffer is not None
        rows = torch.arange(batch_size)
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size)
            assert batch.discounts is not None
            with torch.no_grad():
                following = self.quantile_net_target(batch.next_observations)
                greedy = following[rows, :, following.mean(dim=1).argmax(dim=1)]
                targets = batch.rewards + (1 - batch.dones) * batch.discounts * greedy
            quantiles = self.quantile_net(batch.observations)[rows, :, batch.actions[:, 0].long()]
            self.policy.optimizer.zero_grad()
            quantiles.backward(quantile_gradient(quantiles.detach(), targets))
            self.policy.optimizer.step()


class DQNRounds(ReplayRounds, DQN):
    pass


class QRDQNRounds(ReplayRounds, SortingQRDQN):
    pass


class PPORounds(PPO):
    def learn_round(self, spent: float) -> None:
        self.lr_schedule = FloatSchedule(FloatSchedule(self.learning_rate)(1 - spent))
        self.learn(1, reset_num_timesteps=False)


Rounds: TypeAlias = DQNRounds | QRDQNRounds | PPORounds
ROUNDS: dict[str, type[Rounds]] = {"dqn": DQNRounds, "qrdqn": QRDQNRounds, "ppo": PPORounds}


def hyperparameters(learner: QLearning | PolicyGradient) -> dict[str, Any]:
    """The settings as Stable-Baselines3's arguments, which count steps per environment."""
    arguments = asdict(learner)
    copies = arguments.pop("environments")
    if isinstance(learner, QuantileLearning):
        arguments["policy_kwargs"] = {"n_quantiles": arguments.pop("quantiles")}
    if isinstance(learner, PolicyGradient):
        arguments["n_steps"] = arguments.pop("rollout") // copies
        if arguments.pop("anneal"):
            arguments["learning_rate"] = LinearSchedule(learner.learning_rate, 0.0, 1.0)
    else:
        interval = arguments.pop("steps_per_update")
        arguments["train_freq"] = max(interval // copies, 1)
        arguments["gradient_steps"] = max(copies // interval, 1)
    return arguments


def build_learner(training: GameTraining, games: VecEnv, device: str = "cpu") -> Rounds:
    arguments = hyperparameters(training.learner)
    if isinstance(training.learner, QLearning):
        arguments["replay_buffer_class"] = FrameReplayBuffer
        arguments["replay_buffer_kwargs"] = {
            "n_steps": arguments.pop("n_steps"),
            "gamma": arguments["gamma"],
            "stack": training.game.stack,
        }
    # Naming any option of Adam drops the ε that each library would choose.
    epsilon = {"dqn": 1e-8, "ppo": 1e-5, "qrdqn": 0.01 / training.learner.batch_size}
    policy = arguments.pop("policy_kwargs", {}) | {
        "features_extractor_class": encoder_class(training.game),
        "net_arch": [],  # SB3 adds two hidden layers after any encoder class but its own
        "normalize_images": not training.game.is_atari,
        "optimizer_class": torch.optim.Adam,  # or QR-DQN would replace its options
        "optimizer_kwargs": {"fused": True, "eps": epsilon[training.algorithm]},
    }
    if training.game.is_atari:
        policy["features_extractor_kwargs"] = {"greys": training.greys}
    return ROUNDS[training.algorithm](
        "CnnPolicy", games, policy_kwargs=policy, seed=training.seed, device=device, **arguments
    )


def quantile_gradient(quantiles: Tensor, targets: Tensor) -> Tensor:
    """The gradient of the quantile Huber loss (Dabney et al. 2018). All are (batch, quantiles).

    For quantile i and errors δⱼ = targetⱼ − quantileᵢ, it is the mean over j of
    −τᵢ clip(δⱼ, 0, 1) − (1 − τᵢ) clip(δⱼ, −1, 0). Both are differences of Σⱼ relu(targetⱼ − x), so
    the table of all errors is never made.
    """
    batch, count = quantiles.shape
    precise = torch.float32 if targets.is_mps else torch.float64  # Apple's GPUs have no float64
    ordered = targets.to(precise).sort().values
    running = torch.nn.functional.pad(ordered.cumsum(1), (1, 0))
    points = torch.cat([quantiles.to(precise) + shift for shift in (-1, 0, 1)], dim=1)
    below = torch.searchsorted(ordered, points)
    excess = running[:, -1:] - running.gather(1, below) - (count - below) * points
    lower, middle, upper = excess.chunk(3, dim=1)
    levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
    pull = levels * (middle - upper) + (1 - levels) * (lower - middle - count)
    return (-pull / (batch * count)).float()
