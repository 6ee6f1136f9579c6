"""Transition tables, read and written."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from symprobe.mdp.model import MDP
from symprobe.support.arrays import first
from symprobe.support.errors import SymprobeError
from symprobe.support.tables import Table, read_table
from symprobe.support.types import Bools, Ints
from symprobe.tasks.finite.episodes import Transitions, episodic_mdp
from symprobe.tasks.finite.task import Task

COLUMNS = ("state", "action", "next_state", "probability", "reward")
TRUE = ("1", "1.0", "1,0", "true", "t", "yes", "y")
FALSE = ("0", "0.0", "0,0", "false", "f", "no", "n", "")
LIKE_DONE = re.compile(r"(is_?)?(dones?|terminals?|terminated|end|ends|finished)\??")


def table_task(source: str | Path | pd.DataFrame, *, discount: float = 0.99) -> Task:
    """The task of a table with one row per outcome. The order of the rows does not matter."""
    table = read_table(source, COLUMNS)
    state, action, successor = (table.text(column) for column in COLUMNS[:3])
    probability, reward = table.numbers(COLUMNS[3:]).T
    if (row := first(probability < 0)) is not None:
        raise table.error(row, f"the probability {probability[row]:g} is negative.")
    _check_spelling(table, state, successor)
    states, actions = _natural_order([*state, *successor]), _natural_order(action)
    outcomes = Transitions(
        _positions(state, states),
        _positions(action, actions),
        _positions(successor, states),
        probability,
        reward,
        _done(table),
    )
    name = "table" if isinstance(source, pd.DataFrame) else Path(source).name
    return Task(name, episodic_mdp(table.name, states, actions, outcomes, discount))


def transition_table(mdp: MDP) -> pd.DataFrame:
    """The table that `table_task` reads."""
    states, actions = np.array(mdp.states, object), np.array(mdp.actions, object)
    columns = (
        states[mdp.choice_state[mdp.outcome_choice]],
        actions[mdp.choice_action[mdp.outcome_choice]],
        states[mdp.successor],
        mdp.probability,
        mdp.reward,
    )
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def _done(table: Table) -> Bools:
    if "done" not in table.columns:
        if column := next(filter(LIKE_DONE.fullmatch, table.columns), None):
            raise SymprobeError(
                f"{table.name} has a column {column!r}. Rename it to 'done' if it marks the "
                "transitions that end an episode, or else remove it."
            )
        return np.zeros(len(table), bool)
    cells = [cell.lower() for cell in table.text("done", allow_empty=True)]
    for row, cell in enumerate(cells):
        if cell not in TRUE and cell not in FALSE:
            raise table.error(row, f"'done' is {cell!r}. Write true or false, or 1 or 0.")
    return np.array([cell in TRUE for cell in cells])


def _check_spelling(table: Table, state: Sequence[str], successor: Sequence[str]) -> None:
    """A second spelling of a state would silently become a terminal or unreachable state."""
    acting, entered = set(state), set(successor)
    for names, others, plain, problem in (
        (successor, acting, _plain_number, "has no rows, so it would be terminal"),
        (state, entered, _plain, "is never entered"),
    ):
        spellings = {plain(name): name for name in others}
        for row, name in enumerate(names):
            if name not in others and (twin := spellings.get(plain(name))):
                raise table.error(
                    row,
                    f"the state {name!r} {problem}, but it looks like {twin!r}. Spell them alike "
                    "if they are one state, or else rename one.",
                )


def _plain(name: str) -> str:
    """
    >>> [_plain(name) for name in ("Home.", "G")]
    ['home', 'G']
    """
    return normalize("NFKC", name).casefold().removesuffix(".") if len(name) > 1 else name


def _plain_number(name: str) -> str:
    """
    >>> [_plain_number(name) for name in ("07", "7.0")]
    ['7', '7']
    """
    whole = re.fullmatch(r"0*(\d+)([.,]0+)?", name)
    return whole[1] if whole else _plain(name)


def _natural_order(names: Iterable[str]) -> list[str]:
    """
    >>> _natural_order(["s10", "s2", "s2", "10", "9"])
    ['9', '10', 's2', 's10']
    """
    return sorted(set(names), key=lambda name: (re.sub(r"\d+", _padded, name), name))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)


def _positions(cells: Sequence[str], names: Sequence[str]) -> Ints:
    index = {name: number for number, name in enumerate(names)}
    return np.array([index[cell] for cell in cells])
