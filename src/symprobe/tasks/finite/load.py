"""From what a user calls TASK to a Task."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, TypeAlias

import gymnasium as gym
import numpy as np
import pandas as pd

from symprobe.mdp.model import MDP
from symprobe.mdp.quotient import uniform_tolerance
from symprobe.support.arrays import Array, Floats, Ints, first
from symprobe.support.errors import SymprobeError, listing, within_memory
from symprobe.support.tables import TABLE_ENDINGS, Table, read_table, read_text
from symprobe.support.tables.ids import as_frame, as_ids, check_position, labelled, with_named_index
from symprobe.tasks.environments.instances import is_env_id, make_env
from symprobe.tasks.finite.arrays import Matrices, array_task
from symprobe.tasks.finite.builtin import BUILT_INS
from symprobe.tasks.finite.maze import maze_task
from symprobe.tasks.finite.simulators import simulator_task
from symprobe.tasks.finite.table import read_transitions, table_task
from symprobe.tasks.finite.task import Task

TaskLike: TypeAlias = (
    str | Path | Task | MDP | pd.DataFrame | gym.Env[Any, Any] | tuple[Matrices, Matrices]
)
Observations: TypeAlias = str | Path | pd.DataFrame | Mapping[Any, Any] | Array

DEFAULT_DISCOUNT = 0.99
# A table's header has at least four cells. No row of a map has a separator.
TABLE_HEADER = re.compile(r"^(?=.*state)(?:[^,;\t\n]*[,;\t]){3}", re.IGNORECASE | re.MULTILINE)
HEADER_SEARCH_CHARACTERS = 10_000


@within_memory()
def load_task(
    task: TaskLike | Table,
    *,
    slip: float = 0.0,
    discount: float | None = None,
    starts: Iterable[object] | None = None,
    observations: Observations | None = None,
    tolerance: float | None = None,
    layout_seed: int = 0,
    order: Literal["names", "table"] | None = None,
) -> Task:
    """Load a finite task.

    Args:
        task: A built-in's name, a finite Gymnasium environment or its id, a text map (as a file
            or as several lines of text), a table or a log of transitions (as a file or a
            DataFrame), a pair of arrays (transitions, rewards), an MDP or a Task.
        slip: In a maze, the probability that a move goes sideways.
        discount: By default 0.99, or that of the given MDP or Task.
        starts: The ids of the states that episodes start in. By default, an environment's own,
            or else all non-terminal ones.
        observations: What agents see: a table with a `state` column, a mapping from ids to
            arrays, or an array with one row per state.
        tolerance: How far apart equivalent states may be, in expected reward and in total
            variation. By default 0, or for a log what its counts allow.
        layout_seed: The seed that draws a MiniGrid's layout.
        order: How a table's actions and states are numbered: by their `names`, or as the `table`
            first lists them. The default is by name, but where the two differ, an agent is
            probed only once you have chosen.

    >>> load_task("2x2")
    Task('2x2', MDP(4 states, 4 actions, γ=0.99))
    """
    if order not in ("names", "table", None):
        raise SymprobeError(f"The order is 'names' or 'table', not {order!r}.")
    chosen = DEFAULT_DISCOUNT if discount is None else discount
    loaded = _load(task, slip, chosen, layout_seed, order == "table")
    if order and loaded.reordered:
        if order == "table" and loaded is task:
            raise SymprobeError(
                f"{loaded.name} is numbered already. Load its table with that order."
            )
        loaded = replace(loaded, reordered=())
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
        if isinstance(observations, np.ndarray | list) and as_frame(observations) is observations:
            loaded.check_order(["states"], "the array of observations")
        loaded = replace(loaded, observations=_read_observations(loaded.mdp, observations))
    if tolerance is not None:
        loaded = replace(loaded, tolerance=uniform_tolerance(tolerance))
    return loaded


def _load(
    task: TaskLike | Table, slip: float, discount: float, layout_seed: int, as_listed: bool
) -> Task:
    match task:
        case Task():
            return task
        case MDP():
            return Task("MDP", task)
        case Table():
            return table_task(task, discount=discount, as_listed=as_listed)
        case (transitions, rewards):
            return array_task(transitions, rewards, discount=discount)
        case str() if task in BUILT_INS:
            return BUILT_INS[task](task, slip, discount)
        case gym.Env() | str() if isinstance(task, gym.Env) or is_env_id(task):
            return simulator_task(make_env(task), discount, layout_seed)
        case str() if "\n" in task:
            return maze_task("map", task, slip=slip, discount=discount)
        case str() | Path() if (text := _map_in(task)) is not None:
            return maze_task(Path(task).name, text, slip=slip, discount=discount)
        case str() | Path() | pd.DataFrame():
            return table_task(read_transitions(task), discount=discount, as_listed=as_listed)
    raise SymprobeError(
        f"A task cannot be made from a {type(task).__name__}. Give a name, a file, a DataFrame, a "
        "Gymnasium environment or a pair (transitions, rewards)."
    )


def _map_in(name: str | Path) -> str | None:
    """None if the file holds a table."""
    path = Path(name).expanduser()
    try:
        path.stat()
    except (OSError, ValueError):
        raise _unknown(str(name), path) from None
    text = None if is_table_file(path) else read_text(path)
    return None if text and TABLE_HEADER.search(text[:HEADER_SEARCH_CHARACTERS]) else text


def is_table_file(name: str | Path) -> bool:
    """Going by its ending."""
    return str(name).lower().endswith(TABLE_ENDINGS) and Path(name).expanduser().exists()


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


def _read_observations(mdp: MDP, observations: Observations) -> Floats:
    """One observation per state, from a table or mapping by id, or an array in state order.

    Terminal states may be left out, and then look like zeros.
    """
    by_state = _by_state(mdp, observations)
    if unknown := sorted(by_state.keys() - set(mdp.states)):
        raise SymprobeError(
            f"The observations name the unknown states {listing(unknown)}. "
            f"The task has {listing(mdp.states)}."
        )
    live = (state for state, ends in zip(mdp.states, mdp.terminal, strict=True) if not ends)
    if missing := [state for state in live if state not in by_state]:
        raise SymprobeError(f"The observations leave out the states {listing(missing)}.")
    try:
        blank = np.zeros(np.shape(next(iter(by_state.values()))))
        table = np.array([by_state.get(state, blank) for state in mdp.states], np.float32)
    except (ValueError, TypeError) as error:
        raise SymprobeError(f"Observations must be numbers, all of one shape: {error}") from error
    finite = np.isfinite(table).reshape(len(table), -1).all(axis=1)
    if (row := first(np.asarray(~finite))) is not None:
        raise SymprobeError(f"The observation of state {mdp.states[row]!r} is not finite.")
    return table[:, None] if table.ndim == 1 else table


def _by_state(mdp: MDP, observations: Observations) -> dict[str, Any]:
    if isinstance(observations, Mapping):
        return dict(zip(as_ids(list(observations)), observations.values(), strict=True))
    source = as_frame(observations)
    if isinstance(source, str | Path | pd.DataFrame):
        table = read_table(with_named_index(source, "state", mdp.states), ["state"])
        features = [c for c in table.columns if c != "state" and not table.numbers_rows(c)]
        if not features:
            raise SymprobeError(f"{table.name} needs one column per feature beside 'state'.")
        return dict(zip(table.unique_text("state"), table.numbers(features), strict=True))
    rows, labels, others = labelled(source, "state", set(mdp.states))
    check_position(others, mdp.states, "the observations")
    by_state = dict(zip(labels.get("state", mdp.states), rows, strict=False))
    if len(by_state) < len(rows):
        raise SymprobeError(f"There are {len(rows)} observations of {len(by_state)} states.")
    return by_state
