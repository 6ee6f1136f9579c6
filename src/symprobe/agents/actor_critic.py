"""Learners of a policy and its value: PPO and soft actor-critic."""

import math
from collections.abc import Callable

import numpy as np

from symprobe.agents.action_values import ReplayLearner
from symprobe.agents.learner import Architecture, Learner
from symprobe.agents.network import Head
from symprobe.agents.objectives import advantages, log_softmax, one_step_targets, soft_values
from symprobe.settings.training import AgentSettings, PPOSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.play import Steps


class PPO(Learner):
    """Proximal policy optimisation (Schulman et al. 2017): policy-gradient and on-policy.

    The actor and the critic share the encoder, as in the paper.
    """

    deciding_head, value_head = "actor", "critic"

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        deep = agent.ppo.head_layer
        return {"": {"actor": Head(actions, None, deep), "critic": Head(1, None, deep)}}

    def learn(self, rate: float) -> None:
        settings, values = self.agent.ppo, self.values()
        old_log_policy = log_softmax(self.preferences() + self.mask)
        rollout = self.rollout(self.policy(np.exp(old_log_policy)), settings.rollout)
        if settings.terminal_time_outs:
            rollout = rollout._replace(terminal=rollout.ended)
        advantage = advantages(rollout, values, self.discount, settings.gae_lambda).ravel()
        steps = rollout.flat()
        returns = advantage + values[steps.state]
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        before = old_log_policy[steps.state, steps.action]

        # Advantages are normalised, so only the critic's gradient would grow with the rewards.
        value_weight = settings.value_weight / settings.reward_scale
        batches = math.ceil(len(returns) / settings.batch_size)
        for _ in range(settings.epochs):
            for batch in np.array_split(self.rng.permutation(len(returns)), batches):
                rows, actions = self.layers(steps.state[batch]), steps.action[batch]
                log_policy = log_softmax(self.offered(rows.table("actor"), rows.states))
                choices = rows.index * self.n_actions + actions
                log_ratio = log_policy.ravel().take(choices) - before[batch]
                if (np.expm1(log_ratio) - log_ratio).mean() > 1.5 * settings.target_kl:
                    if settings.kl_ends == "round":
                        return
                    break
                by_actor = actor_slope(log_policy, choices, log_ratio, advantage[batch], settings)
                rows.send_back("actor", by_actor)
                rows.regress(self.value_head, 0, returns[batch], value_weight)
                self.update(rate, max_norm=settings.max_gradient_norm)

    def values(self) -> Floats:
        return self.output(self.value_head)[:, 0]


class SeparatePPO(PPO):
    """The critic has a network of its own, so each encoder serves one objective."""

    value_head = "critic.value"

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        heads = PPO.architecture(agent, states, actions)[""]
        return {"": {"actor": heads["actor"]}, "critic.": {"value": heads["critic"]}}


def actor_slope(
    log_policy: Floats, choices: Ints, log_ratio: Floats, advantage: Floats, settings: PPOSettings
) -> Floats:
    """The gradient by the logits of −mean(min(ρ·A, clip(ρ, 1 − ε, 1 + ε)·A) + β·entropy).

    `log_policy` and the result are states × actions, and `choices` are the samples' flat indices.
    """
    ratio = np.exp(log_ratio)
    unclipped = np.sign(advantage) * (ratio - 1) <= settings.clip
    gains = np.bincount(choices, ratio * advantage * unclipped, log_policy.size)
    visits = np.bincount(choices // log_policy.shape[1], minlength=len(log_policy))

    # From here on actions × states, as NumPy sums over a first axis far faster than a short last.
    policy = np.exp(log_policy.T)
    by_log_policy = settings.entropy_weight * visits * policy * log_policy.T
    by_log_policy -= gains.reshape(log_policy.shape).T
    by_logits = by_log_policy - policy * by_log_policy.sum(axis=0)
    return np.asarray(by_logits.T / len(choices))


class SAC(ReplayLearner):
    """Discrete soft actor-critic (Christodoulou 2019): an off-policy actor with twin critics.

    It explores ε-greedily like DQN, and keeps its temperature fixed.
    """

    deciding_head, critic = "actor", "critic."

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        twins = dict.fromkeys(("q1", "q2"), Head(actions, bias=agent.sac.initial_value))
        return {"": {"actor": Head(actions)}, SAC.critic: twins}

    def fit(self, batch: Steps, rate: float) -> None:
        onward = self._soft_values(self.lagging_q(batch.successor), batch.successor)
        returns = one_step_targets(batch, onward, self.discount) - self.gap_penalty(batch)
        rows = self.layers(batch.state)
        for twin in "critic.q1", "critic.q2":
            rows.regress(twin, batch.action, returns)

        q = self._true_gaps(_lower(rows.table, self.critic), rows.states)
        log_policy = (rows.tensor("actor") + self.tensor(self.mask[rows.states])).log_softmax(1)
        cost = log_policy.exp() * (self._temperature * log_policy - self.tensor(q))
        self.update(rate, cost.sum(1).index_select(0, self.tensor(rows.index)).mean())

    def values(self) -> Floats:
        return self._soft_values(_lower(self.output, self.critic), np.arange(self.n_states))

    def lagging_q(self, states: Ints) -> Floats:
        return _lower(self.target(states).output)

    @property
    def _temperature(self) -> float:
        return self.agent.sac.temperature * self.settings.reward_scale

    def _true_gaps(self, q: Floats, states: Ints) -> Floats:
        """Wider ones would act on the actor as a lower temperature."""
        return np.asarray(q + self.widening(q, states, self.settings.advantage_learning))

    def _soft_values(self, q: Floats, states: Ints) -> Floats:
        logits = self.offered(self.preferences(states), states)
        return soft_values(self._true_gaps(q, states), logits, self._temperature)


def _lower(read: Callable[[str], Floats], prefix: str = "") -> Floats:
    """The lower of the twin critics' action values."""
    return np.minimum(read(f"{prefix}q1"), read(f"{prefix}q2"))
