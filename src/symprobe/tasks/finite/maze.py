"""Grid worlds: text maps, the MDP of walking in one, and other tasks in the same maze."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from symprobe.analysis.geometry.similarity import count_pairs
from symprobe.analysis.relation import UNLABELLED
from symprobe.analysis.space import StateSpace
from symprobe.mdp.model import MAX_STATES, MDP, certain, check_size, starts
from symprobe.support.arrays import Array, Bools, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.task import Task

MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
LEGEND = "A map is drawn with # (wall), . (floor), S (start) and G (goal)."
CELL_NAME = "x{}y{}"
FOREIGN = re.compile(r"[^#.SGsg]")
NOT_OFFERED = -1
# For each move: itself, and then the two at right angles to it.
VEERS = np.array([[0, 2, 3], [1, 2, 3], [2, 0, 1], [3, 0, 1]])


@dataclass(frozen=True, eq=False)
class CellNames(Sequence[str]):
    """The names of the cells at `place`, which is (cells, 2)."""

    place: Ints

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, cell: Any) -> Any:
        return CELL_NAME.format(*self.place[cell])

    def __iter__(self) -> Iterator[str]:
        return map(CELL_NAME.format, *self.place.T.tolist())


def maze_task(
    name: str, text: str, *, slip: float = 0.0, discount: float = 0.99, thin_walls: bool = False
) -> Task:
    """The task of a text map: `#` wall, `.` floor, `S` start, `G` goal.

    Entering a goal pays 1 and ends the episode. With probability `slip` a move goes sideways.
    With `thin_walls`, only cells in odd rows and columns are states; those between are doorways.
    """
    if not 0 <= slip <= 1:
        raise SymprobeError(f"The slip is a probability, so it cannot be {slip}.")
    grid = read_map(name, text)
    floor = grid != "#"
    pitch = 2 if thin_walls else 1
    cells = grid[pitch - 1 :: pitch, pitch - 1 :: pitch]
    marks = cells[cells != "#"]
    goal = marks == "G"
    if not goal.any():
        raise SymprobeError(f"{name} has no goal. Mark at least one cell with G.")
    if goal.all():
        raise SymprobeError(f"{name} has no floor beside its goal. {LEGEND}")

    place = np.argwhere(cells != "#")[:, ::-1].astype(np.int32)
    pixel = pitch * place + pitch - 1
    neighbour = _neighbours(floor, pixel, pitch)
    entrance = next(iter(np.flatnonzero(marks == "S").tolist()), None)
    return Task(
        name,
        walking_mdp(CellNames(place), list(MOVES), neighbour, goal, discount, slip),
        entrance=entrance,
        place=place.astype(float),
        depth=None if entrance is None else tree_depth(neighbour, entrance),
        pixel=pixel.astype(np.int64),
        floor=floor.astype(np.uint8),
        slip=slip,
    )


def read_map(name: str, text: str) -> Array:
    """The map as rows × columns of capital characters, without blank lines or a title."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line]
    if not lines:
        raise SymprobeError(f"{name} is empty. {LEGEND}")
    top = next((at for at, (_, line) in enumerate(lines) if not _is_title(line, lines[-1][1])), 0)
    rows = lines[top:]
    width = len(rows[0][1])
    if (cells := sum(len(row) for _, row in rows)) > MAX_STATES:
        raise SymprobeError(f"{name} has {cells:,} cells, over the limit of {MAX_STATES:,}.")
    for number, row in rows:
        if stray := FOREIGN.search(row):
            raise SymprobeError(
                f"{name}, line {number}: {stray.group()!r} at character {stray.end()}. {LEGEND}"
            )
        if len(row) != width:
            raise SymprobeError(
                f"{name}, line {number}: this row has {len(row)} cells, but line {rows[0][0]} "
                f"has {width}. Fill short rows with #."
            )
    return np.array([row.upper() for _, row in rows]).view("U1").reshape(len(rows), width)


def tree_depth(neighbour: Ints, root: int) -> Ints | None:
    """How many forks lie between the root and each state; None if the maze is not a tree."""
    degree = (neighbour != np.arange(len(neighbour))[:, None]).sum(axis=1)
    if degree.sum() != 2 * (len(neighbour) - 1):
        return None
    # One step out of a fork counts. Steps of no length would not be links, so all get a little.
    onward = degree - (np.arange(len(neighbour)) != root)
    lengths = (onward > 1) + 0.1 / len(neighbour)
    ends = np.arange(len(neighbour)).repeat(len(MOVES)), neighbour.ravel()
    links = scipy.sparse.csr_array((lengths[ends[0]], ends), (len(neighbour),) * 2)
    distance = scipy.sparse.csgraph.dijkstra(links, indices=root)
    return distance.astype(np.int64) if 1 <= distance.max() < np.inf else None


def _is_title(line: str, last_row: str) -> bool:
    """Mostly other characters, and not shaped like a row, so that a typo is never skipped."""
    letters = "".join(line.split())
    shaped_like_a_row = line == letters and len(line) == len(last_row)
    return 2 * len(FOREIGN.findall(letters)) > len(letters) and not shaped_like_a_row


def _neighbours(floor: Bools, pixel: Ints, pitch: int) -> Ints:
    """States × moves: where each move leads. Against a wall or the edge, that is nowhere."""
    x, y = pixel.T
    here = np.arange(len(x), dtype=np.int32)
    index = np.full(floor.shape, -1, np.int32)
    index[y, x] = here
    passable, index = np.pad(floor, pitch), np.pad(index, pitch, constant_values=-1)
    neighbour = np.empty((len(here), len(MOVES)), np.int32)
    for move, (dx, dy) in enumerate(MOVES.values()):
        ahead = index[y + pitch + pitch * dy, x + pitch + pitch * dx]
        clear = passable[y + pitch + dy, x + pitch + dx]
        neighbour[:, move] = np.where(clear & (ahead >= 0), ahead, here)
    return neighbour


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
    actions = np.broadcast_to(np.arange(len(moves), dtype=np.int32), offered.shape)
    reward = np.zeros(len(successor))
    reward[goal[successor]] = 1
    return MDP(
        states,
        moves,
        choice_start=choice_start,
        choice_action=actions[offered],
        outcome_start=np.arange(0, choices * width + 1, width, dtype=np.int32),
        successor=successor,
        probability=np.tile(chances, choices) if slip else certain(choices),
        reward=reward,
        discount=discount,
    )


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
