"""Optimal values and actions."""

from dataclasses import dataclass

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.support.types import Bools, Floats

TIE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Solution:
    """`values` per state; `optimal` as states × actions, true for every tied best action."""

    values: Floats
    optimal: Bools


def solve(mdp: MDP) -> Solution:
    """Iterate V(s) = max_a [r(s, a) + γ Σ P(s, a, s') V(s')] to its fixed point."""
    values = np.zeros(mdp.n_states)
    starts = mdp.choice_start[:-1][~mdp.terminal]
    while True:
        q = mdp.expected_reward + mdp.discount * (mdp.transitions @ values)
        previous, values = values, np.zeros(mdp.n_states)
        values[~mdp.terminal] = np.maximum.reduceat(q, starts)
        if np.allclose(values, previous, rtol=1e-14, atol=0):
            break
    best = values[mdp.choice_state]
    optimal = np.zeros(mdp.choice_table.shape, dtype=bool)
    optimal[mdp.choice_state, mdp.choice_action] = q >= best - TIE_TOLERANCE * np.abs(best)
    return Solution(values, optimal)
