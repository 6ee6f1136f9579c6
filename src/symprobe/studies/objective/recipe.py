"""Seven learners under the same conditions (Appendix C): is it the objective or the algorithm?"""

from pathlib import Path

from symprobe.runs.following import Ready
from symprobe.runs.jobs import Job
from symprobe.runs.outcome import Outcome
from symprobe.studies.agents import Plan, agent_jobs, agents_outcome, saved_agents
from symprobe.studies.objective.settings import Settings
from symprobe.tasks.finite.load import load_task


def plans(settings: Settings) -> list[Plan]:
    task = load_task(settings.task)
    return [
        Plan(task, settings.agent(algorithm, seed, shaping=rewards == "shaped"), rewards)
        for rewards in settings.rewards
        for algorithm in settings.algorithms
        # Rewards never reach the predictor's network, so shaping would only repeat it.
        if algorithm != "predictor" or rewards == settings.rewards[0]
        for seed in range(settings.seeds)
    ]


def jobs(settings: Settings, run: Path) -> list[Job]:
    return agent_jobs(plans(settings))


def follow(settings: Settings, run: Path, ready: Ready) -> Outcome:
    agents = saved_agents(plans(settings), run, ready)
    found, _ = agents_outcome("objective", agents, settings.analysis)
    return found
