"""Measurements gathered into three tables: per replicate, pooled, and contrasted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from symprobe.analysis.contrasts import Group, contrast_table
from symprobe.analysis.estimate import difference
from symprobe.analysis.learned import LEAST_GAIN
from symprobe.analysis.measurement import Measurement
from symprobe.analysis.pooling import Snapshot, merge_sessions, pool_replicates
from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.analysis.verdicts import ALPHA, judge
from symprobe.settings.analysis import AnalysisSettings

COLUMNS = (
    *("source", "task", "condition", "replicate", "step", "layer", "relation", "measure"),
    *("similarity", "baseline", "effect", "low", "high", "p", "p_adjusted", "verdict", "controls"),
    *("confound", "stage", "untrained_similarity", "untrained_effect", "units", "states"),
    *("ceiling", "form", "learned", "follows", "cannot_tell", "raw_effect", "coincidence"),
    *("separation", "rigidity", "between_values", "between_classes", "within_classes"),
    "loud_share",
)
NO_MEASURE = (np.nan, np.nan)

Histories: TypeAlias = Mapping[Group, Mapping[str, list[Snapshot]]]
"""The snapshots of each group, by replicate."""


def finding_tables(histories: Histories, settings: AnalysisSettings) -> dict[str, pd.DataFrame]:
    """`findings`, `summary` and `contrasts`."""
    rows: list[dict[str, Any]] = []
    pooled_rows: list[dict[str, Any]] = []
    pooled = {}
    for group, replicates in histories.items():
        staged = [_staged(merge_sessions(history)) for history in replicates.values()]
        pooled[group] = _pool_histories(staged, settings.conditions)
        rows += [row for history in staged for row in _rows(group, history, settings)]
        pooled_rows += _rows(group, pooled[group], settings)
    return {
        "findings": _frame(rows),
        "summary": _frame(pooled_rows),
        "contrasts": contrast_table(pooled),
    }


def _staged(history: list[Snapshot]) -> list[Snapshot]:
    *earlier, last = sorted(history, key=lambda s: np.inf if s.step is None else s.step)
    stages = ["untrained" if s.step == UNTRAINED_STEP else "training" for s in earlier]
    return [*(replace(s, stage=stage) for s, stage in zip(earlier, stages, strict=True)), last]


def _pool_histories(histories: list[list[Snapshot]], conditions: bool) -> list[Snapshot]:
    """Replicates are matched by checkpoint, since they need not take equally many steps."""
    matched: dict[tuple[str, int], list[Snapshot]] = defaultdict(list)
    for stage in ("untrained", "training", "trained"):
        for history in histories:
            for rank, snapshot in enumerate(s for s in history if s.stage == stage):
                matched[stage, rank].append(snapshot)
    return [pool_replicates(snapshots, conditions) for snapshots in matched.values()]


def _rows(
    group: Group, history: list[Snapshot], settings: AnalysisSettings
) -> Iterator[dict[str, Any]]:
    untrained = history[0].measurements if history[0].stage == "untrained" else {}
    for snapshot in history:
        for key, judgement in judge(snapshot.measurements).items():
            found, before = snapshot.measurements[key], untrained.get(key)
            row = {
                **group._asdict(),
                "replicate": snapshot.replicate,
                "step": snapshot.step,
                "stage": snapshot.stage,
                **judgement._asdict(),
                **_columns(found),
                "learned": _learned(found, before) if snapshot.stage == "trained" else "",
                **snapshot.counts.get(key, {}),
            }
            if before and before.estimate:
                row["untrained_effect"] = before.estimate.effect
            for name in settings.measures:
                similarity, baseline = found.measures.get(name, NO_MEASURE)
                at_start = before.measures.get(name, NO_MEASURE)[0] if before else np.nan
                scores = {"similarity": similarity, "baseline": baseline}
                yield {**row, "measure": name, **scores, "untrained_similarity": at_start}


def _columns(found: Measurement) -> dict[str, Any]:
    columns = {
        "layer": found.layer,
        "relation": found.relation,
        "controls": "|".join(found.controls),
        "follows": found.form.follows,
        "cannot_tell": found.form.cannot_tell,
        "loud_share": found.loud_share,
        **found.form.numbers,
        **found.details,
    }
    if estimate := found.estimate:
        low, high = estimate.interval()
        columns |= {"effect": estimate.effect, "low": low, "high": high, "raw_effect": estimate.raw}
    return columns


def _learned(found: Measurement, before: Measurement | None) -> str:
    """With no copies to be had, the one untrained network that was given has to do."""
    learned = found.learned
    if learned is None and found.estimate and before and before.estimate:
        learned = difference(found.estimate, before.estimate).p_above() < ALPHA
        # One network cannot show that a gain in similarity is more than chance, nor that it is not.
        if not learned and _likeness(found) - _likeness(before) > LEAST_GAIN:
            learned = None
    return {True: "yes", False: "no", None: ""}[learned]


def _likeness(found: Measurement) -> float:
    similarity, baseline = found.measures.get("cosine", NO_MEASURE)
    return similarity - baseline


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    further = [column for column in frame if column not in COLUMNS]
    return frame.reindex(columns=[*COLUMNS, *further]).astype({"step": "Int64"})
