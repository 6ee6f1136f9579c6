"""The built-in tasks."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.maze import NOT_OFFERED, maze_task, walking_mdp
from symprobe.tasks.finite.task import Task

DIRECTIONS = ("North", "South", "East", "West")
STEPS = np.array([(0, -1), (0, 1), (1, 0), (-1, 0)])
MAX_LEVELS = 20


def tree_task(levels: int = 7, goal: int | None = None, *, discount: float = 0.99) -> Task:
    """A binary tree of 2^levels − 1 nodes, laid out as an H-tree: the labyrinth's forks and ends.

    Node 0 is the root, and node n has the children 2n + 1 and 2n + 2. They lie North and South
    of the root, East and West of its children, and so on in turn. A node offers only the
    directions in which it has a neighbour. Entering `goal`, by default the leaf in the far
    north-east, pays 1 and ends the episode.

    >>> tree_task(levels=4).reduction
    Reduction(15 states → 10 classes)
    """
    if not 2 <= levels <= MAX_LEVELS:
        raise SymprobeError(f"A tree has 2 to {MAX_LEVELS} levels, not {levels}.")
    size = 2**levels - 1
    goal = size // 2 if goal is None else goal
    if not 0 <= goal < size:
        raise SymprobeError(f"The goal must be a node from 0 to {size - 1}, not {goal}.")

    depth = np.repeat(np.arange(levels), 2 ** np.arange(levels))
    neighbour, place = np.full((size, len(STEPS)), NOT_OFFERED, np.int32), np.zeros((size, 2))
    for level in range(1, levels):
        child = np.arange(2**level - 1, 2 ** (level + 1) - 1)
        parent, side = np.divmod(child - 1, 2)
        outward = 2 * ((level - 1) % 2) + side
        neighbour[parent, outward] = child
        neighbour[child, outward ^ 1] = parent  # opposite directions are listed in pairs
        place[child] = place[parent] + 2 ** ((levels - 1 - level) // 2) * STEPS[outward]
    mdp = walking_mdp(range(size), DIRECTIONS, neighbour, np.arange(size) == goal, discount)
    return Task("tree", mdp, entrance=0, place=place - place.min(axis=0), depth=depth)


def labyrinth_map(size: int, runs: Sequence[int], goal: tuple[int, int], start: int = 2) -> str:
    """A corridor from column `start` to the centre, then runs that branch both ways in turn."""
    grid = np.full((size, size), "#")
    centre = size // 2
    grid[centre, start : centre + 1] = "."
    tips = [(centre, centre)]
    for level, run in enumerate(runs):
        dx, dy = (run, 0) if level % 2 else (0, run)
        for x, y in tips:
            grid[y - dy : y + dy + 1, x - dx : x + dx + 1] = "."
        tips = [(x + side * dx, y + side * dy) for x, y in tips for side in (-1, 1)]
    grid[centre, start] = "S"
    grid[goal[1], goal[0]] = "G"
    return "\n".join("".join(row) for row in grid)


def room_map(size: int) -> str:
    """An open square with the goal in its centre."""
    rows = ["." * size] * size
    rows[size // 2] = "G".center(size, ".")
    return "\n".join(rows)


FOUR_ROOMS = """
    .....#.....
    .....#.....
    .....G.....
    .....#.....
    .....#.....
    ##.#####.##
    .....#.....
    .....#.....
    ...........
    .....#.....
    .....#.....
"""
MAPS = {
    "labyrinth": labyrinth_map(45, (10, 10, 5, 5, 2, 2), goal=(39, 5)),
    "labyrinth-small": labyrinth_map(25, (5, 5, 2, 2), goal=(19, 5)),
    "room": room_map(15),
    # Off the centre: in a small room with a central goal, place accounts for every class.
    "room-small": "....\n.G..\n....\n....",
    # The goal lies in a doorway, so left and right mirror each other.
    "four-rooms": FOUR_ROOMS,
    "2x2": ".G\nS.",
}
# The mouse maze of Rosenberg, Zhang, Perona and Meister (2021), at twice its size so that its
# thin walls have cells of their own. The water is in cell (14, 8).
ROSENBERG_MAP = labyrinth_map(31, (8, 8, 4, 4, 2, 2), goal=(29, 17), start=1)


def _maze(
    text: str, name: str, slip: float, discount: float, *, own_slip: float = 0.0, thin: bool = False
) -> Task:
    return maze_task(name, text, slip=slip or own_slip, discount=discount, thin_walls=thin)


# Each makes the task from its name, the slip and the discount.
BUILT_INS: dict[str, Callable[[str, float, float], Task]] = {
    **{name: partial(_maze, text) for name, text in MAPS.items()},
    "room-slippery": partial(_maze, MAPS["room"], own_slip=0.2),
    "rosenberg": partial(_maze, ROSENBERG_MAP, thin=True),
    "tree": lambda name, slip, discount: tree_task(discount=discount),  # it has no sideways
}
