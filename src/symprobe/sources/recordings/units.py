"""Which units are used, and in which brain region each lies."""

import operator
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from symprobe.settings.recording import RecordingSettings
from symprobe.sources.recordings.data import TAGS, Recording
from symprobe.sources.recordings.nwb import LOCATION
from symprobe.sources.tables.roles import REGION, is_named
from symprobe.support.arrays import Array, Bools
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name
from symprobe.support.tables.cells import spelling

ONE_LAYER = "neurons"
NO_REGION = ("", "unknown", "none", "?")
CONDITION = re.compile(r"([^<>=!]+)(<=|>=|!=|==|=|<|>)(.+)")
TRUTHS = {"true": "1", "false": "0"}
# How suite2p and its converters mark an ROI as no cell, and Phy a cluster as no neuron.
REJECTED = {"iscell": "0", "is_cell": "0", "accepted": "0", "rejected": "1"}
REJECTED |= dict.fromkeys(("group", "quality", "kslabel", "cluster_group", "label"), "noise")
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def chosen_units(recording: Recording, settings: RecordingSettings) -> tuple[Recording, Array]:
    """With only the units that meet every condition; and the layer of each, (units,)."""
    names = np.array(recording.units, object)
    if recording.unit_table is None:
        if settings.where or settings.region not in (None, "none"):
            raise SymprobeError("The recording has no table of units, such as a units.csv.")
        return recording, np.full(len(names), ONE_LAYER, object)
    table = _in_order(recording.unit_table, recording.units)
    kept, notes = np.ones(len(names), bool), []
    asked = {column_name(re.split("[<>=!]", condition)[0]) for condition in settings.where}
    for column, verdict in REJECTED.items():
        if column in table.columns and column not in asked:
            if (rejected := kept & _holds(table, column, [verdict])).any():
                notes.append(
                    f"Left out as their {column} is {verdict}: {listing(names[rejected])}. "
                    "A --recording.where on that column would decide instead."
                )
            kept &= ~rejected
    if not kept.any():
        raise SymprobeError(f"No unit is left. {' '.join(notes)}")
    for condition in settings.where:
        kept &= _meets(table, condition)
        if not kept.any():
            raise SymprobeError(f"No unit is left that has {' and '.join(settings.where)}.")
    layers = _layers(table.take(np.flatnonzero(kept)), settings.region)
    if kept.all():
        return recording, layers
    observed = {
        unit: recording.observed[unit] for unit in names[kept] if unit in recording.observed
    }
    spikes = recording.spikes and {unit: recording.spikes[unit] for unit in names[kept]}
    activity = None if recording.activity is None else recording.activity[:, kept]
    chosen = replace(
        recording,
        spikes=spikes,
        activity=activity,
        activity_units=list(names[kept]),
        observed=observed,
        notes=notes,
    )
    return chosen, layers


def _in_order(table: Table, units: list[str]) -> Table:
    """Spelled as elsewhere or nearly so: headers are read in lower case, and 7 may be 7.0."""
    listed = table.unique_text("unit")
    exact = {unit: row for row, unit in enumerate(listed)}
    nearly = {spelling(column_name(unit)): row for row, unit in enumerate(listed)}
    rows = np.array([exact.get(unit, nearly.get(spelling(unit), -1)) for unit in units])
    if (rows < 0).any():
        raise SymprobeError(
            f"{table.name} has no row for the units {listing(np.array(units)[rows < 0])}. It has "
            f"{listing(listed)}."
        )
    return table.take(rows)


def _meets(table: Table, condition: str) -> Bools:
    """`quality=good`, `region=CA1|CA3`, `type!=interneuron` or `snr>3`."""
    if not (parts := CONDITION.fullmatch(condition)):
        raise SymprobeError(f"Write {condition!r} like quality=good, region=CA1|CA3 or 'snr>3'.")
    column, sign, wanted = _column(table, parts[1]), parts[2], parts[3]
    if sign in ORDERS:
        if np.isnan(bound := pd.to_numeric(wanted, errors="coerce")):
            raise SymprobeError(f"In {condition!r}, {wanted!r} is not a number.")
        return np.asarray(ORDERS[sign](table.numbers([column], allow_missing=True)[:, 0], bound))
    equal = _holds(table, column, wanted.split("|"))
    if sign != "!=" and not equal.any():
        texts = table.coded(column, allow_empty=True)[1]
        raise SymprobeError(f"No unit has {condition}: {column!r} holds {listing(texts)}.")
    return ~equal if sign == "!=" else equal


def _holds(table: Table, column: str, options: list[str]) -> Bools:
    def meanings(texts: list[str]) -> set[str]:
        return {TRUTHS.get(plain := spelling(text.strip()).lower(), plain) for text in texts}

    cells = table.text(column, allow_empty=True)
    return np.array([bool(meanings(cell.split(TAGS)) & meanings(options)) for cell in cells])


def _layers(table: Table, given: str | None) -> Array:
    named = [c for c in table.columns if is_named(c, f"{REGION}|location|(ecephys_)?acronym")]
    columns = [_column(table, given)] if given not in (None, "none") else named
    if given is None and not named and LOCATION in table.columns:
        columns = [LOCATION]
    if given == "none" or not columns:
        return np.full(len(table), ONE_LAYER, object)
    regions = table.labels(columns[0], allow_empty=True)
    return np.array([ONE_LAYER if own.lower() in NO_REGION else own for own in regions], object)


def _column(table: Table, name: str | None) -> str:
    if (column := column_name(name)) not in table.columns:
        raise SymprobeError(f"{table.name} has no column {name!r}: {listing(table.columns, 30)}.")
    return column
