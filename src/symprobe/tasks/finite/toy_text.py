"""Gymnasium environments that publish their transition table as `P`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

from symprobe.support.errors import SymprobeError
from symprobe.support.types import Floats
from symprobe.tasks.environments.simulator import make_env
from symprobe.tasks.finite.episodes import Transitions, episodic_mdp
from symprobe.tasks.finite.task import Task

CHANGES_THE_TASK = (gym.RewardWrapper, gym.ActionWrapper)


def toy_text_task(env: str | gym.Env[Any, Any], *, discount: float = 0.99) -> Task:
    """The task of an environment or its id. States and actions keep Gymnasium's integers."""
    env = make_env(env)
    core: Any = env.unwrapped
    name = env.spec.id if env.spec else type(core).__name__
    _check_table_is_whole(name, env)

    rows = [
        (state, action, successor, probability, reward, done)
        for state in range(core.observation_space.n)
        for action in range(core.action_space.n)
        for probability, successor, reward, done in core.P[state][action]
    ]
    state, action, successor, probability, reward, done = np.array(rows, float).T
    outcomes = Transitions(
        state.astype(int), action.astype(int), successor.astype(int), probability, reward, done > 0
    )
    states = [str(number) for number in range(core.observation_space.n)]
    actions = [str(number) for number in range(core.action_space.n)]
    mdp = episodic_mdp(name, states, actions, outcomes, discount)
    place = _grid_cells(core)
    if place is not None and mdp.n_states > len(states):
        # The added terminal state lies where episodes end.
        place = np.vstack([place, place[outcomes.successor[outcomes.done][0]]])
    return Task(name, mdp, place=place)


def _check_table_is_whole(name: str, env: gym.Env[Any, Any]) -> None:
    core = env.unwrapped
    spaces = core.observation_space, core.action_space
    if not (hasattr(core, "P") and all(isinstance(space, gym.spaces.Discrete) for space in spaces)):
        raise SymprobeError(
            f"{name} has no finite transition table, so it cannot be solved or reduced exactly. "
            "Use an environment that has one, such as FrozenLake-v1, or write the task as a table. "
            "To probe a continuous task, see symprobe.Mirror; for Atari, `symprobe study pong`."
        )
    if getattr(core, "fickle_passenger", False):
        raise SymprobeError(
            f"{name}'s table leaves out the fickle passenger. Turn that option off."
        )
    while isinstance(env, gym.Wrapper):
        if isinstance(env, CHANGES_THE_TASK):
            raise SymprobeError(
                f"{name}'s table leaves out what {type(env).__name__} does. Pass env.unwrapped, "
                "or write the changed task as a table."
            )
        env = env.env


def _grid_cells(core: gym.Env[Any, Any]) -> Floats | None:
    if isinstance(core, FrozenLakeEnv):
        shape = core.nrow, core.ncol
    elif isinstance(core, CliffWalkingEnv):
        shape = core.shape
    else:
        return None
    y, x = np.indices(shape).reshape(2, -1)
    return np.column_stack([x, y]).astype(float)
