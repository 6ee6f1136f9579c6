"""Deep SARSA(n): value-based like DQN, and on-policy like PPO."""

from collections.abc import Iterator

from symprobe.agents.learner import Architecture, Learner
from symprobe.agents.network import Head
from symprobe.agents.replay import exploration
from symprobe.agents.slopes import Slopes, squared_error
from symprobe.agents.targets import n_step_returns, of_actions
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Floats, Ints


class Sarsa(Learner):
    """Each update takes n fresh steps. The first has an n-step return, and the last one step."""

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        return {"": {"q": Head(actions, bias=agent.sarsa.initial_value)}}

    def losses(self) -> Iterator[Slopes]:
        act = self.epsilon_greedy(exploration(self.agent.sarsa, self.updates))
        rollout = self.rollout(act, self.agent.sarsa.n)
        steps, alpha = rollout.flat(), self.agent.sarsa.advantage_learning
        # A random next action must cost its true gap, or exploring would change the values.
        q = self.preferences(steps.successor)
        onward = of_actions(q + self.widening(q, steps.successor, alpha), act(steps.successor))
        returns = n_step_returns(rollout, onward.reshape(rollout.state.shape), self.discount)
        rows = self.layers(steps.state)
        widening = self.widening(rows.output("q"), steps.state, alpha)
        targets = returns.ravel() - of_actions(widening, steps.action)
        yield Slopes(rows, {"q": squared_error(rows, "q", steps.action, targets)})

    def preferences(self, states: Ints | None = None) -> Floats:
        return self.output("q", states)
