"""Symmetries that are given for a finite task, and the relation of their orbits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symprobe.analysis.relation import Relation
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.finite import check_generators, connected, images_of
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.orbits import MIRROR, ORBIT
from symprobe.tasks.finite.pixels import observe
from symprobe.tasks.finite.task import Task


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


def orbit_relation(task: Task, generators: Sequence[Symmetry]) -> Relation | None:
    """On the live states, or None if the generators move none. They are verified first."""
    check_generators(task.mdp, generators, task.tolerance)
    everyone = np.arange(task.mdp.n_states)
    maps = [images_of(task.mdp, generator)[0] for generator in generators]
    if not (maps := [image for image in maps if (image != everyone)[task.live].any()]):
        return None
    one_swap = all((image[maps[0]] == everyone)[task.live].all() for image in maps)
    name = MIRROR if one_swap else ORBIT
    return Relation(name, connected(maps), maps=tuple(maps), rivals_labellings=False).take(
        task.live
    )
