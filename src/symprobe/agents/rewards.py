"""The rewards that a learner gets: the task's own, scaled to at most 1, and perhaps shaped."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from symprobe.mdp.model import MDP
from symprobe.support.types import Floats


class Rewards:
    """r / scale + γ·Φ(s') − Φ(s), which leaves optimal actions as they are (Ng et al. 1999)."""

    def __init__(self, mdp: MDP, shaping: bool) -> None:
        self._scale = float(np.abs(mdp.reward).max()) or 1.0
        self._potential = distance_potential(mdp) if shaping else np.zeros(mdp.n_states)
        before = self._potential[mdp.choice_state[mdp.outcome_choice]]
        after = self._potential[mdp.successor]
        self.by_outcome: Floats = mdp.reward / self._scale + mdp.discount * after - before

    def task_values(self, learned: Floats) -> Floats:
        """Learned values in the task's own rewards."""
        return (learned + self._potential) * self._scale


def distance_potential(mdp: MDP) -> Floats:
    """From 0 at a goal to −1 at the farthest state. A goal is where the best reward leads."""
    goals = np.unique(mdp.successor[mdp.reward == mdp.reward.max()])
    steps = dijkstra(mdp.links.T, indices=goals, unweighted=True, min_only=True)
    farthest = max(steps[np.isfinite(steps)].max(), 1)
    return np.where(mdp.terminal, 0, -np.minimum(steps, farthest) / farthest)
