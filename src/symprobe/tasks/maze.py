"""Grid worlds: text maps, and the MDP of walking in one."""

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Ints
from symprobe.tasks.task import Task

MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


def maze_task(name: str, text: str, *, slip: float = 0.0, discount: float = 0.99) -> Task:
    """The task of a text map: `#` wall, `.` floor, `S` start, `G` goal.

    Entering a goal pays 1 and ends the episode. With probability `slip` a move goes sideways.
    """
    rows = text.split()
    grid = np.array([list(row) for row in rows])
    if not (grid == "G").any():
        raise SymprobeError(f"{name} has no goal. Mark at least one cell with G.")
    y, x = np.nonzero(grid != "#")
    index = np.full(np.add(grid.shape, 1), -1)
    index[y, x] = np.arange(len(x))
    neighbour = np.column_stack([index[y + dy, x + dx] for dx, dy in MOVES.values()])
    neighbour = np.where(neighbour < 0, np.arange(len(x))[:, None], neighbour)
    goal = grid[y, x] == "G"
    entrance = next(iter(np.flatnonzero(grid[y, x] == "S").tolist()), None)
    state, action = np.nonzero(np.repeat(~goal[:, None], len(MOVES), axis=1))
    sideways = np.where(action < 2, 2, 0)
    successor = neighbour[np.tile(state, 3), np.concatenate([action, sideways, sideways + 1])]
    mdp = MDP.from_outcomes(
        [f"x{column}y{row}" for column, row in zip(x, y, strict=True)],
        list(MOVES),
        state=np.tile(state, 3),
        action=np.tile(action, 3),
        successor=successor,
        probability=np.repeat([1 - slip, slip / 2, slip / 2], len(state)),
        reward=goal[successor].astype(float),
        discount=discount,
    )
    pixel = np.column_stack([x, y])
    return Task(
        name,
        mdp,
        entrance=entrance,
        place=pixel.astype(float),
        depth=None if entrance is None else tree_depth(neighbour, entrance),
        pixel=pixel,
        floor=(grid != "#").astype(np.uint8),
    )


def tree_depth(neighbour: Ints, root: int) -> Ints | None:
    """How many forks lie between the root and each state; None if the maze is not a tree."""
    depth = np.full(len(neighbour), -1)
    depth[root] = 0
    pending = [(root, root)]
    while pending:
        state, parent = pending.pop()
        children = list(set(neighbour[state].tolist()) - {state, parent})
        if (depth[children] >= 0).any():
            return None
        depth[children] = depth[state] + (len(children) > 1)
        pending += [(child, state) for child in children]
    return depth if depth.min() == 0 < depth.max() else None
