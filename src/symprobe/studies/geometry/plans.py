"""The agents of the geometry study: each learner at several values of one option."""

from typing import get_args

from symprobe.settings.base import flatten
from symprobe.settings.training import LEARNERS, AgentSettings, Algorithm
from symprobe.studies.agents import Plan
from symprobe.studies.geometry.settings import OPTIONS, Settings, SweptLearner
from symprobe.support.errors import SymprobeError, listing
from symprobe.tasks.finite.load import load_task
from symprobe.tasks.finite.task import Task


def option_of(algorithm: Algorithm) -> str:
    return "reward_scale" if LEARNERS[algorithm].group == "ppo" else "advantage_learning"


def option_value(agent: AgentSettings) -> float:
    return float(getattr(agent.learning, option_of(agent.algorithm)))


def plans(settings: Settings) -> list[Plan]:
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


def _sweep(settings: Settings, task: Task, algorithm: Algorithm, ends_only: bool) -> list[Plan]:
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
