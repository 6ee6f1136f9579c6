"""The findings of every layer, drawn: the overview of verdicts, similarities and effects."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from symprobe.analysis.representation import INPUT_LAYER
from symprobe.analysis.verdict import BOUNDS
from symprobe.report.answers import lead_rows
from symprobe.report.axes import as_label, inches, name_ticks
from symprobe.report.page import Chart, Plot
from symprobe.report.style import GREY, relation_colours
from symprobe.report.tables import VERDICT_COLOURS
from symprobe.report.wording import MEASURE_NAMES, interval, labelled, main_rows

MAX_PANELS, SOURCES_PER_PANEL, MANY_LAYERS = 6, 17, 14
CELL = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * 0.47
CELL_WIDTH, CELL_HEIGHT, LEAST_CELL = 0.55, 0.21, (0.3, 0.13)  # inches
MARKERS = "so^Dv<>p"  # one for each relation that is drawn


class View(NamedTuple):
    """The rows of one panel. Their column `place` counts along `names`."""

    title: str
    rows: pd.DataFrame
    names: Sequence[str]
    along: str


def views(summary: pd.DataFrame, relations: Sequence[str] = ()) -> list[View]:
    """The layers of each source. Sources that are many, or have one layer, are set side by side."""
    rows = labelled(summary[summary.measure == summary.measure.iloc[0]])
    # The input never changes, so it is measured once, with the untrained network.
    is_input = (rows.stage == "untrained") & (rows.layer == INPUT_LAYER)
    rows = rows[(rows.stage == "trained") | is_input]
    rows = rows.drop_duplicates(["label", "layer", "relation"], keep="last")
    if rows.relation.isin(relations).any():
        rows = rows[rows.relation.isin(relations)]
    sources = rows.groupby("label", sort=False)
    if len(sources) > 1 and (len(sources) > MAX_PANELS or sources.layer.nunique().max() == 1):
        return by_source(lead_rows(summary, relations=relations))
    return [
        _view(label, own, "layer", sorted(own.layer.unique(), key=lambda x: x != INPUT_LAYER))
        for label, own in sources
    ]


def by_source(rows: pd.DataFrame) -> list[View]:
    """Of rows with one layer for each source and relation."""
    labels = rows.label.unique().tolist()
    size = math.ceil(len(labels) / math.ceil(len(labels) / SOURCES_PER_PANEL))
    task = rows.task.iloc[0] if rows.task.nunique() == 1 else ""
    found = []
    for start in range(0, len(labels), size):
        names = labels[start : start + size]
        which = f"sources {start + 1} to {start + len(names)}" if size < len(labels) else ""
        title = ", ".join(filter(None, [task, which])) or "all sources"
        found.append(_view(title, rows[rows.label.isin(names)], "label", names))
    return found


def _view(title: str, rows: pd.DataFrame, along: str, names: list[str]) -> View:
    place = rows[along].map({name: number for number, name in enumerate(names)})
    return View(title, rows.assign(place=place).sort_values("place", kind="stable"), names, along)


def overview_chart(panels: Sequence[View], name: str = "overview") -> Chart:
    relations = _relations(panels)
    width = float(np.clip(CELL_WIDTH * len(relations), 1.4, 3.2))
    height = float(np.clip(CELL_HEIGHT * max(len(view.names) for view in panels), 0.4, 4.4))
    plots = [Plot(view.title, partial(_grid, view, relations)) for view in panels]
    return Chart(name, plots, (width, height))


def similarity_chart(panels: Sequence[View], findings: pd.DataFrame) -> Chart:
    return _chart("similarity", panels, partial(_similarities, findings))


def effects_chart(panels: Sequence[View]) -> Chart:
    return _chart("effects", panels, _effects)


def _relations(panels: Sequence[View]) -> list[str]:
    return list(dict.fromkeys(name for view in panels for name in view.rows.relation.sort_index()))


def _chart(name: str, panels: Sequence[View], draw: Callable[..., None]) -> Chart:
    relations = _relations(panels)[: len(MARKERS)]
    plots = [Plot(view.title, partial(draw, view, relations)) for view in panels]
    width = 2.6 if len(panels) > 2 else 3.3
    return Chart(name, plots, (width, 1.9), share_y=True)


def _grid(view: View, relations: list[str], axes: Axes) -> None:
    rows = view.rows
    centres = np.column_stack([rows.relation.map(relations.index), rows.place])
    shades = [VERDICT_COLOURS.get(verdict, "none") for verdict in rows.verdict]
    cells = PolyCollection(list(centres[:, None] + CELL), fc=shades, ec=GREY, lw=0.3)
    axes.add_collection(cells)
    axes.set(xlim=(-0.5, len(relations) - 0.5), ylim=(len(view.names) - 0.5, -0.5))
    if np.all(np.divide(inches(axes), (len(relations), len(view.names))) >= LEAST_CELL):
        for (x, y), row in zip(centres, rows.itertuples(), strict=True):
            weight = "bold" if row.verdict == "encoded" else "normal"
            style = {"ha": "center", "va": "center_baseline", "size": "small", "weight": weight}
            axes.text(x, y, interval(row.effect), style, color="black" if row.verdict else GREY)
    for verdict, shade in VERDICT_COLOURS.items():
        if verdict in set(rows.verdict):
            axes.plot([], [], "s", color=shade, mec=GREY, mew=0.3, ms=9, label=verdict)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.set_frame_on(False)
    name_ticks(axes.xaxis, relations)
    name_ticks(axes.yaxis, view.names)


def _series(view: View, relations: list[str]) -> list[tuple[pd.DataFrame, dict[str, Any]]]:
    """Each relation's rows, with an `x` that keeps it clear of the others, and its look."""
    shades, found = relation_colours(relations), []
    step = min(0.6 / len(relations), 0.2)
    for number, relation in enumerate(relations):
        rows = view.rows[view.rows.relation == relation]
        look = {"color": shades[relation], "marker": MARKERS[number % len(MARKERS)]}
        look |= {"label": as_label(relation)}
        found.append((rows.assign(x=rows.place + step * (number - (len(relations) - 1) / 2)), look))
    return found


def network_of(layers: pd.Series) -> pd.Series:
    """A line joins only the layers of one network, so that actor and critics stay apart.

    >>> network_of(pd.Series(["fc1", "actor", "critic.fc1", "critic", "critic2"])).tolist()
    ['', '', 'critic', 'critic', 'critic2']
    """
    return layers.str.extract(r"^(critic\d*|)", expand=False)


def _similarities(findings: pd.DataFrame, view: View, relations: list[str], axes: Axes) -> None:
    line = "-" if view.along == "layer" else "none"
    baseline = view.rows.groupby("place").baseline.mean()
    axes.hlines(baseline, baseline.index - 0.4, baseline.index + 0.4, GREY, label="all pairs")
    keys = ["label", "layer", "relation"]
    for rows, look in _series(view, relations):
        shade, networks = look["color"], rows.groupby(network_of(rows.layer))
        if rows.untrained_similarity.notna().any():
            dotted = ":" if view.along == "layer" else "none"
            for _, part in networks:
                axes.plot(part.x, part.untrained_similarity, "x", ls=dotted, color=shade, alpha=0.6)
        if (rows.replicates > 1).any():
            own = labelled(main_rows(findings)).merge(rows[[*keys, "x"]], on=keys)
            axes.plot(own.x, own.similarity, ".", color=shade, alpha=0.4)
        for _, part in networks:
            axes.plot(part.x, part.similarity, ls=line, **look)
    if view.rows.untrained_similarity.notna().any():
        axes.plot([], [], "x:", color=GREY, label="untrained")
    _label(axes, view, MEASURE_NAMES[view.rows.measure.iloc[0]])


def _effects(view: View, relations: list[str], axes: Axes) -> None:
    axes.axhline(BOUNDS.least_share, color=GREY, lw=0.8, ls=":")
    for rows, look in _series(view, relations):
        shade, encoded = look["color"], rows[rows.verdict == "encoded"]
        if rows.untrained_effect.notna().any():
            axes.plot(rows.x, rows.untrained_effect, "x", color=shade, alpha=0.4)
        if view.along == "layer" and len(view.names) > MANY_LAYERS:
            axes.fill_between(rows.x, rows.low, rows.high, color=shade, alpha=0.15, lw=0)
            axes.plot(rows.x, rows.effect, color=shade, label=look["label"])
        else:
            axes.vlines(rows.x, rows.low, rows.high, color=shade, lw=1)
            axes.plot(rows.x, rows.effect, ls="none", mfc=axes.get_facecolor(), **look)
        axes.plot(encoded.x, encoded.effect, look["marker"], color=shade)
    if view.rows.untrained_effect.notna().any():
        axes.plot([], [], "x", color=GREY, label="untrained")
    if view.rows.effect.isna().all():
        axes.text(0.5, 0.7, "no effect can be estimated", ha="center", transform=axes.transAxes)
    _label(axes, view, "effect")


def _label(axes: Axes, view: View, measure: str) -> None:
    axes.set(xlim=(-0.5, len(view.names) - 0.5), ylabel=measure)
    name_ticks(axes.xaxis, view.names)
