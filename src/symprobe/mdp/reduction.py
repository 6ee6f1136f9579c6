"""Reduction of an MDP to its classes of equivalent states."""

from dataclasses import replace

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import EXACT, Reduction, Tolerance, collapse, uniform_tolerance
from symprobe.mdp.refine import refine
from symprobe.mdp.verify import check_reduction, starting_groups, subdivide
from symprobe.support.errors import SymprobeError

# Cutting a chain of close estimates would part true equivalents too, so it may grow this long.
STRETCH, MAX_STRETCHED_CHANCE = 5.0, 0.5


def reduce_mdp(
    mdp: MDP, *, keep_actions: bool = False, tolerance: Tolerance | float = EXACT
) -> Reduction:
    """Merge the states that offer the same (reward, distribution over classes), and verify that.

    Args:
        keep_actions: They must do so action by action: bisimulation, the paper's Equation 1.
            Otherwise the names of actions do not count, which is the coarsest homomorphism.
        tolerance: How far a reward, or a distribution in total variation, may be from its image.
    """
    if not isinstance(tolerance, Tolerance):
        tolerance = uniform_tolerance(tolerance)
    reduction = _coarsest(mdp, keep_actions, tolerance)
    if fault := check_reduction(reduction, keep_actions=keep_actions):
        raise SymprobeError(f"The reduction failed its verification. {fault}")
    return reduction


def _coarsest(mdp: MDP, keep_actions: bool, tolerance: Tolerance) -> Reduction:
    groups, limit = starting_groups(mdp, keep_actions, tolerance.reward), 1.0
    if tolerance.estimated and tolerance.chance:
        limit = float(np.clip(MAX_STRETCHED_CHANCE / tolerance.chance, 1, STRETCH))
    while True:
        labels, groups = refine(mdp, groups, tolerance.chance)
        reduction = collapse(mdp, labels, groups, tolerance)
        if (excess := reduction.excess.max(initial=0)) <= 1:
            return reduction
        if excess <= limit:
            return replace(reduction, tolerance=tolerance.times(float(excess) * (1 + 1e-6)))
        # Being close is not transitive: a chain of small gaps has joined choices that are far
        # apart. Separate them by their distance from the image, and refine again.
        rings = np.ceil((reduction.excess / limit).clip(1, mdp.n_choices + 1)).astype(np.int64)
        groups = subdivide(groups, rings)
