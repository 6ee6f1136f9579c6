"""The rows of an outcome's tables that a report is about."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from symprobe.analysis.findings import most_telling_of
from symprobe.analysis.representation import INPUT_LAYER
from symprobe.report.page import Results

LAYER_KEYS = ["source", "task", "condition", "layer"]
UNNAMED_LAYERS = ("neurons", "activations")


def main_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `findings` or `summary` after training, for the first measure."""
    return table[(table.measure == table.measure.iloc[0]) & (table.stage == "trained")]


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `label`: the source, with the condition and the task where they vary."""
    label = table.source.astype(str)
    for column in ("condition", "task"):
        if table[column].nunique() > 1:
            label = label + table[column].map(lambda text: f" ({text})" if text else "")
    return table.assign(label=label)


def layer_name(label: Any, layer: Any) -> str:
    """A layer goes by its source's name alone where its own says nothing."""
    return str(label) if layer in (label, *UNNAMED_LAYERS) else f"{label} {layer}"


def without_noise(results: Results) -> Results:
    """The effects and shares of an unreliable layer describe only noise, and are not shown."""
    tables = dict(results.tables)
    for name in tables.keys() & {"findings", "summary"}:
        if (noisy := tables[name].verdict == "unreliable").any():
            tables[name] = tables[name].copy()
            tables[name].loc[noisy, ["effect", "low", "high"]] = math.nan
            if name == "summary" and "shares" in tables:
                gone = main_rows(tables[name]).query("verdict == 'unreliable'")
                layers = tables["shares"].set_index(LAYER_KEYS).index
                tables["shares"] = tables["shares"][~layers.isin(gone.set_index(LAYER_KEYS).index)]
    return Results(results.kind, tables, results.arrays, results.facts, results.notes)


def lead_rows(
    summary: pd.DataFrame,
    layer: str | None = None,
    relations: Sequence[str] = (),
    regional: Collection[str] = (),
) -> pd.DataFrame:
    """A row of `summary` for each source and relation.

    Args:
        layer: The one to answer about. By default it is the most telling.
        relations: Only these, unless none of them was tested.
        regional: The sources whose layers are brain regions, each a question of its own.

    Returns:
        Those rows with `label`, `region` (the layer, if it is one), `in_any_layer` (the most that
        the share could be in any layer, if it is absent in all of several) and `elsewhere` (the
        layers that are encoded, if this is not).
    """
    rows = labelled(main_rows(summary)).reset_index(drop=True)
    if rows.relation.isin(relations).any():
        rows = rows[rows.relation.isin(relations)]
    rows = rows.assign(region=rows.layer.where(rows.source.isin(regional), ""))
    questions = defaultdict(list)
    for row in rows.itertuples():
        questions[row.label, row.region, row.relation].append(row)
    chosen, bounds, elsewhere = [], [], []
    for own in questions.values():
        if not (asked := [row for row in own if layer in (None, row.layer)]):
            continue
        row = most_telling_of(asked)
        others = [other for other in own if other.layer not in (INPUT_LAYER, row.layer)]
        is_plain = layer is None and row.form in ("none", "")
        is_nowhere = is_plain and {row.verdict} == {other.verdict for other in others} == {"absent"}
        encoded = [other.layer for other in others if other.verdict == "encoded"]
        chosen.append(row.Index)
        bounds.append(max(one.high for one in (row, *others)) if is_nowhere else math.nan)
        elsewhere.append([] if row.verdict == "encoded" else encoded)
    return rows.loc[chosen].assign(in_any_layer=bounds, elsewhere=elsewhere)
