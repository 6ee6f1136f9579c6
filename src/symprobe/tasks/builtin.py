"""The built-in tasks."""

from collections.abc import Sequence

import numpy as np


def labyrinth_map(size: int, runs: Sequence[int], goal: tuple[int, int]) -> str:
    """A corridor to the centre, then runs that branch both ways, vertical first."""
    grid = np.full((size, size), "#")
    centre = size // 2
    grid[centre, 2 : centre + 1] = "."
    tips = [(centre, centre)]
    for level, run in enumerate(runs):
        dx, dy = (run, 0) if level % 2 else (0, run)
        for x, y in tips:
            grid[y - dy : y + dy + 1, x - dx : x + dx + 1] = "."
        tips = [(x + side * dx, y + side * dy) for x, y in tips for side in (-1, 1)]
    grid[centre, 2] = "S"
    grid[goal[1], goal[0]] = "G"
    return "\n".join("".join(row) for row in grid)


def room_map(size: int) -> str:
    """An open square with the goal in its centre."""
    rows = ["." * size] * size
    rows[size // 2] = "G".center(size, ".")
    return "\n".join(rows)


MAPS = {
    "labyrinth": labyrinth_map(45, (10, 10, 5, 5, 2, 2), goal=(39, 5)),
    "labyrinth-small": labyrinth_map(25, (5, 5, 2, 2), goal=(19, 5)),
    "room": room_map(15),
}
