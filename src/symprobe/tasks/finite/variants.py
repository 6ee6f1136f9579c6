"""Other tasks in the same maze."""

from dataclasses import replace

import numpy as np

from symprobe.analysis.overlap import count_pairs
from symprobe.analysis.relation import UNLABELLED
from symprobe.analysis.space import StateSpace
from symprobe.mdp.model import MDP
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.maze import maze_task
from symprobe.tasks.finite.task import Task


def redrawn(task: Task, name: str, *, goal: int | None = None, transposed: bool = False) -> Task:
    """The maze with its only goal at another state, or with its rows and columns swapped."""
    if task.floor is None or task.pixel is None:
        raise SymprobeError(f"{task.name} is not a maze. Give a built-in maze or a text map.")
    grid, (x, y) = np.where(task.floor, ".", "#"), task.pixel.T
    if task.entrance is not None:
        grid[y[task.entrance], x[task.entrance]] = "S"
    goals = task.mdp.terminal if goal is None else goal
    grid[y[goals], x[goals]] = "G"
    text = "\n".join("".join(row) for row in (grid.T if transposed else grid))
    thin_walls = bool((task.pixel != task.place).any())
    return maze_task(name, text, slip=task.slip, discount=task.mdp.discount, thin_walls=thin_walls)


def with_actions_rotated(task: Task, name: str) -> Task:
    """Each action does what the one before it did. The policy changes, and the classes do not."""
    mdp, choice = task.mdp, task.mdp.outcome_choice
    rotated = MDP.from_outcomes(
        mdp.states,
        mdp.actions,
        state=mdp.choice_state[choice],
        action=(mdp.choice_action[choice] + 1) % len(mdp.actions),
        successor=mdp.successor,
        probability=mdp.probability,
        reward=mdp.reward,
        discount=mdp.discount,
    )
    return replace(task, name=name, mdp=rotated)


def symmetry_kept(source: StateSpace, target: StateSpace) -> float:
    """The share of the source's equivalent pairs that are equivalent in the target too."""
    before = source.relations["mdp"]
    rows = np.array([target.index.get(state, -1) for state in source.states])
    after = np.where(rows >= 0, target.relations["mdp"][rows], UNLABELLED)
    return count_pairs(before, after) / max(count_pairs(before), 1)
