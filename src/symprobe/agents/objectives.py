"""What learners aim at: rewards, targets and the symmetry loss.

Rollouts are time × environments.
"""

import numpy as np
import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor
from torch.nn.functional import normalize

from symprobe.mdp.model import MDP
from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.play import Steps


class Rewards:
    """scale·(r / max|r| + γ·Φ(s') − Φ(s)), which keeps the optimal actions (Ng et al. 1999)."""

    def __init__(self, mdp: MDP, shaping: bool, scale: float = 1.0) -> None:
        self._scale = scale
        self._largest = float(np.abs(mdp.reward).max()) or 1.0
        self._potential = distance_potential(mdp) if shaping else np.zeros(mdp.n_states)
        before = self._potential[mdp.choice_state[mdp.outcome_choice]]
        after = self._potential[mdp.successor]
        self.by_outcome: Floats = scale * (
            mdp.reward / self._largest + mdp.discount * after - before
        )

    def task_values(self, learned: Floats) -> Floats:
        """Learned values in the task's own rewards."""
        return (learned / self._scale + self._potential) * self._largest


def goals(mdp: MDP) -> Ints:
    """The states to which the best reward leads."""
    return np.unique(mdp.successor[mdp.reward == mdp.reward.max()])


def distance_potential(mdp: MDP) -> Floats:
    """From 0 at a goal to −1 at the farthest state."""
    steps = dijkstra(mdp.links.T, indices=goals(mdp), unweighted=True, min_only=True)
    farthest = max(steps[np.isfinite(steps)].max(), 1)
    return np.where(mdp.terminal, 0, -np.minimum(steps, farthest) / farthest)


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


class ClassSpread:
    """A loss that makes equivalent states alike: the share of a layer's variance within classes.

    It counts only directions, and only states that have an equivalent. Otherwise a network lowers
    it by blowing up a few states, and leaves the rest as they are.
    """

    def __init__(self, states: Ints, classes: Ints, device: str = "cpu") -> None:
        shared = np.bincount(classes)[classes] > 1
        _, index, sizes = np.unique(classes[shared], return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            raise SymprobeError("The symmetry loss needs two classes of equivalent states or more.")
        self._states = torch.tensor(states[shared], device=device)
        self._class = torch.tensor(index, device=device)
        self._sizes = torch.tensor(sizes, dtype=torch.float32, device=device)

    def __call__(self, layer: Tensor) -> Tensor:
        rows = normalize(layer.index_select(0, self._states))
        centred = rows - rows.mean(0)
        sums = rows.new_zeros(len(self._sizes), rows.shape[1]).index_add(0, self._class, centred)
        between = (sums.square().sum(1) / self._sizes).sum()
        return 1 - between / (centred.square().sum() + 1e-12)
