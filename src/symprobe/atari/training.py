"""Training with Stable-Baselines3's learners."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from stable_baselines3.common.logger import Logger

from symprobe.agents.devices import check_device
from symprobe.agents.trainer import Facts, Trainer
from symprobe.atari import weights
from symprobe.atari.environment import TrainingGames
from symprobe.atari.game import GameTraining
from symprobe.atari.learners import ReplayRounds, Rounds, build_learner
from symprobe.atari.settings import FINAL, INITIAL, RETURNS, SNAPSHOT, STOCK_GREYS
from symprobe.support.arrays import Array
from symprobe.support.files import write_arrays

REFILL = 50_000  # steps of replay gathered after an interruption, before updates go on


class PolicyTrainer(Trainer):
    """Leaves the initial and the final weights, as Stable-Baselines3's own network takes them."""

    result_file, resume_file = FINAL, "checkpoint.safetensors"
    greys = STOCK_GREYS

    def __init__(
        self,
        learner: Rounds,
        folder: Path,
        steps: int,
        cpu_minutes: float | None = None,
        save_minutes: float = 5.0,
    ) -> None:
        super().__init__(folder, cpu_minutes, 60 * save_minutes)
        self.learner, self._steps = learner, steps
        self._origin, self._resumed_at = time.monotonic(), list[int]()
        learner.set_logger(Logger(None, []))

    def begin(self) -> None:
        self.save_policy(INITIAL)

    def learn(self, spent: float) -> None:
        self.learner.learn_round(spent)

    def has_updated(self) -> bool:
        return bool(self.learner.policy.optimizer.state)

    def used(self) -> float:
        return self.learner.num_timesteps / self._steps

    def state(self) -> tuple[dict[str, Array], Facts]:
        adam = weights.optimiser_arrays(self.learner.policy.optimizer)
        return _within("policy/", self._policy()) | _within("adam/", adam), self.facts()

    def restore(self, arrays: Mapping[str, Array], facts: Facts) -> None:
        learner, steps = self.learner, facts["steps"]
        policy = weights.regreyed(weights.under("policy/", arrays), STOCK_GREYS, self.greys)
        weights.load_arrays(learner.policy, policy)
        weights.load_optimiser(learner.policy.optimizer, weights.under("adam/", arrays))
        learner.set_random_seed((learner.seed or 0) + steps)  # or it would replay its first games
        learner.num_timesteps, self._resumed_at = steps, [*facts["resumed_at"], steps]
        self.cpu_origin -= 60 * facts["cpu_minutes"]
        self._origin -= 60 * facts["minutes" if "minutes" in facts else "cpu_minutes"]
        if isinstance(learner, ReplayRounds):  # its buffer is gigabytes, so it was not saved
            refill = min(steps, learner.buffer_size, REFILL)
            learner.refilled_at = steps + max(refill, learner.learning_starts)

    def finish(self) -> None:
        self.save_policy(FINAL)

    def save_policy(self, name: str) -> None:
        write_arrays(self.folder / name, self._policy(), self.facts())

    def facts(self) -> Facts:
        return {
            "steps": self.learner.num_timesteps,
            "cpu_minutes": self.cpu_seconds() / 60,
            "minutes": (time.monotonic() - self._origin) / 60,
            "device": self.learner.device.type,
            "resumed_at": self._resumed_at,
        }

    def _policy(self) -> dict[str, Array]:
        return weights.regreyed(weights.to_arrays(self.learner.policy), self.greys, STOCK_GREYS)


class GameTrainer(PolicyTrainer):
    """Also leaves a snapshot of the weights, and the return of every game and life.

    Args:
        source: The weights of a policy whose encoder it starts from.
    """

    def __init__(
        self,
        training: GameTraining,
        folder: Path,
        source: Mapping[str, Array] | None = None,
        device: str = "cpu",
    ) -> None:
        check_device(device)  # Stable-Baselines3 would fall back on the CPU
        self._training, self.greys = training, training.greys
        copies, threads = training.learner.environments, torch.get_num_threads()
        self._games = TrainingGames(training.game, copies, training.rotated, threads)
        learner = build_learner(training, self._games.stacked(), device)
        if source is not None:
            weights.carry_encoder(weights.regreyed(source, STOCK_GREYS, self.greys), learner.policy)
        budget = training.steps, training.cpu_minutes
        super().__init__(learner, folder, *budget, training.checkpoint_minutes)

    def learn(self, spent: float) -> None:
        super().learn(spent)
        due = self.learner.num_timesteps >= (self._training.snapshot_step or np.inf)
        if due and not (self.folder / SNAPSHOT).exists():
            self.save_policy(SNAPSHOT)

    def state(self) -> tuple[dict[str, Array], Facts]:
        arrays, facts = super().state()
        return arrays | _within("returns/", self._returns()), facts

    def restore(self, arrays: Mapping[str, Array], facts: Facts) -> None:
        super().restore(arrays, facts)
        self._games.steps = facts["steps"]
        self._games.games, self._games.lives = (
            arrays[f"returns/{log}"].tolist() for log in ("games", "lives")
        )

    def finish(self) -> None:
        write_arrays(self.folder / RETURNS, self._returns(), self.facts())
        super().finish()
        self._games.close()

    def facts(self) -> Facts:
        named = {"game": self._training.game.name, "learner": asdict(self._training.learner)}
        return {"training": vars(self._training) | named} | super().facts()

    def _returns(self) -> dict[str, Array]:
        logs = {"games": self._games.games, "lives": self._games.lives}
        return {name: np.array(rows, float).reshape(-1, 2) for name, rows in logs.items()}


def _within(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {prefix + name: array for name, array in arrays.items()}
