"""Which rows belong together: by subject and session, and within those by trial."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from symprobe.sources.tables.roles import Roles
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table
from symprobe.support.types import Array, Ints

MIN_SESSION_COVERAGE = 0.75


class Sitting(NamedTuple):
    """The rows of one subject in one session. Either is empty if the table does not name it."""

    name: str
    subject: str
    session: str
    rows: Ints


def sittings(table: Table, roles: Roles, name: str) -> Iterator[Sitting]:
    frame = pd.DataFrame(
        {
            "subject": joined(table, roles.subject),
            "session": joined(table, roles.session),
            "state": table.coded(roles.state)[0],
        }
    )
    groups = frame.groupby(["subject", "session"]).state
    coverage = groups.nunique() / frame.groupby("subject").state.nunique()
    if coverage.median() < MIN_SESSION_COVERAGE and not roles.is_session_given:
        columns, groups = " ".join(roles.session), " ".join([*roles.session, *roles.trial])
        raise SymprobeError(
            f"In {table.name}, each {listing(roles.session)} covers only some of the states. Pass "
            f"--table.trial {groups} if all have the same units, or --table.session {columns} to "
            "analyse each by itself."
        )
    for (subject, session), rows in sorted(groups.indices.items()):
        yield Sitting("/".join(filter(None, (name, subject, session))), subject, session, rows)


def joined(table: Table, columns: Sequence[str]) -> Array:
    """(rows,). The labels in these columns as one name, which is empty if there are none."""
    names = np.full(len(table), "", object)
    for place, column in enumerate(columns):
        labels = np.array(table.labels(column), object)
        names = names + "/" + labels if place else labels
    return names


def trial_labels(table: Table, columns: Sequence[str], state: Array) -> Array | None:
    """The coarsest grouping across which most states recur, and so can be compared.

    Finer groups are told apart by the coarser ones too, as trial numbers may restart in each run.
    """
    labels = None
    for count in range(1, len(columns) + 1):
        labels = joined(table, columns[:count])
        if pd.Series(labels).groupby(state).nunique().median() > 1:
            break
    return labels
