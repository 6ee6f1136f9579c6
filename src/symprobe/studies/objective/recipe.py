"""Seven learners under the same conditions (Appendix C): is it the objective or the algorithm?"""

from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders
from symprobe.runs.outcome import Outcome
from symprobe.studies.agents import Plan, agent_jobs, probed_agents, training_tables
from symprobe.studies.objective.settings import ObjectiveStudy
from symprobe.tasks.finite.load import load_task


def plans(settings: ObjectiveStudy) -> list[Plan]:
    task = load_task(settings.task)
    return [
        Plan(task, settings.agent(algorithm, seed, shaping=rewards == "shaped"), rewards)
        for rewards in settings.rewards
        for algorithm in settings.algorithms
        # Rewards never reach the predictor's network, so shaping would only repeat it.
        if algorithm != "predictor" or rewards == settings.rewards[0]
        for seed in range(settings.seeds)
    ]


def jobs(settings: ObjectiveStudy) -> list[Job]:
    return agent_jobs(plans(settings))


def outcome(settings: ObjectiveStudy, folder_of: JobFolders) -> Outcome:
    probe = Probe(settings.analysis)
    agents = list(probed_agents(plans(settings), folder_of, probe))
    return probe.outcome("objective", training_tables(agents))
