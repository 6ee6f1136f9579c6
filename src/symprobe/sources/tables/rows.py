"""Which rows belong together: by subject and session, and within those by trial."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from symprobe.sources.tables.roles import Roles
from symprobe.support.arrays import first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined, distinct_counts, members
from symprobe.support.tables import Table
from symprobe.support.types import Array, Ints

MIN_SESSION_COVERAGE = 0.75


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
