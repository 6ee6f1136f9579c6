"""The rewards that a learner gets: the task's own, rescaled, and perhaps shaped."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from symprobe.mdp.model import MDP
from symprobe.support.arrays import Floats, Ints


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
