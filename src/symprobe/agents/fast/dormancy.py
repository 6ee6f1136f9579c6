"""Skip the units of fc1 that are provably off in every state.

A unit that has coasted to a stop keeps its weights, but for the decay that all share. Its response
to the background is then cheap to compute, as places with the same features can share one summed
weight. Its correction in a state can have risen since a survey by no more than |w|·|Δ|, where w are
its weights at the places where that state differs, and Δ is how far that difference has moved.
"""

import numpy as np
from scipy import sparse

from symprobe.agents.fast.adam import COASTING_STEPS
from symprobe.agents.fast.corrections import Corrections, Entries
from symprobe.agents.fast.vectors import Width, add_to, compiled, load
from symprobe.support.arrays import Floats, Ints

ROUNDING = 1e-4  # more than float32 loses in a sum, as a share of the sizes of its terms
MAX_DECAYS = 1_000  # each rounds the weights, so after this many they are read again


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

        # These three describe the weights divided by `_shrunk`, which decay leaves as they are.
        units, _, channels = weight.shape
        self._summed = np.zeros((len(self._background) * channels, units), np.float32)
        self._reach = np.zeros(units, np.float32)  # the largest |w| of any state
        self._peaks = np.full(units, np.inf, np.float32)  # of the corrections, at the survey
        self._shrunk, self._decays = 1.0, 0
        self._surveyed: Floats | None = None  # the table at the survey
        self._wasted = 0  # units times entries, since the survey
        self._highest: Floats | None = None  # the background's sum plus the peak, for this table

    def after_step(self, active: Ints, keep: float) -> None:
        """The `active` units had a gradient, and decay multiplied all weights by `keep`."""
        self._peaks[active], self._highest = np.inf, None
        self._shrunk *= keep
        self._decays += keep < 1
        if self._decays > MAX_DECAYS or self._shrunk < 0.5:
            self._peaks[:], self._shrunk, self._decays = np.inf, 1.0, 0

    def maybe_on(self, corrections: Corrections, table: Floats, bias: Floats) -> Ints:
        """The units that a pass must compute."""
        resting = self._idle > COASTING_STEPS
        if self._wasted > len(bias) * self._everywhere.size:
            self._survey(table, np.flatnonzero(resting))
        units = np.arange(len(bias))
        if self._surveyed is not None:
            if self._highest is None:
                background = table.take(self._background, axis=0).ravel()
                self._highest = self._peaks + background @ self._summed
            rise = _farthest_move(corrections, table, self._surveyed) * self._reach
            units = units[self._shrunk * (self._highest + rise) + bias > 0]
        self._wasted += int(np.count_nonzero(resting[units])) * corrections.size
        return units

    def _survey(self, table: Floats, resting: Ints) -> None:
        for unit in resting[np.isinf(self._peaks[resting])]:  # those that have newly come to rest
            weight = self._weight[unit] / self._shrunk
            self._summed[:, unit] = (self._alike @ weight).ravel()
            self._reach[unit] = (self._differs @ np.einsum("pc,pc->p", weight, weight)).max() ** 0.5
        sums = self._everywhere.sums(table, self._weight, resting)
        sizes = abs(sums.background) + self._reach[resting] * np.linalg.norm(table, axis=1).max()
        self._peaks[resting] = (sums.peaks + ROUNDING * (1 + sizes)) / self._shrunk
        self._surveyed, self._wasted, self._highest = table, 0, None


def _incidence(rows: Ints, places: Ints, n_places: int) -> sparse.csr_array:
    shape = rows.max(initial=0) + 1, n_places
    return sparse.csr_array((np.ones(len(rows)), (rows, places)), shape)


def _farthest_move(corrections: Corrections, table: Floats, before: Floats) -> float:
    """The farthest that any state's difference from the background has moved."""
    squares = np.zeros((corrections.n_states + 1, len(corrections.channels)), np.float32)
    _squared_moves(corrections.entries, table - before, corrections.channels, squares)
    return float(np.einsum("sc->s", squares).max() ** 0.5)


@compiled
def _squared_moves(entries: Entries, moves: Floats, channels: Width, out: Floats) -> None:
    _, state, row, base = entries
    for entry in range(len(state)):
        if state[entry]:
            move = load(moves, row[entry], channels) - load(moves, base[entry], channels)
            add_to(out, state[entry], move * move)
