"""Differences between effects, tested directly."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from symprobe.analysis.measurement import Measurement
from symprobe.analysis.model.estimate import difference, holm
from symprobe.analysis.pooling import Snapshot
from symprobe.analysis.representation import INPUT_LAYER, Key

COLUMNS = (
    *("between", "task", "source", "condition", "other_source", "other_condition", "layer"),
    *("relation", "similarity_difference", "difference", "low", "high", "p", "p_adjusted"),
)
Couples = dict[Key, tuple[Measurement, Measurement]]


class Cohort(NamedTuple):
    """Replicates of one thing."""

    source: str
    task: str
    condition: str


def contrast_table(pooled: Mapping[Cohort, list[Snapshot]]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for group, history in pooled.items():
        for between, couples in _within(history):
            rows += _contrast(between, group, group, couples)
    for one, other in combinations(pooled, 2):
        differ_in_one_thing = one.source == other.source or one.condition == other.condition
        if one.task == other.task and differ_in_one_thing:
            between = "conditions" if one.source == other.source else "sources"
            rows += _contrast(between, one, other, _across(pooled[one][-1], pooled[other][-1]))
    return pd.DataFrame(rows, columns=COLUMNS)


def _within(history: list[Snapshot]) -> Iterator[tuple[str, Couples]]:
    first, last = history[0].measurements, history[-1].measurements
    if len(history) > 1 and history[0].stage == "untrained":
        yield "trained and untrained", _matched(last, first)
    against_input = {
        (layer, relation): (found, first[INPUT_LAYER, relation])
        for (layer, relation), found in last.items()
        if layer != INPUT_LAYER and (INPUT_LAYER, relation) in first
    }
    yield "layer and input", against_input
    if history[-1].regions:
        between_regions = {
            (f"{one.layer} − {other.layer}", one.relation): (one, other)
            for one, other in combinations(last.values(), 2)
            if one.relation == other.relation
        }
        yield "regions", between_regions


def _across(one: Snapshot, other: Snapshot) -> Couples:
    ours, theirs = one.measurements, other.measurements
    own_layers, other_layers = ({layer for layer, _ in side} for side in (ours, theirs))
    # Two tables are each one layer, named after the file, and are meant to be compared.
    if len(own_layers) == len(other_layers) == 1 and not (one.regions and other.regions):
        theirs = {(min(own_layers), relation): found for (_, relation), found in theirs.items()}
    return _matched(ours, theirs)


def _matched(ours: Mapping[Key, Measurement], theirs: Mapping[Key, Measurement]) -> Couples:
    return {key: (found, theirs[key]) for key, found in ours.items() if key in theirs}


def _contrast(between: str, one: Cohort, other: Cohort, couples: Couples) -> list[dict[str, Any]]:
    """One family of tests."""
    rows = []
    for (layer, relation), (ours, theirs) in couples.items():
        if ours.estimate and theirs.estimate:
            gap, low, high, p = difference(ours.estimate, theirs.estimate)
            rows.append(
                {
                    **one._asdict(),
                    "other_source": other.source,
                    "other_condition": other.condition,
                    "between": between,
                    "layer": layer,
                    "relation": relation,
                    "similarity_difference": ours.measures["cosine"][0]
                    - theirs.measures["cosine"][0],
                    "difference": gap,
                    "low": low,
                    "high": high,
                    "p": p,
                }
            )
    adjusted = holm(np.array([row["p"] for row in rows]))
    return [{**row, "p_adjusted": p} for row, p in zip(rows, adjusted, strict=True)]
