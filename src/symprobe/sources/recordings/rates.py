"""Activity per visit, where a visit is all the time that one pass spends in one state."""

import numpy as np
from scipy import sparse

from symprobe.analysis.geometry import group_means
from symprobe.sources.recordings.data import Recording
from symprobe.sources.recordings.track import Track
from symprobe.support.types import Floats


class Rates:
    def __init__(self, recording: Recording, track: Track) -> None:
        used = track.used
        (self.passes, states), self._visit = np.unique(
            [track.passes[used], track.state[used]], axis=1, return_inverse=True
        )
        self.states, self.state_of_visit = np.unique(states, return_inverse=True)
        self._seconds = np.diff(track.edges)[used]
        self.spike_counts = None
        if recording.spikes is not None:
            inside = [
                t[(t >= track.edges[0]) & (t < track.edges[-1])] for t in recording.spikes.values()
            ]
            sample = np.searchsorted(track.edges, np.concatenate(inside), side="right") - 1
            unit = np.repeat(np.arange(len(inside)), [len(train) for train in inside])
            counts = sparse.csr_array(
                (np.ones(len(unit)), (sample, unit)), (len(used), len(inside))
            )[used]
            self.spike_counts = counts.sum(axis=0)
            self._bin, self._amounts, self._weights = (
                np.arange(used.sum()),
                counts,
                np.ones(used.sum()),
            )
        else:
            times = np.asarray(recording.activity_times)
            order = np.argsort(times, kind="stable")
            nearest = np.searchsorted((times[order][1:] + times[order][:-1]) / 2, track.times[used])
            self._bin, self._amounts, self._weights = (
                order[nearest],
                recording.activity,
                self._seconds,
            )

    @property
    def occupancy(self) -> Floats:
        return np.bincount(self.state_of_visit[self._visit], self._seconds).astype(float)

    def by_visit(self, shift: float = 0.0) -> tuple[Floats, Floats]:
        """The rate maps (states × units), and a row per visit whose plain mean is that map.

        A brief visit says little, so each row departs from the map in proportion to its time.
        `shift` turns the activity against the path, by this share of the time that is used.
        """
        visit, state = np.roll(self._visit, int(shift * len(self._visit))), self.state_of_visit
        shape = len(state), self._amounts.shape[0]
        totals = sparse.csr_array((self._weights, (visit, self._bin)), shape) @ self._amounts
        totals = totals.toarray() if sparse.issparse(totals) else totals
        seconds = np.bincount(visit, self._seconds)[:, None]
        mean_seconds = group_means(seconds, state)
        maps = group_means(totals, state) / mean_seconds
        return maps, maps[state] + (totals - maps[state] * seconds) / mean_seconds[state]
