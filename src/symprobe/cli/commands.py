"""The commands, other than studies. Each imports its work only when it is called."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from symprobe.cli.destination import RESULTS, free_folder
from symprobe.cli.display import job_progress, reporting, working
from symprobe.cli.flags import Config, Out, chosen, execution_of, with_flags
from symprobe.settings.check import CheckSettings
from symprobe.settings.execution import Execution
from symprobe.settings.probe import ProbeSettings
from symprobe.settings.robots import DiscoverSettings, SymmetriseSettings
from symprobe.settings.task import ReduceSettings
from symprobe.settings.training import Algorithm, TrainSettings
from symprobe.support.errors import SymprobeError


@with_flags(settings=ProbeSettings())
def probe(
    *sources: Path,
    task: str | None = None,
    inputs: Path | None = None,
    states: Path | None = None,
    model: Annotated[tuple[str, ...] | None, Parameter(consume_multiple=True, negative=())] = None,
    out: Out = None,
    config: Config = None,
    **flags: Any,
) -> int:
    """Test which symmetries your own representations encode.

    Parameters
    ----------
    sources
        Tables, files of arrays, run folders, Stable-Baselines3 .zip files, .onnx files or
        recordings.
    task
        A built-in name, a Gymnasium id, a text map or a transition table.
    inputs
        In place of a task, samples to show the model: an array, a table or a folder of pictures.
    states
        A table of states and labellings, instead of a task or in addition to one.
    model
        Hub names or folders: of language models or text encoders, for the prompt column of
        --states, or of image models, for --inputs.
    """
    from symprobe.api.probe import probe

    with working("Analysing"):
        options = chosen(config, {**flags, "model": model})
        outcome = probe(*sources, task=task, inputs=inputs, states=states, **options)
    _save(outcome, out)
    return int(not all(outcome.tables.get("equivariance", {}).get("passed", ())))


@with_flags(settings=DiscoverSettings())
def discover(task: str, /, *, out: Out = None, config: Config = None, **flags: Any) -> None:
    """Find the symmetry group of a robot's body, an environment, a finite task or a log.

    With --generators, test those instead.

    Parameters
    ----------
    task
        A URDF or MJCF, a Gymnasium id, a built-in name, a text map, or a table of transitions.
    """
    from symprobe.api.discover import discover

    with working("Searching"):
        outcome = discover(task, **chosen(config, flags))
    _save(outcome, out)


@with_flags(settings=SymmetriseSettings())
def symmetrise(
    model: Path,
    /,
    *,
    task: str | None = None,
    inputs: Path | None = None,
    out: Out = None,
    config: Config = None,
    **flags: Any,
) -> None:
    """Repair a lopsided policy by averaging it with its mirror image, unless that does harm.

    Parameters
    ----------
    model
        An .onnx file. A Stable-Baselines3 .zip is only scored: its repair exists in Python.
    task
        The Gymnasium id of the environment in which it is scored before and after.
    inputs
        In place of a task, observations from the policy's own play.
    """
    from symprobe.api.symmetrise import FILE, symmetrise

    if out and out.suffix.lower() == ".onnx":
        raise SymprobeError(f"--out is a folder, which gets {FILE} and a report. Leave out .onnx.")
    with working("Averaging"):
        outcome = symmetrise(model, task=task, inputs=inputs, **chosen(config, flags))
    _save(outcome, out)


@with_flags(settings=ReduceSettings())
def reduce(
    task: str,
    /,
    *,
    verify: Path | None = None,
    out: Out = None,
    config: Config = None,
    **flags: Any,
) -> None:
    """Find a finite task's equivalent states and its quotient MDP.

    Parameters
    ----------
    task
        A built-in name, a Gymnasium id, a text map, or a table or a log of transitions.
    verify
        A table (state, class) to check first. The command stops with a counterexample if it fails.
    """
    import symprobe

    changes = chosen(config, flags)
    if verify:
        if fault := symprobe.verify(task, verify, **changes):
            raise SymprobeError(f"The classes in {verify} do not hold. {fault}")
        print(f"The classes in {verify} hold.")
    with working("Reducing"):
        outcome = symprobe.reduce(task, **changes)
    _save(outcome, out)


@with_flags(settings=CheckSettings())
def check(
    task: str | None = None,
    /,
    *,
    states: Path | None = None,
    out: Out = None,
    config: Config = None,
    **flags: Any,
) -> None:
    """See which symmetries a task can tell apart, before collecting data.

    Parameters
    ----------
    task
        A built-in name, a Gymnasium id, a text map or a transition table.
    states
        A table of states and labellings, instead of a task or in addition to one.
    """
    from symprobe.api.check import check

    with working("Simulating"):
        outcome = check(task, states=states, **chosen(config, flags))
    _save(outcome, out)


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
    execution = execution_of(changes)
    changes.pop("algorithm", None)
    out = out or RESULTS / f"{algorithm}-{Path(task).stem}-{changes.get('seed', 0)}"
    with reporting(job_progress(), out) as observer:
        train(algorithm, task, out, execution=execution, observer=observer, **changes)


def report(folder: Path, /, *, out: Path | None = None) -> None:
    """Redraw a report from saved results.

    Parameters
    ----------
    folder
        The folder that a command wrote. An unfinished study is drawn from its finished jobs.
    out
        Write the tables and the report to this folder instead.
    """
    from symprobe.api.study import redraw

    with reporting(working("Reading"), out or folder):
        redraw(folder, out)


def _save(outcome: Any, out: Path | None) -> None:
    out = out or free_folder(outcome.kind)
    with reporting(working("Saving"), out):
        outcome.save(out)


COMMANDS = probe, discover, symmetrise, reduce, check, train, report
