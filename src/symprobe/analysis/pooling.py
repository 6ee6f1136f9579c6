"""Measurements of several sessions or replicates, as one."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from symprobe.analysis.estimate import Estimate, pool, pool_conditions, pool_sessions
from symprobe.analysis.form import Form, majority
from symprobe.analysis.loudness import DOMINATED
from symprobe.analysis.measurement import Key, Measurement
from symprobe.analysis.reliability import pool_reliabilities
from symprobe.analysis.verdicts import judge

Pool = Callable[[Sequence[Estimate]], Estimate]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One replicate at one step, or several pooled. Its tests are corrected as one family.

    Attributes:
        regions: Whether its layers are brain regions, which are contrasted with each other.
        counts: For pooled ones, columns that count the replicates behind each measurement.
    """

    replicate: str
    step: int | None
    measurements: dict[Key, Measurement]
    session: str = ""
    regions: bool = False
    stage: str = "trained"
    counts: Mapping[Key, Mapping[str, int]] = field(default_factory=dict)


def merge_sessions(history: Sequence[Snapshot]) -> list[Snapshot]:
    """One snapshot for each step, so that an animal counts once."""
    by_step: dict[int | None, list[Snapshot]] = defaultdict(list)
    for snapshot in history:
        by_step[snapshot.step].append(snapshot)
    merged = []
    for first, *others in by_step.values():
        if others:
            grouped = _by_key([first, *others])
            measurements = {key: _pooled(own, pool_sessions) for key, own in grouped.items()}
            for key, own in measurements.items():
                details = {**own.details, "sessions": len(grouped[key])}
                measurements[key] = replace(own, details=details)
            first = replace(first, measurements=measurements)
        merged.append(first)
    return merged


def pool_replicates(snapshots: Sequence[Snapshot], conditions: bool) -> Snapshot:
    grouped, counts = _by_key(snapshots), {}
    judgements = [judge(snapshot.measurements) for snapshot in snapshots]
    for key, own in grouped.items():
        counts[key] = {
            "replicates": sum(one.estimate is not None for one in own) or len(own),
            "encoded_in": sum(key in j and j[key].verdict == "encoded" for j in judgements),
        }
    method = pool_conditions if conditions else pool
    steps = [snapshot.step for snapshot in snapshots if snapshot.step is not None]
    return Snapshot(
        "pooled",
        round(float(np.mean(steps))) if steps else None,
        {key: _pooled(own, method) for key, own in grouped.items()},
        regions=any(snapshot.regions for snapshot in snapshots),
        stage=snapshots[0].stage,
        counts=counts,
    )


def _by_key(snapshots: Sequence[Snapshot]) -> dict[Key, list[Measurement]]:
    grouped: dict[Key, list[Measurement]] = defaultdict(list)
    for snapshot in snapshots:
        for key, measurement in snapshot.measurements.items():
            grouped[key].append(measurement)
    return grouped


def _pooled(found: Sequence[Measurement], method: Pool) -> Measurement:
    """Numbers are averaged. What is a word needs a majority."""
    if len(found) == 1:
        return found[0]
    estimates = [one.estimate for one in found if one.estimate]
    reliabilities = [one.reliability for one in found if one.reliability]
    learned = [one.learned for one in found if one.learned is not None]
    forms = [one.form for one in found]
    form = Form(
        majority([form.name for form in forms]),
        majority([form.follows for form in forms]),
        majority([form.cannot_tell for form in forms]),
        _means([form.numbers for form in forms]),
    )
    return replace(
        found[0],
        measures=_means([one.measures for one in found]),
        estimate=method(estimates) if estimates else None,
        form=form,
        controls=tuple(dict.fromkeys(control for one in found for control in one.controls)),
        controlled=all(one.controlled for one in found),
        loud_share=float(np.mean([one.loud_share for one in found])),
        quiet_estimate=_pooled_quiet(found, method),
        reliability=pool_reliabilities(reliabilities) if reliabilities else None,
        learned=2 * sum(learned) > len(learned) if learned else None,
        details=_means([one.details for one in found]),
    )


def _pooled_quiet(found: Sequence[Measurement], method: Pool) -> Estimate | None:
    """Each counts without its loud units, if it has any. One that cannot leaves the whole open."""
    if not any(one.quiet_estimate for one in found):
        return None
    quiet = [one.quiet_estimate if one.loud_share > DOMINATED else one.estimate for one in found]
    known = [estimate for estimate in quiet if estimate]
    return method(known) if len(known) == len(found) else None


def _means(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: np.mean([row[key] for row in rows if key in row], axis=0) for key in keys}
