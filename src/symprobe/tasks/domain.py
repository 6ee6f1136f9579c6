"""The one interface for whatever is probed on: a finite task, an environment, a game, a table."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd
from gymnasium import spaces

from symprobe.analysis.space import StateSpace
from symprobe.mdp.reduction import Counterexample
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.evidence import Discovery
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.examination import Examiner

Partition: TypeAlias = Mapping[Any, object] | str | Path | pd.DataFrame


class Domain(Protocol):
    """A subclass needs only `space`. Whatever else it leaves out is refused, or empty."""

    @property
    def space(self) -> StateSpace:
        """Its states, their relations and their confounds."""

    @property
    def name(self) -> str:
        return self.space.name

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        """The generators that it comes with."""
        return ()

    @property
    def action_space(self) -> spaces.Space[Any]:
        raise _no_agents()

    @property
    def examiner(self) -> Examiner:
        """What shows a model the states, and scores it."""
        raise _no_agents()

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        """None if the claim holds. With `keep_actions`, a partition must match action names."""
        raise SymprobeError("Only a task whose dynamics can be set or read can verify a claim.")

    def discover(self) -> Discovery:
        """Search for its symmetries or, if it was given some, test each of them."""
        raise SymprobeError(
            "Symmetries can be discovered in a finite task, in a Gymnasium environment other than "
            "an Atari game, and in a log of transitions."
        )

    def caveats(self) -> list[str]:
        """Check its own symmetries, and say what could not be checked."""
        return []

    def picture(self) -> tuple[dict[str, Array], Sequence[str]]:
        """Arrays for `report.maps`, and the names of the actions in them."""
        return {}, ()

    def generator_picture(self, generators: Sequence[Symmetry]) -> dict[str, Array]:
        """Arrays for `report.generators`."""
        return {}

    def variants(self) -> Mapping[str, Callable[[], StateSpace]]:
        """The same task with its goal elsewhere, by the id of that goal."""
        return {}


def _no_agents() -> SymprobeError:
    return SymprobeError(
        "To run an agent, give the task that it acts in with --task, or samples with --inputs. A "
        "language model that reads prompts goes in --model, or model= in Python."
    )
