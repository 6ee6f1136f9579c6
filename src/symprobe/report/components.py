"""A picture of the representation itself: its states on its two leading principal components."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from symprobe.analysis.geometry.components import LABELS, MAX_STATES
from symprobe.analysis.geometry.gram import group_means
from symprobe.report.answers import precedence
from symprobe.report.axes import colour_bar
from symprobe.report.lettering import short
from symprobe.report.page import Chart, Plot, Section
from symprobe.report.style import GREY, colour
from symprobe.runs.outcome import Outcome
from symprobe.support.arrays import Floats

MAX_PICTURES, MAX_COLOURINGS, FEW_CLASSES, MAX_COLOURS = 4, 3, 8, 14
COLOURINGS = {"mdp": "class", "mirror": "mirror pair", "policy": "action"}
NUMBERS = ("action", "value")
SOURCE = ["source", "task", "condition"]
TEXT = (
    "Each dot is a state, placed by the layer's two leading principal components. A layer's panels "
    "show the same dots, with a colour for each class, action or value. Dots of one colour gather "
    "where the layer groups them. Where classes are many, colours repeat and thin lines join the "
    "members of each. Pale grey states have no partner. The axes give the share of the variance "
    "that is seen, so this is a picture and not a test."
)


def components_sections(outcome: Outcome, rows: pd.DataFrame) -> list[Section]:
    """For each source among `lead_rows`, the layer of its firmest finding."""
    if "components" not in outcome.tables or rows.empty:
        return []
    table, plots, columns = outcome.tables["components"], [], 1
    layers = dict(list(table.groupby([*SOURCE, "layer"], sort=False)))
    chosen: dict[tuple[str, str], Any] = {}
    for row in sorted(rows.itertuples(), key=precedence):
        if (row.source, row.task, row.condition, row.layer) in layers:
            chosen.setdefault((row.label, row.layer if row.is_region else ""), row)
    pictures = [
        (row.label, layers[row.source, row.task, row.condition, row.layer])
        for row in sorted(chosen.values(), key=lambda row: row.Index)
    ]
    for label, states in pictures[:MAX_PICTURES]:
        colourings = _colourings(states)
        columns = max(columns, len(colourings))
        layer = states.layer.iloc[0]
        where = label if layer == label else f"{label} {layer}"
        plots += [
            Plot(f"{where}, by {name}", partial(_scatter, states, column))
            for name, column in colourings
        ]
    text = TEXT
    if (rows.replicates > 1).any():
        text += " Only the first replicate is drawn."
    if rows.label.nunique() > len(pictures) or len(pictures) > MAX_PICTURES:
        text += " Not every source is drawn."
    if rows.states.max() > MAX_STATES:
        text += f" The dots are a sample of {MAX_STATES} states."
    chart = Chart("components", plots, (2.1, 1.9), columns if columns > 1 else None)
    section = Section("The representation", text, chart, terms=["principal component", "class"])
    return [section] if plots else []


def _colourings(states: pd.DataFrame) -> list[tuple[str, str]]:
    """Names and columns. The value keeps its place, however many relations there are."""
    labels = [c for c in states if c.startswith(LABELS) and (states[c].fillna("") != "").any()]
    numbers = [name for name in NUMBERS if name in states and states[name].notna().any()]
    relations = [column.removeprefix(LABELS) for column in labels]
    # What the user asked about comes before what every task has.
    relations.sort(key=lambda name: name in ("mdp", "policy", "depth"))
    named = [(COLOURINGS.get(name, name), LABELS + name) for name in relations]
    return [*named[: MAX_COLOURINGS - len(numbers)], *((name, name) for name in numbers)]


def _scatter(states: pd.DataFrame, column: str, axes: Axes) -> None:
    size = float(np.clip(55 / np.sqrt(len(states)), 3, 6))
    if column in NUMBERS:
        dots = axes.scatter(states.pc1, states.pc2, size**2, states[column], lw=0)
        colour_bar(axes, dots, "value" if column == "value" else "action, first coordinate")
    else:
        _by_class(axes, states[["pc1", "pc2"]].to_numpy(), states[column], size)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xticks=[], xlabel=f"component 1 ({states.pc1_share.iloc[0]:.0%})")
    axes.set(yticks=[], ylabel=f"component 2 ({states.pc2_share.iloc[0]:.0%})")


def _by_class(axes: Axes, points: Floats, labels: pd.Series, size: float) -> None:
    """Dots of one colour are one line's markers, which are drawn ten times as fast as a scatter."""
    is_alone = ((labels == "") | ~labels.duplicated(keep=False)).to_numpy()
    axes.plot(*points[is_alone].T, "o", color=GREY, alpha=0.3, ms=size, mew=0)
    points, labels = points[~is_alone], labels[~is_alone]
    classes, names = pd.factorize(labels, sort=True)
    if not len(names):
        return
    centres = group_means(points, classes)
    if len(names) <= FEW_CLASSES:
        for number, (name, (x, y)) in enumerate(zip(names, centres, strict=True)):
            own = points[classes == number]
            axes.plot(*own.T, "o", color=colour(number), alpha=0.8, ms=size, mew=0)
            if not re.fullmatch(r"#\d+", name):  # a class without a word of the user's
                plate = {"fc": axes.get_facecolor(), "ec": colour(number), "alpha": 0.8, "pad": 1.5}
                axes.text(x, y, short(name, 12), ha="center", va="center", size="small", bbox=plate)
        return
    spokes = np.stack([points, centres[classes], np.full_like(points, np.nan)], axis=1).reshape(
        -1, 2
    )
    axes.plot(*spokes.T, color=GREY, lw=0.3, alpha=0.5)
    for number, shade in enumerate(colormaps["tab20"](range(min(len(names), MAX_COLOURS)))):
        axes.plot(*points[classes % MAX_COLOURS == number].T, "o", color=shade, ms=size, mew=0)
