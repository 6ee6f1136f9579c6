"""Training one agent."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from symprobe.api.domains import configured, finite_task
from symprobe.api.keywords import takes
from symprobe.api.study import run_recipe
from symprobe.runs.execute import Observer
from symprobe.runs.outcome import Outcome
from symprobe.settings.execution import Execution
from symprobe.settings.training import Algorithm
from symprobe.studies.train.recipe import OneAgent
from symprobe.studies.train.settings import TrainSettings
from symprobe.tasks.finite.load import TaskLike
from symprobe.tasks.finite.store import task_digest

if TYPE_CHECKING:
    from symprobe.api.options import TrainOptions


@takes(TrainSettings())
def train(
    algorithm: Algorithm,
    task: TaskLike,
    out: str | Path,
    *,
    execution: Execution | None = None,
    observer: Observer | None = None,
    **options: Unpack["TrainOptions"],
) -> Outcome:
    """Train one agent on a finite task, or finish it if it was interrupted.

    Args:
        algorithm: The learner. It reads the group of settings that carries its name.
        task: Anything that `load_task` takes.
        out: The folder for its weights, tables and report.
        execution: Where it runs.
        observer: Is told the jobs ended, all jobs, and the share done of each running one.
    """
    settings, given = configured(TrainSettings(), {**options, "algorithm": algorithm})
    loaded = finite_task(task, settings, given)
    inputs = {"task": task_digest(loaded)}
    return run_recipe("train", OneAgent(loaded), settings, inputs, Path(out), execution, observer)
