"""Which columns hold activity. A table that could be read in two ways is refused."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from symprobe.settings.data import TableSettings
from symprobe.sources.tables.roles import ColumnRoles, assign_roles, is_metadata, is_named, named_by
from symprobe.support.arrays import Array, Ints, first, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined, repeat_numbers
from symprobe.support.tables import Table, column_name

STATISTIC = re.compile(r"[tz](_(score|value|stat)s?)?")  # or else a time and a place
# Rows that differ in these may not be repeats of one measurement.
SPLITTING = "step|epoch|checkpoint|iteration|condition|model|agent|label|group|task"
NEVER_UNITS = ("time", "x", "y")
MIN_FAMILY = 3
MIN_COUNTED_ROWS = 10
MAX_LONG_COLUMNS = 6


def possible_measures(name: str, settings: TableSettings, columns: Sequence[str]) -> set[str]:
    """Going by the header alone: the columns that are no ids or labels."""
    roles, chosen = (
        assign_roles(name, columns, settings),
        named_by("units", settings, columns, name),
    )
    possible = {*roles.rest, *chosen, column_name(settings.value or "")}
    return possible.difference(roles.cell).union(roles.time)


def value_column(
    table: Table, roles: ColumnRoles, settings: TableSettings
) -> tuple[list[str], list[str]]:
    """A long table's one column of activity, and the columns of unknown meaning beside it.

    Names do not decide it, since a `response` or a `value` may as well be the animal's.
    """
    unknown = [column for column in roles.rest if not is_metadata(column)]
    named = [c for c in roles.rest if c in unknown or STATISTIC.fullmatch(c)]
    values = _measurements(table, roles, list(filter(table.holds_numbers, named)))
    others = [column for column in unknown if column not in values]
    if settings.value:
        values = named_by("value", settings, table.columns, table.name)[:1]
    if len(values) != 1:
        found = listing(values) or "none that differs between both units and trials"
        raise SymprobeError(
            f"{table.name} names units in {listing(roles.unit)}, so it needs one column of "
            f"activity, and has {found}. Choose it with --table.value. If "
            f"each unit has a column instead, pass --table.ignore {' '.join(roles.unit)}."
        )
    if others:
        _check_repeats(table, roles, others)
    return values, others


def _measurements(table: Table, roles: ColumnRoles, columns: Sequence[str]) -> list[str]:
    """Those that neither number the rows, nor describe only the trial or only the unit."""
    if not columns:
        return []
    trial = table.groups(*roles.visit, *roles.time)
    unit = table.groups(*roles.subject, *roles.session, *roles.layer, *roles.unit)
    cell = combined(trial, unit)
    trial_of_cell, sizes, found = trial[first_members(cell)], np.bincount(cell), []
    for column in columns:
        codes = pd.factorize(table.cells[column])[0]
        # A unit may have several rows where trials are not numbered, and those in any order.
        by_cell = np.bincount(cell, codes) / sizes
        if not (_is_fixed(by_cell, trial_of_cell) or _is_fixed(codes, unit)):
            found.append(column)
    return [column for column in found if len(found) == 1 or not _says_nothing(table, column)]


def _is_fixed(values: Array, groups: Ints) -> bool:
    """Whether each group has one value. Groups of one member are no evidence of that."""
    firsts = first_members(groups)
    return len(firsts) < len(groups) and bool((values == values[firsts][groups]).all())


def _check_repeats(table: Table, roles: ColumnRoles, unknown: Sequence[str]) -> None:
    """Rows that only a column of unknown meaning tells apart may not be repeats."""
    cell = table.groups(*roles.cell)
    for column in unknown:
        is_new = repeat_numbers(combined(cell, table.groups(column))) == 0
        if row := first(is_new & (repeat_numbers(cell) > 0)):
            # An option replaces the columns that were found by name, so it must repeat them.
            sessions, groups = " ".join([*roles.session, column]), " ".join([column, *roles.trial])
            raise table.error(
                row,
                f"this unit is listed again in the same state, with another {column!r}. Pass "
                f"--table.session {sessions} if that names sessions, each with its own units; "
                f"--table.trial {groups} if it names trials or runs of the same units; or "
                f"--table.ignore {column} to treat such rows as repeats.",
            )


def unit_columns(
    table: Table, roles: ColumnRoles, settings: TableSettings
) -> tuple[list[str], list[str]]:
    """A wide table's units, and the columns that are left out as metadata.

    Units are mostly numbered, so a column that stands outside their numbering is suspect.
    """
    if settings.units:
        chosen = named_by("units", settings, table.columns, table.name)
        return [column for column in chosen if column != roles.state], []
    columns = [column for column in roles.rest if column not in NEVER_UNITS]
    numbered = _numbered(columns)
    others = [column for column in columns if column not in numbered]
    left_out = [column for column in others if len(columns) > 1 and _says_nothing(table, column)]
    others = [column for column in others if column not in left_out]
    if numbered:
        left_out += filter(is_metadata, others)
        suspects = [column for column in others if not is_metadata(column)]
    else:
        _check_not_long(table, roles, others)
        suspects = [
            column
            for column in others
            if is_metadata(column) or is_named(column, SPLITTING) or not table.holds_numbers(column)
        ]
    if suspects:
        raise SymprobeError(
            f"In {table.name}, {listing(suspects)} would count as units, and could decide the "
            f"verdict. Leave them out with --table.ignore {' '.join(suspects[:6])}, group rows by "
            "one with --table.trial or --table.session, or name all units with --table.units."
        )
    units = [column for column in columns if column not in left_out]
    if not units:
        raise SymprobeError(f"{table.name} has no units: its columns are {listing(table.columns)}.")
    return units, left_out


def _numbered(columns: Sequence[str]) -> set[str]:
    """The columns that share a stem before their number, if most of them do.

    >>> sorted(_numbered(["h0", "h1", "h2", "pos0", "pupil"]))
    ['h0', 'h1', 'h2']
    """
    stems = {column: stem[1] for column in columns if (stem := re.match(r"(\D*)\d", column))}
    # Units may well be called x0, x1, … but not beside others that have a plainer name.
    stems = {column: stem for column, stem in stems.items() if not is_metadata(column)} or stems
    sizes = Counter(stems.values())
    least = min(MIN_FAMILY, max([2, *sizes.values()]))
    numbered = {column for column, stem in stems.items() if sizes[stem] >= least}
    unknown = [column for column in columns if column not in numbered and not is_metadata(column)]
    return numbered if len(numbered) >= len(unknown) else set()


def _says_nothing(table: Table, column: str) -> bool:
    """Whether it is one word throughout, or counts the rows from 0 or 1 in any order."""
    if not table.holds_numbers(column):
        return len(table.coded(column, allow_empty=True)[1]) == 1
    ordered = np.sort(table.numbers([column], allow_missing=True)[:, 0])
    counts = ordered[0] in (0, 1) and bool((np.diff(ordered) == 1).all())
    return counts and len(table) >= MIN_COUNTED_ROWS


def _check_not_long(table: Table, roles: ColumnRoles, columns: Sequence[str]) -> None:
    """A column whose values recur in every state, and tell its rows apart, is an index."""
    if not 1 < len(columns) <= MAX_LONG_COLUMNS:
        return
    if not repeat_numbers(cell := table.groups(*roles.cell)).any():
        return
    state = table.groups(roles.state)
    for column in columns:
        level, levels = pd.factorize(table.cells[column], use_na_sentinel=False)
        sizes = np.bincount(pair := combined(state, level))
        recurs = len(levels) > 1 and len(sizes) > 0.5 * len(levels) * (state.max() + 1)
        is_even = _is_fixed(sizes[pair], state)
        if recurs and (is_even or not repeat_numbers(combined(cell, level)).any()):
            raise SymprobeError(
                f"In {table.name}, {column!r} runs through the same values in every state, as an "
                f"index does. Pass --table.unit-id {column} if it names units, --table.trial "
                f"{column} if it names trials, or --table.units if it is a unit itself."
            )
