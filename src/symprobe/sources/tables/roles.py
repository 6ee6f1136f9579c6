"""What a column is for, by its name or as the user says, and so which rows belong together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd

from symprobe.settings.data import TableSettings
from symprobe.support.arrays import Array, Ints, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined, distinct_counts, members
from symprobe.support.tables import ROW_INDEX, Table, column_name

ID = r"s?(_?(ids?|num|number|no|nr|index|idx|name|label))?"
# From the coarsest grouping to the finest.
GROUPINGS = ("run|scan|chunk", "block", "episode|ep|rollout", "lap|pass|bout", "trial")
GROUPINGS_OF_ONE_STATE = ("rep|repeat|repetition",)
SUBJECT = "subject|subj|sub|animal|mouse|rat|monkey|participant|seed"
DATE = r"(?!.*birth)(\w+_|session|recording|rec|exp)?date(_\w+)?|session_start(_time)?"
SESSION = f"session|sess|ses|recording|((session|recording|rec|exp|experiment)_?)?day|{DATE}"
REGION = "(brain_?)?(region|area)|structure"
LAYER = f"layer|{REGION}"
UNIT = "unit|neuron|cell|cluster|channel|electrode|tetrode|voxel|roi|feature|variable"
METADATA = re.compile(
    r"(t|[xyz]|time(stamp|step)?|frame|sample|id|pos|position|speed|velocity|vel|heading|angle"
    r"|action|reward|return|done|terminated|truncated|obs|observation|start|stop|end|onset|offset"
    r"|duration|rt|date)s?(_\w+|\d+)?|(pos|vel)[xyz]|[xyz]pos|\w+_(time|pos|position)"
)
# Rows that differ in these may not be repeats of one measurement.
SPLITTING = "step|epoch|checkpoint|iteration|condition|model|agent|label|group|task"
TIME_BIN = r"t|(time_?)?bin(_\w+)?|time(_?point|_m?s)?"
NEVER_UNITS = ("time", "x", "y")
MIN_SESSION_COVERAGE = 0.75


@dataclass(frozen=True)
class Roles:
    """The columns of each role. Several make one name together, such as tetrode and cluster.

    Attributes:
        trial: From the coarsest grouping to the finest.
        time: The column of a time course's bins, if there is one.
        rest: All that have no role and are not left out.
        is_session_given: Whether the user, and not only its name, says that it is the session.
    """

    state: str
    trial: Sequence[str]
    subject: Sequence[str]
    session: Sequence[str]
    layer: Sequence[str]
    unit: Sequence[str]
    time: Sequence[str]
    rest: Sequence[str]
    is_session_given: bool


def assign_roles(name: str, columns: Sequence[str], settings: TableSettings) -> Roles:
    def matching(option: str) -> list[str]:
        return matching_columns(name, columns, getattr(settings, option), option)

    options = ("trial", "subject", "session", "layer", "unit_id", "time", "units", "ignore")
    given = {option: matching(option) for option in options}
    state, value = column_name(settings.state), column_name(settings.value or "")
    taken = {state, value, *(column for own in given.values() for column in own)}
    free = [c for c in columns if c not in taken and not ROW_INDEX.fullmatch(c)]

    def of_role(option: str, *patterns: str) -> list[str]:
        usual = [column for pattern in patterns for column in free if is_named(column, pattern)]
        return given[option] or usual

    found = (
        of_role("trial", *GROUPINGS, *GROUPINGS_OF_ONE_STATE),
        of_role("subject", SUBJECT),
        of_role("session", SESSION),
        of_role("layer", LAYER),
        [] if settings.units else of_role("unit_id", UNIT),
        given["time"][:1],
    )
    with_role = {column for own in found for column in own}
    rest = [column for column in free if column not in with_role]
    return Roles(state, *found, rest, bool(settings.session))


def with_time_bins(table: Table, roles: Roles) -> Roles:
    """A column such as `time` holds bins if every trial runs through its values.

    Otherwise it is a clock, which only says when a row was measured.
    """
    found = []
    for column in (column for column in roles.rest if is_named(column, TIME_BIN)):
        time, bins = pd.factorize(table.cells[column], use_na_sentinel=False)
        keys = (roles.state, *roles.subject, *roles.session, *roles.trial)
        trial = combined(*(table.coded(key, allow_empty=True)[0] for key in keys))
        if len(bins) > 1 and np.median(distinct_counts(time, trial)) > len(bins) / 2:
            found.append(column)
    by_preference = [*roles.time, *sorted(found, key=lambda column: "time" not in column)]
    for column in by_preference[:1]:
        if not table.holds_numbers(column):
            raise SymprobeError(
                f"In {table.name}, {column!r} names the bins of a time course, but not with "
                f"numbers. Give their times, or pass --table.layer "
                f"{' '.join([*roles.layer, column])} to test each by itself."
            )
    return replace(roles, time=by_preference[:1], rest=[c for c in roles.rest if c not in found])


def groups_rows(header: str, settings: TableSettings) -> bool:
    """Whether it names trials, subjects or sessions."""
    given = (*settings.trial, *settings.subject, *settings.session)
    column, usual = column_name(header), (*GROUPINGS, *GROUPINGS_OF_ONE_STATE, SUBJECT, SESSION)
    is_given = any(fnmatchcase(column, column_name(pattern)) for pattern in given)
    return is_given or is_named(column, "|".join(usual))


def matching_columns(
    name: str, columns: Sequence[str], patterns: Sequence[str], option: str
) -> list[str]:
    """The columns that an option names, in which `*` stands for anything."""
    found = []
    for pattern in map(column_name, patterns):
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


class Sitting(NamedTuple):
    """The rows of one subject in one session. Either is empty if the table does not name it."""

    name: str
    subject: str
    session: str
    rows: Ints


class Names(NamedTuple):
    """A name for each row, as its place among the `distinct` names, which are sorted."""

    codes: Ints
    distinct: Array

    def spelled(self) -> Array:
        return np.asarray(self.distinct[self.codes])


def sittings(table: Table, roles: Roles, name: str) -> Iterator[Sitting]:
    subject, session = joined(table, roles.subject), joined(table, roles.session)
    state, sitting = table.coded(roles.state)[0], combined(subject.codes, session.codes)
    groups = {int(own[0]): own for own in members(sitting)}
    covered = distinct_counts(state, sitting)[sitting[list(groups)]]
    coverage = covered / distinct_counts(state, subject.codes)[subject.codes[list(groups)]]
    if np.median(coverage) < MIN_SESSION_COVERAGE and not roles.is_session_given:
        columns, trials = " ".join(roles.session), " ".join([*roles.session, *roles.trial])
        raise SymprobeError(
            f"In {table.name}, each {listing(roles.session)} covers only some of the states. Pass "
            f"--table.trial {trials} if all have the same units, or --table.session {columns} to "
            "analyse each by itself."
        )
    for row in sorted(groups, key=lambda row: (subject.codes[row], session.codes[row])):
        who, when = subject.distinct[subject.codes[row]], session.distinct[session.codes[row]]
        yield Sitting("/".join(filter(None, (name, who, when))), who, when, groups[row])


def joined(table: Table, columns: Sequence[str]) -> Names:
    """The labels in these columns as one name, which is empty if there are none."""
    if not columns:
        return Names(np.zeros(len(table), np.int32), np.array([""], object))
    labels = [table.coded_labels(column) for column in columns]
    codes = combined(*(own for own, _ in labels))
    names = ["/".join(texts[own[row]] for own, texts in labels) for row in first_members(codes)]
    distinct, place = np.unique(np.array(names, object), return_inverse=True)
    return Names(place.astype(np.int32)[codes], distinct)


def trial_labels(table: Table, columns: Sequence[str], state: Array) -> Names | None:
    """The coarsest grouping across which most states recur, and so can be compared.

    Finer groups are told apart by the coarser ones too, as trial numbers may restart in each run.
    """
    labels = None
    for count in range(1, len(columns) + 1):
        labels = joined(table, columns[:count])
        if count == len(columns):
            break
        if np.median(distinct_counts(labels.codes, pd.factorize(state)[0])) > 1:
            break
    return labels
