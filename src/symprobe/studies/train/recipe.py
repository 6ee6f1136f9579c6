"""One agent on any finite task."""

from dataclasses import dataclass, replace
from pathlib import Path

from symprobe.runs.following import Ready
from symprobe.runs.jobs import Job
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import differences
from symprobe.settings.training import LEARNERS
from symprobe.studies.agents import Plan, agent_jobs, agents_outcome, saved_agents
from symprobe.studies.train.settings import TrainSettings
from symprobe.support.errors import listing
from symprobe.tasks.finite.picture import picture
from symprobe.tasks.finite.task import Task


@dataclass(frozen=True)
class OneAgent:
    """A recipe that holds its task, which need not have a name or a file."""

    task: Task

    def jobs(self, settings: TrainSettings, run: Path) -> list[Job]:
        return agent_jobs([self._plan(settings)])

    def follow(self, settings: TrainSettings, run: Path, ready: Ready) -> Outcome:
        finished = saved_agents([self._plan(settings)], run, ready)
        found, (saved,) = agents_outcome("train", finished, settings.analysis)
        arrays = picture(self.task) | saved.outputs
        notes = [*_unused_options(settings), *found.notes]
        return replace(found, arrays=arrays, facts={"actions": self.task.mdp.actions}, notes=notes)

    def _plan(self, settings: TrainSettings) -> Plan:
        own = {"shaping": settings.shaping, "symmetry_loss": settings.symmetry_loss}
        return Plan(self.task, settings.agent(settings.algorithm, settings.seed, **own))


def _unused_options(settings: TrainSettings) -> list[str]:
    """They are no error, as one settings file may serve several learners."""
    own = LEARNERS[settings.algorithm].group
    others = {learner.group for learner in LEARNERS.values()} - {own}
    changed = (name for name, _, _ in differences(settings, TrainSettings()))
    if unused := [name for name in changed if name.partition(".")[0] in others]:
        return [f"{listing(unused)} had no effect: {settings.algorithm} reads {own}'s settings."]
    return []
