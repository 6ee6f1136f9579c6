"""A deterministic simulator, explored state by state into an exact task."""

from collections import deque
from collections.abc import Hashable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.tasks.environments.instances import Env, env_name, is_numeric
from symprobe.tasks.environments.rollout import LONGEST, rollout
from symprobe.tasks.finite.task import Task, Transitions, episodic_task

MAX_STATES, MAX_TRANSITIONS = 10_000, 70_000
STARTS, TRIAL_STEPS, TRIAL_EPISODE, OTHER_DRAWS = 200, 1_000, 100, 4
MAX_NAMED_COORDINATES = 8


class NotEnumerable(SymprobeError):
    """The simulator is stochastic, hides part of its state, or has too many states."""

    def __init__(self, env: Env, reason: str) -> None:
        super().__init__(
            f"{env_name(env)} has no finite transition table, and none can be made: {reason}. "
            "Write the task as a table, or as a log of transitions."
        )


class Visit(NamedTuple):
    """A state, as the `key` that identifies it and the `memory` that a walker resumes from."""

    key: Hashable
    memory: Any
    reward: float = 0.0
    done: bool = False


class Description(NamedTuple):
    name: str
    observation: Array | None
    place: tuple[float, float] | None


class Walker(Protocol):
    env: Env
    actions: list[str]
    notes: tuple[str, ...] = ()

    def starts(self) -> Iterator[Visit]: ...

    def step(self, visit: Visit, action: int) -> Visit: ...

    def describe(self, visit: Visit, number: int) -> Description: ...

    def task(self, discount: float) -> Task:
        """Every state that an episode can reach, breadth first."""
        numbers, described = dict[Hashable, int](), list[Description]()
        pending, queued = deque[Visit](), set[Hashable]()
        limit = min(MAX_STATES, MAX_TRANSITIONS // len(self.actions))

        def number_of(visit: Visit) -> int:
            if numbers.setdefault(visit.key, len(described)) == len(described):
                if len(described) == limit:
                    raise NotEnumerable(self.env, f"it has over {limit:,} states, the limit")
                described.append(self.describe(visit, len(described)))
            if not visit.done and visit.key not in queued:
                queued.add(visit.key)
                pending.append(visit)
            return numbers[visit.key]

        starts, rows = np.unique([*map(number_of, self.starts())]), []
        while pending:
            state = numbers[(visit := pending.popleft()).key]
            for action in range(len(self.actions)):
                after = self.step(visit, action)
                rows.append((state, action, number_of(after), 1.0, after.reward, after.done))
        outcomes = Transitions(*map(np.array, zip(*rows, strict=True)))
        names, seen, places = zip(*described, strict=True)
        arrays = {
            "place": None if places[0] is None else np.array(places, float),
            "observations": None if seen[0] is None else np.array(seen, np.float32),
        }
        task = episodic_task(env_name(self.env), names, self.actions, outcomes, discount, **arrays)
        return replace(task, starts=starts, notes=self.notes)


class CopyingWalker(Walker):
    """For any simulator whose observation is its whole state. It steps copies of it."""

    def __init__(self, env: Env) -> None:
        if not isinstance(env.action_space, spaces.Discrete):
            raise NotEnumerable(env, "its actions are not Discrete")
        if not is_numeric(env.observation_space):
            raise NotEnumerable(env, "its observations are not made of numbers")
        self.env, self._first_action = env, int(env.action_space.start)
        self.actions = [str(self._first_action + number) for number in range(env.action_space.n)]
        self._played: dict[tuple[Hashable, int], Hashable] = {}
        self._play_at_random(TRIAL_STEPS, TRIAL_EPISODE)  # this refuses most others at once
        if len(self._played) > 0.95 * TRIAL_STEPS:
            raise NotEnumerable(env, "its states hardly ever recur")
        self._play_at_random(LONGEST, LONGEST)  # a count of the steps may show only late

    def starts(self) -> Iterator[Visit]:
        for seed in range(STARTS):
            seen = self._array(self.env.reset(seed=seed)[0])
            yield Visit(seen.tobytes(), (self._copy(self.env), seen))

    def step(self, visit: Visit, action: int) -> Visit:
        env = visit.memory[0]
        after = self._stepped(self._copy(env), action)
        results = {_result(after), self._played.get((visit.key, action), _result(after))}
        if after.memory[0].np_random.bit_generator.state != env.np_random.bit_generator.state:
            for seed in range(OTHER_DRAWS):
                other = self._copy(env)
                other.unwrapped.np_random = np.random.default_rng(seed)
                results.add(_result(self._stepped(other, action)))
        if len(results) > 1:
            raise self._unpredictable()
        return after

    def describe(self, visit: Visit, number: int) -> Description:
        seen = visit.memory[1]
        if isinstance(self.env.observation_space, spaces.Discrete):
            return Description(str(seen), None, None)
        short = seen.size <= MAX_NAMED_COORDINATES and (seen % 1 == 0).all()
        name = "_".join(str(int(value)) for value in seen.flat) if short else f"s{number}"
        return Description(name, np.atleast_1d(seen), tuple(seen.flat) if seen.size == 2 else None)

    def _play_at_random(self, steps: int, longest: int) -> None:
        """Note what each action does in the environment itself."""
        rng = np.random.default_rng(steps)

        def policy(*_: Any) -> Array:
            return self._first_action + rng.integers(len(self.actions), size=1)

        episodes = (rollout([self.env], policy, [n], longest, pack=self._array) for n in count())
        for step in islice(chain.from_iterable(episodes), steps):
            choice = step.observation.tobytes(), int(step.action) - self._first_action
            result = step.successor.tobytes(), step.reward, step.terminal
            if self._played.setdefault(choice, result) != result:
                raise self._unpredictable()

    def _stepped(self, env: Env, action: int) -> Visit:
        seen, reward, terminal, *_ = env.step(self._first_action + action)
        seen = self._array(seen)
        return Visit(seen.tobytes(), (env, seen), float(reward), bool(terminal))

    def _array(self, observation: Any) -> Array:
        return np.asarray(as_numbers(self.env.observation_space, observation) + 0)  # no −0.0

    def _copy(self, env: Env) -> Env:
        shared = env.unwrapped.spec, env.observation_space, env.action_space
        try:
            return deepcopy(env, {id(own): own for own in shared})
        except TypeError as error:
            raise NotEnumerable(env, f"it cannot be copied ({error})") from error

    def _unpredictable(self) -> NotEnumerable:
        reason = "one action has different results after one observation, so it is stochastic or"
        return NotEnumerable(self.env, f"{reason} hides part of its state")


def _result(visit: Visit) -> Hashable:
    return visit.key, visit.reward, visit.done


def as_numbers(space: spaces.Space[Any], observation: Any) -> Array:
    parts = isinstance(space, spaces.Dict | spaces.Tuple)
    return np.array(spaces.flatten(space, observation) if parts else observation)
