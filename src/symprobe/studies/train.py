"""One agent on any finite task."""

from dataclasses import replace
from pathlib import Path

from symprobe.runs.jobs import Job
from symprobe.runs.results import Results
from symprobe.settings.task import TrainSettings
from symprobe.studies.agents import Plan, agent_jobs, agent_results, saved_agents
from symprobe.tasks.load import load_task
from symprobe.tasks.picture import picture


def plan(settings: TrainSettings) -> Plan:
    own = {"shaping": settings.shaping, "symmetry_loss": settings.symmetry_loss}
    agent = settings.agent(settings.algorithm, settings.seed, **own)
    return Plan(load_task(settings.task, **settings.task_options()), agent)


def jobs(settings: TrainSettings, run: Path) -> list[Job]:
    return agent_jobs([plan(settings)])


def results(settings: TrainSettings, run: Path) -> Results:
    (saved,) = saved_agents([plan(settings)], run)
    name = f"{settings.algorithm}/{settings.seed}"
    arrays = picture(saved.task) | {f"{name}/{part}": a for part, a in saved.final.items()}
    found = agent_results("train", [saved], settings.analysis)
    return replace(found, arrays=arrays, facts={"actions": saved.task.mdp.actions})
