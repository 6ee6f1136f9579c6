"""The rows of an outcome's tables that a report is about."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from symprobe.analysis.findings import FEW_UNITS, most_telling_of
from symprobe.analysis.representation import INPUT_LAYER
from symprobe.report.page import Results

LAYER_KEYS = ["source", "task", "condition", "layer"]
RULED_OUT = ("confounded", "absent")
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
        layer: The one to answer about. By default it is that of `most_telling`.
        relations: Only these, unless none of them was tested.
        regional: The sources whose layers are brain regions, each a question of its own.

    Returns:
        Those rows with `label` and `region` (the layer, if it is one), and with what the other
        layers add to a row that is not encoded. `elsewhere` has those that are encoded, and
        `still_open` the inconclusive one that could hold most. `in_any_layer` is the most that any
        could hold, if the relation is ruled out in all.
    """
    rows = labelled(main_rows(summary)).reset_index(drop=True)
    if rows.relation.isin(relations).any():
        rows = rows[rows.relation.isin(relations)]
    rows = rows.assign(region=rows.layer.where(rows.source.isin(regional), ""))
    questions = defaultdict(list)
    for row in rows.itertuples():
        questions[row.label, row.region, row.relation].append(row)
    found = []
    for own in questions.values():
        if asked := [row for row in own if layer in (None, row.layer)]:
            row = most_telling_of(asked)
            others = [other for other in own if other.layer not in (INPUT_LAYER, row.layer)]
            found.append((row.Index, *_beside(row, others, speaks_for_all=layer is None)))
    added = pd.DataFrame(found, columns=["row", "elsewhere", "still_open", "in_any_layer"])
    return rows.join(added.set_index("row"), how="right")


def _beside(row: Any, others: list[Any], speaks_for_all: bool) -> tuple[list[str], Any, float]:
    encoded = [one.layer for one in others if one.verdict == "encoded" and row.verdict != "encoded"]
    if not (speaks_for_all and others and row.verdict in RULED_OUT):
        return encoded, None, math.nan
    unsure = [one for one in others if one.verdict == "inconclusive" and one.units >= FEW_UNITS]
    widest = max(((one.high, one.layer) for one in unsure), default=None)
    has_form = row.form in ("invariant", "equivariant")  # which is this layer's alone
    if has_form or any(one.verdict not in RULED_OUT for one in others):
        return encoded, widest, math.nan
    return encoded, None, max(one.high for one in (row, *others))


def formatted(table: pd.DataFrame, columns: Mapping[str, tuple[str, str]]) -> pd.DataFrame:
    """Those of these columns that the table has, each under a heading and in a format."""
    texts = {
        heading: table[column].map(form.format, na_action="ignore")
        for column, (heading, form) in columns.items()
        if column in table
    }
    return pd.DataFrame(texts, table.index)
