"""Which units are used, in which brain region each lies, and for how long it was there."""

import operator
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from symprobe.settings.data import RecordingSettings
from symprobe.sources.recordings.recording import LOCATION, Recording
from symprobe.sources.tables.roles import REGION, is_named
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.support.tables import Table, column_name
from symprobe.support.tables.cells import TAGS, respelled, spelling

ONE_LAYER = "neurons"
NO_REGION = ("", "unknown", "none", "?")
CONDITION = re.compile(r"([^<>=!]+)(<=|>=|!=|==|=|<|>)(.+)")
TRUTHS = {"true": "1", "false": "0"}
# How suite2p and its converters mark an ROI as no cell, and Phy a cluster as no neuron.
REJECTED = {"iscell": "0", "is_cell": "0", "accepted": "0", "rejected": "1"}
REJECTED |= dict.fromkeys(("group", "quality", "kslabel", "cluster_group", "label"), "noise")
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MAX_PERIODS = 60
MIN_SHARE = 0.1  # of the periods, on each side of a change
MIN_EXPECTED = 20  # events
REMAINING_SHARE = 0.1  # of the expected events, up to which a unit counts as gone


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
        is_judged = column in table.columns and column not in asked
        if is_judged and (lost := kept & _holds(table, column, [verdict])).any():
            notes.append(
                Remark(f"Left out as their {column} is {verdict}: {listing(names[lost])}.")
            )
            kept &= ~lost
    if not kept.any():
        raise SymprobeError(f"No unit is left. {' '.join(notes)} Choose with --recording.where.")
    for condition in settings.where:
        kept &= _meets(table, condition)
        if not kept.any():
            raise SymprobeError(f"No unit is left that has {' and '.join(settings.where)}.")
    layers = _layers(table.take(np.flatnonzero(kept)), settings.region)
    if kept.all():
        return recording, layers
    chosen = replace(
        recording,
        spikes=recording.spikes and {unit: recording.spikes[unit] for unit in names[kept]},
        activity=None if recording.activity is None else recording.activity[:, kept],
        activity_units=list(names[kept]),
        observed={unit: own for unit, own in recording.observed.items() if unit in names[kept]},
        notes=notes,
    )
    return chosen, layers


def _in_order(table: Table, units: list[str]) -> Table:
    """Spelled as elsewhere or nearly so: headers are read in lower case, and 7 may be 7.0."""
    listed = table.unique_text("unit")
    row_of = {form(unit): row for form in (column_name, str) for row, unit in enumerate(listed)}
    rows = np.array([row_of.get(unit, -1) for unit in respelled(units, row_of)])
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


def absences(events: Floats, seconds: Floats, state: Ints, period: Ints) -> Bools:
    """(rows, units). Where a unit had not yet appeared, or was already lost.

    Its silence would otherwise pass for tuning to time.

    Args:
        events: (rows, units). Spikes, or changes of a trace.
        seconds: (rows, units). How long each unit was observed.
        state: (rows,). Numbers from 0.
        period: (rows,). Numbers that grow with time.
    """
    period = np.unique(period, return_inverse=True)[1]
    period = period * min(period.max() + 1, MAX_PERIODS) // (period.max() + 1)
    backward = period.max() - period
    lost = period[:, None] >= _first_absent(events, seconds, state, period)
    return np.asarray(lost | (backward[:, None] >= _first_absent(events, seconds, state, backward)))


def _first_absent(events: Floats, seconds: Floats, state: Ints, period: Ints) -> Floats:
    """For each unit, the period from which on it fires far less than its own map predicts.

    The map is that of the time before. In states that it does not cover, the unit's median rate
    is expected, so a place cell is not lost merely because the animal has left its field.
    """

    def by_state(values: Floats, rows: Bools) -> Floats:
        sums = np.zeros((state.max() + 1, values.shape[1]))
        np.add.at(sums, state[rows], values[rows])
        return sums

    periods, units = int(period.max()) + 1, np.arange(events.shape[1])
    all_seconds, events_after = by_state(seconds, period >= 0), events.sum(axis=0)
    events_before, seconds_before, visits = np.zeros((3, *all_seconds.shape))
    best, first = np.zeros(len(units)), np.full(len(units), np.inf)
    for cut in range(1, periods):
        rows = period == cut - 1
        events_before += by_state(events, rows)
        seconds_before += (seen := by_state(seconds, rows))
        visits += seen > 0
        events_after = events_after - events[rows].sum(axis=0)
        if not MIN_SHARE <= cut / periods <= 1 - MIN_SHARE:
            continue
        known = visits >= 2
        rates = np.where(known, events_before / seconds_before.clip(1e-9), np.inf)
        median = np.sort(rates, axis=0)[known.sum(axis=0) // 2, units]
        rates = np.where(known, rates, np.where(np.isfinite(median), median, 0))
        expected = (rates * (all_seconds - seconds_before)).sum(axis=0)
        # The log-likelihood ratio of a Poisson rate that fell to that share, against no change.
        evidence = (1 - REMAINING_SHARE) * expected + np.log(REMAINING_SHARE) * events_after
        is_gone = (expected >= MIN_EXPECTED) & (events_after <= REMAINING_SHARE * expected)
        is_better = is_gone & (evidence > best)
        # The period in which it went is not to be trusted either.
        best[is_better], first[is_better] = evidence[is_better], cut - 1
    return first
