"""A task's classes and quotient, and checks of claimed ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.overlap import count_pairs
from symprobe.api.outcome import Outcome
from symprobe.mdp.reduction import Reduction, reduce_mdp
from symprobe.mdp.symmetry import Symmetry, check_symmetry
from symprobe.mdp.verify import Counterexample, check_partition
from symprobe.runs.results import Results
from symprobe.settings.base import flatten, override
from symprobe.settings.task import ReduceSettings
from symprobe.support.errors import SymprobeError
from symprobe.tasks.claims import read_generators, read_partition
from symprobe.tasks.load import TaskLike, load_task
from symprobe.tasks.picture import picture
from symprobe.tasks.table import transition_table
from symprobe.tasks.task import Task


@dataclass(frozen=True, eq=False, repr=False)
class Reduced(Outcome):
    """The tables `classes` and `quotient`, and the `reduction` with its maps and liftings."""

    reduction: Reduction


def reduce(
    task: TaskLike,
    *,
    generators: Symmetry | Sequence[Symmetry] | str | Path | pd.DataFrame = (),
    **changes: Any,
) -> Reduced:
    """Find a task's classes of equivalent states, and verify them. Writes nothing.

    `changes` are fields of `ReduceSettings`, such as `notion="bisimulation"` or `tolerance=0.01`.

    >>> reduce("2x2").classes["class"].tolist()
    [0, 2, 0]
    """
    if isinstance(generators, Symmetry):
        generators = [generators]
    if isinstance(generators, str | Path | pd.DataFrame):
        generators = read_generators(generators)
    settings = override(ReduceSettings(notion="orbits" if generators else "homomorphism"), changes)
    loaded = load_task(task, **settings.task_options())
    mdp = loaded.mdp
    reduction = reduce_mdp(
        mdp, settings.notion, tolerance=settings.tolerance, generators=generators
    )
    facts = {
        **{"task": loaded.name, "actions": mdp.actions, "discount": mdp.discount},
        **{"states": mdp.n_states, "classes": reduction.n_classes, "settings": flatten(settings)},
        "pairs": count_pairs(reduction.classes[loaded.live]),
        "value_loss_bound": reduction.value_loss_bound if settings.tolerance else 0.0,
    }
    tables = {
        "classes": _classes(loaded, reduction),
        "quotient": transition_table(reduction.quotient),
    }
    return Reduced(Results("reduce", tables, picture(loaded, reduction.classes), facts), reduction)


def verify(
    task: TaskLike,
    claim: Symmetry | Mapping[Any, Any] | str | Path | pd.DataFrame,
    **changes: Any,
) -> Counterexample | None:
    """None if the claim holds, or else a counterexample.

    A claim is a `Symmetry`, or a partition: a mapping from states to labels, or a table with the
    columns `state` and `class`. With `notion="bisimulation"`, action names must match too.
    """
    settings = override(ReduceSettings(), changes)
    if settings.tolerance:
        raise SymprobeError("Claims are verified exactly. Leave out the tolerance.")
    mdp = load_task(task, **settings.task_options()).mdp
    if isinstance(claim, Symmetry):
        return check_symmetry(mdp, claim)
    keep_actions = settings.notion == "bisimulation"
    return check_partition(mdp, read_partition(mdp, claim), keep_actions=keep_actions)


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
