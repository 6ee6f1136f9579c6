"""Activity per trial, in a window around an event. It is then analysed as a table would be."""

import numpy as np
import pandas as pd

from symprobe.analysis.space import StateSpace
from symprobe.settings.data import RecordingSettings, TableSettings
from symprobe.sources.recordings.alignment import check_clocks
from symprobe.sources.recordings.rates import Session, binned_means
from symprobe.sources.recordings.recording import (
    ROUNDING,
    START,
    STOP,
    Recording,
    left_out,
    overlaps,
    ranges_of,
    seconds_within,
    sifted,
    within,
)
from symprobe.sources.recordings.units import absences
from symprobe.sources.tables.populations import trial_labels
from symprobe.sources.tables.roles import assign_roles
from symprobe.support.arrays import Array, Bools, Floats
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name
from symprobe.support.tables.header import present

# Events that are typically more trials away than this are not bounded by the starts and stops.
MAX_TYPICAL_PERIODS = 2
MIN_OBSERVED_SHARE = 0.5


class WindowRates:
    """What was observed of a recording, prepared once for any number of windows."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._trains = [
            np.sort(times[recording.observes(unit, times, times)])
            for unit, times in (recording.spikes or {}).items()
        ]
        if recording.activity is not None:
            traces, times = recording.activity, np.asarray(recording.activity_times)
            observed = ~np.isnan(traces)
            for column, unit in enumerate(recording.units):
                observed[:, column] &= recording.observes(unit, times, times)
            # One column can stand for all, which spares a copy of the traces.
            self._observed = observed[:, :1] * 1.0 if observed.all() else observed
            self._traces = traces if observed.all() else np.where(observed, traces, 0)

    def __call__(self, windows: Floats) -> tuple[Floats, Floats, Floats]:
        """(windows, units) each: rates; spikes, or whether a trace changed; and seconds observed.

        Where a unit missed most of a window, they are NaN, 0 and 0.
        """
        recording, lengths = self._recording, np.diff(windows)
        seconds = np.repeat(lengths, len(recording.units), axis=1)
        for column, unit in enumerate(recording.units):
            if unit in recording.observed:
                seconds[:, column] = seconds_within(windows, recording.observed[unit])
        if recording.spikes is not None:
            events = np.hstack([np.diff(np.searchsorted(own, windows)) for own in self._trains])
            rates = events / seconds.clip(ROUNDING)
        else:
            first, last = np.searchsorted(recording.clock, windows).T
            share = np.nan_to_num(binned_means(recording, self._observed, first, last))
            rates = binned_means(recording, self._traces, first, last)
            rates /= np.where(share > 0, share, np.nan)
            events = np.diff(rates, axis=0, prepend=np.nan) != 0
            seconds = np.minimum(seconds, share * lengths)
        counts = seconds > MIN_OBSERVED_SHARE * lengths + ROUNDING
        return np.where(counts, rates, np.nan), events * counts, seconds * counts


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
        return not set(table.matched(column, space.states)).isdisjoint(space.states)
    return space.place is None and recording.labels is None and recording.intervals is None


def by_trial(
    recording: Recording, space: StateSpace, settings: RecordingSettings, columns: TableSettings
) -> Session:
    table = recording.trials
    assert table is not None
    step = 0 if recording.spikes else float(np.median(np.diff(recording.clock)))
    if settings.bin and settings.bin < 0.99 * step:
        raise SymprobeError(f"--recording.bin must be at least the activity's {step:g} s.")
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
    used, counts = sifted(reasons)
    unknown = sorted(set(labels[state < 0]) - {""})
    if not used.any():
        why = left_out(counts)
        if unknown:
            why += f". They have {listing(unknown)}, and the states {listing(space.states)}"
        raise SymprobeError(f"No trial of {table.name} can be used: {why}.")

    rows = np.flatnonzero(used)[np.argsort(windows[used, 0], kind="stable")]
    measure = WindowRates(recording)
    measured = measure(windows[rows])
    is_observed = measured[-1].any(axis=1)
    if not is_observed.any():
        raise SymprobeError(
            f"No trial of {table.name} can be used: no unit was observed for most of any window. "
            "Choose a --recording.window that lies within the units' observed times (in NWB, "
            "obs_intervals), and that spans a bin if the activity has bins."
        )
    counts["with no unit observed for most of the window"] = int((~is_observed).sum())
    rows, (rates, events, seconds) = rows[is_observed], (own[is_observed] for own in measured)
    state, absent = state[rows], np.zeros(rates.shape, bool)
    if settings.stability:
        absent = absences(events, seconds, state, np.arange(len(state)))
        rates[absent] = np.nan
    grouping = assign_roles(table.name, table.columns, TableSettings(trial=columns.trial)).trial
    groups = trial_labels(table.take(rows), grouping, state)

    def in_bin(number: int) -> Floats:
        # Set back a little, so that rounding cannot move a sample that lies on an edge.
        edges = windows[rows, :1] + np.array([number, number + 1]) * (settings.bin or 0) - 1e-9
        return np.where(np.isnan(rates), np.nan, measure(edges)[0])

    maps = pd.DataFrame(rates).groupby(state).mean().to_numpy()
    occupancy = pd.Series(seconds.max(axis=1)).groupby(state).sum().to_numpy()
    units = np.ones(rates.shape[1], bool), np.asarray(absent.any(axis=0))
    counts = {"used": len(rows), **counts}
    return Session(state, groups, rates, maps, occupancy, *units, counts, unknown, in_bin=in_bin)


def _labels(table: Table, space: StateSpace, column: str) -> Array:
    """The state of each trial: by its id, or by the columns that both tables have."""
    if column in table.columns:
        return table.matched(column, space.states)
    shared = {c: texts for c, texts in space.descriptions.items() if c in table.columns}
    ids = {tuple(texts.get(s, "") for texts in shared.values()): s for s in space.states}
    if len(ids) < len(space.states) or column != "state":
        raise SymprobeError(
            f"{table.name} has no column {column!r}. Choose the one that names the states with "
            f"--recording.state, from {listing(table.columns, 30)}; or give the states table "
            "those of them that together identify a state."
        )
    keys = zip(*(table.matched(c, texts.values()) for c, texts in shared.items()), strict=True)
    return np.array([ids.get(key, "/".join(key)) for key in keys], object)


def trial_windows(table: Table, settings: RecordingSettings) -> Floats:
    """(trials, 2), in seconds. NaN for a trial without a time, as an aborted one with 0 or -1."""
    if not settings.window:
        ranges = ranges_of(table) / settings.clock_rate
        return np.where(_is_filler(ranges[:, 0])[:, None], np.nan, ranges)
    wanted = column_name(settings.event) if settings.event else START
    usual = {"start": "start_time", "stop": "stop_time"}.get(wanted, wanted)
    if not (event := list(present(table.columns, [f"{wanted}|{usual}"]))):
        raise SymprobeError(
            f"Choose --recording.event from the columns of {table.name}: "
            f"{listing(table.columns, 30)}."
        )
    times = table.numbers(event, allow_missing=True)[:, 0]
    times = np.where(_is_filler(times), np.nan, times)
    gaps = np.diff(np.sort(times[~np.isnan(times)])) / settings.clock_rate
    if np.count_nonzero(gaps < np.ptp(settings.window) / 2) > (len(gaps) + 1) / 2:
        raise SymprobeError(
            f"In {table.name}, most windows around {event[0]!r} overlap by more than half. It must "
            "hold times on the recording's clock, not from each trial's start, and the window "
            "must be in seconds."
        )
    times[_is_stray(times, _column(table, START), _column(table, STOP))] = np.nan
    return np.asarray(times[:, None] / settings.clock_rate + settings.window)


def _is_filler(times: Floats) -> Bools:
    return np.asarray((times <= 0) & pd.Index(times).duplicated(keep=False))


def _is_stray(times: Floats, starts: Floats, stops: Floats) -> Bools:
    """Whether an event is not its trial's. One may well come a little before or after it.

    >>> starts = np.arange(1.0, 20, 4)
    >>> _is_stray(np.array([0, 7.5, 11.2, 99, 19.4]), starts, starts + 2).tolist()
    [True, False, False, True, False]
    """
    is_timed = ~np.isnan(times + starts)
    if is_timed.sum() < 2:
        return np.asarray(times == -1)
    period = np.median(np.diff(np.sort(starts[~np.isnan(starts)])))
    stops = np.where(stops >= starts, stops, starts + period)
    outside = np.maximum(starts - times, times - stops).clip(0)
    typical = np.median(outside[is_timed])
    if typical > MAX_TYPICAL_PERIODS * period:
        return np.asarray(times == -1)
    is_far = outside > typical + period
    # A time that looks filled in may lie no farther out than those that do not.
    is_suspect = (times <= 0) | pd.Index(times).duplicated(keep=False)
    usual = outside[is_timed & ~is_far & ~is_suspect].max(initial=typical)
    return np.asarray(is_far | (is_suspect & (outside > usual + ROUNDING)))


def _column(table: Table, names: str) -> Floats:
    """(trials,). NaN if the table has no such times."""
    found = [column for column in present(table.columns, [names]) if table.holds_numbers(column)]
    return table.numbers(found, allow_missing=True)[:, 0] if found else np.full(len(table), np.nan)
