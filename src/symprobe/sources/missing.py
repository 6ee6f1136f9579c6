"""Units that were not measured in every row, or not in every state."""

import numpy as np

from symprobe.analysis.geometry.gram import group_means
from symprobe.support.arrays import Bools, Floats, Ints

# A gap is filled with the unit's mean, which can move a state's inner products by about this much.
MAX_MISSING_UNITS = 0.1
MAX_MISSING_STATES = 0.25


def balanced(totals: Floats, weights: Floats, state: Ints) -> tuple[Floats, Floats]:
    """Weighted means by state, and rows that have those as their plain means.

    Each row departs from its state's mean in proportion to its weight, so a brief visit says
    little. The rows scatter as much as the mean is uncertain, and so no stand-in passes for a
    repeat. Both results are NaN where a unit has no weight in a state.

    Args:
        totals: (rows, units). Weight times value, such as spike counts.
        weights: (rows, units). Such as seconds.
        state: (rows,). Numbers from 0, each of which occurs.
    """
    sizes, mean_weights = np.bincount(state)[:, None], group_means(weights, state)
    mean_weights[mean_weights == 0] = np.nan
    means, relative = group_means(totals, state) / mean_weights, weights / mean_weights[state]
    departures = totals / mean_weights[state] - means[state] * relative
    # A row draws the mean toward itself by its share of the weight. The HC2 estimator undoes that.
    squares, others = departures**2, 1 - relative / sizes[state]
    unbiased = (1 - 1 / sizes) * group_means(squares / others.clip(1e-9), state)
    departures *= np.sqrt(unbiased / group_means(squares, state).clip(1e-300))[state]
    # A lone measurement stays in its row, and the state's other rows get the unit's usual level.
    if (is_lone := (group_means(weights > 0, state) * sizes).round() == 1).any():
        alone = (means - _levels(means))[state] * (relative - 1)
        departures = np.where(is_lone[state], alone, departures)
    return means, means[state] + departures


def nearly_complete(missing: Bools) -> tuple[Bools, Bools]:
    """The states and the units to keep, so that each lacks only a few of the other.

    Whichever state or unit has the largest share missing goes first.

    >>> missing = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0], [1, 1, 1]], bool)
    >>> [kept.tolist() for kept in nearly_complete(missing)]
    [[True, True, True, False], [True, True, False]]
    """
    states, units = np.ones(len(missing), bool), np.ones(missing.shape[1], bool)
    in_state, in_unit = missing.sum(axis=1), missing.sum(axis=0)
    while states.any() and units.any():
        state, unit = (in_state * states).argmax(), (in_unit * units).argmax()
        state_share = in_state[state] * states[state] / units.sum()
        unit_share = in_unit[unit] * units[unit] / states.sum()
        if state_share <= MAX_MISSING_UNITS and unit_share <= MAX_MISSING_STATES:
            break
        if state_share > unit_share:
            states[state] = False
            in_unit -= missing[state]
        else:
            units[unit] = False
            in_state -= missing[:, unit]
    return states, units


def filled(rows: Floats, state: Ints) -> Floats:
    """A unit's gaps become its mean over the other states, which relates those to none."""
    gaps = np.isnan(rows)
    return np.where(gaps, _levels(group_means(rows, state)), rows) if gaps.any() else rows


def _levels(means: Floats) -> Floats:
    """Each unit's mean over the states in which it was measured."""
    return np.asarray(np.nansum(means, axis=0) / np.isfinite(means).sum(axis=0).clip(1))
