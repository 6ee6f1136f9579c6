"""Playing a finite task: as a Gymnasium environment for any RL library, or in many copies."""

from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from symprobe.settings.training import TIME_LIMIT, View
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.tasks.finite.load import TaskLike, load_task
from symprobe.tasks.finite.observations import observe
from symprobe.tasks.finite.task import Task


class TaskEnv(gym.Env[Floats, np.int64]):
    """`info` holds the `state` id and an `action_mask`. An action not on offer does nothing."""

    def __init__(
        self, task: TaskLike, view: View | None = None, time_limit: int = TIME_LIMIT
    ) -> None:
        self.task, self._time_limit = load_task(task), time_limit
        self._seen = seen = observe(self.task, view)
        self.observation_space = gym.spaces.Box(seen.min(), seen.max(), seen.shape[1:], np.float32)
        self.action_space = gym.spaces.Discrete(len(self.task.mdp.actions))

    @property
    def shown_task(self) -> Task:
        """The task, with the observations that this environment gives."""
        return replace(self.task, observations=self._seen, reordered=())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._age = int(self.np_random.choice(self.task.start_states)), 0
        return self._seen[self._state].copy(), self._info()

    def step(self, action: np.int64) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        mdp, reward = self.task.mdp, 0.0
        if (choice := mdp.choice_table[self._state, action]) >= 0:
            outcome, stop = mdp.outcome_start[choice : choice + 2]
            if stop - outcome > 1:
                outcome += self.np_random.choice(stop - outcome, p=mdp.probability[outcome:stop])
            self._state, reward = int(mdp.successor[outcome]), float(mdp.reward[outcome])
        self._age += 1
        terminal = bool(mdp.terminal[self._state])
        timed_out = self._age >= self._time_limit and not terminal
        return self._seen[self._state].copy(), reward, terminal, timed_out, self._info()

    def _info(self) -> dict[str, Any]:
        mdp = self.task.mdp
        offered = mdp.choice_table[self._state] >= 0
        return {"state": mdp.states[self._state], "action_mask": offered.astype(np.int8)}


class Steps(NamedTuple):
    """Transitions. `ended` without `terminal` is a time-out, after which values bootstrap."""

    state: Ints
    action: Ints
    reward: Floats
    successor: Ints
    terminal: Bools
    ended: Bools

    def flat(self) -> "Steps":
        return Steps._make(column.ravel() for column in self)


class Sampler:
    """Many episodes at a time, which is all that a learner knows of the MDP.

    An episode that ends is replaced by a new one. `rewards` overrides those of the outcomes.
    """

    def __init__(
        self,
        task: Task,
        copies: int,
        rng: np.random.Generator,
        time_limit: int = TIME_LIMIT,
        rewards: Floats | None = None,
    ) -> None:
        self._mdp = mdp = task.mdp
        self._starts, self._rng, self._time_limit = task.start_states, rng, time_limit
        self._rewards = (mdp.reward if rewards is None else rewards).astype(np.float32)
        # Each choice's probabilities sum to 1, so choice c covers the stretch from c to c + 1.
        self._cumulative = np.cumsum(mdp.probability)
        self._cumulative[mdp.outcome_start[1:] - 1] = np.arange(1, mdp.n_choices + 1)
        self._successor = mdp.successor.astype(np.int64)
        self.state: Ints = rng.choice(self._starts, copies).astype(np.int64)
        self._age, self._earned = np.zeros(copies, np.int64), np.zeros(copies)
        self._totals = np.zeros(3)

    @property
    def steps(self) -> int:
        return int(self._totals[0])

    @property
    def episodes(self) -> int:
        return int(self._totals[1])

    @property
    def total_return(self) -> float:
        """Of all finished episodes, undiscounted and in the task's own rewards."""
        return float(self._totals[2])

    def arrays(self) -> dict[str, Array]:
        """The arrays that hold its whole state, themselves and not copies."""
        return {"state": self.state, "age": self._age, "earned": self._earned, "sum": self._totals}

    def step(self, action: Ints) -> Steps:
        """Every action must be one that its state offers."""
        mdp, state = self._mdp, self.state.copy()
        outcome = mdp.choice_table[state, action]
        if len(mdp.successor) > mdp.n_choices:
            draws = outcome + self._rng.random(len(state))
            outcome = self._cumulative.searchsorted(draws, side="right")
        self.state[:] = successor = self._successor[outcome]
        terminal = mdp.terminal[successor]
        self._age += 1
        self._earned += mdp.reward[outcome]
        ended = terminal | (self._age >= self._time_limit)
        (over,) = ended.nonzero()
        self._totals[0] += len(state)
        if len(over):
            self._restart(over)
        return Steps(state, action, self._rewards[outcome], successor, terminal, ended)

    def _restart(self, over: Ints) -> None:
        self._totals[1] += len(over)
        self._totals[2] += self._earned[over].sum()
        draws = self._rng.random(len(over)) * len(self._starts)
        self.state[over] = self._starts[draws.astype(int)]
        self._age[over] = self._earned[over] = 0
