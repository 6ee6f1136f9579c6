"""A picture of the representation itself: its states on its two leading principal components."""

import re
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.components import LABELS, MAX_STATES
from symprobe.report.answers import precedence
from symprobe.report.labels import name_points
from symprobe.report.marks import colour_bar
from symprobe.report.page import Axes, Chart, Plot, Results, Section
from symprobe.report.style import GREY, colour, colour_map
from symprobe.report.tables import LAYER_KEYS, layer_name
from symprobe.report.wording import short
from symprobe.support.arrays import Floats

MAX_PICTURES, MAX_COLOURINGS, FEW_CLASSES, MAX_COLOURS = 4, 3, 8, 14
COLOURINGS = {"mdp": "class", "mirror": "mirror pair", "policy": "action"}
NUMBERS = ("action", "value")
TEXT = (
    "Each dot is a state, placed by the layer's two leading principal components. A layer's panels "
    "show the same dots, with a colour for each class, action or value. Dots of one colour gather "
    "where the layer groups them. Where classes are many, colours repeat and thin lines join the "
    "members of each. Pale grey states have no partner. The axes give the share of the variance "
    "that is seen, so this is a picture and not a test."
)


def components_section(results: Results, rows: pd.DataFrame) -> Section | None:
    """For each source among `lead_rows`, the layer of its firmest finding."""
    if "components" not in results.tables:
        return None
    layers = dict(list(results.components.groupby(LAYER_KEYS, sort=False)))
    chosen: dict[tuple[str, str], Any] = {}
    for row in sorted(rows.itertuples(), key=precedence):
        if (key := (row.source, row.task, row.condition, row.layer)) in layers:
            chosen.setdefault((row.label, row.region), (row.Index, row.label, key))
    plots, columns = [], 1
    for _, label, key in sorted(chosen.values())[:MAX_PICTURES]:
        colourings, where = _colourings(layers[key]), layer_name(label, key[-1])
        columns = max(columns, len(colourings))
        plots += [Plot(f"{where}, by {name}", _scatter, layers[key], by) for name, by in colourings]
    text = TEXT
    if (rows.replicates > 1).any():
        text += " Only the first replicate is drawn."
    if rows.label.nunique() > len(chosen) or len(chosen) > MAX_PICTURES:
        text += " Not every source is drawn."
    if rows.states.max() > MAX_STATES:
        text += f" The dots are a sample of {MAX_STATES} states."
    chart = Chart("components", plots, (2.1, 1.9), columns if columns > 1 else None)
    return Section("The representation", text, chart, terms=["principal component", "class"])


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
    axes.set_aspect("equal", adjustable="datalim")
    if column in NUMBERS:
        dots = axes.scatter(states.pc1, states.pc2, size**2, states[column], lw=0)
        colour_bar(
            axes, dots.get_clim(), "value" if column == "value" else "action, first coordinate"
        )
    else:
        _by_class(axes, states[["pc1", "pc2"]].to_numpy(), states[column], size)
    axes.set(xticks=[], xlabel=f"component 1 ({states.pc1_share.iloc[0]:.0%})")
    axes.set(yticks=[], ylabel=f"component 2 ({states.pc2_share.iloc[0]:.0%})")


def _by_class(axes: Axes, points: Floats, labels: pd.Series, size: float) -> None:
    """Dots of one colour are one line's markers, which are drawn ten times as fast as a scatter."""
    is_alone = ((labels == "") | ~labels.duplicated(keep=False)).to_numpy()
    axes.plot(*points[is_alone].T, "o", color=GREY, alpha=0.3, ms=size, mew=0)
    points, labels = points[~is_alone], labels[~is_alone]
    classes, names = pd.factorize(labels, sort=True)
    centres = pd.DataFrame(points).groupby(classes).mean().to_numpy()
    shades = [colour(number) for number in range(len(names))]
    if len(names) > FEW_CLASSES:
        shades = list(colour_map("tab20")(range(MAX_COLOURS)))
        spokes = np.stack([points, centres[classes], np.full_like(points, np.nan)], axis=1)
        axes.plot(*spokes.reshape(-1, 2).T, color=GREY, lw=0.3, alpha=0.5)
    for number, shade in enumerate(shades):
        own = points[classes % MAX_COLOURS == number]
        axes.plot(*own.T, "o", color=shade, alpha=0.85, ms=size, mew=0)
    # A class such as #3 has no word of the user's.
    named = [n for n, name in enumerate(names) if not re.fullmatch(r"#\d+", name)]
    if len(names) <= FEW_CLASSES and named:
        words = [short(names[number], 12) for number in named]
        name_points(axes, centres[named], words, [shades[number] for number in named])
