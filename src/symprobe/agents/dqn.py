"""Deep Q-learning (Mnih et al. 2015): value-based and off-policy."""

from torch import Tensor
from torch.nn.functional import mse_loss

from symprobe.agents.learner import Architecture
from symprobe.agents.network import Head
from symprobe.agents.replay import ReplayLearner
from symprobe.agents.targets import one_step_targets
from symprobe.settings.training import AgentSettings
from symprobe.support.types import Floats
from symprobe.tasks.finite.sampler import Steps


class DQN(ReplayLearner):
    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        return {"": {"q": Head(actions, bias=agent.dqn.initial_value)}}

    def loss(self, batch: Steps) -> Tensor:
        q = self.target("q")
        targets = one_step_targets(batch, self.best(q), self.discount)
        targets -= self.widening(q, self.settings.advantage_learning)[batch.state, batch.action]
        return mse_loss(self.taken(self.layers()["q"], batch), self.tensor(targets))

    def preferences(self) -> Floats:
        return self.output("q")
