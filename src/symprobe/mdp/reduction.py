"""Reduction of an MDP to its classes of equivalent states."""

from collections.abc import Sequence

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import Reduction, collapse
from symprobe.mdp.refine import refine
from symprobe.mdp.symmetry import Symmetry, orbits
from symprobe.mdp.verify import check_reduction, starting_groups, subdivide
from symprobe.support.errors import SymprobeError, listing

__all__ = ["NOTIONS", "Reduction", "reduce_mdp"]

NOTIONS = ("homomorphism", "bisimulation", "orbits")


def reduce_mdp(
    mdp: MDP,
    notion: str = "homomorphism",
    *,
    tolerance: float = 0.0,
    generators: Sequence[Symmetry] = (),
) -> Reduction:
    """Merge equivalent states, and verify the result.

    Args:
        notion: Under `homomorphism`, equivalent states offer the same set of (reward,
            distribution over classes). Under `bisimulation` they do so action by action (the
            paper's Equation 1). Under `orbits`, the `generators` lead from one to the other.
        tolerance: How far a reward, or a distribution in total variation, may be from its image.
    """
    if notion not in NOTIONS:
        raise SymprobeError(f"The notion must be one of {listing(NOTIONS)}, not {notion!r}.")
    if not 0 <= tolerance < 1:
        raise SymprobeError(f"The tolerance must be at least 0 and below 1, not {tolerance}.")
    if (notion == "orbits") != bool(generators):
        raise SymprobeError("The notion 'orbits' needs generators, and no other notion takes any.")
    if generators and tolerance:
        raise SymprobeError("Orbits are exact. Leave out the tolerance, or the generators.")

    keep_actions = notion == "bisimulation"
    reduction = orbits(mdp, generators) if generators else _coarsest(mdp, keep_actions, tolerance)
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
