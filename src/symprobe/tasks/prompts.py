"""The `prompt` column of a states table, which puts each state to a language model."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from symprobe.support.arrays import first
from symprobe.support.errors import listing
from symprobe.support.tables import Table, read_table
from symprobe.support.tables.cells import unescape

PROMPT = "prompt"
WORDING = ("wording", "template", "trial")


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


def without_prompts(table: Table) -> Table:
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
