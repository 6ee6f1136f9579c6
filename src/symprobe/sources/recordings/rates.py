"""Activity per visit, where a visit is all the time that one pass spends in one state."""

from typing import Any

import numpy as np
from scipy import sparse

from symprobe.analysis.geometry.gram import group_means
from symprobe.settings.recording import RecordingSettings
from symprobe.sources.missing import balanced
from symprobe.sources.recordings.data import Recording, within
from symprobe.sources.recordings.stability import absences
from symprobe.sources.recordings.track import MIN_PASSES, Track
from symprobe.support.arrays import Array, Bools, Floats, Ints

MAX_DENSE = 50_000_000  # counts, which are then summed several times as fast


class Rates:
    """
    Attributes:
        passes: (visits,).
        states: The rows of the visited states in their space.
        state_of_visit: (visits,). Places in `states`.
        unstable: (units,). Whether it was found to appear or vanish.
    """

    def __init__(self, recording: Recording, track: Track, settings: RecordingSettings) -> None:
        used, self._min_seconds = track.used, settings.min_occupancy
        count = int(track.state.max()) + 1
        visits, self._visit = np.unique(
            track.passes[used] * count + track.state[used], return_inverse=True
        )
        self.passes, states = np.divmod(visits, count)
        self.states, self.state_of_visit = np.unique(states, return_inverse=True)
        spans = np.column_stack([track.edges[:-1], track.edges[1:]])[used]
        self._seconds = spans[:, 1] - spans[:, 0]

        observed = np.ones((len(spans), len(recording.units)), bool, order="F")
        for column, unit in enumerate(recording.units):
            if unit in recording.observed:
                observed[:, column] = within(spans, recording.observed[unit])
        events = None
        if recording.spikes is not None:
            self._amounts = _spike_counts(recording, track)
        else:
            traces = _traces(recording, track.times[used], spans)
            observed &= ~np.isnan(traces)
            events = observed.copy(order="C")
            events[1:] &= traces[1:] != traces[:-1]
            np.copyto(traces, 0, where=~observed)
            traces *= self._seconds[:, None]
            self._amounts = traces
        self._observe(observed)

        self.unstable: Bools = np.zeros(len(recording.units), bool)
        if settings.stability:
            totals, seconds = self._by_visit(
                self._amounts if events is None else events, self._visit
            )
            absent = absences(totals, seconds, self.state_of_visit, self.passes)
            self.unstable = np.asarray(absent.any(axis=0))
            if absent.any():
                self._observe(observed & ~absent[self._visit])
        self.spike_counts = None
        if recording.spikes is not None:
            self.spike_counts = self._by_visit(self._amounts, self._visit)[0].sum(axis=0)

    @property
    def occupancy(self) -> Floats:
        return np.bincount(self.state_of_visit[self._visit], self._seconds).astype(float)

    def by_visit(self) -> tuple[Floats, Floats]:
        """The rate maps (states, units), and a row per visit whose plain mean is that map.

        Both are NaN where a unit was observed too little in a state.
        """
        return self._balanced(self._visit)

    def shifted(self, share: float, rng: np.random.Generator) -> Floats:
        """Such rows, with the activity turned against the path by this share of the used time.

        Each pass is also turned within itself. That keeps slow drift, and undoes the tuning that
        a mere shift would leave where the animal runs in a steady rhythm.
        """
        sizes = np.unique(self.passes[self._visit], return_counts=True)[1]
        start, size = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(sizes, sizes)
        turned = (np.arange(len(start)) + np.repeat(rng.integers(sizes), sizes)) % size
        return self._balanced(np.roll(self._visit[start + turned], int(share * len(start))))[1]

    def _balanced(self, visit: Ints) -> tuple[Floats, Floats]:
        state = self.state_of_visit
        totals, seconds = self._by_visit(self._amounts, visit)
        if not self._is_partial.any():
            return balanced(totals, seconds, state)
        visits = np.bincount(state)[:, None]
        is_brief = group_means(seconds, state) * visits < self._min_seconds
        is_rare = (group_means(seconds > 0, state) * visits).round() < MIN_PASSES
        counts = ~((is_brief | is_rare) & self._is_partial)[state]
        return balanced(totals * counts, seconds * counts, state)

    def _observe(self, observed: Bools) -> None:
        """Units are mostly observed at the same times, so each pattern is kept only once."""
        self._is_partial: Bools = np.asarray(~observed.all(axis=0))
        for unit in np.flatnonzero(self._is_partial).tolist():
            _keep_only(self._amounts, unit, observed[:, unit])
        numbers: dict[bytes, int] = {}
        self._pattern_of_unit = np.array(
            [numbers.setdefault(np.packbits(own).tobytes(), len(numbers)) for own in observed.T]
        )
        examples = np.unique(self._pattern_of_unit, return_index=True)[1]
        self._patterns = np.ascontiguousarray(observed[:, examples], float)

    def _by_visit(self, amounts: Array, visit: Ints) -> tuple[Floats, Floats]:
        """(visits, units): the sum of the amounts, and the time for which each was observed."""
        shape = len(self.passes), len(visit)
        entries = visit.astype(np.int32), np.arange(len(visit) + 1, dtype=np.int32)
        # With wider types than the amounts have, SciPy would first convert all of those.
        totals = sparse.csc_array((np.ones(len(visit), np.float32), *entries), shape) @ amounts
        seconds = sparse.csc_array((self._seconds, *entries), shape) @ self._patterns
        totals = totals.toarray() if sparse.issparse(totals) else totals
        return np.ascontiguousarray(totals, float), seconds[:, self._pattern_of_unit]


def _keep_only(amounts: Any, unit: int, observed: Bools) -> None:
    if sparse.issparse(amounts):
        own = slice(amounts.indptr[unit], amounts.indptr[unit + 1])
        amounts.data[own] *= observed[amounts.indices[own]]
    else:
        amounts[:, unit] *= observed


def _spike_counts(recording: Recording, track: Track) -> Any:
    """(used samples, units), as compressed columns if they are many."""
    trains, samples = list((recording.spikes or {}).values()), int(track.used.sum())
    row_of_sample = np.concatenate([[-1], np.where(track.used, track.used.cumsum() - 1, -1), [-1]])
    most = sum(min(len(train), samples) for train in trains)
    rows, counts = np.empty(most, np.int32), np.empty(most, np.float32)
    ends = np.zeros(len(trains) + 1, np.int32)
    for unit, train in enumerate(trains):
        row = row_of_sample[np.searchsorted(track.edges, np.sort(train), side="right")]
        row = row[row >= 0]
        firsts = np.flatnonzero(np.diff(row, prepend=-1))
        ends[unit + 1] = ends[unit] + len(firsts)
        own = slice(ends[unit], ends[unit + 1])
        rows[own], counts[own] = row[firsts], np.diff(firsts, append=len(row))
    found = sparse.csc_array((counts[: ends[-1]], rows[: ends[-1]], ends), (samples, len(trains)))
    return found.toarray(order="C") if samples * len(trains) <= MAX_DENSE else found


def _traces(recording: Recording, times: Floats, spans: Floats) -> Floats:
    """(used samples, units). The mean of the bins within each sample, or else the nearest bin."""
    clock = recording.clock
    nearest = np.searchsorted((clock[1:] + clock[:-1]) / 2, times)
    first, last = np.searchsorted(clock, spans).T
    is_empty = first == last
    first, last = np.where(is_empty, nearest, first), np.where(is_empty, nearest + 1, last)
    return binned_means(recording, np.asarray(recording.activity), first, last)


def binned_means(recording: Recording, values: Array, first: Ints, last: Ints) -> Floats:
    """(ranges, units). The means of (bins, units) from `first` up to `last` in time, or NaN."""
    sizes = last - first
    places = np.arange(sizes.sum()) + np.repeat(first - sizes.cumsum() + sizes, sizes)
    bins = np.argsort(np.asarray(recording.activity_times), kind="stable")[places]
    members = sparse.csr_array(
        (np.ones(len(bins)), bins, np.append(0, sizes.cumsum())), (len(sizes), len(values))
    )
    sums: Floats = members @ values
    sums /= np.where(sizes, sizes, np.nan)[:, None]
    return sums
