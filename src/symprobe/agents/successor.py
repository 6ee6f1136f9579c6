"""Successor features (Barreto et al. 2017): DQN's updates, on where the agent will go."""

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.learner import Architecture
from symprobe.agents.network import Head
from symprobe.agents.replay import ReplayLearner
from symprobe.agents.targets import of_actions, successor_targets
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.sampler import Steps
from symprobe.tasks.finite.task import Task

# The length of a state's feature vector. Summed along a path, features are then about as large
# as values, and neither part of the loss swamps the other.
FEATURE_NORM = 0.1


class SuccessorFeatures(ReplayLearner):
    """Predicts the discounted sums of the reward, and of fixed random features of the state."""

    def __init__(self, task: Task, agent: AgentSettings, device: str = "cpu") -> None:
        super().__init__(task, agent, device)
        count = agent.successor.features
        draws = self.rng.standard_normal((self.n_states, count), np.float32)
        self._features = draws * (FEATURE_NORM / count**0.5)

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        own = agent.successor
        return {"": {"q": Head(actions, own.initial_value), "psi": Head(actions * own.features)}}

    def loss(self, batch: Steps) -> Tensor:
        lagging, count = self.target(batch.successor), len(batch.state)
        q, psi = lagging.output("q"), lagging.output("psi").reshape(count, self.n_actions, -1)
        value, greedy = self.greedy(q, batch.successor)
        onward = np.column_stack([value, of_actions(psi, greedy)])
        sums = successor_targets(batch, self._features, onward, self.discount)
        sums[:, 0] -= self.gap_penalty(batch)
        rows = self.layers(batch.state)
        predicted = [rows.taken(head, batch.action, self.n_actions) for head in ("q", "psi")]
        return (torch.hstack(predicted) - self.tensor(sums)).square().sum(1).mean()

    def preferences(self, states: Ints | None = None) -> Floats:
        return self.output("q", states)
