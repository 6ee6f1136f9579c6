"""A task's classes and quotient."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from symprobe.analysis.overlap import count_pairs
from symprobe.api.domains import configured, finite_task
from symprobe.api.keywords import takes
from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import Reduction
from symprobe.mdp.reduction import reduce_mdp
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import flatten
from symprobe.settings.task import ReduceSettings
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.files import finite_generators
from symprobe.symmetry.finite import orbits
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.finite.load import TaskLike
from symprobe.tasks.finite.picture import picture
from symprobe.tasks.finite.table import transition_table
from symprobe.tasks.finite.task import Task

if TYPE_CHECKING:
    from symprobe.api.options import ReduceOptions


@dataclass(frozen=True, eq=False, repr=False)
class Reduced(Outcome):
    """An outcome that also holds the `reduction`, with its maps and liftings."""

    reduction: Reduction = field(kw_only=True)


@takes(ReduceSettings())
def reduce(task: TaskLike, **options: Unpack["ReduceOptions"]) -> Reduced:
    """Find a task's classes of equivalent states, and verify them. Writes nothing.

    >>> reduce("2x2").classes["class"].tolist()
    [0, 2, 0]

    Args:
        task: Anything that `load_task` takes.

    Returns:
        The tables `classes` and `quotient`, and the `reduction`.
    """
    settings, given = configured(ReduceSettings(), options)
    generators = [] if given.generators is None else finite_generators(given.generators)
    if generators and "notion" not in options:
        settings = replace(settings, notion="orbits")
    loaded = finite_task(task, settings, given)
    mdp = loaded.mdp
    reduction = _reduction(mdp, settings, generators)
    facts = {
        "task": loaded.name,
        "actions": mdp.actions,
        "discount": mdp.discount,
        "states": mdp.n_states,
        "classes": reduction.n_classes,
        "settings": flatten(settings),
        "pairs": count_pairs(reduction.classes[loaded.live]),
        "value_loss_bound": reduction.value_loss_bound if settings.tolerance else 0.0,
    }
    tables = {
        "classes": _classes(loaded, reduction),
        "quotient": transition_table(reduction.quotient),
    }
    return Reduced("reduce", tables, picture(loaded, reduction.classes), facts, reduction=reduction)


def _reduction(mdp: MDP, settings: ReduceSettings, generators: Sequence[Symmetry]) -> Reduction:
    if (settings.notion == "orbits") != bool(generators):
        raise SymprobeError("The notion 'orbits' needs generators, and no other notion takes any.")
    if not generators:
        keep_actions = settings.notion == "bisimulation"
        return reduce_mdp(mdp, keep_actions=keep_actions, tolerance=settings.tolerance or 0)
    if settings.tolerance:
        raise SymprobeError("Orbits are exact. Leave out the tolerance, or the generators.")
    return orbits(mdp, generators)


def _classes(task: Task, reduction: Reduction) -> pd.DataFrame:
    sets, which = np.unique(task.solution.optimal[task.live], axis=0, return_inverse=True)
    names = np.array(["|".join(np.array(task.mdp.actions)[chosen]) for chosen in sets], object)
    return pd.DataFrame(
        {
            "state": np.array(task.mdp.states, object)[task.live],
            "class": reduction.classes[task.live],
            "value": task.solution.values[task.live],
            "optimal_actions": names[which],
        }
    )
