"""Proximal policy optimisation (Schulman et al. 2017): policy-gradient and on-policy."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor
from torch.nn.functional import mse_loss

from symprobe.agents.learner import Architecture, Learner
from symprobe.agents.network import Head
from symprobe.agents.targets import advantages
from symprobe.settings.training import AgentSettings
from symprobe.support.types import Floats, Ints
from symprobe.tasks.finite.sampler import Steps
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

    def losses(self) -> Iterator[Tensor]:
        settings, values = self.agent.ppo, self.values()
        old_log_policy = log_softmax(self.preferences() + self.mask, axis=1)
        rollout = self.rollout(self.policy(np.exp(old_log_policy)), settings.rollout)
        if settings.terminal_time_outs:
            rollout = rollout._replace(terminal=rollout.ended)
        advantage = advantages(rollout, values, self.discount, settings.gae_lambda).ravel()
        steps = rollout.flat()
        returns = advantage + values[steps.state]
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)

        # Advantages are normalised, so only the critic's gradient would grow with the rewards.
        value_weight = settings.value_weight / settings.reward_scale

        for _ in range(settings.epochs):
            for rows in self._minibatches(len(returns)):
                batch = Steps._make(column[rows] for column in steps)
                layers, states = self.layers(), self.tensor(batch.state)
                log_policy = (layers["actor"] + self.tensor(self.mask)).log_softmax(1)
                before = self.tensor(old_log_policy[batch.state, batch.action])
                log_ratio = self.taken(log_policy, batch) - before
                moved = log_ratio.detach()
                if (moved.expm1() - moved).mean() > 1.5 * settings.target_kl:
                    if settings.kl_ends == "round":
                        return
                    break
                gain = clipped_gain(log_ratio.exp(), self.tensor(advantage[rows]), settings.clip)
                entropy = -(log_policy.exp() * log_policy).sum(1).index_select(0, states).mean()
                predicted = layers[self.value_head].view(-1).index_select(0, states)
                error = mse_loss(predicted, self.tensor(returns[rows]))
                yield value_weight * error - gain - settings.entropy_weight * entropy

    def preferences(self) -> Floats:
        return self.output("actor")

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


def clipped_gain(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """The mean of min(ρ·A, clip(ρ, 1 − ε, 1 + ε)·A)."""
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()
