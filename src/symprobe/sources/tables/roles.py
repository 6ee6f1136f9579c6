"""What a column is for, by its name or as the user says."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd

from symprobe.settings.data import TableSettings
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import distinct_counts
from symprobe.support.tables import Table, column_name
from symprobe.support.tables.cells import ROW_INDEX

ID = r"s?(_?(ids?|num|number|no|nr|index|idx|name|label))?"
# From the coarsest grouping to the finest.
TRIALS = ("run|scan|chunk", "block", "episode|ep|rollout", "lap|pass|bout", "trial")
TRIALS_OF_ONE_STATE = "rep|repeat|repetition"
SUBJECT = "subject|subj|sub|animal|mouse|rat|monkey|participant|seed"
DATE = r"(?!.*birth)(\w+_|session|recording|rec|exp)?date(_\w+)?|session_start(_time)?"
SESSION = f"session|sess|ses|recording|((session|recording|rec|exp|experiment)_?)?day|{DATE}"
OCCASION = "|".join([*TRIALS, TRIALS_OF_ONE_STATE, SUBJECT, SESSION])
REGION = "(brain_?)?(region|area)|structure"
LAYER = f"layer|{REGION}"
UNIT = "unit|neuron|cell|cluster|channel|electrode|tetrode|voxel|roi|feature|variable"
METADATA = re.compile(
    r"(t|[xyz]|time(stamp|step)?|frame|sample|id|pos|position|speed|velocity|vel|heading|angle"
    r"|action|reward|return|done|terminated|truncated|obs|observation|start|stop|end|onset|offset"
    r"|duration|rt|date)s?(_\w+|\d+)?|(pos|vel)[xyz]|[xyz]pos|\w+_(time|pos|position)"
)
TIME_BIN = r"t|(time_?)?bin(_\w+)?|time(_?point|_m?s)?"


class ColumnRoles(NamedTuple):
    """The columns of each role. Several make one name together, such as tetrode and cluster.

    Attributes:
        trial: From the coarsest grouping to the finest.
        time: The column of a time course's bins, if there is one.
        rest: All that have no role and are not left out.
    """

    state: str
    trial: Sequence[str]
    subject: Sequence[str]
    session: Sequence[str]
    layer: Sequence[str]
    unit: Sequence[str]
    time: Sequence[str]
    rest: Sequence[str]

    @property
    def visit(self) -> list[str]:
        """Those that say in which state a row was measured, and on which occasion."""
        return [self.state, *self.subject, *self.session, *self.trial]

    @property
    def cell(self) -> list[str]:
        """All that tell one measurement from another."""
        return [*self.visit, *self.layer, *self.unit, *self.time]


def assign_roles(name: str, columns: Sequence[str], settings: TableSettings) -> ColumnRoles:
    options = ("trial", "subject", "session", "layer", "unit_id", "time", "units", "ignore")
    given = {option: named_by(option, settings, columns, name) for option in options}
    state, value = column_name(settings.state), column_name(settings.value or "")
    taken = {state, value}.union(*given.values())
    free = [c for c in columns if c not in taken and not ROW_INDEX.fullmatch(c)]
    usual = "|".join([OCCASION, LAYER, UNIT])
    named = [column for column in free if is_named(column, usual)]  # few, even among voxels

    def of_role(option: str, *patterns: str) -> list[str]:
        return given[option] or [c for pattern in patterns for c in named if is_named(c, pattern)]

    found = (
        of_role("trial", *TRIALS, TRIALS_OF_ONE_STATE),
        of_role("subject", SUBJECT),
        of_role("session", SESSION),
        of_role("layer", LAYER),
        [] if settings.units else of_role("unit_id", UNIT),
        given["time"][:1],
    )
    taken = taken.union(*found)
    return ColumnRoles(state, *found, [column for column in free if column not in taken])


def with_time_bins(table: Table, roles: ColumnRoles) -> ColumnRoles:
    """A column such as `time` holds bins if every trial runs through its values.

    Otherwise it is a clock, which only says when a row was measured.
    """
    found = []
    for column in (column for column in roles.rest if is_named(column, TIME_BIN)):
        time, bins = pd.factorize(table.cells[column], use_na_sentinel=False)
        in_each_trial = np.median(distinct_counts(time, table.groups(*roles.visit)))
        if len(bins) > 1 and in_each_trial > len(bins) / 2:
            found.append(column)
    chosen = [*roles.time, *sorted(found, key=lambda column: "time" not in column)][:1]
    if chosen and not table.holds_numbers(chosen[0]):
        raise SymprobeError(
            f"In {table.name}, {chosen[0]!r} names the bins of a time course, but not with "
            f"numbers. Give their times, or pass --table.layer "
            f"{' '.join([*roles.layer, *chosen])} to test each by itself."
        )
    return roles._replace(time=chosen, rest=[c for c in roles.rest if c not in found])


def groups_rows(header: str, settings: TableSettings) -> bool:
    """Whether it names trials, subjects or sessions."""
    given = (*settings.trial, *settings.subject, *settings.session)
    column = column_name(header)
    is_given = any(fnmatchcase(column, column_name(pattern)) for pattern in given)
    return is_given or is_named(column, OCCASION)


def named_by(option: str, settings: TableSettings, columns: Sequence[str], name: str) -> list[str]:
    """The columns that an option names, in which `*` stands for anything."""
    found, given = [], getattr(settings, option)
    for pattern in map(column_name, [given] if isinstance(given, str) else given):
        own = [column for column in columns if column == pattern or fnmatchcase(column, pattern)]
        # What is to be left out need not be in every source.
        if not own and option != "ignore":
            raise SymprobeError(
                f"{name} has no column {pattern!r} for --table.{option.replace('_', '-')}. "
                f"It has {listing(columns, 12)}."
            )
        found += own
    return list(dict.fromkeys(found))


def is_named(column: str, pattern: str) -> bool:
    """
    >>> [is_named(column, "trial") for column in ("trials", "trial.no", "trial_#", "trial_3")]
    [True, True, True, False]
    """
    return re.fullmatch(f"(n_|i_)?({pattern}){ID}", _words(column)) is not None


def is_metadata(column: str) -> bool:
    """
    >>> [is_metadata(column) for column in ("time_(s)", "pos.x", "action_0", "unit_3", "t1_c2")]
    [True, True, True, False, False]
    """
    return METADATA.fullmatch(_words(column)) is not None


def _words(column: str) -> str:
    return re.sub(r"[\W_]+", "_", column).strip("_")
