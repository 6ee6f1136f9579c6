"""Each unit's rate in the part of each window in which it was observed."""

from typing import NamedTuple

import numpy as np

from symprobe.sources.recordings.data import Recording
from symprobe.sources.recordings.ranges import ROUNDING, seconds_within, within
from symprobe.sources.recordings.rates import binned_means
from symprobe.support.types import Bools, Floats

MIN_OBSERVED_SHARE = 0.5


class Measured(NamedTuple):
    """Each is (windows, units). Where a unit missed most of a window, they are NaN, 0 and 0.

    Attributes:
        events: Spikes, or whether a trace changed.
        seconds: The time for which the unit was observed.
    """

    rates: Floats
    events: Floats
    seconds: Floats


def measure(recording: Recording, windows: Floats) -> Measured:
    lengths = np.diff(windows)
    seconds = np.repeat(lengths, len(recording.units), axis=1)
    for column, unit in enumerate(recording.units):
        if unit in recording.observed:
            seconds[:, column] = seconds_within(windows, recording.observed[unit])
    if recording.spikes is not None:
        trains = (t[_is_observed(recording, unit, t)] for unit, t in recording.spikes.items())
        events = np.hstack([np.diff(np.searchsorted(np.sort(t), windows)) for t in trains])
        rates = events / seconds.clip(ROUNDING)
    else:
        rates, share = _trace_means(recording, windows)
        events = np.diff(rates, axis=0, prepend=np.nan) != 0
        seconds = np.minimum(seconds, share * lengths)
    counts = seconds > MIN_OBSERVED_SHARE * lengths + ROUNDING
    return Measured(np.where(counts, rates, np.nan), events * counts, seconds * counts)


def _is_observed(recording: Recording, unit: str, times: Floats) -> Bools:
    if unit not in recording.observed:
        return np.ones(len(times), bool)
    return within(np.column_stack([times, times]), recording.observed[unit])


def _trace_means(recording: Recording, windows: Floats) -> tuple[Floats, Floats]:
    """(windows, units): the mean of the observed bins, and their share of the window's bins."""
    activity, times = np.asarray(recording.activity), np.asarray(recording.activity_times)
    observed = ~np.isnan(activity)
    for column, unit in enumerate(recording.units):
        observed[:, column] &= _is_observed(recording, unit, times)
    if observed.all():
        observed = observed[:, :1]  # one column stands for all, which spares a copy of the traces
    else:
        activity = np.where(observed, activity, 0)
    first, last = np.searchsorted(recording.clock, windows).T
    share = binned_means(recording, observed, first, last)
    means = binned_means(recording, activity, first, last) / np.where(share > 0, share, np.nan)
    return means, np.nan_to_num(share)
