"""Activations as arrays, with one for each layer beside those that label the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.settings.data import TableSettings
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.cells import population_source
from symprobe.sources.source import Source, stem
from symprobe.sources.tables.array_files import read_array_file
from symprobe.sources.tables.columns import unit_columns
from symprobe.sources.tables.frames import ACTIVITY, read_frame, table_populations
from symprobe.sources.tables.populations import populations
from symprobe.sources.tables.roles import (
    LAYER,
    TIME_BIN,
    assign_roles,
    groups_rows,
    is_metadata,
    is_named,
    named_by,
)
from symprobe.support.arrays import Array, Floats, as_array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name, read_table
from symprobe.support.tables.ids import as_frame, as_ids, check_position, in_order, labelled
from symprobe.tasks.domain import Domain
from symprobe.tasks.finite.domain import FiniteDomain
from symprobe.tasks.finite.task import ADDED_STATE


def read_representation(
    found: Representation, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    return [Source([replace(found, source=name)], domain.space, has_units=found.step is None)]


def read_array(array: Any, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    """An xarray's axes may be those of layers or of bins."""
    axes = [*getattr(array, "dims", ()), *getattr(array, "coords", ())]
    bins = [axis for axis in axes if _names_bins(axis, settings.table)]
    is_layered = any(is_named(column_name(axis), LAYER) for axis in axes)
    if bins and bins[0] in array.dims and array.ndim > 2 and not is_layered:
        # As a table, it could be far too large.
        arrays = _matched({name: array.transpose(..., bins[0])}, name, domain, settings.table)
        arrays[name] = np.moveaxis(arrays[name], -1, 1)
        return _read(arrays, name, domain, settings, _times(array[bins[0]], name))
    if bins or is_layered:
        return read_frame(array.to_dataframe(ACTIVITY).reset_index(), name, domain, settings)
    return read_mapping({name: array}, name, domain, settings)


def read_mapping(
    mapping: Mapping[Any, Any], name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    """Layers by name. If nothing names their rows, those follow the task's order of states."""
    mapping, times = _with_bins_second(mapping, name, settings.table)
    return _read(_matched(mapping, name, domain, settings.table), name, domain, settings, times)


def read_file(path: Path, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    """A file may hold other variables too, its layers transposed, or the columns of a table."""
    stored, times = _with_bins_second(read_array_file(path), name, settings.table)
    state = column_name(settings.table.state)
    if not (rows := next((own.size for k, own in stored.items() if column_name(k) == state), 0)):
        raise SymprobeError(
            f"{path} needs an array named {settings.table.state!r}, or another given with "
            f"--table.state. It has {listing(stored, 12) or 'none'}."
        )
    arrays = {
        key: own if len(own) == rows else own.T
        for key, own in stored.items()
        if rows in own.shape[: 2 if own.ndim == 2 else 1]
    }
    if sum(map(_is_column, arrays.values())) == len(arrays) > 2:
        found = table_populations(
            _table(arrays, str(path), state), name, stem(path), settings.table
        )
        return [population_source(found, name, domain.space, settings)]
    others = [
        f"{key!r} {own.shape}" for key, own in stored.items() if key not in arrays and own.size > 1
    ]
    shapes = ", ".join(others[:6])
    if others and len(arrays) == 1:
        raise SymprobeError(f"No array in {path} has a row for each of {rows} states: {shapes}.")
    note = (
        f"In {name}, {shapes} are left out. To probe one, give it a row for each of {rows} states."
    )
    return _read(arrays, name, domain, settings, times, [note] * bool(others))


def _read(
    arrays: Mapping[str, Array],
    name: str,
    domain: Domain,
    options: ProbeSettings,
    times: Floats | None,
    notes: Sequence[str] = (),
) -> list[Source]:
    """Of arrays whose rows are in one order, some are the labels and the others the layers."""
    settings, headers = options.table, {key: column_name(key) for key in arrays}
    ignored, chosen = (
        named_by(o, settings, [*headers.values()], name) for o in ("ignore", "units")
    )
    columns = {key: headers[key] for key, own in arrays.items() if _is_column(own)}
    roles = assign_roles(name, list(columns.values()), replace(settings, units=(), time=()))
    labels = {key: arrays[key] for key, header in columns.items() if header in roles.visit}
    asides = [k for k, own in columns.items() if is_metadata(own) or arrays[k].dtype.kind in "OUS"]
    layers = {
        key: values
        for key, values in arrays.items()
        if key not in labels
        and headers[key] not in ignored
        and (headers[key] in chosen if chosen else key not in asides)
    }
    if not layers:
        raise SymprobeError(f"{name} holds no layers, only {listing(arrays) or 'nothing'}.")
    if not (rows := next((len(own) for k, own in labels.items() if headers[k] == roles.state), 0)):
        raise SymprobeError(f"In {name}, {roles.state!r} must be one id for each row.")
    if roles.unit or roles.layer:
        raise SymprobeError(
            f"In {name}, {listing([*roles.unit, *roles.layer])} gives each row a unit or layer. "
            "Pass it as a DataFrame, or leave that out with --table.ignore."
        )
    for key, values in (labels | layers).items():
        if values.shape[:1] != (rows,):
            raise SymprobeError(
                f"In {name}, {key!r} has shape {values.shape}, but needs one row for each of "
                f"{rows} states."
            )
    if times is not None and (flat := [key for key, own in layers.items() if own.ndim < 3]):
        raise SymprobeError(
            f"In {name}, {listing(flat)} has no axis for time. Leave it out with --table.ignore."
        )
    table = _table(labels, name, roles.state)
    found = list(populations(name, table, roles, layers, settings, times=times, notes=notes))
    return [population_source(found, name, domain.space, options)]


def _is_column(values: Array) -> bool:
    return values.ndim > 0 and values.size == len(values)


def _table(columns: Mapping[str, Array], name: str, state: str) -> Table:
    """MATLAB and torch keep ids as floats, so whole numbers lose their decimals."""
    cells = {}
    for key, values in columns.items():
        if values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and not (values % 1).any():
            values = values.astype(np.int64)
        cells[key] = values.astype(str).ravel() if values.dtype.kind == "S" else values.ravel()
    table = read_table(frame := pd.DataFrame(cells), [state], name=name)
    if len(table) < len(frame):
        raise SymprobeError(f"In {name}, {state!r} is empty in some rows.")
    return table


def _names_bins(key: object, settings: TableSettings) -> bool:
    header = column_name(key)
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
                f"meet the shapes {listing(cubes.values())}. Pass an xarray, whose axes have "
                "names, or a table."
            )
        turned = {k: np.moveaxis(as_array(entries[k]), cubes[k].index(count, 1), 1) for k in cubes}
        others = {k: own for k, own in entries.items() if k != key}
        return others | turned, _times(entries[key], name)
    return entries, None


def _matched(
    mapping: Mapping[Any, Any], name: str, domain: Domain, settings: TableSettings
) -> dict[str, Array]:
    """The labels and the layers, all with their rows in one order."""
    state, known = column_name(settings.state), {*domain.space.states, *domain.space.listed}
    keys = set(as_ids(list(mapping)))
    # Layers may be numbered as states are, but are then no vectors.
    are_rows = known >= keys and (
        not "".join(keys).isdecimal() or all(np.ndim(own) == 1 for own in mapping.values())
    )
    if are_rows and len(keys) > len(domain.space.states) / 2:
        mapping = {name: mapping}  # a row for each state, and no layers
    entries = {str(key): as_frame(own) for key, own in mapping.items()}
    named = [key for key in entries if column_name(key) == state or groups_rows(key, settings)]
    given = {key: entries.pop(key) for key in named if _is_column(as_array(entries[key]))}
    labels = {column_name(key): as_ids(own) for key, own in given.items()}
    index = next((own.index for own in given.values() if isinstance(own, pd.Series)), None)
    found = {}
    for key, entry in entries.items():
        if isinstance(entry, pd.DataFrame):
            entry = _layer_frame(entry, index, f"{key!r} of {name}", settings)
        own = labelled(entry, state, known, lambda c: c not in known and groups_rows(c, settings))
        found[key] = own._replace(labels={column_name(c): ids for c, ids in own.labels.items()})
        if state in labels and state in own.labels:
            if set(labels[state]).isdisjoint(own.labels[state]):  # left over from a larger table
                del found[key].labels[state]
            elif isinstance(entry, pd.DataFrame | pd.Series):
                _check_index(entry.index, own.labels[state], labels[state], state, key)
    unnamed = [key for key, own in found.items() if state not in own.labels]
    if state not in labels and 0 < len(unnamed) < len(found):
        raise SymprobeError(
            f"In {name}, the other layers name their rows. Name {unnamed[0]!r}'s too."
        )
    arrays = {}
    for key, own in found.items():
        arrays[key] = in_order(own, labels, f"{key!r} of {name}")
        for label in [label for label in own.labels if label not in labels]:
            labels[label] = in_order(own._replace(values=own.labels[label]), labels, name)
    if arrays and state not in labels:
        states = _implied_states(len(np.atleast_1d(next(iter(arrays.values())))), name, domain)
        for key, own in found.items():
            column = {key: as_ids(own.values)} if _is_column(own.values) else {}
            check_position({**own.others, **column}, states, name)
        labels[state] = np.array(states)
    return labels | arrays


def _layer_frame(
    frame: pd.DataFrame, index: pd.Index | None, name: str, settings: TableSettings
) -> pd.DataFrame:
    """A table's labels and units; or else its rows as in `index`, if it shares that one."""
    if (state := column_name(settings.state)) in map(column_name, frame.columns):
        table = read_table(frame, [state], name=name)
        roles = assign_roles(name, table.columns, settings)
        kept = [*roles.visit, *unit_columns(table, roles, settings)[0]]
        return pd.DataFrame({column: table.cells[column] for column in kept})
    if index is None or index.names != frame.index.names or len(index) != len(frame):
        return frame
    if not index.equals(frame.index) and index.is_unique and index.isin(frame.index).all():
        frame = frame.loc[index]
    return frame.reset_index(drop=True) if index.equals(frame.index) else frame


def _check_index(index: pd.Index, carried: Array, ids: Array, state: str, key: str) -> None:
    """Beside given `ids`, an index of bare numbers may as well be that of shuffled rows."""
    is_bare = index.name is None and index.dtype.kind != "O"
    if is_bare and as_ids(index).tolist() == carried.tolist() != ids.tolist():
        raise SymprobeError(
            f"The index of {key!r} could hold the states, in another order than {state!r}. If so, "
            f"pass it with .rename_axis({state!r}), and else with .to_numpy()."
        )


def _implied_states(rows: int, name: str, domain: Domain) -> list[str]:
    """Those analysed, or all that a task lists, with or without the terminal state that it adds."""
    space = domain.space
    orders = [space.states, space.listed] if space.listed else [space.states]
    if space.listed and space.listed[-1] == ADDED_STATE:
        orders.append(space.listed[:-1])
    if not (fitting := [states for states in orders if len(states) == rows]):
        expected = " or ".join(str(len(states)) for states in orders)
        raise SymprobeError(
            f"{name} has {rows} rows, not one for each of {expected} states. "
            "Name its rows: probe({'state': ids, 'layer': array}, ...)."
        )
    if isinstance(domain, FiniteDomain):
        domain.task.check_order(["states"], name)
    return list(fitting[0])
