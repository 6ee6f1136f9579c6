"""What is particular to MuJoCo."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from symprobe.support.arrays import Floats
from symprobe.tasks.environments.instances import Env
from symprobe.tasks.environments.rollout import Transition
from symprobe.tasks.robots.body import SLIDE

OVERSTRETCH = 0.05  # of a joint's range: its limits are soft, and pushing on them is tested too


def is_mujoco(env: Env) -> bool:
    return hasattr(getattr(env.unwrapped, "data", None), "qpos")


def settle(env: Env) -> None:
    """Bring all that follows from `qpos` and `qvel` up to date, once they have been written."""
    import mujoco

    mujoco.mj_forward(*physics(env))


def physics(env: Env) -> tuple[Any, Any]:
    """Its model and its data."""
    data = env.unwrapped.data  # type: ignore[attr-defined]
    return data.model, data


def position_limits(env: Env) -> Floats:
    """(2, positions): the lowest and the highest `qpos` that the joints allow."""
    model, _ = physics(env)
    limits = np.repeat([[-np.inf], [np.inf]], model.nq, axis=1)
    limited = model.jnt_limited.astype(bool) & (model.jnt_type >= SLIDE)
    ranges = model.jnt_range[limited].T
    slack = OVERSTRETCH * np.ptp(ranges, axis=0)
    limits[:, model.jnt_qposadr[limited]] = ranges + np.array([-slack, slack])
    return limits


def actuator_names(env: Env) -> list[str]:
    """The name of each actuator, or else of the joint that it drives. Empty if one has neither."""
    if not is_mujoco(env):
        return []
    model, _ = physics(env)
    driven = zip(map(model.actuator, range(model.nu)), model.actuator_trnid[:, 0], strict=True)
    names = [own.name or (model.joint(to).name if own.trntype == 0 else "") for own, to in driven]
    return names if all(names) else []


def guarded(env: Env, steps: Iterable[Transition], *, go_on: bool) -> list[Transition]:
    """Far from where it is played, a simulator may break down. The reward is NaN there.

    MuJoCo's warnings of instability are collected, which it would print and log to a file.
    """
    warnings, taken = list[str](), []
    with np.errstate(all="ignore"), ExitStack() as stack:
        if is_mujoco(env):
            import mujoco

            stack.callback(mujoco.set_mju_user_warning, mujoco.get_mju_user_warning())
            mujoco.set_mju_user_warning(warnings.append)
        for step in steps:
            taken.append(step._replace(reward=np.nan) if warnings else step)
            if warnings and not go_on:
                break
            warnings.clear()
    return taken
