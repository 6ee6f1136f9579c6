"""Activity per visit, where a visit is all the time that one pass spends in one state."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from symprobe.analysis.geometry.gram import CONSTANT_TOLERANCE, group_means
from symprobe.settings.data import RecordingSettings
from symprobe.sources.missing import balanced
from symprobe.sources.recordings.recording import Recording
from symprobe.sources.recordings.track import MIN_PASSES, Track
from symprobe.sources.recordings.units import absences
from symprobe.support.arrays import Array, Bools, Floats, Ints, first_members

MAX_DENSE = 50_000_000  # counts, which are then summed several times as fast


class Session(NamedTuple):
    """A recording, reduced to a row for each visit or trial.

    Attributes:
        state: (rows,). Rows of the space.
        groups: (rows,). The pass, run or block, within which noise may be shared.
        rates: (rows, units). NaN where a unit was not observed. `nulls` are shaped likewise.
        maps: (visited states, units), unscaled. `occupancy` has the seconds in those states.
        kept: (units,). Whether it is analysed.
        unstable: (units,). Whether it was found to appear or vanish.
        counts: Samples or trials by what became of them.
        unknown: Labels that are not states.
        in_bin: From the number of a bin of the window, to the `rates` in that bin.
    """

    state: Ints
    groups: Array | None
    rates: Floats
    maps: Floats
    occupancy: Floats
    kept: Bools
    unstable: Bools
    counts: dict[str, int]
    unknown: Sequence[str]
    nulls: Iterable[Floats] = ()
    in_bin: Callable[[int], Floats] | None = None


def by_visit(recording: Recording, track: Track, settings: RecordingSettings, seed: int) -> Session:
    """Every unit's rate map is scaled to the same variance, so that none can dominate."""
    visits = Visits(recording, track, settings)
    maps, rows = visits.rates(visits.of_sample)
    masked = np.ma.masked_invalid(maps)
    spread = masked.std(axis=0).filled(0)
    kept = spread > CONSTANT_TOLERANCE * abs(masked).max(axis=0).filled(0)
    if recording.spikes is not None:
        kept &= visits.amounts.sum(axis=0) >= settings.min_spikes
    rng, shares = np.random.default_rng(seed), np.linspace(0.1, 0.9, settings.shifts)
    scale = np.where(kept, spread, 1)
    return Session(
        visits.states[visits.state],
        visits.passes.astype(str),
        rows / scale,
        maps,
        np.bincount(visits.state[visits.of_sample], visits.seconds).astype(float),
        kept,
        visits.unstable,
        track.counts,
        track.unknown,
        # They are most of the memory, so they are made one by one and kept in single precision.
        nulls=((visits.shifted(share, rng) / scale).astype(np.float32) for share in shares),
    )


class Visits:
    """
    Attributes:
        of_sample: (used samples,). The visit of each, which stands for so many `seconds`.
        amounts: (used samples, units). Spikes, or traces times seconds. 0 where not observed.
        passes: (visits,).
        states: The rows of the visited states in their space.
        state: (visits,). Places in `states`.
    """

    def __init__(self, recording: Recording, track: Track, settings: RecordingSettings) -> None:
        used, self._min_seconds = track.used, settings.min_occupancy
        count = int(track.state.max()) + 1
        visits = track.passes[used] * count + track.state[used]
        visits, self.of_sample = np.unique(visits, return_inverse=True)
        self.passes, states = np.divmod(visits, count)
        self.states, self.state = np.unique(states, return_inverse=True)
        spans = np.column_stack([track.edges[:-1], track.edges[1:]])[used]
        self.seconds = spans[:, 1] - spans[:, 0]

        observed = np.array([recording.observes(unit, *spans.T) for unit in recording.units]).T
        events = None
        if recording.spikes is not None:
            self.amounts = _spike_counts(recording, track)
        else:
            traces = _traces(recording, track.times[used], spans)
            observed &= ~np.isnan(traces)
            events = observed.copy(order="C")
            events[1:] &= traces[1:] != traces[:-1]
            np.copyto(traces, 0, where=~observed)
            traces *= self.seconds[:, None]
            self.amounts = traces
        self._observe(observed)

        self.unstable: Bools = np.zeros(len(recording.units), bool)
        if settings.stability:
            totals = self._by_visit(self.amounts if events is None else events, self.of_sample)
            absent = absences(*totals, self.state, self.passes)
            self.unstable = np.asarray(absent.any(axis=0))
            if absent.any():
                self._observe(observed & ~absent[self.of_sample])

    def shifted(self, share: float, rng: np.random.Generator) -> Floats:
        """Rows of rates, with the activity turned against the path by this share of the used time.

        Each pass is also turned within itself. That keeps slow drift, and undoes the tuning that
        a mere shift would leave where the animal runs in a steady rhythm.
        """
        sizes = np.unique(self.passes[self.of_sample], return_counts=True)[1]
        start, size = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(sizes, sizes)
        turned = (np.arange(len(start)) + np.repeat(rng.integers(sizes), sizes)) % size
        return self.rates(np.roll(self.of_sample[start + turned], int(share * len(start))))[1]

    def rates(self, visit: Ints) -> tuple[Floats, Floats]:
        """With the samples in these visits: the maps, and a row per visit whose mean is the map.

        Both are NaN where a unit was observed too little in a state.
        """
        state = self.state
        totals, seconds = self._by_visit(self.amounts, visit)
        if not self._is_partial.any():
            return balanced(totals, seconds[:, :1], state)  # which spares half of the work
        visits = np.bincount(state)[:, None]
        is_brief = group_means(seconds, state) * visits < self._min_seconds
        is_rare = (group_means(seconds > 0, state) * visits).round() < MIN_PASSES
        counts = ~((is_brief | is_rare) & self._is_partial)[state]
        return balanced(totals * counts, seconds * counts, state)

    def _observe(self, observed: Bools) -> None:
        """Units are mostly observed at the same times, so each pattern is kept only once."""
        self._is_partial: Bools = np.asarray(~observed.all(axis=0))
        for unit in np.flatnonzero(self._is_partial).tolist():
            if sparse.issparse(amounts := self.amounts):
                own = slice(amounts.indptr[unit], amounts.indptr[unit + 1])
                amounts.data[own] *= observed[amounts.indices[own], unit]
            else:
                amounts[:, unit] *= observed[:, unit]
        numbers: dict[bytes, int] = {}
        self._pattern_of_unit = np.array(
            [numbers.setdefault(np.packbits(own).tobytes(), len(numbers)) for own in observed.T]
        )
        examples = first_members(self._pattern_of_unit)
        self._patterns = np.ascontiguousarray(observed[:, examples], float)

    def _by_visit(self, amounts: Array, visit: Ints) -> tuple[Floats, Floats]:
        """(visits, units): the sum of the amounts, and the time for which each was observed."""
        shape = len(self.passes), len(visit)
        entries = visit.astype(np.int32), np.arange(len(visit) + 1, dtype=np.int32)
        # With wider types than the amounts have, SciPy would first convert all of those.
        totals = sparse.csc_array((np.ones(len(visit), np.float32), *entries), shape) @ amounts
        seconds = sparse.csc_array((self.seconds, *entries), shape) @ self._patterns
        totals = totals.toarray() if sparse.issparse(totals) else totals
        return np.ascontiguousarray(totals, float), seconds[:, self._pattern_of_unit]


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
