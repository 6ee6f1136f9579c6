"""How the layers of a source change over its checkpoints."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from symprobe.analysis.estimate import SMALLEST_EFFECT
from symprobe.analysis.representation import INPUT_LAYER
from symprobe.report.page import Part, Section
from symprobe.report.style import GREY, PALETTE, legend_above, panels
from symprobe.report.wording import labelled
from symprobe.runs.outcome import Outcome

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
        "A line for each layer. Above, the paper's similarity less its baseline. Below, the effect "
        "that survives the controls, and the threshold. Bands are 95% intervals."
    )
    return Part(before=[Section("Over training", text, "course", partial(_course, rows))])


def _course(rows: pd.DataFrame) -> Figure:
    """Two rows of panels for each source, and a column for each relation and for the score."""
    relations, layers = list(rows.relation.unique()), list(rows.layer.unique())
    scores = [name for name in COMPETENCE if name in rows and rows[name].notna().any()]
    shades: Any = PALETTE
    if len(layers) >= len(PALETTE):
        shades = colormaps["viridis"](np.linspace(0, 0.95, len(layers)))
    sources = rows.groupby("label", sort=False)
    figure, axes = panels(2 * len(sources), len(relations) + len(scores), 2.7, 2.0)
    for (label, own), above, below in zip(sources, axes[::2], axes[1::2], strict=True):
        for (relation, layer), line in own.groupby(["relation", "layer"], sort=False):
            column, shade = relations.index(relation), shades[layers.index(layer)]
            excess = line.similarity - line.baseline
            above[column].plot(line.step, excess, ".-", color=shade, label=layer)
            below[column].plot(line.step, line.effect, ".-", color=shade)
            below[column].fill_between(
                line.step, line.low, line.high, color=shade, alpha=0.15, lw=0
            )
        for column, relation in enumerate(relations):
            above[column].set_title(f"{label}: {relation}")
            below[column].axhline(SMALLEST_EFFECT, color=GREY, lw=0.8, ls=":")
            below[column].set_xlabel("step")
            for panel in above, below:
                if column:
                    panel[column].sharey(panel[0])
        above[0].set_ylabel("similarity − baseline")
        below[0].set_ylabel("effect")
        for column, name in enumerate(scores, len(relations)):
            above[column].plot(own.groupby("step")[name].first().dropna(), ".-", color="black")
            above[column].set(title=f"{label}: {COMPETENCE[name]}", xlabel="step")
            below[column].set_visible(False)
    for panel in figure.axes:
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    legend_above(figure)
    return figure
