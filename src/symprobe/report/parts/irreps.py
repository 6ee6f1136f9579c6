"""Each layer's variance by irreducible representation."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.report.axes import name_ticks
from symprobe.report.page import Chart, Part, Plot, Section
from symprobe.report.style import PALETTE, colour
from symprobe.runs.outcome import Outcome

METHODS = (
    " Each layer's variance was divided among the real irreducible representations of the group "
    "by projecting onto its isotypic components, over the states whose orbits were complete."
)


def part(outcome: Outcome) -> Part:
    irreps = outcome.tables["irreps"]
    text = (
        f"Each layer's variance, split by how it changes under the group {irreps.group.iloc[0]}. "
        "The invariant part is the same in a state and its images. An odd part changes sign under "
        "the generators marked −, and a 2-D part turns as a vector in a plane does. Every layer "
        "has such shares, so they show how it transforms, and not that it is equivariant."
    )
    section = Section(
        "How the layers transform", text, _shares(irreps), terms=["group", "generator"]
    )
    return Part(after=[section], methods=METHODS)


def _shares(irreps: pd.DataFrame) -> Chart:
    names, plots = list(irreps.irrep.unique()), []
    for (source, condition), own in irreps.groupby(["source", "condition"], sort=False):
        title = f"{source} ({condition})" if condition else source
        before = (own.step == UNTRAINED_STEP).fillna(False)
        last = own.step.isna() | (own.step == own.groupby("replicate").step.transform("max"))
        for name, rows in (f"{title}, untrained", own[before]), (title, own[last & ~before]):
            if len(rows):
                plots.append(Plot(name, partial(_bars, rows, names)))
    return Chart("irreps", plots, (3.0, 1.6), columns=2)


def _bars(rows: pd.DataFrame, names: list[str], axes: Axes) -> None:
    shares = rows.groupby(["layer", "irrep"], sort=False).share.mean().unstack(sort=False)
    below = np.zeros(len(shares))
    for irrep, own in shares.fillna(0).items():
        shade = colour(names.index(irrep))
        if len(names) > len(PALETTE):
            shade = to_hex(colormaps["turbo"](names.index(irrep) / len(names)))
        axes.bar(range(len(own)), own, bottom=below, color=shade, label=irrep)
        below += own.to_numpy()
    axes.set(ylim=(0, 1), ylabel="share of variance")
    name_ticks(axes.xaxis, shares.index)
