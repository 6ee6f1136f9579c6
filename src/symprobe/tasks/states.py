"""The `--states` table, which describes states without an MDP or adds to a task.

Its `prompt` column puts each state to a language model.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from symprobe.analysis.controls.path import PathControl
from symprobe.analysis.geometry.gram import landmarks_of
from symprobe.analysis.relation import UNLABELLED, Relation, encode_labels
from symprobe.analysis.space import StateSpace, value_levels
from symprobe.support.arrays import Floats, first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name, read_table
from symprobe.support.tables.cells import TAGS, respelled, unescape
from symprobe.support.tables.header import missing_columns
from symprobe.tasks.domain import Domain
from symprobe.tasks.finite.domain import FiniteDomain
from symprobe.tasks.finite.task import Task

DESCRIPTIONS = ("state", "x", "y", "value", "neighbours", "neighbors")
BUILT_IN_CONTROLS = ("value", "place", "path", "walls", "surroundings", "input", "time")
OWN = "states."  # goes before the name of a user's column that is taken
OWN_PLACE = OWN + "xy"
PROMPT, WORDING = "prompt", ("wording", "template", "trial")
PATH_WIDTHS = (0.15, 0.3, 0.6)  # as shares of the mean distance


@dataclass(frozen=True, eq=False)
class StatesTable(Domain):
    """States that a table describes. Without a table, only a source's own task can."""

    table: str | Path | pd.DataFrame | None = None
    controls: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.table is None and self.controls:
            raise SymprobeError("--control names a column of --states, which was not given.")

    @cached_property
    def space(self) -> StateSpace:
        if self.table is None:
            raise SymprobeError("Say what the states are, with a task, --states or both.")
        return read_states(self.table, self.controls)

    def with_task(self, task: Task) -> FiniteDomain:
        return FiniteDomain(task, None if self.table is None else partial(_added, self.space))


def read_states(states: str | Path | pd.DataFrame, controls: Sequence[str] = ()) -> StateSpace:
    """Each column that is not a description or one of `controls` is a labelling to test."""
    table = read_table(states, ["state"])
    if len(table.columns) == 1:
        raise missing_columns(table.name, [table.columns], ["state"])
    table = _without_prompts(table)
    ids = table.unique_text("state")
    controls = [column_name(control) for control in controls]
    labellings = [
        column
        for column in table.columns
        if column not in DESCRIPTIONS and (column in controls or not table.numbers_rows(column))
    ]
    if unknown := set(controls) - set(labellings):
        raise SymprobeError(
            f"{table.name} has no column {listing(unknown)} to use as a control. "
            f"Choose from {listing(labellings, 30) or 'none'}."
        )
    if "y" in table.columns and "x" not in table.columns:
        raise SymprobeError(f"{table.name} has y but no x. The place along a track is x.")

    quantities = [column for column in controls if table.holds_numbers(column)]
    labels = {c: _labels(table, c, ids) for c in labellings if c not in quantities}
    for column in set(controls) & set(labels):
        if "" in (own := labels[column]) and len(set(own)) == len(own) - own.count("") + 1 > 2:
            raise table.error(
                own.index(""),
                f"the control {column!r} is empty, and no two states share a label in it. If its "
                "cells were merged, fill in every row.",
            )
    texts = labels | {column: table.text(column) for column in quantities}
    confounds = {
        _unlike(BUILT_IN_CONTROLS, column): (
            table.numbers([column]) if column in quantities else encode_labels(labels[column])
        )
        for column in controls
    }
    if len(quantities) > 1:  # cells can be tuned to several at once
        together = table.numbers(quantities)
        spread = together.std(axis=0)
        confounds[" × ".join(quantities)] = together / np.where(spread > 0, spread, 1)
    value = table.numbers(["value"])[:, 0] if "value" in table.columns else None
    axes = [column for column in ("x", "y") if column in table.columns]
    return StateSpace(
        ids,
        name=Path(states).name.split(".")[0] if isinstance(states, str | Path) else "",
        value=value,
        continuous_value=value is not None and _is_continuous(value),
        place=table.numbers(axes) if axes else None,
        links=_links(table, ids),
        controls=confounds,
        given=tuple(confounds),
        descriptions={c: dict(zip(ids, own, strict=True)) for c, own in texts.items()},
    ).with_labellings(
        [Relation(c, encode_labels(own)) for c, own in labels.items() if c not in controls]
    )


def _labels(table: Table, column: str, ids: list[str]) -> list[str]:
    """R writes NA for no label, unless classes are named after states and one has that id."""
    written = table.text(column, allow_empty=True)
    if set(written) <= {"", *ids}:
        return written
    return table.labels(column, allow_empty=True)


def _unlike(built_in: Collection[str], column: str) -> str:
    """A user's column never takes the place of what symprobe itself knows."""
    return OWN + column if column in built_in else column


def _added(own: StateSpace, base: StateSpace) -> StateSpace:
    """A task's states with the table's columns, beside all that the task knows."""
    if unknown := set(own.states) - set(base.listed):
        raise SymprobeError(
            f"The states table has states that {base.name} does not: {listing(sorted(unknown))}."
        )
    rows = np.array([own.index.get(state, -1) for state in base.states])
    described = own.controls or any(x is not None for x in (own.value, own.place, own.links))
    if described and (rows < 0).any():
        missing = listing(base.states[row] for row in np.flatnonzero(rows < 0).tolist())
        raise SymprobeError(f"The states table gives controls, so it needs a row for {missing}.")
    taken = {*base.relations, *base.controls, *base.profiles}
    # A state that the table leaves out is related to no other.
    labellings = [
        Relation(_unlike(taken, name), np.where(rows >= 0, labels[rows], UNLABELLED))
        for name, labels in own.relations.items()
    ]
    descriptions = {_unlike(taken, name): texts for name, texts in own.descriptions.items()}
    space = replace(base.with_labellings(labellings), descriptions=descriptions)
    if not described:
        return space

    own = own.take(rows)
    controls = {_unlike(taken, name): control for name, control in own.controls.items()}
    if base.value is None:
        space = replace(space, value=own.value, continuous_value=own.continuous_value)
    elif _differs(own.value, base.value):
        controls[OWN + "value"] = np.asarray(own.value)[:, None]
    if base.place is None:
        space = replace(space, place=own.place)
    elif _differs(own.place, base.place):
        controls[OWN_PLACE] = np.asarray(own.place)
    if own.links is not None:
        steps = PathControl(own).steps(landmarks_of(len(rows)), np.arange(len(rows))).T
        fields = [np.exp(-0.5 * (steps / (width * steps.mean())) ** 2) for width in PATH_WIDTHS]
        space = replace(space, profiles={**base.profiles, OWN + "path": [steps, *fields]})
    return replace(space, controls={**base.controls, **controls}, given=(*base.given, *controls))


def _differs(own: Floats | None, built_in: Floats) -> bool:
    return own is not None and (own.shape != built_in.shape or not np.allclose(own, built_in))


def _links(table: Table, ids: list[str]) -> sparse.csr_array | None:
    column = next((c for c in table.columns if c in ("neighbours", "neighbors")), None)
    if column is None:
        return None
    listed = pd.Series(table.text(column, allow_empty=True)).str.split(TAGS).explode().str.strip()
    names = np.array(respelled(listed, ids), object)
    rows, names = listed.index[names != ""], names[names != ""]
    neighbours = pd.Index(ids).get_indexer(names)
    if (link := first(neighbours < 0)) is not None:
        raise table.error(rows[link], f"the neighbour {names[link]!r} is not one of the states.")
    entries = np.ones(len(rows), bool), (rows, neighbours)
    return sparse.csr_array(entries, (len(ids), len(ids))) if len(rows) else None


def _is_continuous(value: Floats) -> bool:
    """Whether the values are too nearly all different for each to have a level of its own."""
    return bool((value % 1).any() and value_levels(value).max() >= len(value) / 4)


class Prompts(NamedTuple):
    """Each distinct prompt, in an order that does not depend on that of the table's rows."""

    states: list[str]
    texts: list[str]
    wordings: list[str] | None

    def of(self, states: Collection[str]) -> "Prompts":
        rows = [row for row, state in enumerate(self.states) if state in states]
        wordings = self.wordings and [self.wordings[row] for row in rows]
        return Prompts([self.states[r] for r in rows], [self.texts[r] for r in rows], wordings)


def read_prompts(states: str | Path | pd.DataFrame) -> Prompts:
    table = read_table(states, ["state", PROMPT])
    table.text(PROMPT)  # refuses an empty one
    # To a model, a space at either end is part of the prompt.
    texts = [unescape(str(cell)).replace("\r\n", "\n") for cell in table.cells[PROMPT]]
    column = _wording_column(table)
    wordings = table.labels(column) if column else [""] * len(table)
    by_text: dict[str, tuple[str, str, str]] = {}
    for row, prompt in enumerate(zip(table.text("state"), texts, wordings, strict=True)):
        state, text, _ = prompt
        if (other := by_text.setdefault(text, prompt)[0]) != state:
            raise table.error(
                row,
                f"the states {listing([other, state])} have the same prompt, so no model can tell "
                "them apart. Make them one state, or change a prompt.",
            )
    ids, texts, wordings = map(list, zip(*sorted(by_text.values()), strict=True))
    return Prompts(ids, texts, wordings if column else None)


def _without_prompts(table: Table) -> Table:
    """One row for each state, and only the columns that describe states.

    A `prompt` column that sorts the states into classes, as in an experiment, stays a labelling.
    """
    if PROMPT not in table.columns:
        return table
    state, ids = table.coded("state")
    if len(ids) == len(table) > len(set(table.text(PROMPT, allow_empty=True))):
        return table
    dropped = (PROMPT, _wording_column(table))
    kept = [c for c in table.columns if c not in dropped and not table.numbers_rows(c)]
    firsts = np.unique(state, return_index=True)[1]
    for column in kept:
        cells, _ = table.coded(column, allow_empty=True)
        if (row := first(cells != cells[firsts[state]])) is not None:
            raise table.error(
                row,
                f"{column!r} differs between the prompts of the state {ids[state[row]]!r}. Give "
                f"them the same, remove the column, or name it {WORDING[0]!r} if it says how a "
                "prompt is worded.",
            )
    return replace(table, cells={c: table.cells[c] for c in kept}).take(np.sort(firsts))


def _wording_column(table: Table) -> str | None:
    return next((column for column in WORDING if column in table.columns), None)
