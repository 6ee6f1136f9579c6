"""Each layer's variance by irreducible representation."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.report.page import Part, Section
from symprobe.report.style import PALETTE, legend_above, panels
from symprobe.runs.outcome import Outcome

MAX_SOURCES = 8
COLOURS = (PALETTE[1], PALETTE[0], PALETTE[2], PALETTE[3], PALETTE[4], PALETTE[5], PALETTE[7])
METHODS = (
    " Each layer's variance was divided among the real irreducible representations of the group "
    "by projecting onto its isotypic components, over the states whose orbits were complete."
)


def part(outcome: Outcome) -> Part:
    irreps = outcome.tables["irreps"]
    text = (
        f"The shares of each layer's variance under the group {irreps.group.iloc[0]}. The "
        "invariant part is the same in a state and its images. An odd part changes sign under the "
        "generators marked −, and a 2-D part turns as a vector in a plane does. Every layer has "
        "such shares, so they show how it transforms, and not that it is equivariant."
    )
    if irreps.source.nunique() > MAX_SOURCES:
        text += f" The first {MAX_SOURCES} sources are drawn, and irreps.csv has all."
    section = Section("How the layers transform", text, "irreps", partial(_shares, irreps))
    return Part(after=[section], methods=METHODS)


def _shares(irreps: pd.DataFrame) -> Figure:
    sources = list(irreps.groupby(["source", "condition"], sort=False))[:MAX_SOURCES]
    names = list(irreps.irrep.unique())
    shades = (
        COLOURS if len(names) <= len(COLOURS) else colormaps["turbo"](np.linspace(0, 1, len(names)))
    )
    colours = dict(zip(names, shades, strict=False))
    compared = bool((irreps.step == UNTRAINED_STEP).any())
    width = float(np.clip(0.35 * irreps.layer.nunique(), 3, 7))
    figure, axes = panels(len(sources), 2 if compared else 1, width, 2.3, sharey=True)
    for row, ((source, condition), own) in zip(axes, sources, strict=True):
        title = f"{source} ({condition})" if condition else source
        before = own.step == UNTRAINED_STEP
        last = own.step.isna() | (own.step == own.groupby("replicate").step.transform("max"))
        if compared:
            _bars(row[0], own[before], colours, f"{title}, untrained")
        _bars(row[-1], own[last & ~before], colours, title)
        row[0].set_ylabel("share of variance")
    legend_above(figure)
    return figure


def _bars(axes: Any, rows: pd.DataFrame, colours: dict[str, Any], title: str) -> None:
    if rows.empty:
        axes.set_axis_off()
        return
    shares = rows.groupby(["layer", "irrep"], sort=False).share.mean().unstack(sort=False)
    below = np.zeros(len(shares))
    for irrep, own in shares.fillna(0).items():
        axes.bar(range(len(own)), own, bottom=below, color=colours[irrep], label=irrep)
        below += own.to_numpy()
    axes.set_xticks(range(len(shares)), shares.index, rotation=35, ha="right")
    axes.set(title=title, ylim=(0, 1))
