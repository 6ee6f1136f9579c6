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
from symprobe.sources.tables.columns import unit_columns
from symprobe.sources.tables.frames import ACTIVITY, read_frame, table_populations
from symprobe.sources.tables.matrices import embedded
from symprobe.sources.tables.roles import (
    LAYER,
    TIME_BIN,
    assign_roles,
    groups_rows,
    is_metadata,
    is_named,
    matching_columns,
    sittings,
    trial_labels,
)
from symprobe.support.arrays import Array, Floats, as_array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name, read_table
from symprobe.support.tables.ids import (
    Labelled,
    as_frame,
    as_ids,
    check_position,
    in_order,
    labelled,
)
from symprobe.tasks.domain import Domain
from symprobe.tasks.finite.domain import FiniteDomain
from symprobe.tasks.finite.episodes import ADDED_STATE


def read_representation(
    found: Representation, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    return [Source([replace(found, source=name)], domain.space, has_units=found.step is None)]


def read_array(array: Any, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    axes = [*getattr(array, "dims", ()), *getattr(array, "coords", ())]
    bins = [axis for axis in getattr(array, "dims", ()) if _names_bins(axis, settings.table)]
    is_layered = any(is_named(column_name(axis), LAYER) for axis in axes)
    if bins and array.ndim > 2 and not is_layered:  # as a table, it could be far too large
        found = _matched({name: array.transpose(..., bins[0])}, name, domain, settings.table)
        found[name] = np.moveaxis(found[name], -1, 1)
        populations = _populations(found, name, settings.table, [], _times(array[bins[0]], name))
        return [population_source(list(populations), name, domain.space, settings)]
    if is_layered or any(_names_bins(axis, settings.table) for axis in axes):
        return read_frame(array.to_dataframe(ACTIVITY).reset_index(), name, domain, settings)
    return read_mapping({name: array}, name, domain, settings)


def read_mapping(
    mapping: Mapping[Any, Any], name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    """Layers by name. If nothing names their rows, those follow the task's order of states."""
    mapping, times = _with_bins_second(mapping, name, settings.table)
    arrays = _matched(mapping, name, domain, settings.table)
    populations = list(_populations(arrays, name, settings.table, [], times))
    return [population_source(populations, name, domain.space, settings)]


def _names_bins(key: object, settings: TableSettings) -> bool:
    header = column_name(str(key))
    return header in map(column_name, settings.time) or is_named(header, TIME_BIN)


def _times(values: Any, name: str) -> Floats:
    times = as_array(values).ravel()
    if times.dtype.kind not in "iufm":
        raise SymprobeError(f"In {name}, the times of the bins must be numbers.")
    return (times / np.timedelta64(1, "s") if times.dtype.kind == "m" else times * 1.0).round(9)


def _with_bins_second(
    entries: Mapping[Any, Any], name: str, settings: TableSettings
) -> tuple[Mapping[Any, Any], Floats | None]:
    """Where an entry such as `time` fits an axis of the layers: the others, and those times."""
    cubes = {key: own.shape for key, own in entries.items() if getattr(own, "ndim", 0) > 2}
    for key in (key for key in entries if _names_bins(key, settings) and key not in cubes):
        count = np.size(entries[key])
        fitting = [shape[1:].count(count) for shape in cubes.values()]
        is_clock = not settings.time and any(shape[0] == count for shape in cubes.values())
        if count < 2 or not any(fitting) or (is_clock and set(fitting) != {1}):
            continue
        if set(fitting) != {1} or is_clock:
            raise SymprobeError(
                f"In {name}, {key!r} must fit just one axis of each layer, but its {count} times "
                f"meet the shapes {listing(map(str, cubes.values()))}. Pass an xarray, whose axes "
                "have names, or a table."
            )
        turned = {k: np.moveaxis(as_array(entries[k]), cubes[k].index(count, 1), 1) for k in cubes}
        return {k: own for k, own in entries.items() if k != key} | turned, _times(
            entries[key], name
        )
    return entries, None


def _matched(
    mapping: Mapping[Any, Any], name: str, domain: Domain, settings: TableSettings
) -> dict[str, Array]:
    """The labels and the layers, all with their rows in one order."""
    space = domain.space
    state, known = column_name(settings.state), {*space.states, *space.listed}

    def is_label(header: str) -> bool:
        return header not in known and groups_rows(header, settings)

    keys = set(as_ids(list(mapping)))
    # Layers may be numbered as states are, but are then no vectors.
    are_rows = known >= keys and (
        not "".join(keys).isdecimal() or all(np.ndim(own) == 1 for own in mapping.values())
    )
    if are_rows and len(keys) > len(space.states) / 2:
        mapping = {name: mapping}  # a row for each state, and no layers
    given = {str(key): own for key, own in mapping.items() if _is_label(str(key), own, settings)}
    labels = {column_name(key): as_ids(own) for key, own in given.items()}
    index = next((own.index for own in given.values() if isinstance(own, pd.Series)), None)
    found = {}
    entries = {str(key): as_frame(own) for key, own in mapping.items() if str(key) not in given}
    for key, entry in entries.items():
        if isinstance(entry, pd.DataFrame):
            entry = _layer_frame(entry, index, f"{key!r} of {name}", settings)
        found[key] = labelled(entry, state, known, is_label)
        if state in labels and state in found[key].labels:
            _check_index(entry, found[key], labels[state], state, key)
    some_have_ids = state not in labels and any(state in own.labels for own in found.values())
    arrays = {}
    for key, own in found.items():
        if some_have_ids and state not in own.labels:
            raise SymprobeError(f"In {name}, the other layers name their rows. Name {key!r}'s too.")
        carried = {column_name(label): ids for label, ids in own.labels.items()}
        arrays[key] = in_order(Labelled(own.values, carried), labels, f"{key!r} of {name}")
        for label in [label for label in carried if label not in labels]:
            labels[label] = in_order(Labelled(carried[label], carried), labels, name)
    if arrays and state not in labels:
        count = len(np.atleast_1d(next(iter(arrays.values()))))
        states = _implied_states(count, name, space)
        for key, own in found.items():
            column = {key: as_ids(own.values)} if _is_column(own.values) else {}
            check_position({**own.others, **column}, states, name)
        if isinstance(domain, FiniteDomain):
            domain.task.check_order(["states"], name)
        labels[state] = np.array(states)
    return labels | arrays


def _is_label(key: str, entry: Any, settings: TableSettings) -> bool:
    named = column_name(key) == column_name(settings.state) or groups_rows(key, settings)
    return named and _is_column(as_array(entry))


def _layer_frame(
    frame: pd.DataFrame, index: pd.Index | None, name: str, settings: TableSettings
) -> pd.DataFrame:
    """A table's labels and units; or else its rows as in `index`, if it shares that one."""
    state = column_name(settings.state)
    if state in map(column_name, frame.columns):
        table = read_table(frame, [state], name=name)
        roles = assign_roles(name, table.columns, settings)
        units = unit_columns(table, roles, settings)[0]
        kept = [state, *roles.trial, *roles.subject, *roles.session, *units]
        return pd.DataFrame({column: table.cells[column] for column in kept})
    if index is None or index.names != frame.index.names or len(index) != len(frame):
        return frame
    if not index.equals(frame.index) and index.is_unique and index.isin(frame.index).all():
        frame = frame.loc[index]
    return frame.reset_index(drop=True) if index.equals(frame.index) else frame


def _check_index(entry: Any, found: Labelled, ids: Array, state: str, key: str) -> None:
    """Beside given ids, an index may as well be left over from a larger table."""
    carried = found.labels[state]
    if not set(ids) & set(carried):
        del found.labels[state]
    elif (
        isinstance(entry, pd.DataFrame | pd.Series)
        and entry.index.name is None
        and entry.index.dtype.kind != "O"
        and as_ids(entry.index).tolist() == carried.tolist() != ids.tolist()
    ):
        raise SymprobeError(
            f"The index of {key!r} could hold the states, in another order than {state!r}. If so, "
            f"pass it with .rename_axis({state!r}), and else with .to_numpy()."
        )


def read_file(path: Path, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    """A file may hold other variables too, its layers transposed, or the columns of a table."""
    from symprobe.sources.tables.array_files import read_array_file  # slow to import

    stored, times = _with_bins_second(read_array_file(path), name, settings.table)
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
        populations = list(_populations(arrays, name, settings.table, notes * bool(others), times))
    return [population_source(populations, name, domain.space, settings)]


def _populations(
    arrays: Mapping[str, Array],
    name: str,
    settings: TableSettings,
    notes: list[str],
    times: Floats | None,
) -> Iterator[Population]:
    state = _state_key(arrays, settings)
    headers = {key: column_name(key) for key in arrays}
    known = list(headers.values())
    ignored = matching_columns(name, known, settings.ignore, "ignore")
    chosen = matching_columns(name, known, settings.units, "units")
    columns = {key: values for key, values in arrays.items() if _is_column(values)}
    roles = assign_roles(
        name, [headers[key] for key in columns], replace(settings, units=(), time=())
    )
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
    if times is not None and (flat := [key for key, own in layers.items() if own.ndim < 3]):
        raise SymprobeError(
            f"In {name}, {listing(flat)} has no axis for time. Leave it out with --table.ignore."
        )
    table = _table(labels, name, state)
    for sitting in sittings(table, roles, name):
        own = table.take(sitting.rows)
        rows = slice(None) if len(own) == len(table) else sitting.rows
        states = np.array(own.text(roles.state), object)
        trials = trial_labels(own, roles.trial, states)
        population = Population(
            sitting.name,
            states,
            {key: values[rows] for key, values in layers.items()},
            trials=None if trials is None else trials.spelled(),
            subject=sitting.subject,
            session=sitting.session,
            notes=notes,
        )
        yield embedded(population, settings) if times is None else population.over_time(times)


def _state_key(arrays: Mapping[str, Array], settings: TableSettings) -> str | None:
    return next((key for key in arrays if column_name(key) == column_name(settings.state)), None)


def _is_column(values: Array) -> bool:
    return values.ndim > 0 and values.size == len(values)


def _describes_rows(header: str, values: Array) -> bool:
    return _is_column(values) and (is_metadata(header) or values.dtype.kind in "OUS")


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
