"""Seven learners under the same conditions (Appendix C): is it the objective or the algorithm?"""

from pathlib import Path

from symprobe.runs.jobs import Job
from symprobe.runs.results import Results
from symprobe.settings.objective import Settings
from symprobe.studies.agents import Plan, agent_jobs, agent_results, saved_agents
from symprobe.tasks.load import load_task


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


def results(settings: Settings, run: Path) -> Results:
    return agent_results("objective", saved_agents(plans(settings), run), settings.analysis)
