"""Reduction of an MDP to its classes of equivalent states."""

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import Reduction, collapse
from symprobe.mdp.refine import refine
from symprobe.mdp.verify import check_reduction, starting_groups, subdivide
from symprobe.support.errors import SymprobeError


def reduce_mdp(mdp: MDP, *, keep_actions: bool = False, tolerance: float = 0.0) -> Reduction:
    """Merge the states that offer the same (reward, distribution over classes), and verify that.

    Args:
        keep_actions: They must do so action by action: bisimulation, the paper's Equation 1.
            Otherwise the names of actions do not count, which is the coarsest homomorphism.
        tolerance: How far a reward, or a distribution in total variation, may be from its image.
    """
    if not 0 <= tolerance < 1:
        raise SymprobeError(f"The tolerance must be at least 0 and below 1, not {tolerance}.")
    reduction = _coarsest(mdp, keep_actions, tolerance)
    if fault := check_reduction(reduction, keep_actions=keep_actions):
        raise SymprobeError(f"The reduction failed its verification. {fault}")
    return reduction


def _coarsest(mdp: MDP, keep_actions: bool, tolerance: float) -> Reduction:
    groups = starting_groups(mdp, keep_actions, tolerance)
    while True:
        labels, groups = refine(mdp, groups, tolerance)
        reduction = collapse(mdp, labels, groups, tolerance)
        if reduction.excess.max(initial=0) <= 1:
            return reduction
        # Being close is not transitive: a chain of small gaps has joined choices that are far
        # apart. Separate them by their distance from the image, and refine again.
        rings = np.ceil(reduction.excess.clip(1, mdp.n_choices + 1)).astype(np.int64)
        groups = subdivide(groups, rings)
