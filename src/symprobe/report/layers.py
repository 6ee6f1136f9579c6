"""The figures of findings, layer by layer: shares, verdicts, similarities and effects."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from symprobe.analysis.representation import INPUT_LAYER
from symprobe.analysis.verdict import BOUNDS, NO_VERDICT
from symprobe.report import marks
from symprobe.report.labels import as_label, inches
from symprobe.report.page import Axes, Chart, Plot, Results, Section
from symprobe.report.style import GREY, VERDICT_COLOURS, relation_colours
from symprobe.report.tables import LAYER_KEYS, labelled, lead_rows, main_rows
from symprobe.report.terms import FINDINGS, MEASURE_NAMES
from symprobe.report.wording import interval

MAX_PANELS, SOURCES_PER_PANEL, MANY_LAYERS = 6, 17, 14
LEAST_RANGE = 0.25  # of an axis, so that noise is not magnified into a pattern
CELL_WIDTH = 0.55  # inches
MARKERS = "so^Dv<>p"  # one for each relation that is drawn
CONTROL_SHADES = ("#4D4D4D", "#7A7A7A", "#A3A3A3", "#C9C9C9")  # the last is for all the others
OTHERS, REST, UNTESTED = "other controls", "rest", " (not tested)"
GRID = "The colour of a cell is its verdict, and the number its effect."
SHARES = (
    "Each bar is one layer's reliable variance. Colours are the relations, and greys the controls. "
    "The rest is what neither describes, such as a pattern of each state's own. A relation's share "
    "counts only where its verdict is encoded. The numbers are in shares.csv."
)


class LayerPanel(NamedTuple):
    """The rows of one panel. Their column `place` counts along `names`."""

    title: str
    rows: pd.DataFrame
    names: Sequence[str]
    along: str


def views(
    summary: pd.DataFrame, relations: Sequence[str] = (), most: float = MAX_PANELS
) -> list[LayerPanel]:
    """The layers of each source. More sources than `most`, or of one layer, go side by side."""
    rows = labelled(summary[summary.measure == summary.measure.iloc[0]])
    # The input never changes, so it is measured once, with the untrained network.
    is_input = (rows.stage == "untrained") & (rows.layer == INPUT_LAYER)
    rows = rows[(rows.stage == "trained") | is_input]
    rows = rows.drop_duplicates(["label", "layer", "relation"], keep="last")
    if rows.relation.isin(relations).any():
        rows = rows[rows.relation.isin(relations)]
    sources = rows.groupby("label", sort=False)
    if len(sources) > 1 and (len(sources) > most or sources.layer.nunique().max() == 1):
        return _by_source(lead_rows(summary, relations=relations))
    return [
        _view(label, own, "layer", sorted(own.layer.unique(), key=lambda x: x != INPUT_LAYER))
        for label, own in sources
    ]


def _by_source(rows: pd.DataFrame) -> list[LayerPanel]:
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


def _view(title: str, rows: pd.DataFrame, along: str, names: list[str]) -> LayerPanel:
    place = rows[along].map({name: number for number, name in enumerate(names)})
    return LayerPanel(
        title, rows.assign(place=place).sort_values("place", kind="stable"), names, along
    )


def _relations(panels: Sequence[LayerPanel]) -> list[str]:
    return list(dict.fromkeys(name for view in panels for name in view.rows.relation.sort_index()))


def _which_layer(summary: pd.DataFrame, panels: Sequence[LayerPanel]) -> str:
    if panels[0].along == "layer" or summary.groupby("source").layer.nunique().max() == 1:
        return ""
    return " Each source is shown at the layer that says most about the relation."


def shares_section(results: Results, panels: Sequence[LayerPanel]) -> Section | None:
    if (shares := results.tables.get("shares")) is None or shares.empty:
        return None
    rows = main_rows(results.summary)
    untested = rows[rows.verdict == NO_VERDICT].set_index([*LAYER_KEYS, "relation"]).index
    is_untested = shares.set_index([*LAYER_KEYS, "part"]).index.isin(untested)
    is_control = (shares.kind == "control") & ~is_untested
    relations = shares.part[(shares.kind == "relation") | is_untested].unique()
    # A control for a relation, such as any smooth function of value, counts toward no effect.
    part = shares.part.mask(is_control & shares.part.isin(relations), shares.part + " (control)")
    largest = shares.share[is_control].groupby(part).sum().nlargest(len(CONTROL_SHADES) - 1)
    controls = largest.index[largest > 0.01]
    part = part.mask(is_untested, part + UNTESTED).mask(is_control & ~part.isin(controls), OTHERS)
    data = shares.assign(part=part), relations, controls
    plots = [Plot(view.title, _shares, view, *data) for view in panels]
    size = 3.0, marks.height_of(max(len(view.names) for view in panels))
    text = SHARES + _which_layer(results.summary, panels)
    if is_untested.any():
        text += " A relation is not tested in a layer from which its labels are read."
    chart = Chart("shares", plots, size, columns=2)
    return Section("What each layer is made of", text, chart, terms=["relation", "controls"])


def _shares(
    view: LayerPanel, shares: pd.DataFrame, relations: list[str], controls: list[str], axes: Axes
) -> None:
    looks: dict[str, dict[str, Any]] = {}
    for name, shade in relation_colours(relations).items():
        looks |= {name: {"fc": shade}, name + UNTESTED: {"fc": shade, "alpha": 0.45}}
    looks |= {name: {"fc": shade} for name, shade in zip(controls, CONTROL_SHADES, strict=False)}
    looks |= {OTHERS: {"fc": CONTROL_SHADES[-1]}, REST: {"fc": "white"}}
    layers = view.rows.drop_duplicates("place")
    parts = layers[[*LAYER_KEYS, "label"]].merge(shares, on=LAYER_KEYS)
    wide = parts.groupby([view.along, "part"]).share.sum().unstack().reindex(view.names)
    marks.stacked_shares(axes, wide, looks)
    for place in layers.place[layers.verdict == "unreliable"]:
        axes.text(0.5, place, "too noisy to judge", marks.CENTRED, color=GREY)


def overview_section(summary: pd.DataFrame, panels: Sequence[LayerPanel]) -> Section:
    subject = "layer" if panels[0].along == "layer" else "source"
    text = f"Every {subject} against every relation. {GRID}{_which_layer(summary, panels)}"
    if (main_rows(summary).verdict == NO_VERDICT).any():
        text += " A layer has no verdict on the actions that are read from it."
    return _grid_section("Overview", text, "overview", panels)


def grid_section(rows: pd.DataFrame, title: str) -> Section:
    """Rows of `summary`, one per source and relation, as a grid of verdicts."""
    tasks = rows.groupby("task", sort=False)
    panels = [view for _, own in tasks for view in _by_source(labelled(own))]
    return _grid_section(title, GRID, "verdicts", panels)


def _grid_section(title: str, text: str, name: str, panels: Sequence[LayerPanel]) -> Section:
    relations = _relations(panels)
    width = float(np.clip(CELL_WIDTH * len(relations), 1.4, 3.2))
    height = marks.height_of(max(len(view.names) for view in panels))
    plots = [Plot(view.title, _grid, view, relations) for view in panels]
    words = [*relations, *(verdict for view in panels for verdict in view.rows.verdict.unique())]
    terms = ["relation", "effect", *(word for word in words if word in FINDINGS)]
    return Section(title, text, Chart(name, plots, (width, height)), terms=terms)


def _grid(view: LayerPanel, relations: list[str], axes: Axes) -> None:
    rows = view.rows
    centres = np.column_stack([rows.relation.map(relations.index), rows.place])
    shades = [VERDICT_COLOURS.get(verdict, "none") for verdict in rows.verdict]
    marks.boxes(axes, centres, 0.94, fc=shades, ec=GREY, lw=0.3)
    if np.all(np.divide(inches(axes), (len(relations), len(view.names))) >= marks.LETTERED):
        for (x, y), row in zip(centres, rows.itertuples(), strict=True):
            shade = "black" if row.verdict else GREY
            axes.text(x, y, interval(row.effect), marks.CENTRED, color=shade)
    for verdict, shade in VERDICT_COLOURS.items():
        if verdict in set(rows.verdict):
            axes.plot([], [], "s", color=shade, mec=GREY, mew=0.3, ms=9, label=verdict)
    marks.bare(axes)
    marks.across(axes, relations)
    marks.down(axes, view.names)


def similarity_section(results: Results, panels: Sequence[LayerPanel]) -> Section:
    text = (
        "How alike the states are that each relation pairs. Grey dashes mark the same for all "
        "pairs. A code for value or place also scores highly here, so read it with the effects."
    )
    if (results.summary.replicates > 1).any():
        text += " Faint dots are replicates."
    if results.summary.untrained_similarity.notna().any():
        text += " Crosses are the untrained network."
    chart, which = _by_layer(results, panels, "similarity", _similarities, results.findings)
    return Section("Similarity by layer", text + which, chart, terms=["similarity", "baseline"])


def effects_section(results: Results, panels: Sequence[LayerPanel]) -> Section:
    text = "The effect of each relation, with 95% intervals. Filled markers are encoded"
    # Earlier releases had another threshold, on another scale.
    threshold = None if results.facts.get("earlier_measure") else BOUNDS.least_share
    if threshold:
        text += f", for which the whole interval must lie above the dotted line at {threshold}"
    chart, which = _by_layer(results, panels, "effects", _effects, threshold)
    terms = ["effect", "controls", "encoded"]
    return Section("What survives the controls", f"{text}.{which}", chart, terms=terms)


def _by_layer(
    results: Results,
    panels: Sequence[LayerPanel],
    name: str,
    draw: Callable[..., None],
    data: object,
) -> tuple[Chart, str]:
    """The chart, and what its caption must say of the choice of layers and relations."""
    relations, which = _relations(panels), _which_layer(results.summary, panels)
    if len(relations) > len(MARKERS):
        which += f" The first {len(MARKERS)} relations are drawn."
    plots = [Plot(view.title, draw, view, relations[: len(MARKERS)], data) for view in panels]
    return Chart(name, plots, (2.6 if len(panels) > 2 else 3.3, 1.9), share_y=True), which


def _series(
    view: LayerPanel, relations: list[str]
) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Each relation's rows, with an `x` that keeps it clear of the others, and its look."""
    step, size = min(0.6 / len(relations), 0.2), 2 if len(view.names) > MANY_LAYERS else None
    for number, (relation, shade) in enumerate(relation_colours(relations).items()):
        rows = view.rows[view.rows.relation == relation]
        look = {"color": shade, "marker": MARKERS[number], "label": as_label(relation)}
        x = rows.place + step * (number - (len(relations) - 1) / 2)
        yield rows.assign(x=x), look | ({"ms": size} if size else {})


def _similarities(
    view: LayerPanel, relations: list[str], findings: pd.DataFrame, axes: Axes
) -> None:
    solid, dotted = ("-", ":") if view.along == "layer" else ("none", "none")
    baseline = view.rows.groupby("place").baseline.mean()
    axes.hlines(baseline, baseline.index - 0.4, baseline.index + 0.4, GREY, label="all pairs")
    has_untrained, keys = view.rows.untrained_similarity.notna().any(), [*LAYER_KEYS, "relation"]
    for rows, look in _series(view, relations):
        faint = {"color": look["color"], "alpha": 0.5, "ms": look.get("ms", 4)}
        if (rows.replicates > 1).any():
            own = main_rows(findings).merge(rows[[*keys, "x"]], on=keys)
            axes.plot(own.x, own.similarity, ".", **faint)
        if has_untrained:
            before = rows.untrained_similarity
            marks.through_layers(axes, rows.x, before, rows.layer, "x", ls=dotted, **faint)
        marks.through_layers(axes, rows.x, rows.similarity, rows.layer, ls=solid, **look)
    if has_untrained:
        axes.plot([], [], "x:", color=GREY, label="untrained")
    axes.update_datalim([(0, 0), (0, LEAST_RANGE)])
    marks.across(axes, view.names, MEASURE_NAMES[view.rows.measure.iloc[0]])


def _effects(view: LayerPanel, relations: list[str], threshold: float | None, axes: Axes) -> None:
    axes.axhline(threshold or 0, ls=":", **marks.GUIDE)
    has_untrained = view.rows.untrained_effect.notna().any()
    for rows, look in _series(view, relations):
        shade, encoded = look["color"], rows[rows.verdict == "encoded"]
        if has_untrained:
            axes.plot(rows.x, rows.untrained_effect, "x", color=shade, alpha=0.4)
        if view.along == "layer" and len(view.names) > MANY_LAYERS:
            axes.fill_between(rows.x, rows.low, rows.high, color=shade, alpha=0.15, lw=0)
            axes.plot(rows.x, rows.effect, color=shade, label=look["label"])
        else:
            axes.vlines(rows.x, rows.low, rows.high, color=shade, lw=1)
            axes.plot(rows.x, rows.effect, ls="none", mfc=axes.get_facecolor(), **look)
        axes.plot(encoded.x, encoded.effect, look["marker"], color=shade)
    if has_untrained:
        axes.plot([], [], "x", color=GREY, label="untrained")
    if view.rows.effect.isna().all():
        axes.text(0.5, 0.7, "no effect can be estimated", ha="center", transform=axes.transAxes)
    axes.update_datalim([(0, 0), (0, LEAST_RANGE)])
    marks.across(axes, view.names, "effect")
