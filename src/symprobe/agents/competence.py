"""How well a greedy policy does, by the exact model. `actions` has one entry per state."""

import numpy as np

from symprobe.agents.rewards import goals
from symprobe.support.arrays import Floats, Ints
from symprobe.tasks.finite.task import Task


def competence(task: Task, actions: Ints, time_limit: int) -> dict[str, float]:
    """`optimal_share` of all states, and the paper's `start_success` if the task marks a start."""
    scores = {"optimal_share": float(task.solution.optimal[task.live, actions[task.live]].mean())}
    if task.entrance is not None:
        scores["start_success"] = _chance_of_goal(task, actions, time_limit)[task.entrance].item()
    return scores


def _chance_of_goal(task: Task, actions: Ints, time_limit: int) -> Floats:
    mdp = task.mdp
    arrived = np.zeros(mdp.n_states)
    arrived[goals(mdp)] = 1
    walking = np.setdiff1d(task.live, goals(mdp))
    onward = mdp.transitions[mdp.choice_table[walking, actions[walking]]]
    for _ in range(time_limit):
        arrived[walking] = onward @ arrived
    return arrived
