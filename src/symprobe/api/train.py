"""Training one agent."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from symprobe.api.domains import configured, finite_task
from symprobe.api.keywords import takes
from symprobe.api.study import run_recipe
from symprobe.probing import Probe
from symprobe.runs.execute import Observer
from symprobe.runs.jobs import Job, JobFolders
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import differences
from symprobe.settings.execution import Execution
from symprobe.settings.training import LEARNERS, Algorithm, TrainSettings
from symprobe.studies.agents import Plan, agent_jobs, probed_agents, training_tables
from symprobe.support.errors import listing
from symprobe.tasks.finite.load import TaskLike
from symprobe.tasks.finite.task import picture, task_digest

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
    own = {"shaping": settings.shaping, "symmetry_loss": settings.symmetry_loss}
    recipe = OneAgent(Plan(loaded, settings.agent(settings.algorithm, settings.seed, **own)))
    inputs = {"task": task_digest(loaded)}
    return run_recipe("train", recipe, settings, inputs, Path(out), execution, observer)


@dataclass(frozen=True)
class OneAgent:
    """A recipe that holds its task, which need not have a name or a file."""

    plan: Plan

    def jobs(self, settings: TrainSettings) -> list[Job]:
        return agent_jobs([self.plan])

    def outcome(self, settings: TrainSettings, folder_of: JobFolders) -> Outcome:
        probe, task = Probe(settings.analysis), self.plan.task
        (saved,) = probed_agents([self.plan], folder_of, probe)
        arrays, facts = picture(task) | saved.outputs, {"actions": task.mdp.actions}
        found = probe.outcome("train", training_tables([saved]), arrays, facts)
        return replace(found, notes=[*_unused_options(settings), *found.notes])


def _unused_options(settings: TrainSettings) -> list[str]:
    """They are no error, as one settings file may serve several learners."""
    own = LEARNERS[settings.algorithm].group
    others = {learner.group for learner in LEARNERS.values()} - {own}
    changed = (name for name, _, _ in differences(settings, TrainSettings()))
    if unused := [name for name in changed if name.partition(".")[0] in others]:
        return [f"{listing(unused)} had no effect. For {settings.algorithm}, set {own}.NAME."]
    return []
