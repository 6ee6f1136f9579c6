"""Discrete soft actor-critic (Christodoulou 2019): an off-policy actor with twin critics."""

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss

from symprobe.agents.learner import Architecture
from symprobe.agents.lookup import Rows
from symprobe.agents.network import Head
from symprobe.agents.replay import ReplayLearner
from symprobe.agents.targets import one_step_targets, soft_values
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.sampler import Steps

TWINS = ("q1", "q2")


class SAC(ReplayLearner):
    """Explores ε-greedily like DQN, and keeps its temperature fixed."""

    critic = "critic."

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        twins = dict.fromkeys(TWINS, Head(actions, bias=agent.sac.initial_value))
        return {"": {"actor": Head(actions)}, SAC.critic: twins}

    def loss(self, batch: Steps) -> Tensor:
        onward = self._soft_values(self.lagging_q(batch.successor), batch.successor)
        returns = one_step_targets(batch, onward, self.discount) - self.gap_penalty(batch)
        rows, targets = self.layers(batch.state), self.tensor(returns[:, None])
        taken = (rows.taken(self.critic + q, batch.action, self.n_actions) for q in TWINS)
        one, two = (mse_loss(q, targets) for q in taken)

        q = self._true_gaps(self._lower(rows.of_tables()), rows.states)
        log_policy = (rows.tables["actor"] + self.tensor(self.mask[rows.states])).log_softmax(1)
        cost = log_policy.exp() * (self._temperature * log_policy - self.tensor(q))
        return one + two + cost.sum(1).index_select(0, self.tensor(rows.index)).mean()

    def preferences(self, states: Ints | None = None) -> Floats:
        return self.output("actor", states)

    def values(self) -> Floats:
        return self._soft_values(self._lower(self.layers()), np.arange(self.n_states))

    def lagging_q(self, states: Ints) -> Floats:
        return np.asarray(np.minimum(*map(self.target(states).output, TWINS)))

    @property
    def _temperature(self) -> float:
        return self.agent.sac.temperature * self.settings.reward_scale

    def _lower(self, rows: Rows) -> Floats:
        return np.asarray(np.minimum(*(rows.output(self.critic + q) for q in TWINS)))

    def _true_gaps(self, q: Floats, states: Ints) -> Floats:
        """Wider ones would act on the actor as a lower temperature."""
        return np.asarray(q + self.widening(q, states, self.settings.advantage_learning))

    def _soft_values(self, q: Floats, states: Ints) -> Floats:
        logits = self.offered(self.preferences(states), states)
        return soft_values(self._true_gaps(q, states), logits, self._temperature)
