"""What the off-policy learners share: a replay buffer and a target network."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.learner import Learner, Loss
from symprobe.agents.lookup import Lookup
from symprobe.agents.targets import of_actions
from symprobe.settings.learners import DQNSettings, ValueLearning
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.sampler import Steps
from symprobe.tasks.finite.task import Task

# One record is a quarter of a cache line, so a random draw costs one read from memory.
RECORD = np.dtype(list(zip(Steps._fields, ("i4", "i2", "f4", "i4", "?", "?"), strict=True)))


def exploration(settings: ValueLearning, updates: int) -> float:
    return max(settings.epsilon, settings.epsilon_decay**updates)


class ReplayLearner(Learner):
    """Each round takes one step in every environment, and makes one update."""

    critic: ClassVar[str] = ""
    """The prefix of the network that has a target copy."""

    def __init__(self, task: Task, agent: AgentSettings, device: str = "cpu") -> None:
        super().__init__(task, agent, device)
        self.settings = cast(DQNSettings, agent.learning)
        rows = math.ceil(self.settings.buffer_size / self.settings.environments)
        self._buffer = np.zeros((rows, self.settings.environments), RECORD)
        self._target = self.tables[self.critic].frozen_copy()
        self.target = Lookup({"": self._target}, self.n_states, self.settings.target_interval)

    @abstractmethod
    def loss(self, batch: Steps) -> Loss: ...

    def lagging_q(self, states: Ints) -> Floats:
        """The target network's action values."""
        return self.target(states).output("q")

    def gap_penalty(self, batch: Steps) -> Floats | float:
        """What advantage learning takes off each step's target."""
        if not (alpha := self.settings.advantage_learning):
            return 0.0
        widening = self.widening(self.lagging_q(batch.state), batch.state, alpha)
        return of_actions(widening, batch.action)

    def losses(self) -> Iterator[Loss]:
        settings, sampler = self.settings, self.sampler
        act = self.epsilon_greedy(exploration(settings, self.updates))
        row = self._buffer[sampler.steps // settings.environments % len(self._buffer)]
        for name, values in zip(Steps._fields, self.step(act), strict=True):
            row[name] = values
        if sampler.steps <= settings.warm_up:
            return
        held = min(sampler.steps, self._buffer.size)
        draws = (self.rng.random(settings.batch_size) * held).astype(np.intp)
        batch = self._buffer.take(draws)
        # NumPy looks up rows fastest by contiguous indices of its own size.
        state, successor = batch["state"].astype(np.intp), batch["successor"].astype(np.intp)
        action, reward, terminal = batch["action"], batch["reward"], batch["terminal"]
        yield self.loss(Steps(state, action, reward, successor, terminal, batch["ended"]))
        if self.updates % settings.target_interval == 0:
            self.move_target(settings.target_rate)

    def move_target(self, rate: float) -> None:
        self._target.follow(self.tables[self.critic], rate)
        self.target.forget()

    def state(self) -> dict[str, Tensor]:
        target = {f"target/{name}": weight for name, weight in self._target.weights.items()}
        return {
            **super().state(),
            **target,
            "buffer": torch.from_numpy(self._buffer.view(np.uint8)),
        }
