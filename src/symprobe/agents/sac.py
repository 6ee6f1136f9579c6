"""Discrete soft actor-critic (Christodoulou 2019): an off-policy actor with twin critics."""

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss

from symprobe.agents.learner import Architecture
from symprobe.agents.network import Head
from symprobe.agents.replay import ReplayLearner
from symprobe.agents.targets import one_step_targets, soft_values
from symprobe.settings.training import AgentSettings
from symprobe.support.types import Floats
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
        layers, lagging = self.layers(), np.minimum(*map(self.target, TWINS))
        widening = self.widening(lagging, self.settings.advantage_learning)
        returns = one_step_targets(batch, self._soft_values(lagging + widening), self.discount)
        targets = self.tensor(returns - widening[batch.state, batch.action])
        one, two = (mse_loss(self.taken(layers[self.critic + q], batch), targets) for q in TWINS)

        log_policy = (layers["actor"] + self.tensor(self.mask)).log_softmax(1)
        cost = log_policy.exp() * (self._temperature * log_policy - self.tensor(self._q()))
        return one + two + cost.sum(1).index_select(0, self.tensor(batch.state.copy())).mean()

    def preferences(self) -> Floats:
        return self.output("actor")

    def values(self) -> Floats:
        return self._soft_values(self._q())

    @property
    def _temperature(self) -> float:
        return self.agent.sac.temperature * self.settings.reward_scale

    def _q(self) -> Floats:
        """With the true gaps, since wider ones would act on the actor as a lower temperature."""
        learned = np.minimum(*(self.output(self.critic + q) for q in TWINS))
        return np.asarray(learned + self.widening(learned, self.settings.advantage_learning))

    def _soft_values(self, q: Floats) -> Floats:
        return soft_values(q, self.preferences() + self.mask, self._temperature)
