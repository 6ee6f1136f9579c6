"""One agent on any finite task."""

from dataclasses import dataclass, replace
from pathlib import Path

from symprobe.runs.jobs import Job
from symprobe.runs.results import Results
from symprobe.settings.task import TrainSettings
from symprobe.studies.agents import Plan, agent_jobs, agent_results, saved_agents
from symprobe.tasks.picture import picture
from symprobe.tasks.task import Task


@dataclass(frozen=True)
class OneAgent:
    """A recipe that holds its task, which need not have a name or a file."""

    task: Task

    def jobs(self, settings: TrainSettings, run: Path) -> list[Job]:
        return agent_jobs([self._plan(settings)])

    def results(self, settings: TrainSettings, run: Path) -> Results:
        (saved,) = saved_agents([self._plan(settings)], run)
        found = agent_results("train", [saved], settings.analysis)
        arrays = picture(self.task) | saved.outputs
        return replace(found, arrays=arrays, facts={"actions": self.task.mdp.actions})

    def _plan(self, settings: TrainSettings) -> Plan:
        own = {"shaping": settings.shaping, "symmetry_loss": settings.symmetry_loss}
        return Plan(self.task, settings.agent(settings.algorithm, settings.seed, **own))
