"""Train one agent into a folder, carrying on from its checkpoint if it has one."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from symprobe.agents.devices import check_device
from symprobe.atari.encoder import carry_encoder, regreyed
from symprobe.atari.environment import TrainingGames
from symprobe.atari.learners import Learner, build_learner
from symprobe.atari.settings import RETURNS, SNAPSHOT, STOCK_GREYS, GameTraining
from symprobe.sources.sb3 import weights
from symprobe.sources.sb3.files import FINAL, INITIAL
from symprobe.support.arrays import Array
from symprobe.support.files import read_arrays, write_arrays

CHECKPOINT = "checkpoint.safetensors"
REFILL = 50_000  # steps of replay gathered after an interruption, before updates go on


def train_agent(
    training: GameTraining,
    folder: Path,
    progress: Callable[[int, int], None],
    encoder_from: Mapping[str, Array] | None = None,
    device: str = "cpu",
) -> None:
    """Write the initial, snapshot and final weights, and the return of every game and life."""
    if (folder / FINAL).exists():
        return
    check_device(device)  # Stable-Baselines3 would fall back on the CPU
    saved, facts = read_arrays(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else ({}, {})
    games = TrainingGames(
        training.game,
        training.learner.environments,
        rotated=training.rotated,
        threads=torch.get_num_threads(),
    )
    # A resumed run must not replay the games that it began with.
    seed = training.seed + facts.get("steps", 0)
    learner = build_learner(training, games.stacked(), seed, device)
    learner.set_logger(Logger(None, []))
    supervisor = Supervisor(training, folder, learner, games, progress)
    if saved:
        supervisor.restore(saved, facts)
    else:
        if encoder_from is not None:
            carry_encoder(regreyed(encoder_from, STOCK_GREYS, training.greys), learner.policy)
        supervisor.save_policy(INITIAL)
    learner.learn(training.steps - learner.num_timesteps, supervisor, reset_num_timesteps=False)
    supervisor.finish()
    games.close()


class Supervisor(BaseCallback):
    """Keeps the budget, reports progress and writes checkpoints while a learner learns."""

    def __init__(
        self,
        training: GameTraining,
        folder: Path,
        learner: Learner,
        games: TrainingGames,
        progress: Callable[[int, int], None],
    ):
        super().__init__()
        self.training, self.folder, self.learner, self.games = training, folder, learner, games
        self.progress = progress
        self.cpu_origin = time.process_time()
        self.origin = self.last_checkpoint = time.monotonic()
        self.resumed_at: list[int] = []
        # SB3's schedules follow the steps alone. They must follow whichever budget ends first.
        learner._update_current_progress_remaining = self._update_schedules  # type: ignore[method-assign]

    def cpu_minutes(self) -> float:
        return (time.process_time() - self.cpu_origin) / 60

    def spent(self) -> float:
        """The share of the budget that is used up."""
        by_steps = self.learner.num_timesteps / self.training.steps
        by_time = self.cpu_minutes() / (self.training.cpu_minutes or np.inf)
        return min(max(by_steps, by_time), 1.0)

    def _update_schedules(self, num_timesteps: int, total_timesteps: int) -> None:
        self.learner._current_progress_remaining = 1 - self.spent()

    def _on_step(self) -> bool:
        return self.cpu_minutes() < (self.training.cpu_minutes or np.inf)

    def _on_rollout_start(self) -> None:
        self._snapshot_if_due()
        if time.monotonic() - self.last_checkpoint >= 60 * self.training.checkpoint_minutes:
            self._checkpoint()
        self.progress(int(1000 * self.spent()), 1000)

    def finish(self) -> None:
        self._snapshot_if_due()
        write_arrays(self.folder / RETURNS, self._returns(), self._facts())
        self.save_policy(FINAL)
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
        self.progress(1000, 1000)

    def save_policy(self, name: str) -> None:
        write_arrays(self.folder / name, self._policy(), self._facts())

    def _policy(self) -> dict[str, Array]:
        """As Stable-Baselines3's own network takes it."""
        return regreyed(weights.to_arrays(self.learner.policy), self.training.greys, STOCK_GREYS)

    def _snapshot_if_due(self) -> None:
        step = self.training.snapshot_step
        due = step is not None and self.learner.num_timesteps >= step
        if due and not (self.folder / SNAPSHOT).exists():
            self.save_policy(SNAPSHOT)

    def _checkpoint(self) -> None:
        parts = {
            "policy": self._policy(),
            "adam": weights.optimiser_arrays(self.learner.policy.optimizer),
            "returns": self._returns(),
        }
        arrays = {f"{part}/{name}": a for part in parts for name, a in parts[part].items()}
        write_arrays(self.folder / CHECKPOINT, arrays, self._facts())
        write_arrays(self.folder / RETURNS, parts["returns"], self._facts())
        self.last_checkpoint = time.monotonic()

    def restore(self, saved: Mapping[str, Array], facts: Mapping[str, Any]) -> None:
        learner, steps = self.learner, facts["steps"]
        policy = regreyed(weights.under("policy/", saved), STOCK_GREYS, self.training.greys)
        weights.load_arrays(learner.policy, policy)
        weights.load_optimiser(learner.policy.optimizer, weights.under("adam/", saved))
        learner.num_timesteps = self.games.steps = steps
        self.games.games = [(step, score) for step, score in saved["returns/games"]]
        self.games.lives = [(step, score) for step, score in saved["returns/lives"]]
        self.cpu_origin -= 60 * facts["cpu_minutes"]
        self.origin -= 60 * facts.get("minutes", facts["cpu_minutes"])
        self.resumed_at = [*facts["resumed_at"], steps]
        if not isinstance(learner, PPO):
            self._refill_before_updating(learner, min(steps, learner.buffer_size, REFILL))

    def _refill_before_updating(self, learner: Any, refill: int) -> None:
        """The replay buffer is gigabytes, so it is not saved: the restored agent refills it."""
        update, ready = learner.train, learner.num_timesteps + max(refill, learner.learning_starts)
        learner.train = lambda **batches: learner.num_timesteps > ready and update(**batches)

    def _returns(self) -> dict[str, Array]:
        logs = {"games": self.games.games, "lives": self.games.lives}
        return {name: np.array(rows, float).reshape(-1, 2) for name, rows in logs.items()}

    def _facts(self) -> dict[str, Any]:
        named = {"game": self.training.game.name, "learner": asdict(self.training.learner)}
        return {
            "training": vars(self.training) | named,
            "steps": self.learner.num_timesteps,
            "cpu_minutes": self.cpu_minutes(),
            "minutes": (time.monotonic() - self.origin) / 60,
            "device": self.learner.device.type,
            "resumed_at": self.resumed_at,
        }
