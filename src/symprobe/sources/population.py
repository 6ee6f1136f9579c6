"""Named units measured in rows: what tables, arrays and recordings all come to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.join import MIN_STATES
from symprobe.analysis.representation import Layers, Representation, TimeCourse
from symprobe.sources.missing import balanced, filled, nearly_complete
from symprobe.support.arrays import Array, Bools, Floats, Ints, first_members
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined

DOMINANT_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Population:
    """One subject in one session.

    Attributes:
        name: What notes and tables call it.
        states: (rows,). Ids.
        layers: Each (rows, ...). NaN marks what was not measured.
        units: The names of each layer's units, where they have any.
        trials: (rows,). Rows of one trial may share noise.
        surrogates: Null versions of `layers`.
        course: `layers` in each bin of time.
        is_embedded: Whether its layers are only points that fit a matrix, and have no units.
    """

    name: str
    states: Array
    layers: Mapping[str, Array]
    units: Mapping[str, Array] = field(default_factory=dict)
    trials: Array | None = None
    surrogates: Sequence[Mapping[str, Floats]] = ()
    subject: str = ""
    session: str = ""
    regions: bool = False
    notes: Sequence[str] = ()
    course: TimeCourse | None = None
    is_embedded: bool = False

    def names_in(self, layer: str) -> Array:
        count = self.layers[layer][0].size
        return self.units[layer] if layer in self.units else np.arange(count).astype(str)

    def representation(self, source: str) -> Representation:
        return Representation(
            self.states.tolist(),
            self.layers,
            source,
            replicate=self.subject or (source if self.session else "0"),
            session=self.session or (self.name if self.subject else ""),
            regions=self.regions,
            trials=None if self.trials is None else self.trials.tolist(),
            notes=self.notes,
            surrogates=self.surrogates,
            course=self.course,
        )

    def over_time(self, times: Floats) -> "Population":
        """From layers that are (rows, bins, ...), with a bin for each of these times."""
        if len(np.unique(times[np.isfinite(times)])) < len(times):
            raise SymprobeError(f"In {self.name}, each bin needs a time of its own.")
        binned, order = self.layers, np.argsort(times)
        course = TimeCourse(
            times[order], lambda bin_: {name: own[:, order[bin_]] for name, own in binned.items()}
        )
        return replace(self, layers=mean_over_time(course), course=course)

    def dominance_notes(self) -> list[str]:
        notes = []
        for layer, values in self.layers.items():
            variances = np.array([_variance(unit) for unit in values.T])
            if len(variances) > 4 and variances.max() > DOMINANT_SHARE * variances.sum():
                notes.append(
                    f"The unit {str(self.names_in(layer)[variances.argmax()])!r} holds "
                    f"{variances.max() / variances.sum():.0%} of the variance of {self.name}. "
                    "Check that it is a unit, on the others' scale."
                )
        return notes


def mean_over_time(course: TimeCourse) -> Layers:
    """Over the bins in which each unit was measured."""
    totals: dict[str, Array] = {}
    for number in range(len(course.times)):
        for name, values in course.layers_at(number).items():
            own = np.array([np.nan_to_num(values), ~np.isnan(values)], float)
            totals[name] = totals.get(name, 0) + own
    return {name: total / np.where(n, n, np.nan) for name, (total, n) in totals.items()}


def completed(population: Population) -> Population:
    """Without NaN: what too often lacks a measurement is left out, and the rest is filled in."""
    whole = _with_layers_completed(population)
    state = np.unique(whole.states, return_inverse=True)[1]

    def complete(layers: Layers) -> Layers:
        return {
            name: filled(_with_rows_filled(own.reshape(len(own), -1), state, whole.trials), state)
            for name, own in layers.items()
        }

    return replace(whole, course=whole.course.through(complete)) if whole.course else whole


def _with_layers_completed(population: Population) -> Population:
    every = [population.layers, *population.surrogates]
    if not any(_has_gaps(values) for layers in every for values in layers.values()):
        return population
    population = _without_the_unmeasured(population)
    ids, state = np.unique(population.states, return_inverse=True)
    layers, kept_units, kept_states = {}, {}, np.ones(len(ids), bool)
    for layer, values in population.layers.items():
        measured = ~np.isnan(values)
        layers[layer] = _with_rows_filled(values, state, population.trials)
        states, kept_units[layer] = nearly_complete(group_means(measured, state) == 0)
        kept_states &= states
    if kept_states.sum() < MIN_STATES or not all(units.any() for units in kept_units.values()):
        raise SymprobeError(
            f"Too much of {population.name} is missing: fewer than {MIN_STATES} states were "
            "measured in the same units."
        )
    rows = np.flatnonzero(kept_states[state])
    state = np.unique(state[rows], return_inverse=True)[1]
    kept = _selected(replace(population, layers=layers), rows, kept_units)

    def complete(own: Mapping[str, Floats]) -> dict[str, Floats]:
        return {name: filled(values, state) for name, values in own.items()}

    lost = [unit for name, own in kept_units.items() for unit in population.names_in(name)[~own]]
    return replace(
        kept,
        layers=complete(kept.layers),
        surrogates=[complete(null) for null in kept.surrogates],
        notes=[*population.notes, *_gap_notes(population, lost, list(ids[~kept_states]))],
    )


def _selected(population: Population, rows: Ints, units: Mapping[str, Bools]) -> Population:
    """These rows of these layers' units."""

    def narrowed(layers: Mapping[str, Floats]) -> dict[str, Floats]:
        flat = {name: layers[name][rows].reshape(len(rows), -1) for name in units}
        return {name: flat[name][:, kept] for name, kept in units.items()}

    return replace(
        population,
        states=population.states[rows],
        layers=narrowed(population.layers),
        units={name: population.names_in(name)[kept] for name, kept in units.items()},
        trials=None if population.trials is None else population.trials[rows],
        surrogates=[narrowed(null) for null in population.surrogates],
        course=population.course and population.course.through(narrowed),
    )


def _variance(values: Floats) -> float:
    measured = values[~np.isnan(values)]
    return float(measured.var()) if len(measured) else 0.0


def _has_gaps(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values).any())


def _without_the_unmeasured(population: Population) -> Population:
    """Units, layers and rows with no number at all belong to another subject or session."""
    flat = {name: values.reshape(len(values), -1) for name, values in population.layers.items()}
    measured = {name: ~np.isnan(values) for name, values in flat.items()}
    units = {name: np.asarray(own.any(axis=0)) for name, own in measured.items() if own.any()}
    if not units:
        raise SymprobeError(f"{population.name} holds no numbers: every cell is missing.")
    rows = np.flatnonzero(np.any([own.any(axis=1) for own in measured.values()], axis=0))
    return _selected(replace(population, layers=flat), rows, units)


def _with_rows_filled(values: Floats, state: Ints, trials: Array | None) -> Floats:
    """NaN remains only where a unit has no row at all in a state.

    The rows of one trial are one measurement, as they may share their noise.
    """
    measured = ~np.isnan(values)
    if measured.all():
        return values
    visit = np.arange(len(state)) if trials is None else combined(state, pd.factorize(trials)[0])
    share = group_means(measured, visit)
    means = group_means(np.where(measured, values, 0), visit) / np.where(share, share, 1)
    rows = balanced(means, (share > 0).astype(float), state[first_members(visit)])[1][visit]
    return np.where((group_means(~measured, state) > 0)[state], rows, values)


def _gap_notes(population: Population, units: Sequence[str], states: Sequence[str]) -> list[str]:
    gaps = sum(int(np.isnan(values).sum()) for values in population.layers.values())
    cells = sum(values.size for values in population.layers.values())
    note = f"{population.name} lacks {gaps:,} of {cells:,} measurements, and the rest are used."
    for kind, names in ("units", units), ("states", states):
        if names:
            note += f" These {kind} lack too many, and are left out: {listing(names)}."
    return [note] if gaps else []
