"""Activity per trial, in a window around an event. It is then analysed as a table would be."""

from dataclasses import dataclass

import numpy as np

from symprobe.analysis.space import StateSpace
from symprobe.settings.data import TableSettings
from symprobe.settings.recording import RecordingSettings
from symprobe.sources.recordings.checks import check_clocks
from symprobe.sources.recordings.data import Recording
from symprobe.sources.recordings.events import trial_windows
from symprobe.sources.recordings.labels import matched
from symprobe.sources.recordings.ranges import overlaps, within
from symprobe.sources.recordings.stability import absences
from symprobe.sources.recordings.window_rates import Measured, measure
from symprobe.sources.tables.roles import assign_roles
from symprobe.sources.tables.rows import trial_labels
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name
from symprobe.support.types import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Trials:
    """The trials that are used, in time order.

    Attributes:
        state: (trials,). Rows of the space.
        rates: (trials, units). NaN where a unit was not observed.
        groups: (trials,). The run or block, if the table has one.
        unstable: (units,). Whether it was found to appear or vanish.
        counts: Trials by what became of them.
        unknown: Labels that are not states.
    """

    state: Ints
    seconds: Floats
    rates: Floats
    groups: Array | None
    unstable: Bools
    counts: dict[str, int]
    unknown: list[str]


def is_by_trial(recording: Recording, space: StateSpace, settings: RecordingSettings) -> bool:
    """Beside a position, trials that name no states only label its samples."""
    table, column = recording.trials, column_name(settings.state)
    if table is None:
        if settings.window:
            raise SymprobeError("--recording.window needs trials, and the recording has none.")
        return False
    if settings.window or (recording.times is None and recording.intervals is None):
        return True
    if column in table.columns:
        return any(label in space.index for label in set(matched(table, column, space.states)))
    return space.place is None and recording.labels is None and recording.intervals is None


def by_trial(
    recording: Recording, space: StateSpace, settings: RecordingSettings, columns: TableSettings
) -> Trials:
    table = recording.trials
    assert table is not None
    windows = trial_windows(table, settings)
    labels = _labels(table, space, column_name(settings.state))
    state = np.array([space.index.get(label, -1) for label in labels])
    has_window = windows[:, 1] > windows[:, 0]
    if not has_window.any():
        raise SymprobeError(f"In {table.name}, no trial has a time. Is --recording.event right?")
    check_clocks(recording, np.sort(windows[has_window].ravel()))
    nearby = np.searchsorted(recording.clock, windows + recording.pause * np.array([-0.5, 0.5]))
    reasons = {
        "without a time": ~has_window,
        "in none of the states": state < 0,
        "while no activity was recorded": nearby[:, 0] == nearby[:, 1],
        "at invalid times": overlaps(windows, recording.invalid),
    }
    if settings.times:
        reasons["outside the chosen times"] = ~within(windows, np.reshape(settings.times, (-1, 2)))
    used, counts = np.ones(len(table), bool), {}
    for reason, dropped in reasons.items():
        counts[reason] = int((used & dropped).sum())
        used &= ~dropped
    unknown = sorted(set(labels[state < 0]) - {""})
    if not used.any():
        why = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
        if unknown:
            why += f". They have {listing(unknown)}, and the states {listing(space.states)}"
        raise SymprobeError(f"No trial of {table.name} can be used: {why}.")

    rows = np.flatnonzero(used)[np.argsort(windows[used, 0], kind="stable")]
    measured = measure(recording, windows[rows])
    is_observed = measured.seconds.any(axis=1)
    if not is_observed.any():
        raise SymprobeError(
            f"No trial of {table.name} can be used: no unit was observed for most of any window. "
            "Choose a --recording.window that lies within the units' observed times (in NWB, "
            "obs_intervals), and that spans a bin if the activity has bins."
        )
    counts["with no unit observed for most of the window"] = int((~is_observed).sum())
    rows, measured = rows[is_observed], Measured(*(own[is_observed] for own in measured))
    rates, unstable = measured.rates, np.zeros(len(recording.units), bool)
    if settings.stability:
        rates, unstable = _without_absences(measured, state[rows])
    grouping = assign_roles(table.name, table.columns, TableSettings(trial=columns.trial)).trial
    grouped = trial_labels(table.take(rows), grouping, labels[rows])
    groups = None if grouped is None else grouped.spelled()
    seconds, counts = measured.seconds.max(axis=1), {"used": len(rows), **counts}
    return Trials(state[rows], seconds, rates, groups, unstable, counts, unknown)


def _labels(table: Table, space: StateSpace, column: str) -> Array:
    """The state of each trial: by its id, or by the columns that both tables have."""
    if column in table.columns:
        return matched(table, column, space.states)
    shared = {c: texts for c, texts in space.descriptions.items() if c in table.columns}
    ids = {tuple(texts.get(s, "") for texts in shared.values()): s for s in space.states}
    if len(ids) < len(space.states) or column != "state":
        raise SymprobeError(
            f"{table.name} has no column {column!r}. Choose the one that names the states with "
            f"--recording.state, from {listing(table.columns, 30)}; or give the states table "
            "those of them that together identify a state."
        )
    keys = zip(*(matched(table, c, texts.values()) for c, texts in shared.items()), strict=True)
    return np.array([ids.get(key, "/".join(key)) for key in keys], object)


def _without_absences(measured: Measured, state: Ints) -> tuple[Floats, Bools]:
    """The rates while each unit was there, and whether it appeared or vanished."""
    absent = absences(measured.events, measured.seconds, state, np.arange(len(state)))
    return np.where(absent, np.nan, measured.rates), np.asarray(absent.any(axis=0))
