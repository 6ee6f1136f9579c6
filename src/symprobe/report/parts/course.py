"""How the layers of a source change over its checkpoints."""

import math
from functools import partial

import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from symprobe.analysis.representation import INPUT_LAYER
from symprobe.analysis.verdict import BOUNDS
from symprobe.report.axes import as_label, count_ticks
from symprobe.report.page import Chart, Part, Plot, Section
from symprobe.report.style import GREY, PALETTE, colour, ink
from symprobe.report.wording import labelled
from symprobe.runs.outcome import Outcome

EXCESS = "similarity − baseline"
MAX_NAMED_LAYERS = 10
COMPETENCE = {"optimal_share": "optimal actions", "score": "score"}


def part(outcome: Outcome) -> Part:
    """A tracker brings its own table. Checkpoints are in the summary, with intervals."""
    if "course" in outcome.tables:
        rows = outcome.tables["course"].assign(label=lambda table: table.source)
        rows = rows.reindex(
            columns=rows.columns.union(["similarity", "baseline", "effect", "low", "high"])
        )
    else:
        rows = labelled(outcome.tables["summary"])
        rows = rows[(rows.measure == rows.measure.iloc[0]) & (rows.layer != INPUT_LAYER)]
    rows = rows.dropna(subset="step").astype({"step": float})
    rows = rows[rows.groupby("label").step.transform("nunique") > 1]
    if rows.empty:
        return Part()
    text = (
        "How each relation's states grow alike as training goes on, with a line for each layer: "
        "first the similarity less its baseline, then the effect that survives the controls. The "
        "dotted line is the effect's threshold, and bands are 95% intervals."
    )
    terms = ["similarity", "baseline", "effect"]
    return Part(before=[Section("Over training", text, _course(rows), terms=terms)])


def _course(rows: pd.DataFrame) -> Chart:
    layers, plots = list(rows.layer.unique()), []
    rows = rows.assign(**{EXCESS: rows.similarity - rows.baseline})
    for label, own in rows.groupby("label", sort=False):
        for relation, lines in own.groupby("relation", sort=False):
            plots += [
                Plot(f"{label}: {relation} similarity", partial(_lines, lines, layers, EXCESS)),
                Plot(f"{label}: {relation} effect", partial(_lines, lines, layers, "effect")),
            ]
        for column, name in COMPETENCE.items():
            if column in own and own[column].notna().any():
                plots.append(Plot(f"{label}: {name}", partial(_competence, own, column)))
    return Chart("course", plots, (1.7, 1.3), columns=4, share_y=True)


def _shade(layer: str, layers: list[str]) -> str:
    if len(layers) < len(PALETTE):
        return colour(layers.index(layer))
    return to_hex(colormaps["viridis"](layers.index(layer) / len(layers)))


def _lines(rows: pd.DataFrame, layers: list[str], measure: str, axes: Axes) -> None:
    named = layers[:: math.ceil(len(layers) / MAX_NAMED_LAYERS)]
    for layer, line in rows.groupby("layer", sort=False):
        shade, label = _shade(layer, layers), as_label(layer) if layer in named else None
        axes.plot(line.step, line[measure], ".-", color=shade, label=label)
        if measure == "effect":
            axes.fill_between(line.step, line.low, line.high, color=shade, alpha=0.15, lw=0)
    if measure == "effect":
        axes.axhline(BOUNDS.least_share, color=GREY, lw=0.8, ls=":")
    _label(axes, measure)


def _competence(rows: pd.DataFrame, column: str, axes: Axes) -> None:
    axes.plot(rows.groupby("step")[column].first().dropna(), ".-", color=ink())
    _label(axes, COMPETENCE[column])


def _label(axes: Axes, measure: str) -> None:
    axes.set(xlabel="step", ylabel=measure)
    count_ticks(axes.xaxis)
