"""From what a user calls TASK to a Task."""

from pathlib import Path

from symprobe.tasks.builtin import MAPS
from symprobe.tasks.maze import maze_task
from symprobe.tasks.task import Task


def load_task(task: str | Path | Task, *, slip: float = 0.0, discount: float = 0.99) -> Task:
    if isinstance(task, Task):
        return task
    return maze_task(str(task), MAPS[str(task)], slip=slip, discount=discount)
