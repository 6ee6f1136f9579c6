"""What the off-policy learners share: a replay buffer and a target network."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.learner import Learner
from symprobe.settings.learners import DQNSettings, ValueLearning
from symprobe.settings.training import AgentSettings
from symprobe.support.types import Floats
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
        self._target_outputs: dict[str, Floats] | None = None

    @abstractmethod
    def loss(self, batch: Steps) -> Tensor: ...

    def target(self, head: str) -> Floats:
        if self._target_outputs is None:
            self._target_outputs = {name: t.cpu().numpy() for name, t in self._target().items()}
        return self._target_outputs[head]

    def losses(self) -> Iterator[Tensor]:
        settings, sampler = self.settings, self.sampler
        act = self.epsilon_greedy(self.preferences(), exploration(settings, self.updates))
        row = self._buffer[sampler.steps // settings.environments % len(self._buffer)]
        for name, values in zip(Steps._fields, self.step(act), strict=True):
            row[name] = values
        if sampler.steps <= settings.warm_up:
            return
        draws = self.rng.integers(min(sampler.steps, self._buffer.size), size=settings.batch_size)
        batch = self._buffer.take(draws)
        yield self.loss(Steps(*(batch[name] for name in Steps._fields)))
        if self.updates % settings.target_interval == 0:
            self.move_target(settings.target_rate)

    def move_target(self, rate: float) -> None:
        self._target.follow(self.tables[self.critic], rate)
        self._target_outputs = None

    def state(self) -> dict[str, Tensor]:
        target = {f"target/{name}": weight for name, weight in self._target.weights.items()}
        return {
            **super().state(),
            **target,
            "buffer": torch.from_numpy(self._buffer.view(np.uint8)),
        }
