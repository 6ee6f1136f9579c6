"""A finite task as something to probe on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from symprobe.analysis.relation import Relation, encode_labels
from symprobe.analysis.space import StateSpace, with_input
from symprobe.mdp.model import MDP
from symprobe.mdp.reduction import Counterexample, check_partition
from symprobe.support.arrays import Array, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import read_table
from symprobe.symmetry.evidence import Discovery
from symprobe.symmetry.finite import Relabelling, automorphisms, checked, judged
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.group import MIRROR, ORBIT, connected
from symprobe.tasks.domain import Domain, Partition
from symprobe.tasks.finite.examiner import FiniteExaminer
from symprobe.tasks.finite.maze import redrawn
from symprobe.tasks.finite.observations import observe
from symprobe.tasks.finite.task import Task, picture

MAX_DRAWN = 7  # generators


@dataclass(frozen=True, eq=False)
class FiniteDomain(Domain):
    """`describe` adds a user's own columns to the task's states, and `generators` their orbits."""

    task: Task
    describe: Callable[[StateSpace], StateSpace] | None = None
    generators: Sequence[Symmetry] | None = None

    @cached_property
    def space(self) -> StateSpace:
        space = self.task.space
        if self.task.observations is not None:
            space = with_input(space, self.task.observations[self.task.live])
        if orbits := _orbit_relation(self.task, self.symmetries):
            space = space.with_labellings([orbits])
        return self.describe(space) if self.describe else space

    @property
    def name(self) -> str:
        return self.task.name

    @cached_property
    def symmetries(self) -> Sequence[Symmetry]:
        return [on_states(self.task, generator) for generator in self.generators or ()]

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(len(self.task.mdp.actions))

    @cached_property
    def examiner(self) -> FiniteExaminer:
        return FiniteExaminer(self.task, self.space)

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        mdp, tolerance = self.task.mdp, self.task.tolerance
        if isinstance(claim, Symmetry):
            return Relabelling.of(mdp, on_states(self.task, claim)).fault(tolerance)
        labels = _read_partition(mdp, claim)
        return check_partition(mdp, labels, keep_actions=keep_actions, tolerance=tolerance)

    def discover(self) -> Discovery:
        task = self.task
        if self.generators is None:
            found = automorphisms(task.mdp, task.tolerance)
            found = replace(found, complete=found.complete and not task.incomplete)
        else:
            found = judged([Relabelling.of(task.mdp, g) for g in self.symmetries], task.tolerance)
        return replace(found, notes=[*task.notes, *found.notes], finite=True)

    def caveats(self) -> list[str]:
        return self.task.caveats

    def with_task(self, task: Task) -> "FiniteDomain":
        return self

    def picture(self) -> tuple[dict[str, Array], Sequence[str]]:
        return picture(self.task), self.task.mdp.actions

    def generator_picture(self, generators: Sequence[Symmetry]) -> dict[str, Array]:
        if not generators:
            return picture(self.task)
        images = [Relabelling.of(self.task.mdp, generator).states for generator in generators]
        arrays = picture(self.task, connected(images))
        return arrays and {**arrays, "images": np.array(images[:MAX_DRAWN])}

    def variants(self) -> Mapping[str, Callable[[], StateSpace]]:
        task = self.task
        if task.floor is None:
            return {}
        return {task.mdp.states[goal]: partial(self._moved, goal) for goal in task.live.tolist()}

    def _moved(self, goal: int) -> StateSpace:
        return redrawn(self.task, self.name, goal=goal).space


def _read_partition(mdp: MDP, claim: Mapping[Any, Any] | str | Path | pd.DataFrame) -> Ints:
    """A label per state. Terminal states that are left out share one; others have their own."""
    if isinstance(claim, Mapping | pd.Series):
        classes = {str(state): label for state, label in claim.items()}
    else:
        table = read_table(claim, ["state", "class"])
        classes = dict(zip(table.unique_text("state"), table.text("class"), strict=True))
    if unknown := sorted(classes.keys() - set(mdp.states)):
        raise SymprobeError(
            f"The task has no state {listing(unknown)}. It has {listing(mdp.states)}."
        )
    return encode_labels(
        ("given", classes[state]) if state in classes else ("terminal",) if ends else ("own", state)
        for state, ends in zip(mdp.states, mdp.terminal, strict=True)
    )


def on_states(task: Task, symmetry: Symmetry) -> Symmetry:
    """One that acts on observations, such as a turn of a maze's image, as one of the states."""
    if symmetry.observations is None or symmetry.states:
        return symmetry
    names, seen = task.mdp.states, observe(task)
    ours, images = (
        [(row.round(5) + 0).tobytes() for row in own]  # −0.0 + 0 is 0.0
        for own in (seen, symmetry.map_observations(seen))
    )
    owner: dict[bytes, str] = {}
    for name, key in zip(names, ours, strict=True):
        if owner.setdefault(key, name) != name:
            raise SymprobeError(
                f"The states {owner[key]!r} and {name!r} look alike, so a map of the observations "
                "does not say where they go. Give it as Symmetry(states=..., actions=...)."
            )
    for name, key in zip(names, images, strict=True):
        if key not in owner:
            raise SymprobeError(
                f"The map is not a symmetry of {task.name}: no state looks like the image of "
                f"{name!r}."
            )
    states = {name: owner[key] for name, key in zip(names, images, strict=True)}
    return replace(symmetry, states=states)


def _orbit_relation(task: Task, generators: Sequence[Symmetry]) -> Relation | None:
    """On the live states, or None if the generators move none. They are verified first."""
    live, maps = task.live, [own.states for own in checked(task.mdp, generators, task.tolerance)]
    if not (maps := [image for image in maps if (image[live] != live).any()]):
        return None
    name = MIRROR if all((image[maps[0][live]] == live).all() for image in maps) else ORBIT
    return Relation(name, connected(maps), maps=tuple(maps), rivals_labellings=False).take(live)
