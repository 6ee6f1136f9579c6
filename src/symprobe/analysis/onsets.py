"""When each relation is encoded: a measurement for every bin, and a test for stretches of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from symprobe.analysis.measurement import Measurement, Measurer
from symprobe.analysis.pooling import Snapshot, merge_sessions, pool_replicates
from symprobe.analysis.representation import Key, Representation
from symprobe.analysis.space import StateSpace
from symprobe.analysis.verdict import BOUNDS
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.arrays import Bools, Floats
from symprobe.support.errors import SymprobeError

KEYS = ("source", "layer", "relation")
COURSE_COLUMNS = (*KEYS, "time", "effect", "low", "high", "p", "ceiling")
ONSET_COLUMNS = (*KEYS, "onset", "end", "p")
STANDS_OUT = 1.96  # the z above which a bin adds to a cluster


class TimeCourses:
    """Each bin is measured as a layer is, and pooled likewise over sessions and replicates."""

    def __init__(self, settings: AnalysisSettings) -> None:
        self._measure = Measurer(replace(settings, measures=("cosine",)))
        self._times: dict[str, Floats] = {}
        self._bins: dict[tuple[str, int], dict[str, list[Snapshot]]] = defaultdict(dict)

    def add(self, found: Representation, space: StateSpace) -> None:
        if found.course is None:
            return
        times = found.course.times
        if not np.array_equal(self._times.setdefault(found.source, times), times):
            raise SymprobeError(
                f"The sessions of {found.source} have different time bins. Give all the same."
            )
        for number in range(len(times)):
            layers = found.course.layers_at(number)
            own = replace(found, layers={name: layers[name] for name in found.layers}, course=None)
            snapshot = Snapshot(found.replicate, None, self._measure(own, space), found.session)
            self._bins[found.source, number].setdefault(found.replicate, []).append(snapshot)

    def tables(self) -> dict[str, pd.DataFrame]:
        """`time_course` and `onsets`, or nothing if no source had bins."""
        courses, onsets = [], []
        for source, times in self._times.items():
            series: dict[Key, list[Measurement]] = defaultdict(list)
            for number in range(len(times)):
                animals = [merge_sessions(own)[0] for own in self._bins[source, number].values()]
                for key, found in pool_replicates(animals).measurements.items():
                    series[key].append(found)
                    courses.append((source, *key, times[number], *_numbers(found)))
            edges = np.append(times, times[-1] + np.median(np.diff(times))).round(9)
            onsets += [
                (source, *key, edges[bins.start], edges[bins.stop], p)
                for key, bins, p in stretches(series)
            ]
        tables = {
            "time_course": pd.DataFrame(courses, columns=COURSE_COLUMNS),
            "onsets": pd.DataFrame(onsets, columns=ONSET_COLUMNS),
        }
        return tables if courses else {}


def stretches(series: Mapping[Key, Sequence[Measurement]]) -> Iterator[tuple[Key, slice, float]]:
    """The runs of bins in which a relation is encoded, each with a p that holds over all of them.

    Every bin of a run passes the test by itself, and at least one is encoded. A bin of mere noise
    passes now and then, so it cannot begin or end a run. Where labels were permuted, the run's
    summed z is compared with the largest such sum that each permutation gives in any layer and
    relation (Maris and Oostenveld 2007). Elsewhere, its best bin has to survive Bonferroni's
    correction.
    """
    tested = {key: bins for key, bins in series.items() if any(one.estimate for one in bins)}
    scores = {key: z for key, bins in tested.items() if (z := _permuted(bins)) is not None}
    largest = np.max([_largest_masses(z) for z in scores.values()] or [np.zeros(1)], axis=0)
    for key, bins in tested.items():
        p = np.array([one.estimate.p if one.estimate else 1.0 for one in bins])
        passes = p < BOUNDS.level
        if key in scores:
            passes &= scores[key][:, 0] > STANDS_OUT
        for whole in _runs(passes):
            if not any(map(_is_encoded, bins[whole])):
                continue
            reliable = whole.start + np.flatnonzero([one.is_reliable for one in bins[whole]])
            run = slice(reliable[0], reliable[-1] + 1)
            if key in scores:
                chance = np.mean(largest >= scores[key][run, 0].sum() - 1e-6) / len(scores)
            else:
                chance = p[run].min() * len(bins)
            adjusted = float(chance * len(tested))
            if adjusted < BOUNDS.level:
                yield key, run, adjusted


def _permuted(bins: Sequence[Measurement]) -> Floats | None:
    """(bins, 1 + permutations), as z. Each permutation is the same in every bin."""
    found = [one.estimate.evidence.permuted if one.estimate else None for one in bins]
    if not (known := [own for own in found if own is not None]):
        return None
    scores = np.array([0 * known[0] if own is None else own for own in found])
    return np.asarray(scores / scores.std(axis=1, keepdims=True).clip(1e-12))


def _largest_masses(scores: Floats) -> Floats:
    """For each column, the largest sum over a run of bins that stand out.

    >>> _largest_masses(np.array([[2.0, 0], [3, 1], [0, 1], [4, 1]])).tolist()
    [5.0, 0.0]
    """
    largest = mass = np.zeros(scores.shape[1])
    for z in scores:
        mass = np.where(z > STANDS_OUT, mass + z, 0.0)
        largest = np.maximum(largest, mass)
    return largest


def _runs(passes: Bools) -> list[slice]:
    changes = np.flatnonzero(np.diff(passes, prepend=False, append=False))
    return [slice(start, stop) for start, stop in changes.reshape(-1, 2).tolist()]


def _is_encoded(found: Measurement) -> bool:
    alone = Snapshot("", None, {(found.layer, found.relation): found})
    return any(one.verdict == "encoded" for one in alone.judged().values())


def _numbers(found: Measurement) -> tuple[float, ...]:
    """Where nothing repeats across trials, there is no variance to have a share of."""
    estimate, ceiling = found.estimate, found.details["ceiling"]
    if estimate is None or not found.is_reliable:
        return *[np.nan] * 4, ceiling
    return estimate.effect, *estimate.interval(), estimate.p, ceiling
