"""From what a user calls TASK and STATES to a Domain."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import gymnasium as gym
import numpy as np
import pandas as pd

from symprobe.settings.base import differences, override
from symprobe.settings.task import SampleOptions, SymmetryOptions, TaskOptions
from symprobe.sources.inputs import InputsLike, in_order, read_inputs
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.tables import Table
from symprobe.symmetry.experience import TOLERANCE
from symprobe.symmetry.files import Generators, finite_generators, vector_generators
from symprobe.symmetry.generator import SignedPermutation, Symmetry
from symprobe.tasks.domain import Domain
from symprobe.tasks.environments.instances import is_env_id, make_env
from symprobe.tasks.finite.enumeration import NotEnumerable
from symprobe.tasks.finite.load import Observations, TaskLike, is_table_file, load_task
from symprobe.tasks.finite.simulators import is_finite, may_be_finite
from symprobe.tasks.finite.table import holds_vectors, read_transitions, task_name
from symprobe.tasks.finite.task import Task
from symprobe.tasks.generators import generators_for, kind_names
from symprobe.tasks.pictures import PictureMap
from symprobe.tasks.samples import Samples
from symprobe.tasks.states import StatesTable

S = TypeVar("S", bound=TaskOptions)
DomainLike: TypeAlias = TaskLike | Domain
StatesLike: TypeAlias = str | Path | pd.DataFrame

ATARI_SUFFIX, CARTPOLE, FLIP = "NoFrameskip-v4", "CartPole-v1", "flip-horizontal"
ENVIRONMENT_OPTIONS = ("generators", "tolerance", "ignore_starts")
_ONE_ENVIRONMENT = (
    "The task must be one Gymnasium environment. In place of a vector environment or a VecEnv, "
    "pass its id or env.envs[0]. Without one, pass logged observations as inputs=."
)
_ONE_AGENT = (
    "A PettingZoo environment has several agents. Pass a Gymnasium environment in which one of "
    "them acts, or that agent's logged observations as inputs=, with generators=."
)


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


def finite_task(task: TaskLike | Table, settings: TaskOptions, given: Given) -> Task:
    own = settings if isinstance(settings, SymmetryOptions) else SymmetryOptions()
    if own.ignore_starts:
        raise SymprobeError("--ignore-starts is for environments. A finite task's are ignored.")
    return load_task(
        task,
        slip=settings.slip,
        discount=settings.discount,
        starts=settings.starts or None,
        observations=given.observations,
        tolerance=own.tolerance,
        layout_seed=own.layout_seed,
        order=own.order,
    )


def load_domain(
    task: DomainLike | None,
    settings: SymmetryOptions,
    given: Given | None = None,
    states: StatesLike | None = None,
    controls: tuple[str, ...] = (),
    *,
    built_in: bool = True,
) -> Domain:
    """This is the one place that tells the kinds of domain apart.

    Args:
        built_in: Whether CartPole comes with the mirror and the states of the paper.
    """
    table, given = StatesTable(states, controls), given or Given()
    if task is None:
        _refuse_options(settings, given)
        return table
    if built_in and isinstance(task, str) and task == CARTPOLE and not _changed(settings, given):
        from symprobe.tasks.environments.environment import cartpole

        task = cartpole()
    domain = _task_or_domain(task, settings, given)
    if isinstance(domain, Task):
        generators = None if given.generators is None else finite_generators(given.generators)
        return replace(table.with_task(domain), generators=generators)
    if states is not None:
        raise SymprobeError("A continuous task samples its own states. Leave out --states.")
    return domain


def load_samples(inputs: InputsLike, settings: SampleOptions, given: Given) -> Samples:
    """A function among the generators maps one input, and leaves the outputs as they are."""
    if isinstance(settings, SymmetryOptions):
        _refuse_options(settings, given, allowed=("generators",))
    read, generators = read_inputs(inputs, settings.image_size), cast(Any, given.generators)
    if generators is None:
        if read.rows.ndim < 4:
            raise SymprobeError(
                "Say how the symmetry maps the inputs with --generators: a table such as "
                f"symmetries.csv, or {FLIP} for pictures. In Python, a function will do."
            )
        generators = FLIP
    if kind_names(generators):  # a list of tables is then one of pictures, and not of episodes
        read = read_inputs(np.array(inputs)) if isinstance(inputs, list) else read
        generators = generators_for(generators, read.rows.shape[1:], None)
        if any(isinstance(own.observations, PictureMap) for own in generators):
            read = read._replace(pictures=True)
    elif callable(generators) or isinstance(generators, list | tuple):
        listed = [generators] if callable(generators) else generators
        generators = [Symmetry(observations=own) if callable(own) else own for own in listed]
    maps = [own.observations for own in vector_generators(generators, None, None)]
    if tables := [own for own in maps if isinstance(own, SignedPermutation)]:
        read = in_order(read, tables[0].names)
        # Tables that stay within the last axis map the steps of episodes.
        if read.rows.ndim == 3 and max(len(own.to) for own in tables) <= read.rows.shape[2]:
            read = read.as_episodes()
        if read.rows.dtype.kind != "f" and not _keep_type(generators, read.rows):
            read = read._replace(rows=read.rows.astype(np.result_type(read.rows, np.float32)))
    return Samples(read, generators, classifier=settings.classifier)


def _keep_type(generators: Generators, rows: Array) -> bool:
    """Whether the images fit the rows' type. A negated byte would wrap, and an offset be cut."""
    ends = np.array([rows.min(axis=0), rows.max(axis=0)])
    maps = (own.observations for own in vector_generators(generators, rows[0].size, None))
    tables = (own for own in maps if isinstance(own, SignedPermutation))
    return all(np.array_equal(own.of_rows(ends), own.of_rows(ends * 1.0)) for own in tables)


def _task_or_domain(task: Any, settings: SymmetryOptions, given: Given) -> Task | Domain:
    """Each kind is imported only when it is met, so that a small table is answered at once."""
    if isinstance(task, str) and task.endswith(ATARI_SUFFIX):
        _refuse_options(settings, given)
        require("atari")
        from symprobe.atari.domain import game_domain

        return game_domain(task.removesuffix(ATARI_SUFFIX))
    if is_env_id(task) or not isinstance(task, str | Path | pd.DataFrame | Task):
        return _environment(task, settings, given)
    if isinstance(task, Task) or not (isinstance(task, pd.DataFrame) or is_table_file(task)):
        return finite_task(task, settings, given)
    if not holds_vectors(rows := read_transitions(task)):
        return finite_task(rows, settings, given)
    from symprobe.tasks.environments.log import read_log

    _refuse_options(settings, given, allowed=("generators", "tolerance"))
    log = read_log(rows, task_name(rows), _tolerance(settings))
    shape, actions = log.experience.states.shape[1:], log.experience.action_space
    return replace(log, claims=_claims(given, shape, actions))


def _environment(task: Any, settings: SymmetryOptions, given: Given) -> Task | Domain:
    """A finite task, if its states can be listed."""
    from symprobe.tasks.environments.environment import Environment
    from symprobe.tasks.environments.simulator import Simulator

    if isinstance(task, Environment):
        _refuse_options(settings, given)
        return task
    if hasattr(type(task), "step") and not isinstance(task, gym.Env):
        raise SymprobeError(_ONE_AGENT if hasattr(task, "possible_agents") else _ONE_ENVIRONMENT)
    env = make_env(task) if isinstance(task, str) else task
    if not isinstance(env, gym.Env) or is_finite(env):
        return finite_task(env, settings, given)
    if may_be_finite(env):
        with suppress(NotEnumerable):
            return finite_task(env, settings, given)
    _refuse_options(settings, given, allowed=ENVIRONMENT_OPTIONS)
    claims = _claims(given, Simulator(env).box.shape, env.action_space)
    tolerance = _tolerance(settings)
    return Environment(task, claims, tolerance=tolerance, ignore_starts=settings.ignore_starts)


def _claims(given: Given, shape: tuple[int, ...], actions: gym.Space[Any]) -> list[Symmetry] | None:
    return None if given.generators is None else generators_for(given.generators, shape, actions)


def _tolerance(settings: SymmetryOptions) -> float:
    return TOLERANCE if settings.tolerance is None else settings.tolerance


def _changed(settings: SymmetryOptions, given: Given) -> list[str]:
    objects = [name for name, value in given._asdict().items() if value is not None]
    return [*(name for name, _, _ in differences(SymmetryOptions(), settings)), *objects]


def _refuse_options(settings: SymmetryOptions, given: Given, allowed: tuple[str, ...] = ()) -> None:
    for name in _changed(settings, given):
        flag = name.replace("_", "-")
        if name in allowed:
            continue
        if name not in ENVIRONMENT_OPTIONS:
            raise SymprobeError(f"--{flag} applies only to a finite task given with --task.")
        raise SymprobeError(
            f"--{flag} does not apply to this task. An Environment or a Mirror takes it as an "
            "argument of its own."
        )
