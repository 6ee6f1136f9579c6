"""What a report needs to draw a task."""

import numpy as np

from symprobe.analysis.space import value_levels
from symprobe.support.types import Array, Floats, Ints
from symprobe.tasks.finite.task import Task

MAX_PIXELS = 1_500_000
MAX_NODES = 2_000


def picture(task: Task, classes: Ints | None = None, prefix: str = "") -> dict[str, Array]:
    """Arrays for `report.maps`, or none if the task is too large to draw."""
    mdp = task.mdp
    if task.floor is not None and task.pixel is not None and task.floor.size <= MAX_PIXELS:
        layout = {"floor": task.floor, "place": task.pixel}
    elif mdp.n_states <= MAX_NODES:
        place = _by_value(task.solution.values) if task.place is None else task.place
        layout = {"links": np.transpose(mdp.links.nonzero()), "place": place}
    else:
        return {}
    arrays = {
        **layout,
        "terminal": mdp.terminal,
        "classes": task.reduction.classes if classes is None else classes,
        "values": task.solution.values,
        "optimal": task.solution.optimal,
    }
    return {prefix + name: array for name, array in arrays.items()}


def _by_value(values: Floats) -> Floats:
    """A column for each value, rising to the right, on an arc so that links do not coincide."""
    levels = value_levels(values)
    order = np.argsort(levels, kind="stable")
    rank = np.empty(len(values))
    rank[order] = np.arange(len(values)) - np.searchsorted(levels[order], levels[order])
    sizes, width = np.bincount(levels), max(levels.max(), 1)
    height = (rank - (sizes[levels] - 1) / 2) * width / (2 * sizes.max())
    return np.column_stack([levels, height - width / 5 * np.sin(np.pi * levels / width)])
