"""The MDP of walking to a goal, built in its final form so that a large one needs no sorting."""

from collections.abc import Sequence

import numpy as np

from symprobe.mdp.model import MDP, certain, check_size, starts
from symprobe.support.types import Bools, Ints

NOT_OFFERED = -1
# For each move: itself, and then the two at right angles to it.
VEERS = np.array([[0, 2, 3], [1, 2, 3], [2, 0, 1], [3, 0, 1]])


def walking_mdp(
    states: Sequence[object],
    moves: Sequence[str],
    neighbour: Ints,
    goal: Bools,
    discount: float,
    slip: float = 0.0,
) -> MDP:
    """Entering a goal pays 1 and ends the episode.

    Args:
        neighbour: (states, 4). Where each move leads, or NOT_OFFERED. Opposites come in pairs.
        slip: The chance that a move goes sideways. All moves must then be on offer.
    """
    chances = np.array([1 - slip, slip / 2, slip / 2])
    veers, chances = VEERS[:, chances > 0], chances[chances > 0] / chances.cumsum()[-1]
    offered = (neighbour != NOT_OFFERED) & ~goal[:, None]
    choice_start = starts(offered.sum(axis=1, dtype=np.int8))
    choices, width = int(choice_start[-1]), len(chances)
    check_size(len(states), len(moves), choices * width)
    successor = neighbour[~goal].take(veers, axis=1).ravel() if slip else neighbour[offered]
    reward = np.zeros(len(successor))
    reward[goal[successor]] = 1
    return MDP(
        states,
        moves,
        choice_start=choice_start,
        choice_action=np.broadcast_to(np.arange(len(moves), dtype=np.int32), offered.shape)[
            offered
        ],
        outcome_start=np.arange(0, choices * width + 1, width, dtype=np.int32),
        successor=successor,
        probability=np.tile(chances, choices) if slip else certain(choices),
        reward=reward,
        discount=discount,
    )
