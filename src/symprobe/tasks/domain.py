"""The one interface for whatever is probed on: a finite task, an environment, a game, a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import pandas as pd
from gymnasium import spaces

from symprobe.analysis.space import StateSpace
from symprobe.mdp.verify import Counterexample
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Bools
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.finite.task import Task
from symprobe.tasks.model import Model, Responses

if TYPE_CHECKING:
    from symprobe.tasks.finite.domain import FiniteDomain

Partition: TypeAlias = Mapping[Any, object] | str | Path | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Examination:
    """What a model did in a domain.

    Attributes:
        space: The states, with whatever the model's own actions and values add to them.
        observations: (states, ...). What it was shown.
        responses: What it answered.
        competence: How well it does the task, as columns for its findings.
        pair_kinds: Kinds of pair, each (pairs,), whose similarity the report compares.
    """

    space: StateSpace
    observations: Array
    responses: Responses
    competence: Mapping[str, float] = field(default_factory=dict)
    pair_kinds: Mapping[str, Bools] = field(default_factory=dict)
    notes: Sequence[str] = ()


class Domain(Protocol):
    """A subclass needs only `space`. Whatever else it leaves out is refused, or empty."""

    @property
    def space(self) -> StateSpace:
        """Its states, their relations and their confounds."""

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        """The generators that it comes with."""
        return ()

    @property
    def action_space(self) -> spaces.Space[Any]:
        raise _no_agents()

    def examine(self, model: Model, reference: Model | None = None) -> Examination:
        """Show a model the states, and score it. `reference` stands in for an optimal policy."""
        raise _no_agents()

    def could_show(self, last: Array, original: Array | None) -> bool:
        """Whether an agent's `last` observations, (environments, ...), came straight from here.

        `original` is the agent's own record of what they were before any normalisation.
        """
        raise _no_agents()

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        """None if the claim holds. With `keep_actions`, a partition must match action names."""
        raise SymprobeError("Only a task whose dynamics can be set or read can verify a claim.")

    def caveats(self) -> list[str]:
        """Check its own symmetries, and say what could not be checked."""
        return []

    def with_task(self, task: Task) -> "FiniteDomain":
        """The domain for a source that brings its own task, which yields to one that was given."""
        raise SymprobeError(f"This source was made in {task.name}. Leave out --task.")

    def picture(self) -> tuple[dict[str, Array], Sequence[str]]:
        """Arrays for `report.maps`, and the names of the actions in them."""
        return {}, ()

    def variants(self) -> Mapping[str, Callable[[], StateSpace]]:
        """The same task with its goal elsewhere, by the id of that goal."""
        return {}


def _no_agents() -> SymprobeError:
    return SymprobeError("To run an agent, give the task that it acts in with --task.")
