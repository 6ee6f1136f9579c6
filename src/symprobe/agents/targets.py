"""What learners regress towards. Rollouts are time × environments."""

import numpy as np
from scipy.special import log_softmax

from symprobe.support.types import Floats
from symprobe.tasks.finite.sampler import Steps


def one_step_targets(steps: Steps, values: Floats, discount: float) -> Floats:
    """r + γ·V(s'), where V is 0 in a terminal state. A time-out bootstraps like any other step."""
    return np.asarray(steps.reward + discount * values[steps.successor] * ~steps.terminal)


def advantages(rollout: Steps, values: Floats, discount: float, gae_lambda: float) -> Floats:
    """Aₜ = Σₖ (γλ)ᵏ δₜ₊ₖ within an episode, with δ = r + γ·V(s') − V(s) (Schulman et al. 2016)."""
    total = one_step_targets(rollout, values, discount) - values[rollout.state]
    for t in reversed(range(len(total) - 1)):
        total[t] += discount * gae_lambda * total[t + 1] * ~rollout.ended[t]
    return np.asarray(total)


def n_step_returns(rollout: Steps, onward: Floats, discount: float) -> Floats:
    """The rewards up to the end of the rollout or episode, plus that step's `onward` Q(s', a')."""
    returns = rollout.reward + discount * onward * ~rollout.terminal
    for t in reversed(range(len(returns) - 1)):
        longer = rollout.reward[t] + discount * returns[t + 1]
        returns[t] = np.where(rollout.ended[t], returns[t], longer)
    return np.asarray(returns)


def soft_values(q: Floats, logits: Floats, temperature: float) -> Floats:
    """V(s) = Σₐ π(a|s)·[Q(s, a) − α·log π(a|s)] (Christodoulou 2019)."""
    log_policy = log_softmax(logits, axis=1)
    return np.asarray((np.exp(log_policy) * (q - temperature * log_policy)).sum(axis=1))


def successor_targets(steps: Steps, features: Floats, onward: Floats, discount: float) -> Floats:
    """(r, φ(s')) + γ·ψ(s'), given ψ of each state's greedy action (Barreto et al. 2017)."""
    gained = np.column_stack([steps.reward, features[steps.successor]])
    return np.asarray(gained + discount * onward[steps.successor] * ~steps.terminal[:, None])
