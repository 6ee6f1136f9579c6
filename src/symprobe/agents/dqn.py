"""Deep Q-learning (Mnih et al. 2015): value-based and off-policy."""

from symprobe.agents.learner import Architecture
from symprobe.agents.network import Head
from symprobe.agents.replay import ReplayLearner
from symprobe.agents.slopes import Slopes, squared_error
from symprobe.agents.targets import one_step_targets
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.sampler import Steps


class DQN(ReplayLearner):
    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        return {"": {"q": Head(actions, bias=agent.dqn.initial_value)}}

    def loss(self, batch: Steps) -> Slopes:
        onward = self.best(self.lagging_q(batch.successor), batch.successor)
        targets = one_step_targets(batch, onward, self.discount) - self.gap_penalty(batch)
        rows = self.layers(batch.state)
        return Slopes(rows, {"q": squared_error(rows, "q", batch.action, targets)})

    def preferences(self, states: Ints | None = None) -> Floats:
        return self.output("q", states)
