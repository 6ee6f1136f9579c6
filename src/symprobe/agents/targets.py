"""What learners regress towards. Rollouts are time × environments."""

import numpy as np

from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.sampler import Steps


def one_step_targets(steps: Steps, onward: Floats, discount: float) -> Floats:
    """r + γ·V(s'), given each step's `onward` V(s'). Only a terminal state is worth 0."""
    return np.asarray(steps.reward + discount * onward * ~steps.terminal)


def of_actions(table: Floats, actions: Ints) -> Floats:
    """From steps × actions, the entry of each step's action."""
    return np.asarray(table[np.arange(len(actions)), actions])


def advantages(rollout: Steps, values: Floats, discount: float, gae_lambda: float) -> Floats:
    """Aₜ = Σₖ (γλ)ᵏ δₜ₊ₖ within an episode, with δ = r + γ·V(s') − V(s) (Schulman et al. 2016)."""
    total = one_step_targets(rollout, values[rollout.successor], discount) - values[rollout.state]
    for t in reversed(range(len(total) - 1)):
        total[t] += discount * gae_lambda * total[t + 1] * ~rollout.ended[t]
    return np.asarray(total)


def n_step_returns(rollout: Steps, onward: Floats, discount: float) -> Floats:
    """The rewards up to the end of the rollout or episode, plus that step's `onward` Q(s', a')."""
    returns = one_step_targets(rollout, onward, discount)
    for t in reversed(range(len(returns) - 1)):
        longer = rollout.reward[t] + discount * returns[t + 1]
        returns[t] = np.where(rollout.ended[t], returns[t], longer)
    return np.asarray(returns)


def soft_values(q: Floats, logits: Floats, temperature: float) -> Floats:
    """V(s) = Σₐ π(a|s)·[Q(s, a) − α·log π(a|s)] (Christodoulou 2019)."""
    log_policy = log_softmax(logits)
    return np.asarray((np.exp(log_policy) * (q - temperature * log_policy)).sum(axis=1))


def log_softmax(logits: Floats) -> Floats:
    """Of each row. The result lies column by column, so that NumPy sums its short rows fast."""
    columns = logits.T.copy()
    columns -= columns.max(axis=0)
    return np.asarray(columns - np.log(np.exp(columns).sum(axis=0))).T


def successor_targets(steps: Steps, features: Floats, onward: Floats, discount: float) -> Floats:
    """(r, φ(s')) + γ·ψ(s'), given each step's ψ of the greedy action in s'."""
    gained = np.column_stack([steps.reward, features[steps.successor]])
    return np.asarray(gained + discount * onward * ~steps.terminal[:, None])
