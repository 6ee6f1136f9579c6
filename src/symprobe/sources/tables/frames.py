"""Tables of activations: wide, with a column for each unit, or long, with a row for each."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.settings.data import TableSettings
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.cells import population_source
from symprobe.sources.population import Population
from symprobe.sources.source import Source, stem
from symprobe.sources.tables.columns import possible_measures, unit_columns, value_column
from symprobe.sources.tables.populations import populations
from symprobe.sources.tables.roles import assign_roles, groups_rows, named_by, with_time_bins
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.support.tables import Table, column_name, read_table, release_tables
from symprobe.support.tables.ids import with_named_index
from symprobe.tasks.domain import Domain

ACTIVITY = "activity"


def read_frame(
    source: Path | pd.DataFrame, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    own, state, space = settings.table, column_name(settings.table.state), domain.space
    if isinstance(source, Path):
        measures = partial(possible_measures, str(source), own)
        table, layer = read_table(source, [state], sheet=own.sheet, measures=measures), stem(source)
    else:
        source = with_named_index(source, state, [*space.states, *space.listed])
        table, layer = read_table(source, [state]), name
    found = table_populations(table, name, layer, own)
    del table
    release_tables()
    return [population_source(found, name, space, settings)]


def table_populations(
    table: Table, name: str, layer: str, settings: TableSettings
) -> list[Population]:
    """`layer` names the units of a table that has no layers."""
    if table.levels is not None and len(table.levels) and not settings.units:
        table, settings = _melted(table, table.levels, settings), replace(settings, value=ACTIVITY)
    compared = _state_columns(table, settings)
    others = list(pd.Index(table.columns).drop(compared))
    roles = with_time_bins(table, assign_roles(table.name, others, settings))
    if roles.unit:
        units, left_out = value_column(table, roles, settings)
    elif settings.value:
        raise SymprobeError(f"Say which column of {table.name} names the unit: --table.unit-id.")
    else:
        units, left_out = (compared, []) if compared else unit_columns(table, roles, settings)
    notes = [Remark(f"In {name}, {listing(left_out)} did not count as units.")] * bool(left_out)
    layers = {layer: table.numbers(units, allow_missing=True)}
    labels = replace(table, cells={column: table.cells[column] for column in roles.cell})
    return list(populations(name, labels, roles, layers, settings, units=units, notes=notes))


def _state_columns(table: Table, settings: TableSettings) -> list[str]:
    """In a matrix they name states, also one called `mouse` or `x`. Any other table has none."""
    state = column_name(settings.state)
    if settings.units or table.cells[state].nunique() > len(table.columns):
        return []
    ids = set(map(column_name, table.coded(state)[1]))
    others = [column for column in table.columns if column not in ids]
    is_matrix = ids.issubset(table.columns) and not assign_roles(table.name, others, settings).rest
    return [column for column in table.columns if column in ids] if is_matrix else []


def _melted(table: Table, levels: pd.DataFrame, settings: TableSettings) -> Table:
    """A header of several rows as a long table, in which each of those rows is a column.

    If they have no names, the last one names the units and the others the layer.
    """
    ignored = named_by("ignore", settings, table.columns, table.name)
    labels = [column for column in table.columns if column not in levels.index]
    state = column_name(settings.state)  # it may stand under a heading, as may the trial
    labels += [c for c in levels.index if c == state or groups_rows(c, settings)]
    levels = levels.drop([*labels, *ignored], errors="ignore")
    values = table.numbers(list(levels.index), allow_missing=True)
    column, row = np.divmod(np.arange(values.size), len(table))
    cells = {label: table.cells[label].iloc[row] for label in labels}
    unnamed = [*("layer" + "_" * n for n in range(levels.shape[1] - 1)), "unit"]
    for place, (name, parts) in enumerate(levels.items()):
        cells[name or unnamed[place]] = pd.Series(pd.Categorical(parts)[column])
    return Table(table.name, cells | {ACTIVITY: pd.Series(values.ravel("F"))}, table.lines[row])
