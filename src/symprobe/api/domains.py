"""From what a user calls TASK and STATES to a Domain."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pandas as pd

from symprobe.settings.base import differences, override
from symprobe.settings.task import TaskOptions
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.tasks.domain import Domain
from symprobe.tasks.environments.environment import Environment, cartpole
from symprobe.tasks.finite.load import TaskLike, load_task
from symprobe.tasks.finite.observations import Observations
from symprobe.tasks.finite.task import Task
from symprobe.tasks.states import StatesTable

S = TypeVar("S", bound=TaskOptions)
DomainLike: TypeAlias = TaskLike | Environment
StatesLike: TypeAlias = str | Path | pd.DataFrame

ATARI_SUFFIX = "NoFrameskip-v4"


def configured(defaults: S, options: Mapping[str, Any]) -> tuple[S, Observations | None]:
    """The settings, and the observations, which settings can hold only if they are a file."""
    observations = options.get("observations")
    if not isinstance(observations, str | os.PathLike):
        options = {**options, "observations": None}
    return override(defaults, options), observations


def finite_task(task: TaskLike, settings: TaskOptions, observations: Observations | None) -> Task:
    return load_task(
        task,
        slip=settings.slip,
        discount=settings.discount,
        starts=settings.starts or None,
        observations=observations,
    )


def load_domain(
    task: DomainLike | None,
    settings: TaskOptions,
    observations: Observations | None = None,
    states: StatesLike | None = None,
    controls: tuple[str, ...] = (),
) -> Domain:
    """This is the one place that tells the kinds of domain apart."""
    table = StatesTable(states, controls)
    sampled = _sampled_domain(task)
    if task is not None and sampled is None:
        assert not isinstance(task, Environment)
        return table.with_task(finite_task(task, settings, observations))
    changed = [name for name, _, _ in differences(TaskOptions(), settings)]
    if changed or observations is not None:
        flag = changed[0] if changed else "observations"
        raise SymprobeError(f"--{flag} applies only to a finite task given with --task.")
    if sampled is not None and states is not None:
        raise SymprobeError("A continuous task samples its own states. Leave out --states.")
    return sampled or table


def _sampled_domain(task: DomainLike | None) -> Domain | None:
    """The domain of a task that has too many states to list, if it is one."""
    if isinstance(task, Environment):
        return task
    if not isinstance(task, str):
        return None
    if task == "CartPole-v1":
        return cartpole()
    if task.endswith(ATARI_SUFFIX):
        require("atari")
        from symprobe.atari.play import game_domain

        return game_domain(task.removesuffix(ATARI_SUFFIX))
    return None
