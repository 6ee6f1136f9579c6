"""A next-state predictor, whose network never sees a reward."""

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from symprobe.agents.learner import Architecture, Learner
from symprobe.agents.network import Head
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.task import Task

MAX_STATES = 1_000
PLANNING_HORIZON = 200


class Predictor(Learner):
    """Walks at random. To be judged, it plans in its model with the rewards that it has met."""

    def __init__(self, task: Task, agent: AgentSettings, device: str = "cpu") -> None:
        super().__init__(task, agent, device)
        self._reward_sums, self._visits = np.zeros((2, self.n_states, self.n_actions))

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        if states > MAX_STATES:
            raise SymprobeError(
                f"The predictor has an output per state, and takes up to {MAX_STATES:,} states."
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
        for _ in range(PLANNING_HORIZON):
            values = self.best(q, everywhere) * acted_in
            q = rewards + self.discount * (model @ values).reshape(q.shape)
        return np.asarray(q if states is None else q[states])

    def state(self) -> dict[str, Tensor]:
        seen = {"reward_sums": self._reward_sums, "visits": self._visits}
        return super().state() | {name: torch.from_numpy(array) for name, array in seen.items()}
