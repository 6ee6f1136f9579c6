"""Tables of activations: wide, with a column for each unit, or long, with a row for each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from symprobe.settings.data import TableSettings
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.cells import population_source
from symprobe.sources.population import Population
from symprobe.sources.source import Source, stem
from symprobe.sources.tables.columns import unit_columns, value_column
from symprobe.sources.tables.roles import REGION, Roles, assign_roles, is_named
from symprobe.sources.tables.rows import joined, sittings, trial_labels
from symprobe.support.arrays import first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name, read_table
from symprobe.support.types import Array, Floats
from symprobe.tasks.domain import Domain


def read_frame(
    source: Path | pd.DataFrame, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    table = read_table(source, [column_name(settings.table.state)], sheet=settings.table.sheet)
    layer = stem(source) if isinstance(source, Path) else name
    populations = list(table_populations(table, name, layer, settings.table))
    return [population_source(populations, name, domain.space, settings)]


def table_populations(
    table: Table, name: str, layer: str, settings: TableSettings
) -> Iterator[Population]:
    """One for each subject and session. `layer` names the units of a table that has no layers."""
    roles = assign_roles(table.name, table.columns, settings)
    if settings.value and not roles.unit:
        raise SymprobeError(f"Say which column of {table.name} names the unit: --table.unit-id.")
    if roles.unit:
        value, unknown = value_column(table, roles, settings)
        _check_repeats(table, roles, unknown)
        measures, left_out = [value], unknown
    else:
        measures, left_out = unit_columns(table, roles, settings)
    notes = [f"In {name}, {listing(left_out)} did not count as units."] if left_out else []

    values = table.numbers(measures, allow_missing=True)
    labels = replace(table, cells={c: table.cells[c] for c in table.cells.keys() - set(measures)})
    for sitting in sittings(labels, roles, name):
        own = labels.take(sitting.rows)
        states = np.array(own.text(roles.state), object)
        population = Population(
            sitting.name,
            states,
            {layer: values if len(own) == len(table) else values[sitting.rows]},
            {layer: np.array(measures)},
            trial_labels(own, roles.trial, states),
            subject=sitting.subject,
            session=sitting.session,
            regions=any(is_named(column, REGION) for column in roles.layer),
            notes=notes,
        )
        if roles.unit or roles.layer:
            population = _unstacked(population, own, roles, settings)
        yield replace(population, notes=[*population.notes, *population.dominance_notes()])


def _check_repeats(table: Table, roles: Roles, unknown: Sequence[str]) -> None:
    """Rows that only a column of unknown meaning tells apart may not be repeats."""
    if not unknown:
        return
    keys = [roles.state, *roles.subject, *roles.session, *roles.trial, *roles.layer, *roles.unit]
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
    stacked: Population, table: Table, roles: Roles, settings: TableSettings
) -> Population:
    """From rows that each hold one unit or one layer, to rows that hold them all."""
    ((default_layer, values),) = stacked.layers.items()
    layer = (
        joined(table, roles.layer) if roles.layer else np.full(len(table), default_layer, object)
    )
    unit = joined(table, roles.unit)
    keys = pd.DataFrame({"state": stacked.states, "trial": joined(table, roles.trial)})
    keys["repeat"] = keys.groupby(["state", "trial", layer, unit]).cumcount()
    row = keys.groupby(["state", "trial", "repeat"], sort=False).ngroup().to_numpy()
    firsts = np.unique(row, return_index=True)[1]

    layers, units = {}, {}
    for name in pd.unique(layer):
        own = layer == name
        if roles.unit:
            column, units[name] = pd.factorize(unit[own])
            gap = _unlisted(table, values[own], len(firsts) * len(units[name]), settings)
            layers[name] = np.full((len(firsts), len(units[name])), gap)
            layers[name][row[own], column] = values[own, 0]
        else:
            units[name] = stacked.units[default_layer]
            layers[name] = np.full((len(firsts), values.shape[1]), np.nan)
            layers[name][row[own]] = values[own]
    trials: Array | None = None if stacked.trials is None else stacked.trials[firsts]
    return replace(
        stacked, states=stacked.states[firsts], layers=layers, units=units, trials=trials
    )


def _unlisted(table: Table, values: Floats, cells: int, settings: TableSettings) -> float:
    """Counting spikes by group leaves out the zeros, which must not pass for missing."""
    counts_from_one = values.min() == 1 and not (values % 1).any()
    if settings.unlisted is None and len(values) < cells and counts_from_one:
        raise SymprobeError(
            f"{table.name} has counts but no zeros, and no row for {cells - len(values):,} "
            "combinations of unit and trial. Say what those are: --table.unlisted zero or missing."
        )
    return 0.0 if settings.unlisted == "zero" else np.nan
