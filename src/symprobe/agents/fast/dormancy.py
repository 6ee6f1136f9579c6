"""Skip the units of fc1 that are provably off in every state.

Without weight decay, a unit that has coasted to a stop keeps its weights. Its response to the
background is then cheap to compute, as places with the same features can share one summed weight.
Its correction in a state can have risen since a survey by no more than |w|·|Δ|, where w are its
weights at the places where that state differs, and Δ is how far that difference has moved.
"""

import numpy as np
from scipy import sparse

from symprobe.agents.fast import kernels
from symprobe.agents.fast.adam import COASTING_STEPS
from symprobe.agents.fast.corrections import Corrections
from symprobe.support.types import Floats, Ints

ROUNDING = 1e-4  # more than float32 loses in a sum, as a share of the sizes of its terms


class Dormancy:
    """Surveys the resting units in all states whenever its doubts have cost as much as that does.

    `idle` counts each unit's steps since its last gradient, and is kept up by the optimiser.
    """

    def __init__(self, everywhere: Corrections, weight: Floats, idle: Ints) -> None:
        self._everywhere, self._weight, self._idle = everywhere, weight, idle
        place, state, row, _ = everywhere.entries
        own = state > 0
        self._background, group = np.unique(row[~own], return_inverse=True)
        self._alike = _incidence(group, place[~own], weight.shape[1])
        self._differs = _incidence(state[own], place[own], weight.shape[1])

        units, _, channels = weight.shape
        self._summed = np.zeros((len(self._background) * channels, units), np.float32)
        self._reach = np.zeros(units, np.float32)  # the largest |w| of any state
        self._peaks = np.full(units, np.inf, np.float32)  # of the corrections, at the survey
        self._surveyed: Floats | None = None
        self._wasted = 0
        # For the table of the latest pass:
        self._table: Floats | None = None
        self._highest: Floats

    def maybe_on(self, corrections: Corrections, table: Floats, bias: Floats) -> Ints:
        """The units that a pass must compute."""
        awake = self._idle <= COASTING_STEPS
        if table is not self._table:
            self._peaks[awake] = np.inf
            if self._surveyed is None or self._wasted > len(bias) * self._everywhere.size:
                self._survey(table, np.flatnonzero(~awake))
            self._table, self._highest = table, bias + self._peaks
            background = table.take(self._background, axis=0).ravel()
            kernels.add_rows(background, self._summed, self._highest)
        assert self._surveyed is not None
        move = corrections.farthest_move(table, self._surveyed)
        (units,) = (awake | (self._highest + move * self._reach > 0)).nonzero()
        self._wasted += (len(units) - int(np.count_nonzero(awake))) * corrections.size
        return units

    def _survey(self, table: Floats, resting: Ints) -> None:
        for unit in resting[np.isinf(self._peaks[resting])]:  # those that have newly come to rest
            squares = np.square(self._weight[unit]).sum(axis=1)
            self._summed[:, unit] = (self._alike @ self._weight[unit]).ravel()
            self._reach[unit] = (self._differs @ squares).max() ** 0.5
        sums = self._everywhere.sums(table, self._weight, resting)
        sizes = abs(sums.background) + self._reach[resting] * np.linalg.norm(table, axis=1).max()
        self._peaks[resting] = sums.peaks + ROUNDING * (1 + sizes)
        self._surveyed, self._wasted = table, 0


def _incidence(rows: Ints, places: Ints, n_places: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, places)), (rows.max(initial=0) + 1, n_places))
