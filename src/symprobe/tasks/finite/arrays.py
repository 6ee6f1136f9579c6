"""Tasks from arrays of transition probabilities and rewards, dense or sparse."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError, within_memory
from symprobe.support.tables.ids import Labelled, as_ids, in_order
from symprobe.tasks.finite.task import Task, Transitions, episodic_task

Matrices: TypeAlias = ArrayLike | sparse.sparray | Sequence[ArrayLike | sparse.sparray]

LAYOUTS = (
    "one array of states × actions × states, or a list with a states × states matrix per action"
)


@within_memory()
def array_task(
    transitions: Matrices,
    rewards: Matrices,
    *,
    states: Sequence[object] | None = None,
    actions: Sequence[object] | None = None,
    discount: float = 0.99,
    first_axis: Literal["states", "actions"] | None = None,
) -> Task:
    """The task with these dynamics. States and actions are named by number unless names are given.

    Args:
        transitions: One array of states × actions × states, or a list with a states × states
            matrix per action. A row of zeros means that the action is not offered. A state with
            no action, or with none that leaves it or pays, is terminal.
        rewards: An array of states × actions, or one laid out like `transitions`.
        states: The rows and columns of DataFrames are matched to these names and to `actions`.
        first_axis: What the first of three axes counts. It must be given if there are as many
            actions as states, unless the transitions are a list of arrays.
    """
    matrix = transitions[0] if isinstance(transitions, list | tuple) and transitions else None
    if states is None and isinstance(matrix, pd.DataFrame):
        states = list(matrix.index)
    transitions = _by_name(transitions, "transitions", ("states", states), ("states", states))
    rewards = _by_name(rewards, "rewards", ("states", states), ("actions", actions))
    moves = _stacked(transitions, "transitions", first_axis)
    if moves.ndim != 3 or moves.shape[0] != moves.shape[2]:
        raise SymprobeError(
            f"The transitions must be {LAYOUTS}, but their shape is {moves.shape}. "
            "If actions come first, pass them to array_task with first_axis='actions'."
        )
    state, action, successor = (index.astype(np.int64) for index in moves.coords)
    reward = _rewards_at(
        _stacked(rewards, "rewards", first_axis), moves.shape, (state, action, successor)
    )
    stirs = np.bincount(state, (successor != state) | (reward != 0), moves.shape[0]) > 0
    outcomes = Transitions(state, action, successor, moves.data, reward, done=~stirs[state])
    names = _names(states, moves.shape[0], "states"), _names(actions, moves.shape[1], "actions")
    return replace(episodic_task("The arrays", *names, outcomes, discount), name="arrays")


def _by_name(array: Any, what: str, *axes: tuple[str, Any]) -> Any:
    """DataFrames in the order of the names that an option gives to their rows and columns."""
    if isinstance(array, list | tuple) and any(isinstance(own, pd.DataFrame) for own in array):
        return [_by_name(matrix, what, axes[0], axes[0]) for matrix in array]
    if not isinstance(array, pd.DataFrame):
        return array
    for option, names in axes:
        if not array.index.equals(pd.RangeIndex(len(array))):
            wanted = as_ids(list(range(len(array)) if names is None else names))
            places = Labelled(np.arange(len(array)), {option: as_ids(array.index)})
            name = f"the frame of {what}, which must agree with array_task(..., {option}=...),"
            array = array.iloc[in_order(places, {option: wanted}, name)]
        array = array.T
    return array.to_numpy()


def _stacked(array: Any, what: str, first_axis: str | None) -> sparse.coo_array:
    """A sparse copy. If it has three axes, they are states × actions × states."""
    if first_axis not in ("states", "actions", None):
        raise SymprobeError(f"The first axis counts 'states' or 'actions', not {first_axis!r}.")
    try:
        listed = isinstance(array, list | tuple) and np.ndim(array[0]) == 2
        if listed:
            layers = [sparse.coo_array(matrix, dtype=float) for matrix in array]
            stacked = sparse.vstack(layers).reshape(len(layers), *layers[0].shape)
        else:
            stacked = array if sparse.issparse(array) else np.asarray(array, float)
        result = sparse.coo_array(stacked, dtype=float, copy=True)
    except (ValueError, TypeError, IndexError) as error:
        raise SymprobeError(f"The {what} must be numbers, as {LAYOUTS}: {error}") from error
    if result.ndim == 3:
        # Plain nested lists say as little about their layout as one array does.
        per_action = listed and not isinstance(array[0], list | tuple)
        if first_axis is None and not per_action and result.shape[0] == result.shape[1] > 1:
            raise SymprobeError(
                f"The {what} have the shape {result.shape}, so it is not clear whether states or "
                "actions come first. Say so: array_task(transitions, rewards, first_axis='states') "
                "or first_axis='actions'."
            )
        if first_axis == "actions" or (listed and first_axis is None):
            result = result.transpose((1, 0, 2))
    result.sum_duplicates()
    result.eliminate_zeros()
    return result


def _rewards_at(
    rewards: sparse.coo_array, shape: tuple[int, ...], coords: tuple[Ints, Ints, Ints]
) -> Floats:
    if rewards.shape not in (shape, shape[:2]):
        raise SymprobeError(
            f"The rewards must have the shape {shape[:2]} (states × actions) or be laid out like "
            f"the transitions, but their shape is {rewards.shape}."
        )
    wanted, stored = (
        np.ravel_multi_index(at, rewards.shape) for at in (coords[: rewards.ndim], rewards.coords)
    )
    return np.asarray(pd.Series(rewards.data, stored).reindex(wanted, fill_value=0.0))


def _names(given: Sequence[object] | None, count: int, what: str) -> list[str]:
    names = [str(name) for name in (range(count) if given is None else given)]
    if len(names) != count or len(set(names)) != count:
        raise SymprobeError(f"The arrays have {count} {what}, so give {count} different names.")
    return names
