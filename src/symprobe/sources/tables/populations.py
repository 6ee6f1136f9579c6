"""From activity and the table that labels its rows, to a `Population` for each session.

Tables, dicts, xarrays and files of arrays all end here.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from symprobe.settings.data import TableSettings
from symprobe.sources.population import Population
from symprobe.sources.tables.matrices import embedded
from symprobe.sources.tables.roles import REGION, ColumnRoles, is_named
from symprobe.support.arrays import Array, Floats, Ints, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined, distinct_counts, members, repeat_numbers
from symprobe.support.tables import Table

MIN_SESSION_COVERAGE = 0.75


def populations(
    name: str,
    labels: Table,
    roles: ColumnRoles,
    layers: Mapping[str, Array],
    settings: TableSettings,
    *,
    units: Sequence[str] = (),
    times: Floats | None = None,
    notes: Sequence[str] = (),
) -> Iterator[Population]:
    """One for each subject and session.

    Args:
        layers: Each has the rows of `labels`. If those name layers, units or bins, there is one.
        units: The names of its columns, if it is a table's.
        times: Of the bins, where the layers have an axis for those after their rows.
    """
    if roles.subject or roles.session:  # to take rows of Arrow's text, all of it is copied
        coded = {c: labels.cells[c].astype("category") for c in roles.cell if c not in roles.time}
        labels = replace(labels, cells={**labels.cells, **coded})
    state, ids = labels.coded(roles.state)
    if roles.time:
        times = np.unique(labels.numbers(roles.time).round(9))
        times = times if len(times) > 1 else None
    for subject, session, rows in _sessions(labels, roles, state, settings):
        own = labels.take(rows)
        found = Population(
            "/".join(filter(None, (name, subject, session))),
            np.array(ids, object)[state[rows]],
            {layer: values[rows] for layer, values in layers.items()},
            {layer: np.array(units) for layer in layers if units},
            trial_labels(own, roles.trial, state[rows]),
            subject=subject,
            session=session,
            regions=any(is_named(column, REGION) for column in roles.layer),
        )
        if roles.unit or roles.layer or roles.time:
            found = _unstacked(found, own, roles, times, settings)
        found = found if times is None else found.over_time(times)
        found = replace(found, notes=[*notes, *found.dominance_notes()])
        yield embedded(found, settings) if times is None else found


def trial_labels(table: Table, columns: Sequence[str], state: Ints) -> Array | None:
    """The coarsest grouping across which most states recur, and so can be compared.

    Finer groups are told apart by the coarser ones too, as trial numbers may restart in each run.
    """
    for count in range(1, len(columns) + 1):
        trial, names = _joined(table, columns[:count])
        if count == len(columns) or np.median(distinct_counts(trial, combined(state))) > 1:
            return np.asarray(names[trial])
    return None


def _joined(table: Table, columns: Sequence[str]) -> tuple[Ints, Array]:
    """These columns' labels as one name: each row's place among the sorted names, and those."""
    if not columns:
        return np.zeros(len(table), np.int32), np.array([""], object)
    labels = [table.coded_labels(column) for column in columns]
    codes = combined(*(own for own, _ in labels))
    parts = [np.array(texts, object)[own[first_members(codes)]] for own, texts in labels]
    names = np.array(list(map("/".join, zip(*parts, strict=True))), object)
    distinct, place = np.unique(names, return_inverse=True)
    return place.astype(np.int32)[codes], distinct


def _sessions(
    table: Table, roles: ColumnRoles, state: Ints, settings: TableSettings
) -> list[tuple[str, str, Ints | slice]]:
    """Each one's subject, name and rows. A name is empty if the table does not give it."""
    subject, subjects = _joined(table, roles.subject)
    session, sessions = _joined(table, roles.session)
    if len(subjects) == len(sessions) == 1:
        return [(subjects[0], sessions[0], slice(None))]  # which copies nothing
    group = combined(subject, session)
    of_subject = distinct_counts(state, subject)[subject[first_members(group)]]
    coverage = np.median(distinct_counts(state, group) / of_subject)
    if coverage < MIN_SESSION_COVERAGE and not settings.session:
        columns, trials = " ".join(roles.session), " ".join([*roles.session, *roles.trial])
        raise SymprobeError(
            f"In {table.name}, each {listing(roles.session)} covers only some of the states. Pass "
            f"--table.trial {trials} if all have the same units, or --table.session {columns} to "
            "analyse each by itself."
        )
    return sorted((subjects[subject[r[0]]], sessions[session[r[0]]], r) for r in members(group))


def _unstacked(
    stacked: Population,
    table: Table,
    roles: ColumnRoles,
    times: Floats | None,
    settings: TableSettings,
) -> Population:
    """From rows that each hold one unit, layer or bin, to rows that hold them all."""
    ((default, values),) = stacked.layers.items()
    layer, layer_names = _joined(table, roles.layer)
    unit, unit_names = _joined(table, roles.unit)
    bins: Ints = np.zeros(len(table), np.int8)
    count = 1 if times is None else len(times)
    if times is not None:
        bins = np.searchsorted(times, table.numbers(roles.time)[:, 0].round(9))
    visit = table.groups(roles.state, *roles.trial)
    row = pd.factorize(combined(visit, repeat_numbers(combined(visit, layer, unit, bins))))[0]
    firsts = first_members(row)

    layers, units = {}, {}
    for own in sorted(members(layer), key=lambda own: own[0]):
        name = layer_names[layer[own[0]]] or default
        column, listed = pd.factorize(unit[own])
        units[name] = unit_names[listed] if roles.unit else stacked.units[default]
        shape = len(firsts), count, len(listed), values.shape[1]  # one of the last two is 1
        gap = _unlisted(table, values[own], np.prod(shape), settings) if roles.unit else np.nan
        whole = np.full(shape, gap)
        whole[row[own], bins[own], column] = values[own]
        layers[name] = whole.reshape((len(firsts), -1) if times is None else (*shape[:2], -1))
    trials = None if stacked.trials is None else stacked.trials[firsts]
    return replace(
        stacked, states=stacked.states[firsts], layers=layers, units=units, trials=trials
    )


def _unlisted(table: Table, values: Floats, cells: np.integer, settings: TableSettings) -> float:
    """Counting spikes by group leaves out the zeros, which must not pass for missing."""
    counts_from_one = values.min() == 1 and not (values % 1).any()
    if settings.unlisted is None and len(values) < cells and counts_from_one:
        raise SymprobeError(
            f"{table.name} has counts but no zeros, and no row for {cells - len(values):,} "
            "combinations of unit and trial. Say what those are: --table.unlisted zero or missing."
        )
    return 0.0 if settings.unlisted == "zero" else np.nan
