"""What is particular to MuJoCo."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from symprobe.support.arrays import Floats
from symprobe.tasks.robots.body import SLIDE

OVERSTRETCH = 0.05  # of a joint's range: its limits are soft, and pushing on them is tested too


def is_mujoco(env: gym.Env[Any, Any]) -> bool:
    return hasattr(getattr(env.unwrapped, "data", None), "qpos")


def settle(env: gym.Env[Any, Any]) -> None:
    """Bring all that follows from `qpos` and `qvel` up to date, once they have been written."""
    import mujoco

    mujoco.mj_forward(*physics(env))


def physics(env: gym.Env[Any, Any]) -> tuple[Any, Any]:
    """Its model and its data."""
    data = env.unwrapped.data  # type: ignore[attr-defined]
    return data.model, data


def position_limits(env: gym.Env[Any, Any]) -> Floats:
    """(2, positions): the lowest and the highest `qpos` that the joints allow."""
    model, _ = physics(env)
    limits = np.repeat([[-np.inf], [np.inf]], model.nq, axis=1)
    limited = model.jnt_limited.astype(bool) & (model.jnt_type >= SLIDE)
    ranges = model.jnt_range[limited].T
    slack = OVERSTRETCH * np.ptp(ranges, axis=0)
    limits[:, model.jnt_qposadr[limited]] = ranges + np.array([-slack, slack])
    return limits


@contextmanager
def breakdowns(env: gym.Env[Any, Any]) -> Iterator[list[str]]:
    """Collects MuJoCo's warnings of instability, which it would print and log to a file."""
    warnings: list[str] = []
    if not is_mujoco(env):
        yield warnings
        return
    import mujoco

    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(warnings.append)
    try:
        yield warnings
    finally:
        mujoco.set_mju_user_warning(before)
