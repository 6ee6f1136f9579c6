"""Learners that act on action values: DQN, successor features, SARSA and a predictor."""

import math
from abc import abstractmethod
from typing import ClassVar, cast

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from symprobe.agents.learner import Architecture, Learner
from symprobe.agents.network import Head
from symprobe.agents.objectives import (
    n_step_returns,
    of_actions,
    one_step_targets,
    successor_targets,
)
from symprobe.agents.tabulated import Lookup
from symprobe.settings.training import AgentSettings, DQNSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.play import Steps
from symprobe.tasks.finite.task import Task

# The length of a state's feature vector. Summed along a path, features are then about as large
# as values, and neither part of the loss swamps the other.
FEATURE_NORM = 0.1
# One record is a quarter of a cache line, so a random draw costs one read from memory.
RECORD = np.dtype(list(zip(Steps._fields, ("i4", "i2", "f4", "i4", "?", "?"), strict=True)))


class ReplayLearner(Learner):
    """Has a replay buffer and a target network. A round is one step everywhere, and one update."""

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
    def fit(self, batch: Steps, rate: float) -> None:
        """Make one update from these transitions."""

    def lagging_q(self, states: Ints) -> Floats:
        """The target network's action values."""
        return self.target(states).output("q")

    def gap_penalty(self, batch: Steps) -> Floats | float:
        """What advantage learning takes off each step's target."""
        if not (alpha := self.settings.advantage_learning):
            return 0.0
        widening = self.widening(self.lagging_q(batch.state), batch.state, alpha)
        return of_actions(widening, batch.action)

    def learn(self, rate: float) -> None:
        settings, sampler = self.settings, self.sampler
        act = self.epsilon_greedy(settings.exploration(self.updates))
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
        self.fit(Steps(state, action, reward, successor, terminal, batch["ended"]), rate)
        if self.updates % settings.target_interval == 0:
            self.move_target(settings.target_rate)

    def move_target(self, rate: float) -> None:
        self._target.follow(self.tables[self.critic], rate)
        self.target.forget()

    def state(self) -> dict[str, Tensor]:
        target = {f"target/{name}": weight for name, weight in self._target.weights.items()}
        return super().state() | target | {"buffer": torch.from_numpy(self._buffer.view(np.uint8))}


class DQN(ReplayLearner):
    """Deep Q-learning (Mnih et al. 2015): value-based and off-policy."""

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        return {"": {"q": Head(actions, bias=agent.dqn.initial_value)}}

    def fit(self, batch: Steps, rate: float) -> None:
        lagging = self.target(batch.successor)
        onward = self.best(lagging.table("q"), lagging.states).take(lagging.index)
        targets = one_step_targets(batch, onward, self.discount) - self.gap_penalty(batch)
        self.layers(batch.state).regress("q", batch.action, targets)
        self.update(rate)


class SuccessorFeatures(ReplayLearner):
    """DQN's updates, on discounted sums of the reward and of fixed random features of the state.

    See Barreto et al. (2017).
    """

    def __init__(self, task: Task, agent: AgentSettings, device: str = "cpu") -> None:
        super().__init__(task, agent, device)
        count = agent.successor.features
        draws = self.rng.standard_normal((self.n_states, count), np.float32)
        self._features = draws * (FEATURE_NORM / count**0.5)

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        own = agent.successor
        return {"": {"q": Head(actions, own.initial_value), "psi": Head(actions * own.features)}}

    def fit(self, batch: Steps, rate: float) -> None:
        lagging, count = self.target(batch.successor), len(batch.state)
        q, psi = lagging.output("q"), lagging.output("psi").reshape(count, self.n_actions, -1)
        greedy = self.greedy(q, batch.successor)
        onward = np.column_stack([of_actions(q, greedy), of_actions(psi, greedy)])
        sums = successor_targets(batch, self._features, onward, self.discount)
        sums[:, 0] -= self.gap_penalty(batch)
        rows = self.layers(batch.state)
        predicted = [rows.taken(head, batch.action, self.n_actions) for head in ("q", "psi")]
        self.update(rate, (torch.hstack(predicted) - self.tensor(sums)).square().sum(1).mean())


class Sarsa(Learner):
    """Deep SARSA(n): value-based like DQN, and on-policy like PPO.

    Each update takes n fresh steps. The first has an n-step return, and the last one step.
    """

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        return {"": {"q": Head(actions, bias=agent.sarsa.initial_value)}}

    def learn(self, rate: float) -> None:
        act = self.epsilon_greedy(self.agent.sarsa.exploration(self.updates))
        rollout = self.rollout(act, self.agent.sarsa.n)
        steps, alpha = rollout.flat(), self.agent.sarsa.advantage_learning
        # A random next action must cost its true gap, or exploring would change the values.
        q = self.preferences(steps.successor)
        onward = of_actions(q + self.widening(q, steps.successor, alpha), act(steps.successor))
        returns = n_step_returns(rollout, onward.reshape(rollout.state.shape), self.discount)
        rows = self.layers(steps.state)
        widening = self.widening(rows.output("q"), steps.state, alpha)
        rows.regress("q", steps.action, returns.ravel() - of_actions(widening, steps.action))
        self.update(rate)


class Predictor(Learner):
    """Predicts the next state of a random walk, and its network never sees a reward.

    To be judged, it plans in its model with the rewards that it has met.
    """

    MAX_STATES, PLANNING_HORIZON = 1_000, 200

    def __init__(self, task: Task, agent: AgentSettings, device: str = "cpu") -> None:
        super().__init__(task, agent, device)
        self._reward_sums, self._visits = np.zeros((2, self.n_states, self.n_actions))

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        if states > (most := Predictor.MAX_STATES):
            raise SymprobeError(
                f"The predictor has an output per state, and takes up to {most:,} states."
            )
        return {"": {"next": Head(actions * states)}}

    def learn(self, rate: float) -> None:
        steps = self.step(self.explore)
        np.add.at(self._reward_sums, (steps.state, steps.action), steps.reward)
        np.add.at(self._visits, (steps.state, steps.action), 1)
        logits = self.layers(steps.state).taken("next", steps.action, self.n_actions)
        self.update(rate, cross_entropy(logits, self.tensor(steps.successor).long()))

    def preferences(self, states: Ints | None = None) -> Floats:
        model = softmax(self.output("next").reshape(-1, self.n_states), axis=1)
        q = rewards = (self._reward_sums / self._visits.clip(1)).astype(np.float32)
        acted_in, everywhere = self._visits.any(axis=1), np.arange(self.n_states)
        for _ in range(self.PLANNING_HORIZON):
            values = self.best(q, everywhere) * acted_in
            q = rewards + self.discount * (model @ values).reshape(q.shape)
        return np.asarray(q if states is None else q[states])

    def state(self) -> dict[str, Tensor]:
        seen = {"reward_sums": self._reward_sums, "visits": self._visits}
        return super().state() | {name: torch.from_numpy(array) for name, array in seen.items()}
