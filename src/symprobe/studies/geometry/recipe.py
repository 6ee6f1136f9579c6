"""Change what a learner outputs and not what is optimal, and see which its hidden layer follows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, get_args

import pandas as pd

from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.outputs import side_by_side, widened
from symprobe.analysis.geometry.similarity import RelatedPairs
from symprobe.analysis.join import Join
from symprobe.analysis.representation import Representation
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders
from symprobe.runs.outcome import Outcome
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import flatten
from symprobe.settings.training import LEARNERS, AgentSettings, Algorithm
from symprobe.sources.source import Source
from symprobe.studies.agents import Plan, agent_jobs, saved_agents, training_tables
from symprobe.studies.geometry.errors import RELATIONS, errors, with_rival
from symprobe.studies.geometry.settings import OPTIONS, GeometryStudy, SweptLearner
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.finite.load import load_task
from symprobe.tasks.finite.task import ACTION_VALUES, Task

if TYPE_CHECKING:
    from symprobe.sources.run import SavedAgent

# The last hidden layer of each network, and the outputs that it feeds.
HEADS = {
    "dqn": {"fc2": ["q"]},
    "sarsa": {"fc2": ["q"]},
    "sac": {"fc2": ["actor"], "critic.fc2": ["critic.q1", "critic.q2"]},
    "ppo": {"fc2": ["actor", "critic"]},
    "ppo-separate": {"fc2": ["actor"], "critic.fc2": ["critic.value"]},
}
VALUE_HEADS = {"q", "critic.q1", "critic.q2"}


def option_of(algorithm: Algorithm) -> str:
    return "reward_scale" if LEARNERS[algorithm].group == "ppo" else "advantage_learning"


def option_value(agent: AgentSettings) -> float:
    return float(getattr(agent.learning, option_of(agent.algorithm)))


def plans(settings: GeometryStudy) -> list[Plan]:
    """Each learner at several values of one option."""
    tasks = [load_task(name) for name in dict.fromkeys(settings.tasks)]
    if len({task.name for task in tasks}) < len(tasks):
        raise SymprobeError(f"Two of the tasks {listing(settings.tasks)} share a name. Rename one.")
    others = [name for name in get_args(SweptLearner) if name not in settings.algorithms]
    listed = []
    for task in tasks:
        for algorithm in settings.algorithms:
            listed += _sweep(settings, task, algorithm, ends_only=False)
        if task is tasks[0] and settings.others:
            for algorithm in others:
                listed += _sweep(settings, task, algorithm, ends_only=True)
    return listed


def _sweep(
    settings: GeometryStudy, task: Task, algorithm: Algorithm, ends_only: bool
) -> list[Plan]:
    option = option_of(algorithm)
    (plain, word, _), key = OPTIONS[option], f"{LEARNERS[algorithm].group}.{option}"
    if flatten(settings)[key] != plain:
        raise SymprobeError(f"This study varies {key} itself. Give its values as sweep.{option}.")
    values = sorted(getattr(settings.sweep, option))
    return [
        Plan(task, settings.agent(algorithm, seed, **{key: value}), f"{word} {value:g}")
        for value in dict.fromkeys([plain, *(values[-1:] if ends_only else values)])
        for seed in range(settings.seeds)
    ]


def jobs(settings: GeometryStudy) -> list[Job]:
    if settings.ppo.head_layer:
        raise SymprobeError("This study takes fc2 as the last hidden layer. Drop --ppo.head-layer.")
    return agent_jobs(plans(settings))


def outcome(settings: GeometryStudy, folder_of: JobFolders) -> Outcome:
    probe, rows, agents = Probe(settings.analysis), list[dict[str, Any]](), []
    for saved in saved_agents(plans(settings), folder_of):
        agents.append(saved)
        (trained,) = saved.representations(saved.checkpoints[-1:])
        probe.add(Source([trained.select(list(HEADS[trained.source]))], saved.task.space))
        rows += _predictions(saved, trained, settings.analysis)
    predictions = with_rival(pd.DataFrame(rows))
    tables = {"predictions": predictions, "errors": errors(predictions)}
    return probe.outcome("geometry", training_tables(agents) | tables)


def _predictions(
    saved: "SavedAgent", trained: Representation, analysis: AnalysisSettings
) -> Iterator[dict[str, Any]]:
    """Action values are predicted from the exact solution, and all else from trained outputs."""
    space, agent = saved.task.space, saved.agent
    join = Join(trained, space, analysis)
    related = RelatedPairs(space.take(join.states))
    for layer, heads in HEADS[agent.algorithm].items():
        measured = related.similarities(join.geometry(trained.layers[layer]))
        own = related.similarities(join.geometry(side_by_side(trained.layers, heads)))
        exact = VALUE_HEADS.issuperset(heads)
        predicted = own
        if exact:
            q = widened(space.profiles[ACTION_VALUES][0], option_value(agent))
            predicted = related.similarities(Geometry(q[join.states]))
        for relation in (name for name in RELATIONS if name in measured):
            yield {
                "source": agent.algorithm,
                "task": space.name,
                "condition": saved.condition,
                "replicate": trained.replicate,
                "layer": layer,
                "relation": relation,
                "option": option_of(agent.algorithm),
                "setting": option_value(agent),
                "optimal_share": trained.details["optimal_share"],
                "similarity": measured[relation],
                "predicted": predicted[relation],
                "predicted_from": "exact solution" if exact else "trained outputs",
                "own_outputs": own[relation],
            }
