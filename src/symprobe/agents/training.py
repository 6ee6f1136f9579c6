"""Train one agent into a folder. An interrupted run goes on exactly where it was saved."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from symprobe.agents.competence import competence
from symprobe.agents.learner import Learner
from symprobe.agents.replay import ReplayLearner
from symprobe.settings.training import LEARNERS, AgentSettings
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays, write_arrays
from symprobe.tasks.finite.store import write_task
from symprobe.tasks.finite.task import Task

TASK, RECORD, RESUME = "task.safetensors", "agent.safetensors", "resume.safetensors"
EVALUATIONS = 40
SAVE_SECONDS = 30.0


def learner_class(agent: AgentSettings) -> type[Learner]:
    registration = LEARNERS[agent.algorithm]
    module = import_module(f"symprobe.agents.{registration.module}")
    found: type[Learner] = getattr(module, registration.class_name)
    return found


def weights_file(folder: Path, step: int) -> Path:
    return folder / f"step-{step}.safetensors"


def load_tensors(tensors: Mapping[str, torch.Tensor], arrays: Mapping[str, Array]) -> None:
    for name, tensor in tensors.items():
        tensor.detach().copy_(torch.from_numpy(arrays[name]))


class Trainer:
    """Keeps the budget, judges the learner against the exact solution, and saves its weights.

    The solution never reaches the learner, and never ends its training.
    """

    def __init__(self, task: Task, agent: AgentSettings, folder: Path, device: str = "cpu") -> None:
        self.task, self.agent, self.folder = task, agent, folder
        self.learner = learner_class(agent)(task, agent, device)
        self._curve: list[dict[str, float]] = []
        self._checkpoints: list[int] = []
        self._last_varied = 0  # until this update, fc2 counts as telling some states apart
        self._cpu_origin = time.process_time()

    def start_from(self, weights: Mapping[str, Array]) -> None:
        """Take another agent's encoder, and keep the new heads."""
        own = self.learner.weights()
        load_tensors({name: w for name, w in own.items() if "head" not in name}, weights)
        if isinstance(self.learner, ReplayLearner):
            self.learner.move_target(1.0)

    def run(
        self, progress: Callable[[float, float], None] = lambda *_: None, condition: str = ""
    ) -> None:
        if (self.folder / RESUME).exists():
            self._restore()
        else:
            write_task(self.folder / TASK, self.task)
            self._observe(0.0)
        own, saved = self.agent.learning, time.monotonic()
        torch.set_flush_denormal(True)  # the moments of dead units decay into them, and are slow
        try:
            while (spent := self._spent()) < 1:
                self.learner.learn(own.learning_rate * min(1, 2 - 2 * spent * own.anneal))
                self._watch_for_collapse()
                self._observe(self._spent())
                if time.monotonic() - saved > SAVE_SECONDS:
                    self._save()
                    saved = time.monotonic()
                progress(spent, 1)
        finally:
            torch.set_flush_denormal(False)
        final = {"actions": self._actions(), "values": self.learner.task_values()}
        identity = {"agent": asdict(self.agent), "condition": condition, "gave_up": self._gave_up()}
        write_arrays(self.folder / RECORD, final, identity | self._facts())
        (self.folder / RESUME).unlink(missing_ok=True)

    def _watch_for_collapse(self) -> None:
        """Looking at all states can cost more than an update, so a sound network gets a respite."""
        patience, updates = self.agent.give_up_after, self.learner.updates
        if patience and updates > self._last_varied:
            if np.ptp(self.learner.output("fc2")[self.task.live], axis=0).any():
                self._last_varied = updates + patience // 20
            self.learner.layers.forget()  # or the next update would differ from a resumed run's

    def _gave_up(self) -> bool:
        return 0 < self.agent.give_up_after <= self.learner.updates - self._last_varied

    def _spent(self) -> float:
        if self._gave_up():
            return 1.0
        own, sampler = self.agent.learning, self.learner.sampler
        shares = (
            self.learner.updates / (own.updates or np.inf),
            sampler.steps / (own.steps or np.inf),
            sampler.episodes / (own.episodes or np.inf),
        )
        minutes = self.agent.cpu_minutes
        by_time = self._cpu_seconds() / 60 / minutes if minutes else 0
        return min(max(max(shares) / self.agent.budget, by_time), 1.0)

    def _cpu_seconds(self) -> float:
        return time.process_time() - self._cpu_origin

    def _observe(self, spent: float) -> None:
        """Checkpoints lie closer together early on, when most changes."""
        wanted = self.agent.checkpoints
        keep = wanted > 0 and spent >= min(len(self._checkpoints) / wanted, 1) ** 2.5
        due = not self._curve or int(spent * EVALUATIONS) > int(
            self._curve[-1]["spent"] * EVALUATIONS
        )
        if not (keep or due):
            return
        sampler = self.learner.sampler
        # Not by the activations: a ReLU may turn NaN into 0.
        if not all(np.isfinite(w.sum().item()) for w in self.learner.weights().values()):
            raise SymprobeError("Training diverged. Lower the learning rate.")
        self._curve.append(
            {
                "spent": spent,
                "step": sampler.steps,
                "updates": self.learner.updates,
                "episodes": sampler.episodes,
                "total_return": sampler.total_return,
                **competence(self.task, self._actions(), self.agent.episode_limit),
                "live_units": int(self.learner.output("fc1").any(axis=0).sum()),
            }
        )
        self.learner.layers.forget()
        if keep and sampler.steps not in self._checkpoints:
            self._checkpoints.append(sampler.steps)
            write_arrays(weights_file(self.folder, sampler.steps), _arrays(self.learner.weights()))

    def _actions(self) -> Array:
        return np.asarray((self.learner.preferences() + self.learner.mask).argmax(axis=1))

    def _facts(self) -> dict[str, Any]:
        seconds = self._cpu_seconds()
        return {"curve": self._curve, "checkpoints": self._checkpoints, "cpu_seconds": seconds}

    def _save(self) -> None:
        counters = {"updates": self.learner.updates, "rng": self.learner.rng.bit_generator.state}
        counters["last_varied"] = self._last_varied
        write_arrays(self.folder / RESUME, _arrays(self.learner.state()), self._facts() | counters)

    def _restore(self) -> None:
        arrays, facts = read_arrays(self.folder / RESUME)
        load_tensors(self.learner.state(), arrays)
        self.learner.updates, self.learner.rng.bit_generator.state = facts["updates"], facts["rng"]
        self._curve, self._checkpoints = facts["curve"], facts["checkpoints"]
        self._last_varied = facts.get("last_varied", self.learner.updates)
        self._cpu_origin -= facts["cpu_seconds"]


def _arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, Array]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
