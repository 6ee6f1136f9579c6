"""From what a user calls TASK to a Task."""

import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
import pandas as pd

from symprobe.mdp.model import MDP
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import read_text
from symprobe.support.types import Ints
from symprobe.tasks.finite.arrays import Matrices, array_task
from symprobe.tasks.finite.builtin import BUILT_INS
from symprobe.tasks.finite.maze import maze_task
from symprobe.tasks.finite.observations import Observations, read_observations
from symprobe.tasks.finite.table import table_task
from symprobe.tasks.finite.task import Task
from symprobe.tasks.finite.toy_text import toy_text_task

TaskLike: TypeAlias = (
    str | Path | Task | MDP | pd.DataFrame | gym.Env[Any, Any] | tuple[Matrices, Matrices]
)

DEFAULT_DISCOUNT = 0.99
TABLE_SUFFIXES = {".csv", ".tsv"}
# A table's header has at least five cells. No row of a map has a separator.
TABLE_HEADER = re.compile(r"^(?=.*state)(?:[^,;\t\n]*[,;\t]){4}", re.IGNORECASE | re.MULTILINE)
HEADER_SEARCH_CHARACTERS = 10_000


def load_task(
    task: TaskLike,
    *,
    slip: float = 0.0,
    discount: float | None = None,
    starts: Iterable[object] | None = None,
    observations: Observations | None = None,
) -> Task:
    """Load a finite task.

    Args:
        task: A built-in's name, a Gymnasium toy-text id or environment, a text map (as a file or
            as several lines of text), a transition table (as a file or a DataFrame), a pair of
            arrays (transitions, rewards), an MDP or a Task.
        slip: In a maze, the probability that a move goes sideways.
        discount: By default 0.99, or that of the given MDP or Task.
        starts: The ids of the states that episodes start in. By default, all non-terminal ones.
        observations: What agents see: a table with a `state` column, a mapping from ids to
            arrays, or an array with one row per state.

    >>> load_task("2x2")
    Task('2x2', MDP(4 states, 4 actions, γ=0.99))
    """
    loaded = _load(task, slip, DEFAULT_DISCOUNT if discount is None else discount)
    if slip and (loaded.floor is None or loaded is task):
        raise SymprobeError(
            f"{loaded.name} has its transitions already. Slip applies only to a built-in maze or "
            "a text map."
        )
    if discount is not None and discount != loaded.mdp.discount:
        loaded = replace(loaded, mdp=replace(loaded.mdp, discount=discount))
    if starts is not None:
        loaded = replace(loaded, starts=_start_states(loaded.mdp, starts))
    if observations is not None:
        loaded = replace(loaded, observations=read_observations(loaded.mdp, observations))
    return loaded


def _load(task: TaskLike, slip: float, discount: float) -> Task:
    match task:
        case Task():
            return task
        case MDP():
            return Task("MDP", task)
        case pd.DataFrame():
            return table_task(task, discount=discount)
        case gym.Env():
            return toy_text_task(task, discount=discount)
        case (transitions, rewards):
            return array_task(transitions, rewards, discount=discount)
        case str() if task in BUILT_INS:
            return BUILT_INS[task](task, slip, discount)
        case str() if task in gym.registry:
            return toy_text_task(task, discount=discount)
        case str() if "\n" in task:
            return maze_task("map", task, slip=slip, discount=discount)
        case str() | Path():
            return _load_file(task, slip, discount)
    raise SymprobeError(
        f"A task cannot be made from a {type(task).__name__}. Give a name, a file, a DataFrame, a "
        "Gymnasium environment or a pair (transitions, rewards)."
    )


def _load_file(name: str | Path, slip: float, discount: float) -> Task:
    path = Path(name).expanduser()
    try:
        path.stat()
    except (OSError, ValueError):
        raise _unknown(str(name), path) from None
    if TABLE_SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]}:
        return table_task(path, discount=discount)
    text = read_text(path)
    if TABLE_HEADER.search(text[:HEADER_SEARCH_CHARACTERS]):
        return table_task(path, discount=discount)
    return maze_task(path.name, text, slip=slip, discount=discount)


def _unknown(name: str, path: Path) -> SymprobeError:
    files = [str(file) for file in path.parent.glob("*") if file.is_file()]
    known = {option.lower(): option for option in (*files, *gym.registry, *BUILT_INS)}
    hint = "".join(
        f" Did you mean {known[close]!r}?"
        for close in get_close_matches(name.lower(), known, n=1, cutoff=0.75)
    )
    return SymprobeError(
        f"There is no task or file named {name!r}.{hint} A task is a text map, a transition "
        f"table, a Gymnasium id such as FrozenLake-v1, or one of: {', '.join(BUILT_INS)}."
    )


def _start_states(mdp: MDP, starts: Iterable[object]) -> Ints:
    names = {str(name) for name in ([starts] if isinstance(starts, str | Integral) else starts)}
    live = {mdp.states[state]: state for state in np.flatnonzero(~mdp.terminal).tolist()}
    if not names or not names <= live.keys():
        wrong = listing(sorted(names - live.keys())) or "an empty list"
        raise SymprobeError(
            f"Episodes cannot start in {wrong}. Choose from the non-terminal states: "
            f"{listing(live)}."
        )
    return np.sort([live[name] for name in names])
