"""A finite task as something to probe on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.analysis.space import StateSpace
from symprobe.mdp.verify import Counterexample, check_partition
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array
from symprobe.symmetry.finite import check_symmetry
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.domain import Domain, Examination, Partition
from symprobe.tasks.finite.claims import read_partition
from symprobe.tasks.finite.picture import picture
from symprobe.tasks.finite.pixels import observe
from symprobe.tasks.finite.task import Task
from symprobe.tasks.finite.variants import redrawn
from symprobe.tasks.matching import check_actions, check_shape
from symprobe.tasks.model import Model


@dataclass(frozen=True, eq=False)
class FiniteDomain(Domain):
    """`describe` adds a user's own columns to the task's states."""

    task: Task
    describe: Callable[[StateSpace], StateSpace] | None = None

    @cached_property
    def space(self) -> StateSpace:
        return self.describe(self.task.space) if self.describe else self.task.space

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(len(self.task.mdp.actions))

    def examine(self, model: Model, reference: Model | None = None) -> Examination:
        task = self.task
        if reference is not None:
            raise SymprobeError(
                "--reference is for continuous tasks. This one has an optimal policy."
            )
        seen = self._observations(model.observation_space)
        check_actions(model.action_space, self.action_space, task.name)
        responses, competence = model.respond(seen), {}
        if responses.actions is not None:
            optimal = task.solution.optimal[task.live, responses.actions]
            competence["optimal_share"] = float(optimal.mean())
        return Examination(self.space, seen, responses, competence)

    def could_show(self, last: Array, original: Array | None) -> bool:
        seen = observe(self.task)
        if last.shape[1:] != seen.shape[1:]:
            return True  # `examine` has the better message for that
        return bool(np.isclose(seen, last[0]).reshape(len(seen), -1).all(axis=1).any())

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        mdp = self.task.mdp
        if isinstance(claim, Symmetry):
            return check_symmetry(mdp, claim)
        return check_partition(mdp, read_partition(mdp, claim), keep_actions=keep_actions)

    def with_task(self, task: Task) -> "FiniteDomain":
        return self

    def picture(self) -> tuple[dict[str, Array], Sequence[str]]:
        return picture(self.task), self.task.mdp.actions

    def variants(self) -> Mapping[str, Callable[[], StateSpace]]:
        task = self.task
        if task.floor is None:
            return {}
        return {task.mdp.states[goal]: partial(_moved, task, goal) for goal in task.live.tolist()}

    def _observations(self, wanted: spaces.Space[Any] | None) -> Array:
        """(states, ...), in the form that a model was made for."""
        task = self.task
        if isinstance(wanted, spaces.Discrete):
            states = task.space.states
            numbered = all(state.isdigit() and int(state) < wanted.n for state in states)
            if not numbered or wanted.n > task.mdp.n_states:
                raise SymprobeError(
                    f"The agent knows {wanted.n} numbered states, unlike {task.name}."
                )
            return np.array(states).astype(np.int64)
        seen = observe(task)[task.live]
        if wanted is None:
            return seen
        check_shape(wanted, seen, task.name)
        if wanted.dtype == np.uint8 and not np.array_equal(seen, seen.clip(0, 255).round()):
            raise SymprobeError(
                f"The agent takes pixels from 0 to 255, which {task.name} does not show."
            )
        return seen.astype(wanted.dtype)


def _moved(task: Task, goal: int) -> StateSpace:
    return redrawn(task, task.name, goal=goal).space
