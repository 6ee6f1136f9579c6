"""A task's classes and quotient."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from symprobe.api.domains import configured, finite_task
from symprobe.api.keywords import takes
from symprobe.mdp.quotient import Reduction
from symprobe.mdp.reduction import reduce_mdp
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import flatten
from symprobe.settings.task import ReduceSettings
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.files import finite_generators
from symprobe.symmetry.finite import orbits
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.finite.domain import on_states
from symprobe.tasks.finite.load import TaskLike
from symprobe.tasks.finite.table import transition_table
from symprobe.tasks.finite.task import Task, picture

if TYPE_CHECKING:
    from symprobe.api.options import ReduceOptions

MAX_TERMINAL = 300  # that the report names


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
    loaded, generators = finite_task(task, settings, given), None
    if isinstance(given.generators, pd.DataFrame) or given.generators:
        generators = [on_states(loaded, own) for own in finite_generators(given.generators)]
        settings = settings if "notion" in options else replace(settings, notion="orbits")
    mdp = loaded.mdp
    reduction = _reduction(loaded, settings, generators)
    exact, sizes = loaded.tolerance.exact, np.bincount(reduction.classes[loaded.live])
    facts = {
        "task": loaded.name,
        "actions": mdp.actions,
        "discount": mdp.discount,
        "states": mdp.n_states,
        "classes": reduction.n_classes,
        "settings": flatten(settings),
        "pairs": int((sizes * (sizes - 1) // 2).sum()),
        "terminal": mdp.terminal_states()[:MAX_TERMINAL],
        "tolerance": reduction.tolerance[:2],
        "value_loss_bound": 0.0 if exact else reduction.value_loss_bound,
    }
    tables = {
        "classes": _classes(loaded, reduction),
        "quotient": transition_table(reduction.quotient),
    }
    arrays = picture(loaded, reduction.classes)
    return Reduced("reduce", tables, arrays, facts, loaded.caveats, reduction=reduction)


def _reduction(
    task: Task, settings: ReduceSettings, generators: Sequence[Symmetry] | None
) -> Reduction:
    if (settings.notion == "orbits") != (generators is not None):
        raise SymprobeError("The notion 'orbits' needs generators, and no other notion takes any.")
    if generators is not None:
        return orbits(task.mdp, generators, task.tolerance)
    if settings.notion == "bisimulation":
        return reduce_mdp(task.mdp, keep_actions=True, tolerance=task.tolerance)
    return task.reduction


def _classes(task: Task, reduction: Reduction) -> pd.DataFrame:
    acting = np.flatnonzero(~task.mdp.terminal)
    which, names = task.optimal_sets("|")
    return pd.DataFrame(
        {
            "state": np.array(task.mdp.states, object)[acting],
            "class": reduction.classes[acting],
            "value": task.solution.values[acting],
            "optimal_actions": np.array(names, object)[which[acting]],
        }
    )
