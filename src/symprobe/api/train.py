"""Training one agent."""

from pathlib import Path
from typing import Any

from symprobe.api.outcome import Outcome
from symprobe.api.study import run_recipe
from symprobe.runs.execute import Observer
from symprobe.settings.base import override
from symprobe.settings.execution import Execution
from symprobe.settings.task import TrainSettings
from symprobe.studies.train import OneAgent
from symprobe.tasks.load import TaskLike, load_task
from symprobe.tasks.store import task_digest


def train(
    algorithm: str,
    task: TaskLike,
    out: str | Path,
    *,
    execution: Execution | None = None,
    observer: Observer | None = None,
    **changes: Any,
) -> Outcome:
    """Train one agent in the folder `out`, or finish it if it was interrupted.

    `changes` are fields of `TrainSettings`, such as `seed=1` or `dqn={"batch_size": 64}`.
    """
    settings = override(TrainSettings(), {**changes, "algorithm": algorithm})
    loaded = load_task(task, **settings.task_options())
    inputs = {"task": task_digest(loaded)}
    return run_recipe("train", OneAgent(loaded), settings, inputs, Path(out), execution, observer)
