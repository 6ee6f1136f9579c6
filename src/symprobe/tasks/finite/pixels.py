"""What an agent sees in each state."""

import numpy as np

from symprobe.settings.training import View
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Floats
from symprobe.tasks.finite.task import Task

GOAL_PIXEL = 0.299
MAX_NUMBERS = 50_000_000


def observe(task: Task, view: View | None = None) -> Floats:
    """One row per state: the task's own observations, a 1×H×W image of a maze, or one-hot."""
    if task.observations is not None:
        return task.observations
    view, count = view or View(), task.mdp.n_states
    size = count * (count if task.floor is None else task.floor.size)
    if size > MAX_NUMBERS:
        raise SymprobeError(
            f"The observations of {task.name}'s {count:,} states would hold {size:,} numbers, "
            f"over the limit of {MAX_NUMBERS:,}. Supply smaller observations, or use its quotient."
        )
    if task.floor is None or task.pixel is None:
        return np.eye(count, dtype=np.float32)
    x, y = task.pixel.T
    empty = task.floor.astype(np.float32)
    empty[y[task.mdp.terminal], x[task.mdp.terminal]] = GOAL_PIXEL
    images = np.tile(empty, (count, 1, 1, 1))
    images[np.arange(count), 0, y, x] = view.agent_pixel
    return images - empty if view.subtract_background else images
