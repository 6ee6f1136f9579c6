"""Whether a Stable-Baselines3 agent was made for the task that it is probed on."""

from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array
from symprobe.tasks.mirror import Mirror
from symprobe.tasks.pixels import observe
from symprobe.tasks.task import Task


def shown_by(task: Task, original: Array | None, last: Array) -> bool:
    """Whether a finite task has these very observations. Another shape is reported later."""
    seen = observe(task)
    if last.shape[1:] != seen.shape[1:]:
        return True
    return bool(np.isclose(seen, last[0]).reshape(len(seen), -1).all(axis=1).any())


def follows_dynamics(mirror: Mirror, original: Array | None, last: Array) -> bool:
    """Whether the last observations came straight from the environment.

    On-policy agents record original ones only under VecNormalize. Off-policy agents always do:
    without it, they are the step before.
    """
    env = mirror.environment
    if original is None or last.shape[1:] != env.observation_space.shape:
        return True
    starts = np.array([env.reset(seed=seed)[0] for seed in range(200)])
    slack = np.ptp(starts, axis=0) / 10
    restarted = ((starts.min(0) - slack <= last) & (last <= starts.max(0) + slack)).all()
    actions = range(getattr(env.action_space, "n", 0) * mirror.settable)
    stepped = [[mirror.step(before, action)[0] for action in actions] for before in original]
    close = [
        np.allclose(after, now, 1e-4, 1e-5)
        for steps, now in zip(stepped, last, strict=True)
        for after in steps
    ]
    return any(close) or bool(restarted and len(actions))


def in_own_form(task: Task, space: spaces.Space[Any]) -> Array:
    if isinstance(space, spaces.Discrete):
        states = task.space.states
        if (
            not all(state.isdigit() and int(state) < space.n for state in states)
            or space.n > task.mdp.n_states
        ):
            raise SymprobeError(f"The agent knows {space.n} numbered states, unlike {task.name}.")
        return np.array(states).astype(np.int64)
    seen = observe(task)[task.live]
    check_shape(space, seen, task.name)
    if space.dtype == np.uint8 and not np.array_equal(seen, seen.clip(0, 255).round()):
        raise SymprobeError(
            f"The agent takes pixels from 0 to 255, which {task.name} does not show."
        )
    return seen.astype(space.dtype)


def check_shape(space: spaces.Space[Any], seen: Array, name: str) -> None:
    """Stable-Baselines3 moves the channels of an image first by itself, but nothing else."""
    shape = seen.shape[1:]
    if space.shape != shape and not (
        space.dtype == np.uint8 and space.shape == (*shape[-1:], *shape[:-1])
    ):
        raise SymprobeError(
            f"The agent takes observations of shape {space.shape}, but {name} shows {shape}."
        )


def check_actions(own: spaces.Space[Any], offered: spaces.Space[Any], name: str) -> None:
    if type(own) is not type(offered) or spaces.flatdim(own) != spaces.flatdim(offered):
        raise SymprobeError(f"The agent's actions are {own}, but those of {name} are {offered}.")
