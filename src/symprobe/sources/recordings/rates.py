"""Activity per visit, where a visit is all the time that one pass spends in one state."""

import numpy as np
from scipy import sparse

from symprobe.analysis.geometry import group_means
from symprobe.settings.recording import RecordingSettings
from symprobe.sources.missing import balanced
from symprobe.sources.recordings.data import Recording
from symprobe.sources.recordings.ranges import within
from symprobe.sources.recordings.stability import absences
from symprobe.sources.recordings.track import MIN_PASSES, Track
from symprobe.support.types import Array, Bools, Floats, Ints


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
        if recording.spikes is not None:
            self._amounts = events = _spike_counts(recording, track)
        else:
            traces = _traces(recording, track.times[used], spans)
            observed &= ~np.isnan(traces)
            events = (np.diff(traces, axis=0, prepend=np.nan) != 0).astype(np.float32)
            self._amounts = np.nan_to_num(traces) * self._seconds[:, None]
        self._observe(observed)

        self.unstable: Bools = np.zeros(len(recording.units), bool)
        if settings.stability:
            totals, seconds = self._by_visit(_only(events, observed), self._visit)
            absent = absences(totals, seconds, self.state_of_visit, self.passes)
            self.unstable = np.asarray(absent.any(axis=0))
            if absent.any():
                self._observe(observed & ~absent[self._visit])
        self.spike_counts = None if recording.spikes is None else self._amounts.sum(axis=0)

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
        self._amounts = _only(self._amounts, observed)
        self._is_partial: Bools = np.asarray(~observed.all(axis=0))
        numbers: dict[bytes, int] = {}
        self._pattern_of_unit = np.array(
            [numbers.setdefault(np.packbits(own).tobytes(), len(numbers)) for own in observed.T]
        )
        examples = np.unique(self._pattern_of_unit, return_index=True)[1]
        self._patterns = np.ascontiguousarray(observed[:, examples], float)

    def _by_visit(self, amounts: Array, visit: Ints) -> tuple[Floats, Floats]:
        """(visits, units): the sum of the amounts, and the time for which each was observed."""
        shape, samples = (len(self.passes), len(visit)), np.arange(len(visit))
        totals = sparse.csr_array((np.ones(len(visit)), (visit, samples)), shape) @ amounts
        seconds = sparse.csr_array((self._seconds, (visit, samples)), shape) @ self._patterns
        totals = totals.toarray() if sparse.issparse(totals) else totals
        return totals, seconds[:, self._pattern_of_unit]


def _only(amounts: Array, observed: Bools) -> Array:
    if observed.all():
        return amounts
    masked = amounts * observed
    return masked.tocsr() if sparse.issparse(masked) else masked  # type: ignore[attr-defined]


def _spike_counts(recording: Recording, track: Track) -> Array:
    """(used samples, units), sparse."""
    row_of_sample = np.concatenate([[-1], np.where(track.used, track.used.cumsum() - 1, -1), [-1]])
    rows, counts = [], []
    for train in (recording.spikes or {}).values():
        row = row_of_sample[np.searchsorted(track.edges, train, side="right")]
        own, count = np.unique(row[row >= 0], return_counts=True)
        rows.append(own.astype(np.int32))
        counts.append(count.astype(float))
    ends = np.cumsum([0, *map(len, rows)])
    shape = int(track.used.sum()), len(rows)
    by_unit = sparse.csc_array((np.concatenate(counts), np.concatenate(rows), ends), shape)
    return by_unit.tocsr()  # type: ignore[no-any-return]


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
    return np.asarray(members @ values / np.where(sizes, sizes, np.nan)[:, None])
