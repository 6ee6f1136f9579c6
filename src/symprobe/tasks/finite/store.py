"""A task as one file, so that a run folder needs nothing from outside."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import Tolerance
from symprobe.support.files import read_arrays, write_arrays
from symprobe.support.types import Array
from symprobe.tasks.finite.task import Task

MDP_ARRAYS = (
    "choice_start",
    "choice_action",
    "outcome_start",
    "successor",
    "probability",
    "reward",
)
STORED_WIDER = ("choice_start", "outcome_start")  # the digest depends on their type
TASK_ARRAYS = ("starts", "place", "depth", "pixel", "floor", "observations")


def write_task(path: Path, task: Task) -> None:
    write_arrays(path, *_parts(task))


def task_digest(task: Task) -> str:
    arrays, facts = _parts(task)
    digest = hashlib.sha256(repr([facts, {name: a.shape for name, a in arrays.items()}]).encode())
    for array in arrays.values():
        digest.update(array.tobytes())
    return digest.hexdigest()


def _parts(task: Task) -> tuple[dict[str, Array], dict[str, Any]]:
    mdp = task.mdp
    arrays = {name: getattr(mdp, name) for name in MDP_ARRAYS}
    arrays |= {name: arrays[name].astype(np.int64) for name in STORED_WIDER}
    arrays |= {name: a for name in TASK_ARRAYS if isinstance(a := getattr(task, name), np.ndarray)}
    facts = {"states": list(mdp.states), "actions": list(mdp.actions), "discount": mdp.discount}
    own: dict[str, Any] = {"name": task.name, "entrance": task.entrance, "slip": task.slip}
    if not task.tolerance.exact:
        own["tolerance"] = task.tolerance
    return arrays, {"mdp": facts, **own}


def read_task(path: Path) -> Task:
    stored: tuple[dict[str, Any], Any] = read_arrays(path)
    arrays, facts = stored
    arrays |= {name: arrays[name].astype(np.int32) for name in STORED_WIDER}
    own = facts.pop("mdp") | {name: arrays.pop(name) for name in MDP_ARRAYS}
    mdp = MDP(own.pop("states"), **own)
    tolerance = Tolerance(*facts.pop("tolerance", ()))
    return Task(mdp=mdp, tolerance=tolerance, **facts, **arrays)
