"""Activations that are already numbers: tables, `.npz` files and arrays."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.analysis.space import StateSpace
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.source import Source, stem
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import ROW_INDEX, read_table
from symprobe.support.types import Array, Floats
from symprobe.tasks.domain import Domain

NEVER_UNITS = ("state", "trial", "time", "subject", "x", "y")
LIKE_METADATA = re.compile(
    r"(timestamp|time_?step|step|frame|episode|session|run|seed|action|reward|label|id)(_?id|s)?"
)
GROUPING = re.compile(r"(trial|run|block|episode)s?_?(id|num|number|no|index|idx)?")
DOMINANT_SHARE = 0.5
MAX_NPZ_BYTES = 4 * 10**9


def read_representation(
    found: Representation, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    return [Source([replace(found, source=name)], domain.space)]


def read_array(array: Array, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    return read_mapping({name: array}, name, domain, settings)


def read_table_file(
    source: Path | pd.DataFrame, name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    table = read_table(source, ["state"])
    groups = list(filter(GROUPING.fullmatch, table.columns))
    units = [
        c for c in table.columns if c not in (*NEVER_UNITS, *groups) and not ROW_INDEX.fullmatch(c)
    ]
    if not units:
        raise SymprobeError(f"{table.name} has no units: its columns are {listing(table.columns)}.")
    if suspects := list(filter(LIKE_METADATA.fullmatch, units)):
        raise SymprobeError(
            f"In {table.name}, {listing(suspects)} would count as units, and could decide the "
            "verdict. Remove such columns, or rename them if they really are units."
        )
    if "subject" in table.columns and np.isnan(table.numbers(units, allow_missing=True)).any():
        raise SymprobeError(
            f"{table.name} has empty cells. If its subjects have different units, give each a file "
            "of its own and pass --replicates."
        )
    activations = table.numbers(units)
    counts = _row_counters(activations)
    notes = [
        f"The column {unit!r} of {name} only counts the rows, and was not used as a unit."
        for unit, counter in zip(units, counts, strict=True)
        if counter
    ]
    variances = activations.var(axis=0) * ~counts
    if len(units) > 4 and variances.max() > DOMINANT_SHARE * variances.sum():
        notes.append(
            f"The column {units[variances.argmax()]!r} holds "
            f"{variances.max() / variances.sum():.0%} of the variance of {name}. Check "
            "that it is a unit, on the others' scale."
        )
    labels: dict[str, list[str]] = {
        key: table.text(key) for key in ("state", "subject") if key in table.columns
    }
    if groups:
        labels["trial"] = min(map(table.text, groups), key=lambda ids: len(set(ids)))
    layer = stem(source) if isinstance(source, Path) else name
    replicates = _by_subject(name, {layer: activations[:, ~counts]}, labels, notes)
    return [Source(replicates, domain.space)]


def read_npz(path: Path, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    if path.suffix.lower() == ".npy":
        raise SymprobeError(
            f"{path} cannot hold state ids. Use np.savez(file, state=ids, layer=array)."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_NPZ_BYTES:
            raise SymprobeError(f"it unpacks to {size / 1e9:.1f} GB, over the limit of 4 GB")
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise SymprobeError(
            f"Could not read {path}: {error}. It must hold plain arrays, with ids saved as "
            "np.array(ids, dtype=str): pickled objects are never loaded."
        ) from error
    if not any(key.lower() == "state" for key in arrays):
        raise SymprobeError(f"{path} needs an array named 'state'. It has {listing(arrays)}.")
    return read_mapping(arrays, name, domain, settings)


def read_mapping(
    arrays: Mapping[str, Any], name: str, domain: Domain, settings: ProbeSettings
) -> list[Source]:
    """Layers by name. Without a `state` entry, rows follow the task's own order of states."""
    arrays = {str(key): values for key, values in arrays.items()}
    layers = {
        key: values
        for key, values in arrays.items()
        if key.lower() not in NEVER_UNITS or (np.ndim(values) > 1 and np.shape(values)[1] > 1)
    }
    labels = {
        key.lower(): _ids(values)
        for key, values in arrays.items()
        if key.lower() in ("state", "trial", "subject")
    }
    if not layers:
        raise SymprobeError(f"{name} holds no layers, only {listing(arrays)}.")
    if "state" not in labels:
        labels["state"] = _implied_states(len(next(iter(layers.values()))), name, domain.space)
    for key, values in labels.items():
        if len(values) != len(labels["state"]):
            raise SymprobeError(f"In {name}, {key!r} and 'state' differ in length.")
    return [Source(_by_subject(name, layers, labels, []), domain.space)]


def _implied_states(rows: int, name: str, space: StateSpace) -> list[str]:
    orders = [space.states, space.listed] if space.listed else [space.states]
    for states in orders:
        if len(states) == rows:
            return list(states)
    expected = " or ".join(str(len(states)) for states in orders)
    raise SymprobeError(
        f"{name} has {rows} rows, not one for each of {expected} states. "
        "Name its rows: probe({'state': ids, 'layer': array}, ...)."
    )


def _by_subject(
    name: str, layers: Mapping[str, Any], labels: Mapping[str, Sequence[str]], notes: list[str]
) -> list[Representation]:
    """Each subject is a replicate: its units are its own, even where the columns are shared."""
    whole = Representation(labels["state"], layers, name, trials=labels.get("trial"), notes=notes)
    if "subject" not in labels:
        return [whole]
    subjects = np.array(labels["subject"])
    return [
        replace(whole.take(np.flatnonzero(subjects == subject)), replicate=subject)
        for subject in sorted(set(labels["subject"]))
    ]


def _row_counters(activations: Floats) -> Array:
    """Columns that hold 0, 1, 2, … or 1, 2, 3, … in any order: a row index under another name."""
    ordered = np.sort(activations, axis=0)
    counting = (np.diff(ordered, axis=0) == 1).all(axis=0) & np.isin(ordered[0], (0, 1))
    return np.asarray(counting & (len(activations) >= 10) & (activations.shape[1] > 1))


def _ids(values: Any) -> list[str]:
    ids = np.asarray(values).ravel()
    if ids.dtype.kind == "f" and not (ids % 1).any():
        ids = ids.astype(np.int64)
    return [str(state) for state in ids.astype(str)]
