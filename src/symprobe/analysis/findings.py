"""Measurements gathered into tables: per replicate, pooled, divided into shares, and contrasted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from symprobe.analysis.contrasts import Cohort, contrast_table
from symprobe.analysis.learned import LEAST_GAIN
from symprobe.analysis.measurement import Measurement
from symprobe.analysis.model.estimate import Estimate, difference
from symprobe.analysis.pooling import Snapshot, merge_sessions, pool_replicates
from symprobe.analysis.representation import INPUT_LAYER, UNTRAINED_STEP
from symprobe.analysis.verdict import ALPHA, NO_VERDICT
from symprobe.settings.analysis import AnalysisSettings
from symprobe.support.errors import listing

COLUMNS = (
    *("source", "task", "condition", "replicate", "step", "layer", "relation", "measure"),
    *("similarity", "baseline", "effect", "low", "high", "p", "p_adjusted", "verdict", "controls"),
    *("confound", "stage", "untrained_similarity", "untrained_effect", "units", "states"),
    *("ceiling", "form", "learned", "follows", "cannot_tell", "raw_effect", "coincidence"),
    *("separation", "rigidity", "between_values", "between_classes", "within_classes"),
    *("loud_share", "needs"),
)
SHARE_COLUMNS = ("source", "task", "condition", "layer", "part", "kind", "share")
MAIN_PART = 0.4  # of the likeness or the variance, for one control to be named as its cause
NOISY = 0.5  # a noise ceiling below which trials are what is lacking
NO_MEASURE = (np.nan, np.nan)

Histories: TypeAlias = Mapping[Cohort, Mapping[str, list[Snapshot]]]
"""The snapshots of each group, by replicate."""
FEW_UNITS = 8  # an output of two or three numbers says little


def finding_tables(histories: Histories, settings: AnalysisSettings) -> dict[str, pd.DataFrame]:
    """`findings`, `summary`, `shares` and `contrasts`."""
    rows: list[dict[str, Any]] = []
    pooled_rows: list[dict[str, Any]] = []
    pooled = {}
    for group, replicates in histories.items():
        staged = [_staged(merge_sessions(history)) for history in replicates.values()]
        pooled[group] = _pool_histories(staged)
        rows += [row for history in staged for row in _rows(group, history, settings)]
        pooled_rows += _rows(group, pooled[group], settings)
    return {
        "findings": _frame(rows),
        "summary": _frame(pooled_rows),
        "shares": pd.DataFrame(
            [row for group, own in pooled.items() for row in _shares(group, own)],
            columns=SHARE_COLUMNS,
        ),
        "contrasts": contrast_table(pooled),
    }


def _staged(history: list[Snapshot]) -> list[Snapshot]:
    *earlier, last = sorted(history, key=lambda s: np.inf if s.step is None else s.step)
    stages = ["untrained" if s.step == UNTRAINED_STEP else "training" for s in earlier]
    return [*(replace(s, stage=stage) for s, stage in zip(earlier, stages, strict=True)), last]


def _pool_histories(histories: list[list[Snapshot]]) -> list[Snapshot]:
    """Replicates are matched by checkpoint, since they need not take equally many steps."""
    matched: dict[tuple[str, int], list[Snapshot]] = defaultdict(list)
    for stage in ("untrained", "training", "trained"):
        for history in histories:
            for rank, snapshot in enumerate(s for s in history if s.stage == stage):
                matched[stage, rank].append(snapshot)
    return [pool_replicates(snapshots) for snapshots in matched.values()]


def _rows(
    group: Cohort, history: list[Snapshot], settings: AnalysisSettings
) -> Iterator[dict[str, Any]]:
    untrained = history[0].measurements if history[0].stage == "untrained" else {}
    for snapshot in history:
        for key, found in snapshot.judged().items():
            before = untrained.get(key)
            row = {
                **group._asdict(),
                "replicate": snapshot.replicate,
                "step": snapshot.step,
                "stage": snapshot.stage,
                **_columns(found),
                "learned": _learned(found, before) if snapshot.stage == "trained" else "",
                **snapshot.counts.get(key, {}),
            }
            if before and before.estimate:
                row["untrained_effect"] = before.estimate.effect
            for name in settings.measures:
                numbers = found.measures.get(name, NO_MEASURE)
                at_start = before.measures.get(name, NO_MEASURE)[0] if before else np.nan
                scores = dict(zip(("similarity", "baseline", "null_high"), numbers, strict=False))
                yield {**row, "measure": name, **scores, "untrained_similarity": at_start}


def _shares(group: Cohort, history: list[Snapshot]) -> Iterator[tuple[Any, ...]]:
    # The input never changes, so it is measured once, with the untrained network.
    measured = {key: own for key, own in history[0].measurements.items() if key[0] == INPUT_LAYER}
    measured |= history[-1].measurements
    layers = {layer: found.shares for (layer, _), found in measured.items()}
    for layer, shares in layers.items():
        for part, share in sorted(shares.items(), key=lambda item: item[0].kind == "rest"):
            found = measured.get((layer, part.name))
            is_untested = part.kind == "relation" and not (found and found.estimate)
            yield *group, layer, part.name, "control" if is_untested else part.kind, share


def _columns(found: Measurement) -> dict[str, Any]:
    word, estimate = found.verdict, found.estimate
    others = {
        part.name: share for part, share in found.shares.items() if part.name in found.controls
    }
    form = found.form.name or ("partial" if word == "encoded" else "none")
    columns = {
        "layer": found.layer,
        "relation": found.relation,
        "p": estimate.p if estimate else np.nan,
        "p_adjusted": found.p_adjusted,
        "verdict": word,
        "controls": "|".join(found.controls),
        "confound": _main(estimate.blame, sum(estimate.blame.values()))
        if estimate and word == "confounded"
        else "",
        "form": form if found.judged else "",
        "follows": _main(others, 1.0) if found.form.name == "coarser" else "",
        "cannot_tell": "|".join(found.mimics),
        "needs": _needs(found, estimate) if estimate and word == "inconclusive" else "",
        **found.form.numbers,
        **found.details,
    }
    if estimate:
        low, high = estimate.interval()
        columns |= {"effect": estimate.effect, "low": low, "high": high, "raw_effect": estimate.raw}
    return columns


def _main(amounts: Mapping[str, float], total: float) -> str:
    largest = max(amounts, key=amounts.__getitem__, default="")
    return largest if largest and amounts[largest] > MAIN_PART * total else ""


def _needs(found: Measurement, estimate: Estimate) -> str:
    """More of what would settle an inconclusive finding: that which adds most uncertainty."""
    evidence = estimate.evidence
    if estimate.disagreement > estimate.above / 2:
        return "replicates"
    if evidence.p_permuted >= ALPHA > evidence.p:
        return "conditions"
    if found.details["ceiling"] < NOISY:
        return "trials"
    return "units" if 2 * evidence.chance.value > evidence.variance.value else "states"


def _learned(found: Measurement, before: Measurement | None) -> str:
    """Against the untrained copies in similarity, and against step 0 in effect."""
    learned = found.learned
    if not learned and found.estimate and before and before.estimate:
        has_gained = difference(found.estimate, before.estimate)[1] > LEAST_GAIN
        # One network cannot show that a gain in similarity is more than chance, nor that it is not.
        is_open = learned is None and found.likeness - before.likeness > LEAST_GAIN
        learned = has_gained or (None if is_open else False)
    return {True: "yes", False: "no", None: ""}[learned]


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    further = [column for column in frame if column not in COLUMNS]
    return frame.reindex(columns=[*COLUMNS, *further]).astype({"step": "Int64"})


def collapse_notes(findings: pd.DataFrame) -> list[str]:
    """One for each source, however many of its layers, seeds and checkpoints are constant."""
    notes = []
    for source, own in findings.groupby("source", sort=False):
        constant = own[own.units == 0]
        if constant.empty:
            continue
        layers = constant.layer.unique()
        note = f"{source} is constant across the states in "
        note += f"{'layer' if len(layers) == 1 else 'the layers'} {listing(layers)}"
        runs = ["task", "condition", "replicate"]
        if (everyone := len(own.drop_duplicates(runs))) > 1:
            note += f", in {len(constant.drop_duplicates(runs))} of {everyone} runs"
        steps = constant.step.dropna()
        if steps.nunique() == 1:
            note += f", at step {steps.min():,}"
        elif len(steps):
            note += f", at checkpoints from step {steps.min():,} to {steps.max():,}"
        notes.append(f"{note}.")
    return notes


def most_telling(layers: pd.DataFrame) -> Any:
    """Of one relation's rows: the largest sure share, or else the most alike."""
    return layers.loc[most_telling_of(list(layers.itertuples())).Index]


def most_telling_of(rows: list[Any]) -> Any:
    """The same among named tuples, which spares pandas' overhead where there are many sources."""
    preferences = (
        lambda row: row.layer != INPUT_LAYER,
        lambda row: row.verdict != NO_VERDICT,
        lambda row: row.units >= FEW_UNITS,
        lambda row: row.verdict in ("encoded", "uncontrolled"),
        lambda row: row.form == "invariant",
        lambda row: row.verdict != "absent" or row.form == "equivariant",
    )
    for is_preferred in preferences:
        rows = list(filter(is_preferred, rows)) or rows
    return max(reversed(rows), key=_strength)


def _strength(row: Any) -> tuple[bool, float]:
    """Of rows that tie, the last layer is taken."""
    if row.verdict in ("encoded", "uncontrolled"):
        return True, row.low
    if row.form in ("invariant", "equivariant"):
        return True, 0.0
    excess = row.similarity - row.baseline
    return False, excess if pd.notna(excess) else -2.0
