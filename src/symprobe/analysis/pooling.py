"""The measurements of one replicate, judged together, and those of several as one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from symprobe.analysis.geometry.form import Form
from symprobe.analysis.geometry.repeats import pool_reliabilities
from symprobe.analysis.measurement import Measurement
from symprobe.analysis.model.estimate import Estimate, holm, means, pool, pool_parts
from symprobe.analysis.representation import Key
from symprobe.analysis.verdict import NO_VERDICT, verdict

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

    def judged(self) -> dict[Key, Measurement]:
        """Its measurements, with their corrected p and their verdicts."""
        estimates = [found.estimate for found in self.measurements.values()]
        adjusted = holm(np.array([own.evidence.p if own else np.nan for own in estimates]))
        judged = {}
        for (key, found), p_adjusted in zip(self.measurements.items(), adjusted, strict=True):
            estimate = found.estimate
            # Permutations are too few to be corrected, so they are a further hurdle for each test.
            p_adjusted = max(p_adjusted, estimate.p) if estimate else np.nan
            word = verdict(
                estimate.interval() if estimate else None,
                p_adjusted,
                found.likeness,
                reliable=found.is_reliable,
                controlled=found.controlled,
            )
            word = word if found.judged else NO_VERDICT
            judged[key] = replace(found, p_adjusted=p_adjusted, verdict=word)
        return judged


def merge_sessions(history: Sequence[Snapshot]) -> list[Snapshot]:
    """One snapshot for each step, so that an animal counts once."""
    by_step: dict[int | None, list[Snapshot]] = defaultdict(list)
    for snapshot in history:
        by_step[snapshot.step].append(snapshot)
    merged = []
    for first, *others in by_step.values():
        if others:
            grouped = _by_key([first, *others])
            measurements = {key: _pooled(own, pool_parts) for key, own in grouped.items()}
            for key, own in measurements.items():
                details = {**own.details, "sessions": len(grouped[key])}
                measurements[key] = replace(own, details=details)
            first = replace(first, measurements=measurements)
        merged.append(first)
    return merged


def pool_replicates(snapshots: Sequence[Snapshot]) -> Snapshot:
    grouped, counts = _by_key(snapshots), {}
    judgements = [snapshot.judged() for snapshot in snapshots]
    for key, own in grouped.items():
        counts[key] = {
            "replicates": sum(one.estimate is not None for one in own) or len(own),
            "encoded_in": sum(key in j and j[key].verdict == "encoded" for j in judgements),
        }
    steps = [snapshot.step for snapshot in snapshots if snapshot.step is not None]
    return Snapshot(
        "pooled",
        round(float(np.mean(steps))) if steps else None,
        {key: _pooled(own, pool) for key, own in grouped.items()},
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
    name, count = Counter(one.form.name for one in found).most_common(1)[0]
    divided = [one.shares for one in found if one.shares]
    nothing = {part: 0.0 for shares in divided for part in shares}
    likenesses = [one.likeness for one in found if not np.isnan(one.likeness)]
    return replace(
        found[0],
        measures=means([one.measures for one in found]),
        details=means([one.details for one in found]),
        controlled=all(one.controlled for one in found),
        likeness=float(np.mean(likenesses)) if likenesses else np.nan,
        estimate=method(estimates) if estimates else None,
        shares=means([{**nothing, **shares} for shares in divided]),
        controls=tuple(dict.fromkeys(control for one in found for control in one.controls)),
        form=Form(
            name if 2 * count > len(found) else "", means([one.form.numbers for one in found])
        ),
        reliability=pool_reliabilities(reliabilities) if reliabilities else None,
        learned=2 * sum(learned) > len(learned) if learned else None,
    )
