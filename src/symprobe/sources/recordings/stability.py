"""Units that appear or vanish. Their silence would otherwise pass for tuning to time."""

import numpy as np

from symprobe.support.arrays import Bools, Floats, Ints

MAX_PERIODS = 60
MIN_SHARE = 0.1  # of the periods, on each side of a change
MIN_EXPECTED = 20  # events
REMAINING_SHARE = 0.1  # of the expected events, up to which a unit counts as gone


def absences(events: Floats, seconds: Floats, state: Ints, period: Ints) -> Bools:
    """(rows, units). Where a unit had not yet appeared, or was already lost.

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
    periods, shape = int(period.max()) + 1, (state.max() + 1, events.shape[1])
    events_before, seconds_before, visits = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    seconds_after = np.zeros(shape)
    np.add.at(seconds_after, state, seconds)
    events_after, units = events.sum(axis=0), np.arange(shape[1])
    best, first = np.zeros(shape[1]), np.full(shape[1], np.inf)
    for cut in range(1, periods):
        rows = period == cut - 1
        np.add.at(events_before, state[rows], events[rows])
        np.add.at(seconds_before, state[rows], seconds[rows])
        np.add.at(seconds_after, state[rows], -seconds[rows])
        seen = np.zeros(shape)
        np.add.at(seen, state[rows], seconds[rows])
        visits += seen > 0
        events_after = events_after - events[rows].sum(axis=0)
        if not MIN_SHARE <= cut / periods <= 1 - MIN_SHARE:
            continue
        known = visits >= 2
        rates = np.where(known, events_before / seconds_before.clip(1e-9), np.inf)
        median = np.sort(rates, axis=0)[known.sum(axis=0) // 2, units]
        rates = np.where(known, rates, np.where(np.isfinite(median), median, 0))
        expected = (rates * seconds_after).sum(axis=0)
        # The log-likelihood ratio of a Poisson rate that fell to that share, against no change.
        evidence = (1 - REMAINING_SHARE) * expected + np.log(REMAINING_SHARE) * events_after
        is_gone = (expected >= MIN_EXPECTED) & (events_after <= REMAINING_SHARE * expected)
        is_better = is_gone & (evidence > best)
        # The period in which it went is not to be trusted either.
        best[is_better], first[is_better] = evidence[is_better], cut - 1
    return first
