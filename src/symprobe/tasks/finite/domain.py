"""A finite task as something to probe on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from gymnasium import spaces

from symprobe.analysis.space import StateSpace
from symprobe.mdp.verify import Counterexample, check_partition
from symprobe.support.types import Array
from symprobe.symmetry.finite import check_symmetry
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.domain import Domain, Partition
from symprobe.tasks.finite.claims import read_partition
from symprobe.tasks.finite.examining import FiniteExaminer
from symprobe.tasks.finite.picture import picture
from symprobe.tasks.finite.task import Task
from symprobe.tasks.finite.variants import redrawn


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

    @cached_property
    def examiner(self) -> FiniteExaminer:
        return FiniteExaminer(self.task, self.space)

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


def _moved(task: Task, goal: int) -> StateSpace:
    return redrawn(task, task.name, goal=goal).space
