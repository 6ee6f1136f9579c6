"""Tables of activations: wide, with a column for each unit, or long, with a row for each."""

from collections.abc import Iterator, Sequence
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
from symprobe.sources.tables.matrices import embedded
from symprobe.sources.tables.roles import (
    REGION,
    Roles,
    assign_roles,
    groups_rows,
    is_named,
    joined,
    matching_columns,
    sittings,
    trial_labels,
    with_time_bins,
)
from symprobe.support.arrays import Array, Floats, Ints, first, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined, members, repeat_numbers
from symprobe.support.tables import Table, column_name, read_table, release_tables
from symprobe.support.tables.ids import with_named_index
from symprobe.tasks.domain import Domain

ACTIVITY = "activity"


def read_frame(
    source: Path | pd.DataFrame, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    own, is_file = settings.table, isinstance(source, Path)
    measures = partial(possible_measures, str(source), own) if is_file else None
    if isinstance(source, pd.DataFrame):
        known = [*domain.space.states, *domain.space.listed]
        source = with_named_index(source, column_name(own.state), known)
    table = read_table(source, [column_name(own.state)], sheet=own.sheet, measures=measures)
    layer = stem(source) if isinstance(source, Path) else name
    populations = list(table_populations(table, name, layer, own))
    del table
    release_tables()
    return [population_source(populations, name, domain.space, settings)]


def table_populations(
    table: Table, name: str, layer: str, settings: TableSettings
) -> Iterator[Population]:
    """One for each subject and session. `layer` names the units of a table that has no layers."""
    if table.levels is not None and len(table.levels) and not settings.units:
        table, settings = _melted(table, table.levels, settings), replace(settings, value=ACTIVITY)
    compared = dict.fromkeys(_state_columns(table, settings))
    others = [column for column in table.columns if column not in compared]
    roles = with_time_bins(table, assign_roles(table.name, others, settings))
    if settings.value and not roles.unit:
        raise SymprobeError(f"Say which column of {table.name} names the unit: --table.unit-id.")
    if roles.unit:
        value, unknown = value_column(table, roles, settings)
        _check_repeats(table, roles, unknown)
        measures, left_out = [value], unknown
    elif compared:
        measures, left_out = list(compared), []
    else:
        measures, left_out = unit_columns(table, roles, settings)
    notes = [f"In {name}, {listing(left_out)} did not count as units."] if left_out else []

    values = table.numbers(measures, allow_missing=True)
    times, bins = np.zeros(1), np.zeros(len(table), np.int8)
    if roles.time:
        bins, times = pd.factorize(table.numbers(roles.time)[:, 0].round(9), sort=True)
    labels = replace(table, cells={c: table.cells[c] for c in table.cells.keys() - set(measures)})
    for sitting in sittings(labels, roles, name):
        rows = sitting.rows if len(sitting.rows) < len(table) else slice(None)
        own = labels.take(rows)
        state, ids = own.coded(roles.state)
        trials = trial_labels(own, roles.trial, state)
        layers, units = {layer: values[rows]}, {layer: np.array(measures)}
        firsts: Ints | slice = slice(None)
        if roles.unit or roles.layer or roles.time:
            names, cells = (layer, units[layer]), (state, bins[rows], len(times))
            firsts, layers, units = _unstacked(layers[layer], cells, own, roles, settings, names)
        population = Population(
            sitting.name,
            np.array(ids, object)[state[firsts]],
            layers,
            units,
            None if trials is None else trials.distinct[trials.codes[firsts]],
            subject=sitting.subject,
            session=sitting.session,
            regions=any(is_named(column, REGION) for column in roles.layer),
        )
        if len(times) > 1:
            population = population.over_time(times)
        yield embedded(replace(population, notes=[*notes, *population.dominance_notes()]), settings)


def _state_columns(table: Table, settings: TableSettings) -> list[str]:
    """In a matrix they name states, also one called `mouse` or `x`. Any other table has none."""
    state = column_name(settings.state)
    ids = set(map(column_name, table.coded(state)[1]))
    if settings.units or not ids.issubset(table.columns):
        return []
    others = [column for column in table.columns if column not in ids]
    is_matrix = not assign_roles(table.name, others, settings).rest
    return [column for column in table.columns if column in ids] if is_matrix else []


def _melted(table: Table, levels: pd.DataFrame, settings: TableSettings) -> Table:
    """A header of several rows as a long table, in which each of those rows is a column.

    If they have no names, the last one names the units and the others the layer.
    """
    ignored = matching_columns(table.name, table.columns, settings.ignore, "ignore")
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


def _check_repeats(table: Table, roles: Roles, unknown: Sequence[str]) -> None:
    """Rows that only a column of unknown meaning tells apart may not be repeats."""
    if not unknown:
        return
    keys = [roles.state, *roles.subject, *roles.session, *roles.trial, *roles.layer, *roles.unit]
    keys += roles.time
    codes = pd.DataFrame({c: table.coded(c, allow_empty=True)[0] for c in (*keys, *unknown)})
    for column in unknown:
        if row := first((codes.duplicated(keys) & ~codes.duplicated([*keys, column])).to_numpy()):
            # An option replaces the columns that were found by name, so it must repeat them.
            sessions, groups = " ".join([*roles.session, column]), " ".join([column, *roles.trial])
            raise table.error(
                row,
                f"this unit is listed again in the same state, with another {column!r}. Pass "
                f"--table.session {sessions} if that names sessions, each with its own units; "
                f"--table.trial {groups} if it names trials or runs of the same units; or "
                f"--table.ignore {column} to treat such rows as repeats.",
            )


def _unstacked(
    values: Floats,
    cells: tuple[Ints, Array, int],
    table: Table,
    roles: Roles,
    settings: TableSettings,
    names: tuple[str, Array],
) -> tuple[Ints, dict[str, Floats], dict[str, Array]]:
    """From rows that each hold one unit, layer or bin, to rows that hold them all.

    Args:
        cells: Each row's state and bin, and the number of bins.
        names: Of the layer and of the units, where no column gives them.

    Returns:
        The first of the table's rows behind each new row; the layers, with an axis for bins if
        there are several; and their units' names.
    """
    layer, unit = joined(table, roles.layer), joined(table, roles.unit)
    state, bins, count = cells
    visit = combined(state, joined(table, roles.trial).codes)
    repeat = repeat_numbers(combined(visit, layer.codes, unit.codes, bins))
    row = pd.factorize(combined(visit, repeat))[0]
    firsts = first_members(row)

    layers, units = {}, {}
    for own in sorted(members(layer.codes), key=lambda own: own[0]):
        name = layer.distinct[layer.codes[own[0]]] or names[0]
        if roles.unit:
            column, listed = pd.factorize(unit.codes[own])
            units[name] = unit.distinct[listed]
            gap = _unlisted(table, values[own], len(firsts) * count * len(listed), settings)
            layers[name] = np.full((len(firsts), count, len(listed)), gap)
            layers[name][row[own], bins[own], column] = values[own, 0]
        else:
            units[name] = names[1]
            layers[name] = np.full((len(firsts), count, values.shape[1]), np.nan)
            layers[name][row[own], bins[own]] = values[own]
    return firsts, {name: own if count > 1 else own[:, 0] for name, own in layers.items()}, units


def _unlisted(table: Table, values: Floats, cells: int, settings: TableSettings) -> float:
    """Counting spikes by group leaves out the zeros, which must not pass for missing."""
    counts_from_one = values.min() == 1 and not (values % 1).any()
    if settings.unlisted is None and len(values) < cells and counts_from_one:
        raise SymprobeError(
            f"{table.name} has counts but no zeros, and no row for {cells - len(values):,} "
            "combinations of unit and trial. Say what those are: --table.unlisted zero or missing."
        )
    return 0.0 if settings.unlisted == "zero" else np.nan
