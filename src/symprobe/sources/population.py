"""Named units measured in rows: what tables, arrays and recordings all come to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from symprobe.analysis.representation import Layers, Representation, TimeCourse
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError

DOMINANT_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Population:
    """One subject in one session. It is a `Representation` that may still have gaps.

    Attributes:
        name: What notes and tables call it.
        states: (rows,). Ids.
        layers: Each (rows, ...). NaN marks what was not measured.
        units: The names of each layer's units, where they have any.
        is_embedded: Whether its layers are only points that fit a matrix, and have no units.
    """

    name: str
    states: Array
    layers: Layers
    units: Mapping[str, Array] = field(default_factory=dict)
    trials: Array | None = None
    surrogates: Sequence[Layers] = ()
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

    def through(self, change: Callable[[Layers], Layers]) -> "Population":
        """With the same change to its layers, their surrogates and their bins."""
        nulls, course = (
            list(map(change, self.surrogates)),
            self.course and self.course.through(change),
        )
        return replace(self, layers=change(self.layers), surrogates=nulls, course=course)

    def take(self, rows: Ints, units: Mapping[str, Bools]) -> "Population":
        """These rows of these layers' units."""

        def taken(layers: Layers) -> Layers:
            return {n: layers[n][rows].reshape(len(rows), -1)[:, own] for n, own in units.items()}

        return replace(
            self.through(taken),
            states=self.states[rows],
            units={name: self.names_in(name)[kept] for name, kept in units.items()},
            trials=None if self.trials is None else self.trials[rows],
        )

    def over_time(self, times: Floats) -> "Population":
        """From layers that are (rows, bins, ...), with a bin for each of these times."""
        if len(np.unique(times[np.isfinite(times)])) < len(times):
            raise SymprobeError(f"In {self.name}, each bin needs a time of its own.")
        binned, order, means = self.layers, np.argsort(times), {}
        for name, values in binned.items():
            counts = (measured := ~np.isnan(values)).sum(axis=1)
            means[name] = values.sum(1, float, where=measured) / np.where(counts, counts, np.nan)
        course = TimeCourse(
            times[order], lambda bin_: {name: own[:, order[bin_]] for name, own in binned.items()}
        )
        return replace(self, layers=means, course=course)

    def dominance_notes(self) -> list[str]:
        notes = []
        for layer, names in self.units.items():
            measured = (unit[~np.isnan(unit)] for unit in self.layers[layer].T)
            variances = np.array([unit.var() if len(unit) else 0 for unit in measured])
            if len(variances) > 4 and variances.max() > DOMINANT_SHARE * variances.sum():
                notes.append(
                    f"The unit {str(names[variances.argmax()])!r} holds "
                    f"{variances.max() / variances.sum():.0%} of the variance of {self.name}. "
                    "Check that it is a unit, on the others' scale."
                )
        return notes
