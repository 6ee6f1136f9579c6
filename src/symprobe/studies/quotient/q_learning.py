"""Tabular Q-learning (Watkins 1989), compiled."""

import numpy as np
from numba import njit

from symprobe.mdp.model import MDP
from symprobe.studies.quotient.settings import Settings
from symprobe.support.arrays import Floats, Ints
from symprobe.support.compiling import CAN_CACHE


def q_learning(
    mdp: MDP, q: Floats, starts: Ints, settings: Settings, rng: np.random.Generator
) -> tuple[int, float]:
    """Update `q`, which has an entry per choice, in one episode from each of `starts`.

    Returns the steps taken and the rewards earned.
    """
    dynamics = mdp.choice_start, mdp.outcome_start, mdp.successor, mdp.probability, mdp.reward
    rates = float(mdp.discount), float(settings.learning_rate), float(settings.epsilon)
    return _episodes(q, starts, *dynamics, *rates, settings.time_limit, rng)


@njit(cache=CAN_CACHE)
def _episodes(
    q: Floats,
    starts: Ints,
    choice_start: Ints,
    outcome_start: Ints,
    successor: Ints,
    probability: Floats,
    reward: Floats,
    discount: float,
    learning_rate: float,
    epsilon: float,
    time_limit: int,
    rng: np.random.Generator,
) -> tuple[int, float]:
    steps, earned = 0, 0.0
    for state in starts:
        for _ in range(time_limit):
            offered = q[choice_start[state] : choice_start[state + 1]]
            if len(offered) == 0:
                break
            # Ties are broken at random, or an empty table would always choose the first action.
            options = np.flatnonzero((offered == offered.max()) | (rng.random() < epsilon))
            choice = choice_start[state] + options[int(rng.random() * len(options))]
            outcome, draw = outcome_start[choice], rng.random()
            while outcome + 1 < outcome_start[choice + 1] and draw >= probability[outcome]:
                draw -= probability[outcome]
                outcome += 1
            state = successor[outcome]
            onward = q[choice_start[state] : choice_start[state + 1]]
            target = reward[outcome] + (discount * onward.max() if len(onward) else 0.0)
            q[choice] += learning_rate * (target - q[choice])
            steps, earned = steps + 1, earned + reward[outcome]
    return steps, earned
