"""The `--states` table, which describes states without an MDP or adds to a task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from symprobe.analysis.relation import UNLABELLED, Relation, encode_labels
from symprobe.analysis.space import StateSpace, value_levels
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import ROW_INDEX, Table, column_name, read_table
from symprobe.support.types import Array, Floats
from symprobe.tasks.domain import Domain
from symprobe.tasks.finite.domain import FiniteDomain
from symprobe.tasks.finite.task import Task

DESCRIPTIONS = ("state", "x", "y", "value", "neighbours", "neighbors")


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
    ids = table.unique_text("state")
    labellings = [c for c in table.columns if c not in DESCRIPTIONS and not ROW_INDEX.fullmatch(c)]
    controls = [column_name(control) for control in controls]
    if unknown := set(controls) - set(labellings):
        raise SymprobeError(
            f"{table.name} has no column {listing(unknown)} to use as a control. "
            f"Choose from {listing(labellings, 30) or 'none'}."
        )
    if ("x" in table.columns) != ("y" in table.columns):
        raise SymprobeError(f"{table.name} needs both x and y, or neither.")

    value = table.numbers(["value"])[:, 0] if "value" in table.columns else None
    relations = [
        Relation(column, encode_labels(table.text(column, allow_empty=True)))
        for column in labellings
        if column not in controls
    ]
    return StateSpace(
        ids,
        name="" if isinstance(states, pd.DataFrame) else Path(states).name.split(".")[0],
        value=value,
        continuous_value=value is not None and _is_continuous(value),
        place=table.numbers(["x", "y"]) if "x" in table.columns else None,
        links=_links(table, ids),
        controls={control: _control(table, control) for control in controls},
    ).with_labellings(relations)


def _added(own: StateSpace, base: StateSpace) -> StateSpace:
    """A task's states with the table's columns, which replace any of the same name."""
    if unknown := set(own.states) - set(base.listed):
        raise SymprobeError(
            f"The states table has states that {base.name} does not: {listing(sorted(unknown))}."
        )
    rows = np.array([own.index.get(state, -1) for state in base.states])
    described = own.controls or any(x is not None for x in (own.value, own.place, own.links))
    if described and (rows < 0).any():
        missing = listing(base.states[row] for row in np.flatnonzero(rows < 0).tolist())
        raise SymprobeError(f"The states table gives controls, so it needs a row for {missing}.")
    # A state that the table leaves out is related to no other.
    labellings = [
        Relation(name, np.where(rows >= 0, labels[rows], UNLABELLED))
        for name, labels in own.relations.items()
    ]
    own, space = own.take(rows), base.with_labellings(labellings)
    if own.value is not None:
        space = replace(space, value=own.value, continuous_value=own.continuous_value)
    if own.place is not None:
        space = replace(space, place=own.place)
    if own.links is not None:
        space = replace(space, links=own.links, nodes=own.nodes)
    return replace(space, controls={**base.controls, **own.controls})


def _links(table: Table, ids: list[str]) -> sparse.csr_array | None:
    column = next((c for c in table.columns if c in ("neighbours", "neighbors")), None)
    if column is None:
        return None
    index = {state: row for row, state in enumerate(ids)}
    links = sparse.lil_array((len(ids), len(ids)), dtype=bool)
    for row, cell in enumerate(table.text(column, allow_empty=True)):
        for neighbour in filter(None, map(str.strip, cell.split("|"))):
            if neighbour not in index:
                raise table.error(row, f"the neighbour {neighbour!r} is not one of the states.")
            links[row, index[neighbour]] = True
    return links.tocsr() if links.nnz else None


def _control(table: Table, column: str) -> Array:
    """A column of numbers is a quantity. Any other holds labels."""
    cells = pd.Series(table.text(column)).str.replace(",", ".")
    if pd.to_numeric(cells, errors="coerce").notna().mean() > 0.5:
        return table.numbers([column])
    return encode_labels(cells)


def _is_continuous(value: Floats) -> bool:
    """Whether the values are too nearly all different for each to have a level of its own."""
    return bool((value % 1).any() and value_levels(value).max() >= len(value) / 4)
