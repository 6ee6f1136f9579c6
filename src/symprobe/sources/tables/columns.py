"""Which columns hold activity. A table that could be read in two ways is refused."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from symprobe.settings.data import TableSettings
from symprobe.sources.tables.roles import (
    NEVER_UNITS,
    SPLITTING,
    Roles,
    assign_roles,
    is_metadata,
    is_named,
    matching_columns,
)
from symprobe.support.arrays import Array, Ints, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined
from symprobe.support.tables import Table, column_name

STATISTIC = re.compile(r"[tz](_(score|value|stat)s?)?")  # or else a time and a place
MIN_FAMILY = 3
MIN_COUNTED_ROWS = 10
MAX_LONG_COLUMNS = 6


def possible_measures(name: str, settings: TableSettings, columns: Sequence[str]) -> list[str]:
    """Going by the header alone: the columns that are no ids or labels."""
    roles = assign_roles(name, columns, settings)
    chosen = matching_columns(name, columns, settings.units, "units")
    labels = {roles.state, *roles.trial, *roles.subject, *roles.session, *roles.layer, *roles.unit}
    possible = [*roles.rest, *roles.time, *chosen, column_name(settings.value or "")]
    return [column for column in possible if column not in labels]


def value_column(table: Table, roles: Roles, settings: TableSettings) -> tuple[str, list[str]]:
    """A long table's column of activity, and the columns of unknown meaning beside it.

    Names do not decide it, since a `response` or a `value` may as well be the animal's.
    """
    unknown = [column for column in roles.rest if not is_metadata(column)]
    named = [c for c in roles.rest if c in unknown or STATISTIC.fullmatch(c)]
    numeric = [column for column in named if table.holds_numbers(column)]
    values = _measurements(table, roles, numeric)
    others = [column for column in unknown if column not in values]
    if settings.value:
        return matching_columns(table.name, table.columns, [settings.value], "value")[0], others
    if len(values) != 1:
        found = listing(values) or "none that differs between both units and trials"
        raise SymprobeError(
            f"{table.name} names units in {listing(roles.unit)}, so it needs one column of "
            f"activity, and has {found}. Choose it with --table.value. If "
            f"each unit has a column instead, pass --table.ignore {' '.join(roles.unit)}."
        )
    return values[0], others


def _measurements(table: Table, roles: Roles, columns: Sequence[str]) -> list[str]:
    """Those that neither number the rows, nor describe only the trial or only the unit."""
    if not columns:
        return []
    sitting = (*roles.subject, *roles.session)
    trial = _groups(table, (*sitting, roles.state, *roles.trial, *roles.time))
    unit = _groups(table, (*sitting, *roles.layer, *roles.unit))
    cell = combined(trial, unit)
    trial_of_cell, sizes, found = trial[first_members(cell)], np.bincount(cell), []
    for column in columns:
        codes = pd.factorize(table.cells[column])[0]
        # A unit may have several rows where trials are not numbered, and those in any order.
        by_cell = np.bincount(cell, codes) / sizes
        if not (_is_fixed(by_cell, trial_of_cell) or _is_fixed(codes, unit)):
            found.append(column)
    return [column for column in found if len(found) == 1 or not _says_nothing(table, column)]


def _groups(table: Table, columns: Sequence[str]) -> Ints:
    return combined(*(table.coded(column, allow_empty=True)[0] for column in columns))


def _is_fixed(values: Array, groups: Ints) -> bool:
    """Whether each group has one value. Groups of one member are no evidence of that."""
    firsts = first_members(groups)
    return len(firsts) < len(groups) and bool((values == values[firsts][groups]).all())


def unit_columns(
    table: Table, roles: Roles, settings: TableSettings
) -> tuple[list[str], list[str]]:
    """A wide table's units, and the columns that are left out as metadata.

    Units are mostly numbered, so a column that stands outside their numbering is suspect.
    """
    if settings.units:
        chosen = matching_columns(table.name, table.columns, settings.units, "units")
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
        suspects = [column for column in others if _is_suspect(table, column)]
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
    return (
        len(table) >= MIN_COUNTED_ROWS
        and ordered[0] in (0, 1)
        and bool((np.diff(ordered) == 1).all())
    )


def _is_suspect(table: Table, column: str) -> bool:
    return is_metadata(column) or is_named(column, SPLITTING) or not table.holds_numbers(column)


def _check_not_long(table: Table, roles: Roles, columns: Sequence[str]) -> None:
    """A column whose values recur in every state, and tell its rows apart, is an index."""
    if not 1 < len(columns) <= MAX_LONG_COLUMNS:
        return
    keys = (roles.state, *roles.subject, *roles.session, *roles.trial, *roles.layer, *roles.time)
    codes = pd.DataFrame({c: table.coded(c, allow_empty=True)[0] for c in (*keys, *columns)})
    if not codes.duplicated(list(keys)).any():
        return
    for column in columns:
        counts = codes.groupby([roles.state, column]).size()
        levels, states = codes[column].nunique(), codes[roles.state].nunique()
        recurs = levels > 1 and len(counts) > 0.5 * levels * states
        is_even = (counts.groupby(roles.state).nunique() == 1).all()
        if recurs and (is_even or not codes.duplicated([*keys, column]).any()):
            raise SymprobeError(
                f"In {table.name}, {column!r} runs through the same values in every state, as an "
                f"index does. Pass --table.unit-id {column} if it names units, --table.trial "
                f"{column} if it names trials, or --table.units if it is a unit itself."
            )
