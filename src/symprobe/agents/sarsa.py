"""Deep SARSA(n): value-based like DQN, and on-policy like PPO."""

from collections.abc import Iterator

from torch import Tensor
from torch.nn.functional import mse_loss

from symprobe.agents.learner import Architecture, Learner
from symprobe.agents.network import Head
from symprobe.agents.replay import exploration
from symprobe.agents.targets import n_step_returns
from symprobe.settings.training import AgentSettings
from symprobe.support.types import Floats


class Sarsa(Learner):
    """Each update takes n fresh steps. The first has an n-step return, and the last one step."""

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        return {"": {"q": Head(actions, bias=agent.sarsa.initial_value)}}

    def losses(self) -> Iterator[Tensor]:
        q = self.output("q")
        act = self.epsilon_greedy(q, exploration(self.agent.sarsa, self.updates))
        rollout = self.rollout(act, self.agent.sarsa.n)
        steps = rollout.flat()
        widening = self.widening(q, self.agent.sarsa.advantage_learning)
        # A random next action must cost its true gap, or exploring would change the values.
        onward = (q + widening)[steps.successor, act(steps.successor)]
        returns = n_step_returns(rollout, onward.reshape(rollout.state.shape), self.discount)
        returns = returns.ravel() - widening[steps.state, steps.action]
        yield mse_loss(self.taken(self.layers()["q"], steps), self.tensor(returns))

    def preferences(self) -> Floats:
        return self.output("q")
