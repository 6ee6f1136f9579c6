"""Training on a finite task. An interrupted run goes on exactly where it was saved."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

from symprobe.agents.action_values import ReplayLearner
from symprobe.agents.learner import Learner
from symprobe.agents.objectives import goals
from symprobe.agents.trainer import Facts, Trainer
from symprobe.settings.training import LEARNERS, AgentSettings
from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError
from symprobe.support.files import write_arrays
from symprobe.tasks.finite.task import Task, write_task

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


def competence(task: Task, actions: Ints, time_limit: int) -> dict[str, float]:
    """How well a policy with these actions in all states does, by the exact model.

    That is its `optimal_share` of the states, and the paper's `start_success` if there is a start.
    """
    scores = {"optimal_share": float(task.solution.optimal[task.live, actions[task.live]].mean())}
    if task.entrance is not None:
        mdp, arrived = task.mdp, np.zeros(task.mdp.n_states)
        arrived[goals(mdp)] = 1
        walking = np.setdiff1d(task.live, goals(mdp))
        onward = mdp.transitions[mdp.choice_table[walking, actions[walking]]]
        for _ in range(time_limit):
            arrived[walking] = onward @ arrived
        scores["start_success"] = arrived[task.entrance].item()
    return scores


class TaskTrainer(Trainer):
    """Judges the learner against the exact solution as it goes, and keeps its weights.

    The solution never reaches the learner, and never ends its training.
    """

    result_file, resume_file = RECORD, RESUME

    def __init__(
        self,
        task: Task,
        agent: AgentSettings,
        folder: Path,
        device: str = "cpu",
        condition: str = "",
    ) -> None:
        self.task, self.agent, self.condition = task, agent, condition
        self.learner = learner_class(agent)(task, agent, device)
        self._curve: list[dict[str, float]] = []
        self._checkpoints: list[int] = []
        self._last_varied = 0  # until this update, fc2 counts as telling some states apart
        super().__init__(folder, agent.cpu_minutes, SAVE_SECONDS)

    def start_from(self, weights: Mapping[str, Array]) -> None:
        """Take another agent's encoder, and keep the new heads."""
        own = self.learner.weights()
        load_tensors({name: w for name, w in own.items() if "head" not in name}, weights)
        if isinstance(self.learner, ReplayLearner):
            self.learner.move_target(1.0)

    def run(self, progress: Callable[[float, float], None] = lambda *_: None) -> None:
        torch.set_flush_denormal(True)  # the moments of dead units decay into them, and are slow
        try:
            super().run(progress)
        finally:
            torch.set_flush_denormal(False)

    def begin(self) -> None:
        write_task(self.folder / TASK, self.task)
        self._observe(0.0)

    def learn(self, spent: float) -> None:
        own = self.agent.learning
        self.learner.learn(own.learning_rate * min(1, 2 - 2 * spent * own.anneal))
        self._watch_for_collapse()
        if self.has_updated():
            self._observe(self.spent())

    def has_updated(self) -> bool:
        return self.learner.updates > 0

    def used(self) -> float:
        own, sampler = self.agent.learning, self.learner.sampler
        shares = (
            self.learner.updates / (own.updates or np.inf),
            sampler.steps / (own.steps or np.inf),
            sampler.episodes / (own.episodes or np.inf),
        )
        return 1.0 if self._gave_up() else max(shares) / self.agent.budget

    def state(self) -> tuple[dict[str, Array], Facts]:
        counters = {"updates": self.learner.updates, "rng": self.learner.rng.bit_generator.state}
        counters["last_varied"] = self._last_varied
        return _arrays(self.learner.state()), self._facts() | counters

    def restore(self, arrays: Mapping[str, Array], facts: Facts) -> None:
        load_tensors(self.learner.state(), arrays)
        self.learner.updates, self.learner.rng.bit_generator.state = facts["updates"], facts["rng"]
        self._curve, self._checkpoints = facts["curve"], facts["checkpoints"]
        self._last_varied = facts["last_varied" if "last_varied" in facts else "updates"]
        self.cpu_origin -= facts["cpu_seconds"]

    def finish(self) -> None:
        values = self.learner.rewards.task_values(self.learner.values())
        identity = {"agent": asdict(self.agent), "condition": self.condition}
        facts = identity | {"gave_up": self._gave_up()} | self._facts()
        write_arrays(self.folder / RECORD, {"actions": self._actions(), "values": values}, facts)

    def _watch_for_collapse(self) -> None:
        """Looking at all states can cost more than an update, so a sound network gets a respite."""
        patience, updates = self.agent.give_up_after, self.learner.updates
        if patience and updates > self._last_varied:
            if np.ptp(self.learner.output("fc2")[self.task.live], axis=0).any():
                self._last_varied = updates + patience // 20
            self.learner.layers.forget()  # or the next update would differ from a resumed run's

    def _gave_up(self) -> bool:
        return 0 < self.agent.give_up_after <= self.learner.updates - self._last_varied

    def _observe(self, spent: float) -> None:
        """Checkpoints lie closer together early on, when most changes."""
        wanted = self.agent.checkpoints
        keep = wanted > 0 and spent >= min(len(self._checkpoints) / wanted, 1) ** 2.5
        last = self._curve[-1]["spent"] if self._curve else -1
        if not keep and int(spent * EVALUATIONS) <= int(last * EVALUATIONS):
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

    def _actions(self) -> Ints:
        return self.learner.greedy(self.learner.preferences(), np.arange(self.learner.n_states))

    def _facts(self) -> Facts:
        seconds = self.cpu_seconds()
        return {"curve": self._curve, "checkpoints": self._checkpoints, "cpu_seconds": seconds}


def _arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, Array]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
