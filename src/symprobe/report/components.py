"""A picture of the representation itself: its states on its two leading principal components."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from symprobe.analysis.components import LABELS, MAX_STATES
from symprobe.report.answers import TALLIES
from symprobe.report.axes import as_label, colour_bar
from symprobe.report.page import Chart, Plot, Section
from symprobe.report.style import GREY, class_colours, colour
from symprobe.report.wording import labelled
from symprobe.runs.outcome import Outcome

MAX_PICTURES, MAX_COLOURINGS, FEW_CLASSES = 4, 3, 8
COLOURINGS = {"mdp": "class", "mirror": "mirror pair", "policy": "action"}
NUMBERS = ("action", "value")
SOURCE = ["source", "task", "condition"]
TEXT = (
    "Each dot is a state, placed by the layer's two leading principal components. The panels of a "
    "layer show the same dots in different colours. Dots of one colour gather where the layer "
    "groups them; of many small classes, thin lines join the members. The axes give the share of "
    "the variance that each shows, and the rest is not seen, so this is a picture and no test."
)


def components_sections(outcome: Outcome, rows: pd.DataFrame) -> list[Section]:
    """For each source among `lead_rows`, the layer of its firmest finding."""
    if "components" not in outcome.tables or rows.empty:
        return []
    table, plots, columns = outcome.tables["components"], [], 1
    rows = rows.sort_values("verdict", key=lambda v: v.map(list(TALLIES).index), kind="stable")
    pictures = []
    for _, own in labelled(table).groupby("label", sort=False):
        asked = rows.merge(own[[*SOURCE, "layer"]].drop_duplicates(), on=[*SOURCE, "layer"])
        asked = asked.drop_duplicates("layer") if asked.is_region.any() else asked[:1]
        pictures += [(row.label, own[own.layer == row.layer]) for row in asked.itertuples()]
    for label, states in pictures[:MAX_PICTURES]:
        colourings = _colourings(states)
        columns = max(columns, len(colourings))
        for number, (name, column) in enumerate(colourings):
            layer = states.layer.iloc[0]
            title = f"{label if layer == label else f'{label} {layer}'}, by {name}"
            has_legend = len(colourings) == 1 or not _others_are_named(states, colourings[:number])
            plots.append(Plot(title, partial(_scatter, states, column, has_legend)))
    text = TEXT
    if (rows.replicates > 1).any():
        text += " Only the first replicate is drawn."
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


def _has_names(labels: pd.Series) -> bool:
    """Classes without words of the user's are numbered, as #3."""
    return labels.nunique() <= FEW_CLASSES and not labels.str.fullmatch(r"#\d+|").all()


def _others_are_named(states: pd.DataFrame, colourings: Sequence[tuple[str, str]]) -> bool:
    """A figure has one legend, in which each colour must have one meaning."""
    return any(c.startswith(LABELS) and _has_names(states[c]) for _, c in colourings)


def _scatter(states: pd.DataFrame, column: str, has_legend: bool, axes: Axes) -> None:
    size = float(np.clip(3_000 / len(states), 9, 36))
    if column in NUMBERS:
        dots = axes.scatter(states.pc1, states.pc2, size, states[column], lw=0)
        colour_bar(axes, dots, "value" if column == "value" else "first coordinate of the action")
    else:
        _by_class(axes, states, states[column], size, has_legend)
    axes.set(
        xlabel=f"component 1 ({states.pc1_share.iloc[0]:.0%})",
        ylabel=f"component 2 ({states.pc2_share.iloc[0]:.0%})",
        xticks=[],
        yticks=[],
    )


def _by_class(
    axes: Axes, states: pd.DataFrame, labels: pd.Series, size: float, has_legend: bool
) -> None:
    points = states[["pc1", "pc2"]].to_numpy()
    is_alone = ((labels == "") | ~labels.duplicated(keep=False)).to_numpy()
    axes.scatter(points[is_alone, 0], points[is_alone, 1], size, GREY, alpha=0.3, lw=0)
    points, labels = points[~is_alone], labels[~is_alone]
    classes, names = pd.factorize(labels, sort=True)
    if len(names) > FEW_CLASSES:
        shades = class_colours(len(names))[classes]
        centres = pd.DataFrame(points).groupby(classes).transform("mean").to_numpy()
        spokes = list(np.stack([points, centres], axis=1))
        axes.add_collection(LineCollection(spokes, colors=shades, lw=0.4, alpha=0.4, zorder=0.9))
        axes.scatter(points[:, 0], points[:, 1], size, shades, lw=0)
        return
    shades = np.array([colour(number) for number in range(len(names))])
    axes.scatter(points[:, 0], points[:, 1], size, shades[classes].tolist(), lw=0, alpha=0.8)
    if has_legend and _has_names(labels):
        for name, shade in zip(names, shades, strict=True):
            axes.plot([], [], "o", color=shade, label=as_label(name))
