"""The finite task behind a Gymnasium environment, by whichever way it has one."""

from collections.abc import Hashable, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from symprobe.support.arrays import Array, Floats
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark
from symprobe.tasks.environments.instances import Env, env_name, is_numeric, wrappers_of
from symprobe.tasks.finite.enumeration import (
    CopyingWalker,
    Description,
    NotEnumerable,
    Visit,
    Walker,
    as_numbers,
)
from symprobe.tasks.finite.task import Task, Transitions, episodic_task

# The classes whose `step` and `reset` leave actions, rewards, starts and ends as they are.
HARMLESS = (
    *("Wrapper", "ObservationWrapper", "OrderEnforcing", "PassiveEnvChecker", "TimeLimit"),
    *("HumanRendering", "Monitor", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection"),
)
DIRECTIONS = {"east": (1, 0), "south": (0, 1), "west": (-1, 0), "north": (0, -1)}
AHEAD = 0.25  # a state's place is this far from the centre of its cell, the way it faces


def simulator_task(env: Env, discount: float, layout_seed: int) -> Task:
    if (own := _own_task(env)) is not None:
        _check_table_is_whole(env)
        assert own.observations is not None
        return replace(own, observations=_all_observed(env, own.observations))
    if _has_table(env):
        task = _toy_text_task(env, discount)
    else:
        walker = MiniGridWalker(env, layout_seed) if _is_minigrid(env) else CopyingWalker(env)
        task = walker.task(discount)
    return replace(task, keywords=env.spec.kwargs if env.spec else None)


def is_finite(env: Env) -> bool:
    """Whether it can be probed on only as a finite task."""
    return _has_table(env) or _is_minigrid(env) or _own_task(env) is not None


def may_be_finite(env: Env) -> bool:
    """Whether its observations are whole numbers, so that enumerating it is worth a try."""
    kind = env.observation_space.dtype
    return isinstance(env.action_space, spaces.Discrete) and kind is not None and kind.kind in "biu"


def _own_task(env: Env) -> Task | None:
    """That of a `TaskEnv`, with what it shows."""
    task = getattr(env.unwrapped, "shown_task", None)
    return task if isinstance(task, Task) else None


def _has_table(env: Env) -> bool:
    core = env.unwrapped
    both = core.observation_space, core.action_space
    return hasattr(core, "P") and all(isinstance(space, spaces.Discrete) for space in both)


def _is_minigrid(env: Env) -> bool:
    return any(own.__name__ == "MiniGridEnv" for own in type(env.unwrapped).__mro__)


def _toy_text_task(env: Env, discount: float) -> Task:
    """States and actions keep Gymnasium's integers."""
    core: Any = env.unwrapped
    name = env_name(env)
    _check_table_is_whole(env)
    states, actions = (
        range(space.start, space.start + space.n)
        for space in (core.observation_space, core.action_space)
    )
    try:
        rows = [
            (*map(states.index, (state, int(successor))), actions.index(action), chance, *result)
            for state in states
            for action in actions
            for chance, successor, *result in core.P[state][action]
        ]
        state, successor, action, probability, reward, done = np.array(rows, float).T
    except (LookupError, TypeError, ValueError) as error:
        raise SymprobeError(
            f"The table P of {name} must list (probability, next state, reward, done) for each of "
            f"its states and actions: {error!r}"
        ) from error
    outcomes = Transitions(
        state.astype(int), action.astype(int), successor.astype(int), probability, reward, done > 0
    )
    is_wrapped = any(isinstance(own, gym.ObservationWrapper) for own in wrappers_of(env))
    seen = _all_observed(env, states) if is_wrapped else None
    names = [*map(str, states)], [*map(str, actions)]
    task = episodic_task(name, *names, outcomes, discount, place=_cells(core), observations=seen)
    if hasattr(core, "initial_state_distrib"):
        starts = np.flatnonzero(core.initial_state_distrib)
        task = replace(task, starts=starts[~task.mdp.terminal[starts]])
    if isinstance(core, TaxiEnv):
        masks = np.ones(task.mdp.choice_table.shape, bool)
        masks[task.live] = [core.action_mask(state) for state in task.live.tolist()]
        task = replace(task, masks=masks)
    return task


def _check_table_is_whole(env: Env) -> None:
    core, name = env.unwrapped, env_name(env)
    if getattr(core, "fickle_passenger", False):
        raise SymprobeError(
            f"{name}'s table leaves out the fickle passenger. Turn that option off."
        )
    _check_wrappers(env, "step", "reset")
    own_steps = [own for own in type(core).__mro__ if "step" in vars(own) and own is not gym.Env]
    if len(own_steps) > 1:
        raise SymprobeError(
            f"{own_steps[0].__name__} changes the step of {own_steps[1].__name__}, which its table "
            "may leave out. Write the changed task as a table."
        )


def _cells(core: gym.Env[Any, Any]) -> Floats | None:
    if isinstance(core, FrozenLakeEnv):
        shape = core.nrow, core.ncol
    elif isinstance(core, CliffWalkingEnv):
        shape = core.shape
    else:
        return None
    y, x = np.indices(shape).reshape(2, -1)
    return np.column_stack([x, y]).astype(float)


def _check_wrappers(env: Env, *methods: str) -> None:
    """Refuse any wrapper that may change what these do. Play could not show that it does not."""
    for kind, method in product(map(type, wrappers_of(env)), methods):
        if getattr(kind, method).__qualname__.split(".")[-2] not in HARMLESS:
            raise _left_out(env, f"what {kind.__name__} does to a {method}")


def _observed(env: Env, seen: Any) -> Array:
    """What the wrappers make of the innermost environment's observation."""
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, gym.ObservationWrapper):
            seen = wrapper.observation(seen)
    space = env.observation_space
    # With its mission in words, a MiniGrid's observation is no array. Agents then get the image.
    return as_numbers(space, seen) if is_numeric(space) else np.array(seen["image"])


def _all_observed(env: Env, inner: Iterable[Any]) -> Floats:
    seen = np.array([_observed(env, deepcopy(own)) for own in inner], np.float32)
    _check_alike(env, seen[0], _observed(env, deepcopy(next(iter(inner)))))
    return seen


def _check_alike(env: Env, first: Array, again: Any) -> None:
    """The first state must look the same after all the others have been seen."""
    if not np.array_equal(first, np.float32(again)):
        raise _left_out(env, "the noise or the memory of a wrapper of its observations")


def _left_out(env: Env, what: str) -> SymprobeError:
    return SymprobeError(
        f"The task behind {env_name(env)} leaves out {what}. Pass the environment without that "
        "wrapper, or write the changed task as a table."
    )


class MiniGridWalker(Walker):
    """For one layout, whose observations show only a part of its state. It uses `env` up.

    States are named as `x3y1-east`. Each other arrangement of the objects adds a number.
    """

    def __init__(self, env: Env, seed: int) -> None:
        _check_wrappers(env, "step")
        env.reset(seed=seed)
        level: Any = env.unwrapped
        self.env, self._level = env, level
        if hasattr(level, "instrs"):
            raise NotEnumerable(env, "BabyAI keeps the progress of a mission outside its grid")
        self.actions = [action.name for action in level.actions][: level.action_space.n]
        note = (
            f"This is the layout of {env_name(env)} for seed {seed}. MiniGrid's reward for success "
            "shrinks with time. Here it is that of a first step, and the discount rewards speed."
        )
        self.notes = (Remark(note),)
        self._objects = [cell for cell in level.grid.grid if cell and cell.type != "wall"]
        for own in self._objects:  # it grows on the way, by what boxes contain
            self._objects += filter(None, [own.contains])
        self._arrangements: dict[Hashable, int] = {}
        self._draws = level.np_random.bit_generator.state
        # The view takes most of a step's time, and is needed only once per state.
        self._view, level.gen_obs = level.gen_obs, lambda: None

    def task(self, discount: float) -> Task:
        start, task = next(self.starts()), super().task(discount)
        assert task.observations is not None
        _check_alike(self.env, task.observations[0], self.describe(start, 0).observation)
        return task

    def starts(self) -> Iterator[Visit]:
        yield self._visit(0.0, done=False)

    def step(self, visit: Visit, action: int) -> Visit:
        self._restore(visit)
        _, reward, terminal, *_ = self._level.step(action)
        if self._level.np_random.bit_generator.state != self._draws:
            raise NotEnumerable(self.env, "it is stochastic")
        return self._visit(float(reward), done=bool(terminal))

    def describe(self, visit: Visit, number: int) -> Description:
        self._restore(visit)
        seen, (x, y) = _observed(self.env, self._view()), self._level.agent_pos
        if visit.done:
            return Description(f"x{x}y{y}", seen, (x, y))
        facing, (dx, dy) = list(DIRECTIONS.items())[self._level.agent_dir]
        arrangement = self._arrangement()
        name = f"x{x}y{y}-{facing}" + (f"-{arrangement}" if arrangement else "")
        return Description(name, seen, (x + AHEAD * dx, y + AHEAD * dy))

    def _visit(self, reward: float, *, done: bool) -> Visit:
        level = self._level
        x, y = level.agent_pos
        key = (x, y) if done else (x, y, level.agent_dir, self._arrangement())
        # Objects keep their identity, by which a level may tell which one is its target.
        objects = [vars(own).copy() for own in self._objects]
        return Visit(key, (vars(level).copy(), level.grid.grid.copy(), objects), reward, done)

    def _arrangement(self) -> int:
        level = self._level
        places = tuple(map(id, [level.carrying, *level.grid.grid]))
        key = places, tuple(own.encode() for own in self._objects)
        return self._arrangements.setdefault(key, len(self._arrangements))

    def _restore(self, visit: Visit) -> None:
        level, cells, objects = visit.memory
        vars(self._level).update(level, step_count=0)
        self._level.grid.grid = cells.copy()
        for own, attributes in zip(self._objects, objects, strict=True):
            vars(own).update(attributes)
