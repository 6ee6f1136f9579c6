"""`symprobe train`."""

from pathlib import Path
from typing import Any

from symprobe.cli.display import RESULTS, job_progress, show
from symprobe.cli.flags import Config, Out, chosen, take, with_flags
from symprobe.settings.base import override
from symprobe.settings.execution import Execution
from symprobe.settings.training import Algorithm
from symprobe.studies.train.settings import TrainSettings


@with_flags(settings=TrainSettings(), execution=Execution())
def train(
    algorithm: Algorithm, task: str, /, *, out: Out = None, config: Config = None, **flags: Any
) -> None:
    """Train one agent on a finite task.

    Parameters
    ----------
    algorithm
        The learner. It reads the settings that carry its name.
    task
        A built-in name, a Gymnasium id, a text map or a transition table.
    """
    from symprobe.api.train import train

    changes = chosen(config, flags)
    execution = override(Execution(), take(changes, Execution()))
    changes.pop("algorithm", None)
    out = out or RESULTS / f"{algorithm}-{Path(task).stem}-{changes.get('seed', 0)}"
    with job_progress() as observer:
        outcome = train(algorithm, task, out, execution=execution, observer=observer, **changes)
    show(outcome, out)
