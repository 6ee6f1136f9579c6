"""Proximal policy optimisation (Schulman et al. 2017): policy-gradient and on-policy."""

import math
from collections.abc import Iterator

import numpy as np

from symprobe.agents.learner import Architecture, Learner
from symprobe.agents.network import Head
from symprobe.agents.slopes import Slopes, squared_error
from symprobe.agents.targets import advantages, log_softmax
from symprobe.settings.learners import PPOSettings
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.task import Task


class PPO(Learner):
    """The actor and the critic share the encoder, as in the paper."""

    value_head = "critic"

    def __init__(self, task: Task, agent: AgentSettings, device: str = "cpu") -> None:
        super().__init__(task, agent, device)
        self.max_gradient_norm = agent.ppo.max_gradient_norm

    @staticmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture:
        deep = agent.ppo.head_layer
        return {"": {"actor": Head(actions, None, deep), "critic": Head(1, None, deep)}}

    def losses(self) -> Iterator[Slopes]:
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

        for _ in range(settings.epochs):
            for batch in self._minibatches(len(returns)):
                rows, actions = self.layers(steps.state[batch]), steps.action[batch]
                log_policy = log_softmax(self.offered(rows.tables.array("actor"), rows.states))
                choices = rows.index * self.n_actions + actions
                log_ratio = log_policy.ravel().take(choices) - before[batch]
                if (np.expm1(log_ratio) - log_ratio).mean() > 1.5 * settings.target_kl:
                    if settings.kl_ends == "round":
                        return
                    break
                by_actor = actor_slope(log_policy, choices, log_ratio, advantage[batch], settings)
                by_critic = squared_error(rows, self.value_head, 0, returns[batch])
                yield Slopes(rows, {"actor": by_actor, self.value_head: value_weight * by_critic})

    def preferences(self, states: Ints | None = None) -> Floats:
        return self.output("actor", states)

    def values(self) -> Floats:
        return self.output(self.value_head)[:, 0]

    def _minibatches(self, size: int) -> list[Ints]:
        count = math.ceil(size / self.agent.ppo.batch_size)
        return np.array_split(self.rng.permutation(size), count)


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
