"""Skip the units of fc1 that are provably off in every state.

Without weight decay, a unit that has coasted to a stop keeps its weights w. Its sum in a state can
then rise by no more than |w|·|Δf|, where Δf is how far that state's features have moved.
"""

import numpy as np

from symprobe.agents.fast import kernels
from symprobe.support.types import Floats, Ints

# Forward passes between surveys of all units. A unit that woke since the last survey must not have
# come to rest again, so this stays below COASTING_STEPS.
SURVEY_INTERVAL = 100
ROUNDING = 1e-2  # more than float32 loses in a sum


class Dormancy:
    """`idle` counts each unit's steps since its last gradient, and is kept up by the optimiser."""

    def __init__(self, idle: Ints) -> None:
        self._idle = idle
        self._passes = 0
        self._rows: Floats
        self._norms: Floats
        self._peaks: Floats

    def weighted_sums(
        self, entries: kernels.Entries, rows: Floats, weight: Floats, bias: Floats
    ) -> tuple[Ints, Floats]:
        """The units that may be on, and their `kernels.weighted_sums`."""
        at_rest = self._idle > kernels.COASTING_STEPS
        survey = self._passes % SURVEY_INTERVAL == 0
        self._passes += 1
        if survey:
            units = np.arange(len(bias))
            sums = kernels.weighted_sums(entries, rows, weight, units)
            self._rows = rows.copy()
            self._norms = np.sqrt(np.einsum("upc,upc->u", weight, weight))
            self._peaks = np.where(at_rest, sums[:, :-1].max(axis=1) + sums[:, -1], np.inf)
            return units, sums
        highest = (
            self._peaks + bias + self._norms * kernels.farthest_move(entries, rows, self._rows)
        )
        units = np.flatnonzero(~at_rest | (highest > -ROUNDING))
        return units, kernels.weighted_sums(entries, rows, weight, units)
