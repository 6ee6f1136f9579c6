"""An environment of symprobe's own: made from an id, or copied from a user's."""

import copy
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from gymnasium.wrappers import NormalizeObservation, TransformObservation

from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require

Env: TypeAlias = gym.Env[Any, Any]
EnvLike: TypeAlias = str | Env | Callable[[], Env]

MINIGRID, IN_MODULE = "MiniGrid-", re.compile(r"[\w.]{2,}:[\w/-]+-v\d+")
# A copy of one of these would write to the user's files, or draw on the screen.
RECORDERS = ("Monitor", "RecordVideo", "HumanRendering", "RenderCollection")
UNCOPYABLE = (TypeError, ValueError, RuntimeError, copy.Error)


def is_env_id(name: object) -> bool:
    """Also `module:Name-v0`, which is how Gymnasium names one that a module registers."""
    if not isinstance(name, str):
        return False
    return name in gym.registry or name.startswith(MINIGRID) or bool(IN_MODULE.fullmatch(name))


def make_env(env: EnvLike) -> Env:
    """From an id, a function that makes one, or an environment, which is never touched again.

    Its running statistics are frozen.
    """
    made = _registered(env) if isinstance(env, str) else env() if callable(env) else _copy(env)
    for wrapper in wrappers_of(made):
        if hasattr(wrapper, "update_running_mean"):
            wrapper.update_running_mean = False
    return made


def wrappers_of(env: Env) -> list[gym.Wrapper[Any, Any, Any, Any]]:
    """The innermost first."""
    return [*wrappers_of(env.env), env] if isinstance(env, gym.Wrapper) else []


def unnormalised(env: Env) -> tuple[Env, list[gym.ObservationWrapper[Any, Any, Any]]]:
    """The environment without `NormalizeObservation`, and the wrappers that were taken off.

    Statistics from play are never quite symmetric, so a mirror that negates the coordinates
    themselves does not negate their normalised values.
    """
    bare, removed = env.unwrapped, list[gym.ObservationWrapper[Any, Any, Any]]()
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, NormalizeObservation) or (
            removed and isinstance(wrapper, TransformObservation)  # such as a clip after it
        ):
            removed.append(wrapper)
        else:
            bare = _around(bare, wrapper)
    if removed:
        # Later wrappers must not mind the order: stacking frames does not, but padding them does.
        with suppress(ValueError, TypeError):
            seen = bare.reset(seed=0)[0]
            for normaliser in removed:
                seen = normaliser.observation(seen)
            if isinstance(seen, np.ndarray) and np.array_equal(seen, env.reset(seed=0)[0]):
                return bare, removed
    return env, []


def is_numeric(space: spaces.Space[Any]) -> bool:
    try:
        return space.is_np_flattenable
    except NotImplementedError:  # a space of the environment's own, such as MiniGrid's missions
        return False


def env_name(env: Env) -> str:
    return env.spec.id if env.spec else type(env.unwrapped).__name__


def _registered(name: str) -> Env:
    if name.startswith(MINIGRID):
        require("minigrid")
        import_module("minigrid")
    try:
        return gym.make(name)
    except (gym.error.Error, ImportError) as error:
        raise SymprobeError(f"Gymnasium could not make {name}: {error}") from error


def _copy(env: Env) -> Env:
    core, memo = env.unwrapped, dict[int, Any]()
    try:
        copied = copy.deepcopy(core, memo)
        if isinstance(core, EzPickle):
            # It was built anew from its arguments, without later changes such as a body's mass.
            # What cannot be copied, such as a world of Box2D's, stays as it was built.
            memo = {id(core): copied}
            for name, value in vars(core).items():
                known = len(memo)
                try:
                    vars(copied)[name] = copy.deepcopy(value, memo)
                except UNCOPYABLE:
                    while len(memo) > known:  # they are half made
                        memo.popitem()
        if copied.render_mode == "human":
            copied.render_mode = None
        for wrapper in wrappers_of(env):
            if type(wrapper).__name__ in RECORDERS:
                memo[id(wrapper)] = copied
            else:
                copied = copy.deepcopy(wrapper, memo)
    except UNCOPYABLE as error:
        raise SymprobeError(
            f"{env_name(env)} cannot be copied ({error}), and symprobe never steps your own. Pass "
            "a function that makes a new one: symprobe.Environment(lambda: ...)."
        ) from error
    return copied


def _around(env: Env, wrapper: gym.Wrapper[Any, Any, Any, Any]) -> Env:
    outer = copy.copy(wrapper)
    outer.env = env
    return outer
