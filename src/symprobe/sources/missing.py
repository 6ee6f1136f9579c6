"""Units that were not measured in every row, or not in every state."""

from dataclasses import replace

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.join import MIN_STATES
from symprobe.analysis.representation import Layers
from symprobe.sources.population import Population
from symprobe.support.arrays import Array, Bools, Floats, Ints, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined
from symprobe.support.remarks import Remark

# A gap is filled with the unit's mean, which can move a state's inner products by about this much.
MAX_MISSING_UNITS = 0.1
MAX_MISSING_STATES = 0.25


def completed(population: Population) -> Population:
    """Without NaN: what too often lacks a measurement is left out, and the rest is filled in."""
    arrays = (x for own in (population.layers, *population.surrogates) for x in own.values())
    if any(values.dtype.kind == "f" and np.isnan(values).any() for values in arrays):
        population = _well_measured(population)
    elif population.course is None:
        return population
    state, trials = np.unique(population.states, return_inverse=True)[1], population.trials

    def complete(layers: Layers) -> Layers:
        return {name: _filled(own, state, trials) for name, own in layers.items()}

    return population.through(complete)


def balanced(totals: Floats, weights: Floats, state: Ints) -> tuple[Floats, Floats]:
    """Weighted means by state, and rows that have those as their plain means.

    Each row departs from its state's mean in proportion to its weight, so a brief visit says
    little. The rows scatter as much as the mean is uncertain, and so no stand-in passes for a
    repeat. Both results are NaN where a unit has no weight in a state.

    Args:
        totals: (rows, units). Weight times value, such as spike counts.
        weights: (rows, units or 1). Such as seconds.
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


def _well_measured(population: Population) -> Population:
    """Without the states and units that lack too many of the other."""
    # Units, layers and rows with no number at all belong to another subject or session.
    measured = {k: ~np.isnan(own).reshape(len(own), -1) for k, own in population.layers.items()}
    units = {name: np.asarray(own.any(axis=0)) for name, own in measured.items() if own.any()}
    if not units:
        raise SymprobeError(f"{population.name} holds no numbers: every cell is missing.")
    rows = np.flatnonzero(np.any([own.any(axis=1) for own in measured.values()], axis=0))
    population = population.take(rows, units)

    ids, state = np.unique(population.states, return_inverse=True)
    kept, gaps = np.ones(len(ids), bool), 0
    for layer, values in population.layers.items():
        states, units[layer] = _nearly_complete(group_means(~np.isnan(values), state) == 0)
        kept, gaps = kept & states, gaps + int(np.isnan(values).sum())
    if kept.sum() < MIN_STATES or not all(own.any() for own in units.values()):
        raise SymprobeError(
            f"Too much of {population.name} is missing: fewer than {MIN_STATES} states were "
            "measured in the same units."
        )
    cells = sum(values.size for values in population.layers.values())
    note = f"{population.name} lacks {gaps:,} of {cells:,} measurements, and the rest are used."
    lost = [unit for name, own in units.items() for unit in population.units[name][~own]]
    for kind, names in ("units", lost), ("states", list(ids[~kept])):
        if names:
            note += f" These {kind} lack too many, and are left out: {listing(names)}."
    notes = [*population.notes, *[Remark(note)] * bool(gaps)]
    return replace(population, notes=notes).take(np.flatnonzero(kept[state]), units)


def _nearly_complete(missing: Bools) -> tuple[Bools, Bools]:
    """The states and the units to keep, so that each lacks only a few of the other.

    Whichever state or unit has the largest share missing goes first.

    >>> missing = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0], [1, 1, 1]], bool)
    >>> [kept.tolist() for kept in _nearly_complete(missing)]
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


def _filled(values: Floats, state: Ints, trials: Array | None) -> Floats:
    """A unit's other trials stand in for a gap. The rows of one trial are one measurement.

    In a state where it has none, its mean over the other states does, which relates that to none.
    """
    values = values.reshape(len(values), -1)
    if (measured := ~np.isnan(values)).all():
        return values
    rows, missing = values, group_means(~measured, state)
    if (missing % 1).any():
        visit: Ints = np.arange(len(state))
        visit = visit if trials is None else combined(state, pd.factorize(trials)[0])
        share = group_means(measured, visit)
        means = group_means(np.where(measured, values, 0), visit) / np.where(share, share, 1)
        stand_ins = balanced(means, (share > 0).astype(float), state[first_members(visit)])[1]
        rows = np.where((missing > 0)[state], stand_ins[visit], values)
    rows = np.where(np.isnan(rows), _levels(group_means(rows, state)), rows)
    return rows.astype(np.result_type(values, np.float32), copy=False)


def _levels(means: Floats) -> Floats:
    """Each unit's mean over the states in which it was measured."""
    return np.asarray(np.nansum(means, axis=0) / np.isfinite(means).sum(axis=0).clip(1))
