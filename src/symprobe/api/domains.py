"""From what a user calls TASK and STATES to a Domain."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import gymnasium as gym
import pandas as pd

from symprobe.settings.base import differences, override
from symprobe.settings.task import SymmetryOptions, TaskOptions
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.symmetry.experience import TOLERANCE
from symprobe.symmetry.files import Generators, vector_generators
from symprobe.tasks.domain import Domain
from symprobe.tasks.environments.environment import Environment, cartpole
from symprobe.tasks.environments.simulator import Simulator, make_env
from symprobe.tasks.finite.load import TaskLike, load_task
from symprobe.tasks.finite.observations import Observations
from symprobe.tasks.finite.task import Task
from symprobe.tasks.states import StatesTable

S = TypeVar("S", bound=TaskOptions)
DomainLike: TypeAlias = TaskLike | Environment
StatesLike: TypeAlias = str | Path | pd.DataFrame

ATARI_SUFFIX = "NoFrameskip-v4"
ENVIRONMENT_OPTIONS = ("generators", "tolerance", "ignore_starts")


class Given(NamedTuple):
    """The options that may be Python objects, which settings can hold only if they are files."""

    observations: Observations | None = None
    generators: Generators | None = None


def configured(defaults: S, options: Mapping[str, Any]) -> tuple[S, Given]:
    given = Given(*map(options.get, Given._fields))
    storable = {
        name: None if name in Given._fields and not isinstance(value, str | os.PathLike) else value
        for name, value in options.items()
    }
    return override(defaults, storable), given


def finite_task(task: TaskLike, settings: TaskOptions, given: Given) -> Task:
    return load_task(
        task,
        slip=settings.slip,
        discount=settings.discount,
        starts=settings.starts or None,
        observations=given.observations,
    )


def load_domain(
    task: DomainLike | None,
    settings: SymmetryOptions,
    given: Given | None = None,
    states: StatesLike | None = None,
    controls: tuple[str, ...] = (),
) -> Domain:
    """This is the one place that tells the kinds of domain apart."""
    table, given = StatesTable(states, controls), given or Given()
    if task is None:
        _refuse_options(settings, given)
        return table
    domain: Domain
    if isinstance(task, Environment):
        _refuse_options(settings, given)
        domain = task
    elif isinstance(task, str) and task.endswith(ATARI_SUFFIX):
        _refuse_options(settings, given)
        domain = _game(task)
    elif (env := _endless(task)) is not None:
        _refuse_options(settings, given, allowed=ENVIRONMENT_OPTIONS)
        domain = _environment(task, env, settings, given)
    else:
        return table.with_task(finite_task(task, settings, given))
    if states is not None:
        raise SymprobeError("A continuous task samples its own states. Leave out --states.")
    return domain


def _endless(task: TaskLike) -> gym.Env[Any, Any] | None:
    """The environment, if the task is one that has too many states to list."""
    if isinstance(task, str) and task in gym.registry:
        task = make_env(task)
    if isinstance(task, gym.Env) and not hasattr(task.unwrapped, "P"):
        return task
    return None


def _environment(
    task: TaskLike, env: gym.Env[Any, Any], settings: SymmetryOptions, given: Given
) -> Environment:
    if task == "CartPole-v1" and not _changed(settings, given):
        return cartpole()
    claims = None
    if given.generators is not None:
        claims = vector_generators(given.generators, Simulator(env).box.low.size, env.action_space)
    tolerance = TOLERANCE if settings.tolerance is None else settings.tolerance
    return Environment(env, claims, tolerance=tolerance, ignore_starts=settings.ignore_starts)


def _game(task: str) -> Domain:
    require("atari")
    from symprobe.atari.play import game_domain

    return game_domain(task.removesuffix(ATARI_SUFFIX))


def _changed(settings: SymmetryOptions, given: Given) -> list[str]:
    objects = [name for name, value in given._asdict().items() if value is not None]
    return [*(name for name, _, _ in differences(SymmetryOptions(), settings)), *objects]


def _refuse_options(settings: SymmetryOptions, given: Given, allowed: tuple[str, ...] = ()) -> None:
    for name in _changed(settings, given):
        if name not in allowed:
            kinds = "a finite task or a Gymnasium environment"
            kinds = kinds if name in ENVIRONMENT_OPTIONS else "a finite task"
            flag = name.replace("_", "-")
            raise SymprobeError(f"--{flag} applies only to {kinds} given with --task.")
