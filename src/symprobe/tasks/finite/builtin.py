"""The built-in tasks."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from symprobe.tasks.finite.maze import maze_task
from symprobe.tasks.finite.task import Task
from symprobe.tasks.finite.tree import tree_task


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
ROOM_SLIP = 0.2


def _maze(
    text: str, name: str, slip: float, discount: float, *, own_slip: float = 0.0, thin: bool = False
) -> Task:
    return maze_task(name, text, slip=slip or own_slip, discount=discount, thin_walls=thin)


def _tree(name: str, slip: float, discount: float) -> Task:
    return tree_task(discount=discount)  # it has no sideways to slip to


# Each makes the task from its name, the slip and the discount.
BUILT_INS: dict[str, Callable[[str, float, float], Task]] = {
    **{name: partial(_maze, text) for name, text in MAPS.items()},
    "room-slippery": partial(_maze, MAPS["room"], own_slip=ROOM_SLIP),
    "rosenberg": partial(_maze, ROSENBERG_MAP, thin=True),
    "tree": _tree,
}
