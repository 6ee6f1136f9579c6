"""Measurements gathered into three tables: per replicate, pooled, and contrasted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from symprobe.analysis.estimate import difference, holm, pool
from symprobe.analysis.measurement import Measurement
from symprobe.analysis.representation import INPUT_LAYER, UNTRAINED_STEP
from symprobe.analysis.verdicts import main_confound, verdict
from symprobe.settings.analysis import AnalysisSettings

COLUMNS = (
    *("source", "task", "condition", "replicate", "step", "layer", "relation", "measure"),
    *("similarity", "baseline", "effect", "low", "high", "p", "p_adjusted", "verdict", "controls"),
    *("confound", "stage", "untrained_similarity", "untrained_effect"),
)
CONTRAST_COLUMNS = (
    *("between", "task", "source", "condition", "other_source", "other_condition", "layer"),
    *("relation", "similarity_difference", "difference", "low", "high", "p", "p_adjusted"),
)
NO_MEASURE = (np.nan, np.nan)


class Group(NamedTuple):
    """Replicates of one thing."""

    source: str
    task: str
    condition: str


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One replicate at one step, or several pooled. Its tests are corrected as one family."""

    replicate: str
    step: int | None
    measurements: dict[tuple[str, str], Measurement]
    stage: str = "trained"
    replicates: int = 1


Histories: TypeAlias = Mapping[Group, Mapping[str, list[Snapshot]]]
"""The snapshots of each group, by replicate."""


def finding_tables(histories: Histories, settings: AnalysisSettings) -> dict[str, pd.DataFrame]:
    """`findings`, `summary` and `contrasts`."""
    rows: list[dict[str, Any]] = []
    pooled_rows: list[dict[str, Any]] = []
    pooled = {}
    for group, replicates in histories.items():
        staged = [_staged(history) for history in replicates.values()]
        pooled[group] = _pool_histories(staged)
        rows += [row for history in staged for row in _rows(group, history, settings)]
        pooled_rows += _rows(group, pooled[group], settings)
    return {
        "findings": _frame(rows).drop(columns="replicates"),
        "summary": _frame(pooled_rows),
        "contrasts": pd.DataFrame(list(_contrasts(pooled)), columns=CONTRAST_COLUMNS),
    }


def _staged(history: list[Snapshot]) -> list[Snapshot]:
    *earlier, last = sorted(history, key=lambda s: np.inf if s.step is None else s.step)
    stages = [replace(snapshot, stage="training") for snapshot in earlier] + [last]
    return [
        replace(s, stage="untrained") if earlier and s.step == UNTRAINED_STEP else s for s in stages
    ]


def _pool_histories(histories: list[list[Snapshot]]) -> list[Snapshot]:
    """Replicates are matched by checkpoint, since they need not take equally many steps."""
    matched: dict[tuple[str, int], list[Snapshot]] = defaultdict(list)
    for stage in ("untrained", "training", "trained"):
        for history in histories:
            for rank, snapshot in enumerate(s for s in history if s.stage == stage):
                matched[stage, rank].append(snapshot)
    return [_pool_snapshots(snapshots) for snapshots in matched.values()]


def _pool_snapshots(snapshots: list[Snapshot]) -> Snapshot:
    by_key: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for snapshot in snapshots:
        for key, measurement in snapshot.measurements.items():
            by_key[key].append(measurement)
    steps = [snapshot.step for snapshot in snapshots if snapshot.step is not None]
    measurements = {key: _pool_measurements(found) for key, found in by_key.items()}
    step = round(float(np.mean(steps))) if steps else None
    return Snapshot("pooled", step, measurements, snapshots[0].stage, len(snapshots))


def _pool_measurements(found: list[Measurement]) -> Measurement:
    def mean(dicts: list[Any]) -> dict[str, Any]:
        keys = dict.fromkeys(key for entry in dicts for key in entry)
        return {key: np.mean([d[key] for d in dicts if key in d], axis=0) for key in keys}

    estimates = [measurement.estimate for measurement in found if measurement.estimate]
    return replace(
        found[0],
        measures=mean([measurement.measures for measurement in found]),
        estimate=pool(estimates) if estimates else None,
        controls=tuple(dict.fromkeys(control for m in found for control in m.controls)),
        details={**mean([m.details for m in found]), "replicates": len(estimates or found)},
    )


def _rows(
    group: Group, history: list[Snapshot], settings: AnalysisSettings
) -> Iterator[dict[str, Any]]:
    untrained = history[0].measurements if history[0].stage == "untrained" else {}
    for snapshot in history:
        found = snapshot.measurements
        p = np.array([m.estimate.p_above() if m.estimate else np.nan for m in found.values()])
        for (key, m), p_raw, p_adjusted in zip(found.items(), p, holm(p), strict=True):
            similarity, baseline = m.measures.get("cosine", NO_MEASURE)
            word = verdict(m.estimate, p_adjusted, similarity - baseline, m.controlled)
            row = {
                **group._asdict(),
                "replicate": snapshot.replicate,
                "step": snapshot.step,
                "stage": snapshot.stage,
                "layer": m.layer,
                "relation": m.relation,
                "controls": "|".join(m.controls),
                "p": p_raw,
                "p_adjusted": p_adjusted,
                "verdict": word,
                "confound": "",
                "replicates": snapshot.replicates,
                **m.details,
            }
            if m.estimate:
                row["effect"], (row["low"], row["high"]) = m.estimate.effect, m.estimate.interval()
                row["confound"] = main_confound(m.estimate) if word == "confounded" else ""
            before = untrained.get(key)
            if before and before.estimate:
                row["untrained_effect"] = before.estimate.effect
            for name in settings.measures:
                similarity, baseline = m.measures.get(name, NO_MEASURE)
                at_start = before.measures.get(name, NO_MEASURE)[0] if before else np.nan
                scores = {"similarity": similarity, "baseline": baseline}
                yield {**row, "measure": name, **scores, "untrained_similarity": at_start}


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    further = [column for column in frame if column not in COLUMNS]
    return frame.reindex(columns=[*COLUMNS, *further]).astype({"step": "Int64"})


def _contrasts(pooled: dict[Group, list[Snapshot]]) -> Iterator[dict[str, Any]]:
    """Trained against untrained and against the input; then groups that differ in one thing."""
    for group, history in pooled.items():
        first, last = history[0].measurements, history[-1].measurements
        if len(history) > 1 and history[0].stage == "untrained":
            yield from _contrast("trained and untrained", group, group, last, first)
        inputs = {key: first[INPUT_LAYER, key[1]] for key in last if (INPUT_LAYER, key[1]) in first}
        layers = {key: found for key, found in last.items() if key[0] != INPUT_LAYER}
        yield from _contrast("layer and input", group, group, layers, inputs)
    for one, other in combinations(pooled, 2):
        if one.task == other.task and (
            one.source == other.source or one.condition == other.condition
        ):
            between = "conditions" if one.source == other.source else "sources"
            finals = pooled[one][-1].measurements, pooled[other][-1].measurements
            yield from _contrast(between, one, other, *finals)


def _contrast(
    between: str,
    one: Group,
    other: Group,
    ours: dict[tuple[str, str], Measurement],
    theirs: dict[tuple[str, str], Measurement],
) -> Iterator[dict[str, Any]]:
    # Two tables are each one layer, named after the file, and are meant to be compared.
    layers = [{layer for layer, _ in side} for side in (ours, theirs)]
    if len(layers[0]) == len(layers[1]) == 1:
        theirs = {(min(layers[0]), relation): m for (_, relation), m in theirs.items()}
    rows = []
    for (layer, relation), found in ours.items():
        rival = theirs.get((layer, relation))
        if rival and rival.estimate and found.estimate:
            gap = difference(found.estimate, rival.estimate)
            rows.append(
                {
                    **one._asdict(),
                    "other_source": other.source,
                    "other_condition": other.condition,
                    "between": between,
                    "layer": layer,
                    "relation": relation,
                    "similarity_difference": found.measures["cosine"][0]
                    - rival.measures["cosine"][0],
                    **dict(zip(("low", "high"), gap.interval(), strict=True)),
                    "difference": gap.effect,
                    "p": gap.p_different(),
                }
            )
    for row, p_adjusted in zip(rows, holm(np.array([row["p"] for row in rows])), strict=True):
        yield {**row, "p_adjusted": p_adjusted}
