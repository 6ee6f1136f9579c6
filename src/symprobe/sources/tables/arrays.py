"""Activations as arrays, with one for each layer beside those that label the rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.data import TableSettings
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.cells import population_source
from symprobe.sources.population import Population
from symprobe.sources.source import Source, stem
from symprobe.sources.tables.frames import table_populations
from symprobe.sources.tables.roles import assign_roles, is_metadata, matching_columns
from symprobe.sources.tables.rows import sittings, trial_labels
from symprobe.support.arrays import as_array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name, read_table
from symprobe.support.types import Array
from symprobe.tasks.domain import Domain
from symprobe.tasks.finite.episodes import ADDED_STATE


def read_representation(
    found: Representation, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    return [Source([replace(found, source=name)], domain.space)]


def read_array(array: Array, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    return read_mapping({name: array}, name, domain, settings)


def read_mapping(
    mapping: Mapping[Any, Any], name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    """Layers by name. Without a `state` entry, rows follow the task's own order of states."""
    arrays = {str(key): as_array(values) for key, values in mapping.items()}
    if arrays and _state_key(arrays, settings.table) is None:
        rows = len(np.atleast_1d(next(iter(arrays.values()))))
        arrays[settings.table.state] = np.array(_implied_states(rows, name, domain.space))
    populations = list(_populations(arrays, name, settings.table, []))
    return [population_source(populations, name, domain.space, settings)]


def read_file(path: Path, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    """A file may hold other variables too, its layers transposed, or the columns of a table."""
    from symprobe.sources.tables.array_files import read_array_file  # slow to import

    stored = read_array_file(path)
    if (state := _state_key(stored, settings.table)) is None:
        raise SymprobeError(
            f"{path} needs an array named {settings.table.state!r}, or another given with "
            f"--table.state. It has {listing(stored, 12) or 'none'}."
        )
    rows, arrays = stored[state].size, {}
    for key, values in stored.items():
        if values.shape[:1] == (rows,):
            arrays[key] = values
        elif values.ndim == 2 and values.shape[1] == rows:
            arrays[key] = values.T
    others = [key for key, values in stored.items() if key not in arrays and values.size > 1]
    notes = [
        f"In {name}, {listing(others)} lack a row for each of {rows} states, and are left out."
    ]
    if sum(map(_is_column, arrays.values())) == len(arrays) > 2:
        table = _table(arrays, str(path), state)
        populations = list(table_populations(table, name, stem(path), settings.table))
    elif others and len(arrays) == 1:
        shapes = ", ".join(f"{key!r} {stored[key].shape}" for key in others[:6])
        raise SymprobeError(f"No array in {path} has a row for each of {rows} states: {shapes}.")
    else:
        populations = list(_populations(arrays, name, settings.table, notes if others else []))
    return [population_source(populations, name, domain.space, settings)]


def _populations(
    arrays: Mapping[str, Array], name: str, settings: TableSettings, notes: list[str]
) -> Iterator[Population]:
    state = _state_key(arrays, settings)
    headers = {key: column_name(key) for key in arrays}
    known = list(headers.values())
    ignored = matching_columns(name, known, settings.ignore, "ignore")
    chosen = matching_columns(name, known, settings.units, "units")
    columns = {key: values for key, values in arrays.items() if _is_column(values)}
    roles = assign_roles(name, [headers[key] for key in columns], replace(settings, units=()))
    labelling = {roles.state, *roles.trial, *roles.subject, *roles.session}
    labels = {key: values for key, values in columns.items() if headers[key] in labelling}
    layers = {
        key: values
        for key, values in arrays.items()
        if key not in labels
        and headers[key] not in ignored
        and (headers[key] in chosen if chosen else not _describes_rows(headers[key], values))
    }
    if state is None or not layers:
        raise SymprobeError(f"{name} holds no layers, only {listing(arrays) or 'nothing'}.")
    if state not in labels:
        raise SymprobeError(f"In {name}, {state!r} must be one id for each row.")
    if roles.unit or roles.layer:
        raise SymprobeError(
            f"In {name}, {listing([*roles.unit, *roles.layer])} gives each row a unit or layer. "
            "Pass it as a DataFrame, or leave that out with --table.ignore."
        )
    for key, values in (labels | layers).items():
        if values.shape[:1] != arrays[state].shape[:1]:
            raise SymprobeError(
                f"In {name}, {key!r} has shape {values.shape}, but needs one row for each of "
                f"{len(arrays[state])} states."
            )
    table = _table(labels, name, state)
    for sitting in sittings(table, roles, name):
        own = table.take(sitting.rows)
        rows = slice(None) if len(own) == len(table) else sitting.rows
        states = np.array(own.text(roles.state), object)
        trials = trial_labels(own, roles.trial, states)
        yield Population(
            sitting.name,
            states,
            {key: values[rows] for key, values in layers.items()},
            trials=None if trials is None else trials.spelled(),
            subject=sitting.subject,
            session=sitting.session,
            notes=notes,
        )


def _state_key(arrays: Mapping[str, Array], settings: TableSettings) -> str | None:
    return next((key for key in arrays if column_name(key) == column_name(settings.state)), None)


def _is_column(values: Array) -> bool:
    return values.ndim > 0 and values.size == len(values)


def _describes_rows(header: str, values: Array) -> bool:
    return _is_column(values) and (is_metadata(header) or values.dtype.kind in "US")


def _table(columns: Mapping[str, Array], name: str, state: str) -> Table:
    """MATLAB and torch keep ids as floats, so whole numbers lose their decimals."""
    cells = {}
    for key, values in columns.items():
        is_whole = values.dtype.kind == "f" and (np.abs(values) < 2**53).all()
        if is_whole and not (values % 1).any():
            values = values.astype(np.int64)
        cells[key] = values.astype(str).ravel() if values.dtype.kind == "S" else values.ravel()
    table = read_table(pd.DataFrame(cells), [column_name(state)], name=name)
    if len(table) < len(cells[state]):
        raise SymprobeError(f"In {name}, {state!r} is empty in some rows.")
    return table


def _implied_states(rows: int, name: str, space: StateSpace) -> list[str]:
    """Those analysed, or all that a task lists, with or without the terminal state that it adds."""
    orders = [space.states, space.listed] if space.listed else [space.states]
    if space.listed and space.listed[-1] == ADDED_STATE:
        orders.append(space.listed[:-1])
    for states in orders:
        if len(states) == rows:
            return list(states)
    expected = " or ".join(str(len(states)) for states in orders)
    raise SymprobeError(
        f"{name} has {rows} rows, not one for each of {expected} states. "
        "Name its rows: probe({'state': ids, 'layer': array}, ...)."
    )
