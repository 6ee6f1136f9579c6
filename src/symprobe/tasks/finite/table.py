"""Transition tables, read and written, and logs of transitions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from symprobe.mdp.model import MDP, PROBABILITY_TOLERANCE
from symprobe.mdp.quotient import Tolerance
from symprobe.support.arrays import Bools, Ints, first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.support.tables import Table, read_table
from symprobe.support.tables.cells import spelling
from symprobe.support.tables.header import missing_columns, present
from symprobe.tasks.finite.logs import estimated_task, own_steps
from symprobe.tasks.finite.task import Task, Transitions, episodic_task

COLUMNS = ("state", "action", "next_state", "probability", "reward")
TRUE = ("1", "1.0", "1,0", "true", "t", "yes", "y")
FALSE = ("0", "0.0", "0,0", "false", "f", "no", "n", "")
# Gymnasium's name comes first, since it is never set by a time limit.
DONE, TIME_OUT = "terminated|done", "truncated|timeout|timeouts|time_out|timelimit.truncated"
LIKE_DONE = re.compile(r"(is_?)?(dones?|terminals?|terminated|end|ends|finished)\??")
LIKE_PROBABILITY = re.compile(r"p|pr|p\W.*|.*prob.*|chance|weight|n|counts?|freq.*")
FRACTION, DIGITS = re.compile(r"[.,]\d*[1-9]"), re.compile(r"\d+")
FRAME_NAME = "The DataFrame"
NO_ROWS = "has no rows, so it would be terminal"
TERMINAL_LISTED = 20
MIN_LETTERS = 4  # in a name in which one letter more or less looks like a slip
UNROUNDED = 1e-13  # what adding exact probabilities can be off by
ROUNDING_ERRORS = 4  # times the worst error of a sum, in which those of its terms partly cancel


def read_transitions(source: str | Path | pd.DataFrame) -> Table:
    """A table or a log. Its states may be ids or vectors, so only `reward` is sure to be there."""
    source = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    try:
        return read_table(source, ["reward"], name=FRAME_NAME, measures=lambda _: COLUMNS[3:])
    except SymprobeError:
        return read_table(source, COLUMNS, name=FRAME_NAME)  # for the fuller message


def task_name(table: Table) -> str:
    return "table" if table.name == FRAME_NAME else Path(table.name).name


def holds_vectors(table: Table) -> bool:
    """Whether the states of a log are coordinates: several columns, or one of real numbers."""
    if "state" not in table.columns or "next_state" not in table.columns:
        return any(f"next_{column}" in table.columns for column in table.columns)
    if "probability" in table.columns or not table.holds_numbers("state"):
        return False
    fractions = sum(map(bool, map(FRACTION.search, table.coded("state")[1])))
    return fractions > max(len(table) / 2, 100)


def table_task(table: Table, *, discount: float = 0.99, as_listed: bool = False) -> Task:
    """From one row per outcome, or without probabilities per logged step.

    States and actions are numbered by name, so that the order of the rows is of no account, or
    else `as_listed`.
    """
    is_log = "probability" not in table.columns
    if holds_vectors(table):
        raise SymprobeError(
            f"The states of {table.name} are coordinates, so it is no finite task. "
            "`symprobe discover` takes such a log. Else give each state an id, in the columns "
            "'state' and 'next_state'."
        )
    if not set(COLUMNS[:3]) <= set(table.columns):
        raise missing_columns(table.name, [list(table.columns)], COLUMNS)
    if is_log and (column := next(filter(LIKE_PROBABILITY.fullmatch, table.columns), None)):
        raise SymprobeError(
            f"{table.name} has a column {column!r} but no 'probability'. Give each outcome its "
            "'probability', or remove that column if each row is one logged step."
        )
    states, (state, successor) = _numbered(table, ["state", "next_state"], as_listed)
    actions, (action,) = _numbered(table, ["action"], as_listed)
    numbers = table.numbers(COLUMNS[4:] if is_log else COLUMNS[3:])
    probability = np.ones(len(table)) if is_log else numbers[:, 0]
    if (row := first(probability < 0)) is not None:
        raise table.error(row, f"the probability {probability[row]:g} is negative.")
    done, marked = read_done(table), bool(present(table.columns, [DONE]))
    if is_log:
        table.coded_labels("action", allow_empty=True)  # a second spelling would split its counts
    _check_spelling(table, states, state, successor)
    _check_typos(table, states, state, successor, ~done & marked)
    outcomes = Transitions(state, action, successor, probability, numbers[:, -1], done)
    notes: list[str] = []
    if is_log:
        timed_out = next((_truths(table, c) for c in present(table.columns, [TIME_OUT])), None)
        is_exact = "terminated" in table.columns
        outcomes, notes = own_steps(table.name, outcomes, timed_out, done_is_exact=is_exact)
        task = estimated_task(table.name, states, actions, outcomes, discount, ends_marked=marked)
    else:
        task = episodic_task(table.name, states, actions, outcomes, discount)
        task = _allowing_for_rounding(task, outcomes)
    ends = f"Terminal states: {listing(task.mdp.terminal_states(), TERMINAL_LISTED) or 'none'}."
    if (is_log and marked) or _occurs(state, states)[successor[~done]].all():
        ends = Remark(ends)
    else:  # only their lack of rows says so
        ends += " If one is a typing mistake, correct it. A column 'done' confirms the others."
    orders = {"actions": (actions, action), "states": (states, state)}
    reordered = tuple(what for what, own in orders.items() if _is_reordered(*own))
    notes = [ends, *notes, *task.notes]
    return replace(task, name=task_name(table), notes=tuple(notes), reordered=reordered)


def _is_reordered(names: Sequence[str], codes: Ints) -> bool:
    """Names that are numbers state their own order."""
    listed = pd.unique(codes)
    is_numbered = all(names[code].isdecimal() for code in listed.tolist())
    return not (is_numbered or np.array_equal(listed, np.arange(len(listed))))


def _allowing_for_rounding(task: Task, outcomes: Transitions) -> Task:
    """Probabilities that do not sum to 1 were rounded, and equivalent states then differ too."""
    choice = outcomes.state.astype(np.int64) * len(task.mdp.actions) + outcomes.action
    sums = np.bincount(choice, outcomes.probability)
    # Choices with another sum are those of terminal states, which the task ignores.
    gaps = np.abs(sums - 1)
    error = float(gaps.max(where=gaps <= PROBABILITY_TOLERANCE, initial=0))
    if error < UNROUNDED:
        return task
    chance = ROUNDING_ERRORS * error
    rewards = pd.Series(outcomes.reward).groupby(choice)
    reward = chance * float((rewards.max() - rewards.min()).max())
    note = (
        f"The probabilities are rounded: their sums are off by up to {error:.1g}. So states count "
        f"as equivalent within {chance:.1g}. --tolerance sets another bound."
    )
    return replace(task, tolerance=Tolerance(chance, reward), notes=(Remark(note),))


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


def read_done(table: Table) -> Bools:
    """Whether the task itself ends the episode, as far as the columns tell it from a time limit."""
    if not (done := list(present(table.columns, [DONE]))):
        if column := next(filter(LIKE_DONE.fullmatch, table.columns), None):
            raise SymprobeError(
                f"{table.name} has a column {column!r}. Rename it to 'done' if it marks the "
                "transitions that end an episode, or else remove it."
            )
        return np.zeros(len(table), bool)
    ends = _truths(table, done[0])
    for column in present(table.columns, [TIME_OUT]) if done == ["done"] else ():
        ends &= ~_truths(table, column)
    return ends


def _truths(table: Table, column: str) -> Bools:
    codes, texts = table.coded(column, allow_empty=True)
    cells = np.array([text.lower() for text in texts])
    if (row := first(~np.isin(cells, TRUE + FALSE)[codes])) is not None:
        cell = str(cells[codes[row]])
        raise table.error(row, f"{column!r} is {cell!r}. Write true or false, or 1 or 0.")
    return np.isin(cells, TRUE)[codes]


def _numbered(
    table: Table, columns: Sequence[str], as_listed: bool
) -> tuple[list[str], list[Ints]]:
    """The names in these columns in order, and each column as places among them."""
    coded = [table.coded(column) for column in columns]
    names = list(dict.fromkeys(sorted(name for _, own in coded for name in own)))
    names.sort(key=_natural)  # names such as 07 and 7 keep the order of their text
    if as_listed:
        names = list(dict.fromkeys(own[at] for codes, own in coded for at in pd.unique(codes)))
    place = {name: number for number, name in enumerate(names)}
    return names, [np.array([place[name] for name in own], np.int32)[codes] for codes, own in coded]


def _natural(name: str) -> str:
    """
    >>> sorted(["s10", "s2", "10", "9"], key=_natural)
    ['9', '10', 's2', 's10']
    """
    return name.zfill(20) if name.isdecimal() else DIGITS.sub(lambda n: n[0].zfill(20), name)


def _check_spelling(table: Table, names: Sequence[str], state: Ints, successor: Ints) -> None:
    """Refuse a name that differs from another only in case or form.

    It would silently become a terminal or an unreachable state. The rows index `names`.
    """
    for own, others, plain, problem in (
        (successor, state, spelling, NO_ROWS),
        (state, successor, _plain, "is never entered"),
    ):
        counts, known = np.bincount(own, minlength=len(names)), _occurs(others, names)
        lone = np.flatnonzero((counts > 0) & ~known)
        if not len(lone):
            continue
        # Of two spellings that are both only starts, or only ends, the rarer is named.
        lone = lone[np.argsort(-counts[lone], kind="stable")]
        forms = {
            code: plain(names[code])
            for code in [*lone[::-1].tolist(), *np.flatnonzero(known).tolist()]
        }
        usual = {form: code for code, form in forms.items()}
        if odd := [code for code in lone.tolist() if usual[forms[code]] != code]:
            row = int(np.isin(own, odd).argmax())
            raise _misspelt(table, row, names[own[row]], problem, names[usual[forms[own[row]]]])


def _misspelt(table: Table, row: int, name: str, problem: str, twin: str) -> SymprobeError:
    return table.error(
        row,
        f"the state {name!r} {problem}, but it looks like {twin!r}. Spell them alike if they are "
        "one state, or else rename one.",
    )


def _occurs(codes: Ints, names: Sequence[str]) -> Bools:
    return np.bincount(codes, minlength=len(names)) > 0


def _plain(name: str) -> str:
    """
    >>> [_plain(name) for name in ("Home.", "G")]
    ['home', 'G']
    """
    return normalize("NFKC", name).casefold().removesuffix(".") if len(name) > 1 else name


def _check_typos(
    table: Table, names: Sequence[str], state: Ints, successor: Ints, goes_on: Bools
) -> None:
    """Refuse a state without rows that is one letter away from a state with rows.

    It takes a second sign too: nothing enters the other state, or the row says that the episode
    `goes_on`.
    """
    acting, entered = _occurs(state, names), _occurs(successor, names)
    ends = [end for end in np.flatnonzero(entered & ~acting).tolist() if _is_word(names[end])]
    if not ends:
        return
    ends_by_stump = defaultdict(list)
    for end in ends:
        for stump in _stumps(names[end]):
            ends_by_stump[stump].append(end)
    continued = _occurs(successor[goes_on], names)
    for twin in np.flatnonzero(acting if continued[ends].any() else acting & ~entered).tolist():
        for end in (end for stump in _stumps(names[twin]) for end in ends_by_stump.get(stump, ())):
            is_suspect = continued[end] or not entered[twin]
            if is_suspect and _is_word(names[twin]) and _slip(names[end], names[twin]):
                row = int(((successor == end) & (goes_on | ~entered[twin])).argmax())
                raise _misspelt(table, row, names[end], NO_ROWS, names[twin])


def _is_word(name: str) -> bool:
    return sum(map(str.isalpha, name)) >= MIN_LETTERS


def _stumps(name: str) -> Iterator[str]:
    """Two names share one if a letter was added, dropped, changed or swapped with the next."""
    yield name
    yield from (name[:at] + name[at + 1 :] for at in range(len(name)))


def _slip(name: str, other: str) -> bool:
    """Not if they are told apart on purpose: by a number, or by a letter that stands for one.

    >>> [_slip(*pair) for pair in [("celar", "cellar"), ("room1", "room2"), ("armA", "armB")]]
    [True, False, False]
    """
    label = r"\d+|(?<![A-Za-z])[A-Za-z](?![A-Za-z])|(?<=[a-z])[A-Z](?![a-z])"
    ours, theirs = (re.sub(r"[\W_]", "", re.sub(label, "", own)) for own in (name, other))
    return ours != theirs
