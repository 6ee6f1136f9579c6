"""How findings change: over a source's checkpoints, and over the time bins of a trial."""

import numpy as np
import pandas as pd

from symprobe.analysis.representation import INPUT_LAYER
from symprobe.report.labels import as_label
from symprobe.report.marks import count_ticks
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section
from symprobe.report.style import GREY, colours_for, ink, relation_colours
from symprobe.report.tables import labelled, layer_name
from symprobe.report.terms import relation_noun
from symprobe.report.wording import first_few, joined

EXCESS = "similarity − baseline"
MAX_LAYERS = 10
COMPETENCE = {"optimal_share": "optimal actions", "score": "score"}
BAR_GAP = 0.06


def checkpoints(results: Results) -> Page:
    """A tracker brings its own table. Checkpoints are in the summary, with intervals."""
    if "course" in results.tables:
        rows = results.course.assign(label=results.course.source)
        scores = ["similarity", "baseline", "effect", "low", "high"]
        rows = rows.reindex(columns=rows.columns.union(scores))
    else:
        rows = labelled(results.summary)
        rows = rows[(rows.measure == rows.measure.iloc[0]) & (rows.layer != INPUT_LAYER)]
    rows = rows.dropna(subset="step").astype({"step": float})
    rows = rows[rows.groupby("label").step.transform("nunique") > 1]
    text = (
        "How each relation's states grow alike as training goes on, with a line for each layer: "
        "first the similarity less its baseline, then the effect that survives the controls, "
        "wherever that was measured at several steps. Bands are 95% intervals."
    )
    if len(layers := list(rows.layer.unique())) > MAX_LAYERS:
        text += f" Of the {len(layers)} layers, {MAX_LAYERS} evenly spaced ones are drawn."
        layers = [layers[int(at)] for at in np.linspace(0, len(layers) - 1, MAX_LAYERS)]
    rows, plots = rows[rows.layer.isin(layers)], []
    rows = rows.assign(**{EXCESS: rows.similarity - rows.baseline})
    for label, own in rows.groupby("label", sort=False):
        for relation, lines in own.groupby("relation", sort=False):
            plots.append(Plot(f"{label}: {relation} similarity", _lines, lines, layers, EXCESS))
            if (fitted := lines.dropna(subset="effect")).step.nunique() > 1:
                plots.append(Plot(f"{label}: {relation} effect", _lines, fitted, layers, "effect"))
        for column, name in COMPETENCE.items():
            if column in own and own[column].notna().any():
                plots.append(Plot(f"{label}: {name}", _competence, own, column))
    chart, terms = Chart("course", plots, (1.7, 1.3), 4, share_y=True), ["similarity", "baseline"]
    return Page(sections=[Section("Over training", text, chart, terms=[*terms, "effect"])])


def _lines(rows: pd.DataFrame, layers: list[str], measure: str, axes: Axes) -> None:
    shades, marker = colours_for(layers), "." if rows.step.nunique() < 20 else ""
    for layer, line in rows.groupby("layer", sort=False):
        axes.plot(line.step, line[measure], f"{marker}-", c=shades[layer], label=as_label(layer))
        if measure == "effect":
            axes.fill_between(line.step, line.low, line.high, fc=shades[layer], alpha=0.15)
    axes.set(xlabel="step", ylabel=measure)
    count_ticks(axes.xaxis)


def _competence(rows: pd.DataFrame, column: str, axes: Axes) -> None:
    axes.plot(rows.groupby("step")[column].first().dropna(), ".-", color=ink())
    axes.set(xlabel="step", ylabel=COMPETENCE[column])
    count_ticks(axes.xaxis)


def onsets(results: Results) -> Page:
    """When each relation appears in a time course, and how long it lasts."""
    course, table, sentences, plots = results.time_course, results.onsets, [], []
    for (source, layer), own in course.groupby(["source", "layer"], sort=False):
        found = table[(table.source == source) & (table.layer == layer)]
        sentences.append(f"In {layer_name(source, layer)}, {_when(own, found)}.")
        plots.append(Plot(layer_name(source, layer), _bins, own, found, course.relation.unique()))
    text = (
        "Each relation's share of the reliable variance in each bin, with 95% intervals. The bars "
        "on top are the stretches in which it is encoded, tested over all bins at once. A line "
        "breaks where trials agree no better than chance. The noise ceiling shows how well they "
        "agree. The numbers are in time_course.csv and onsets.csv."
    )
    chart = Chart("time_course", plots, (3.0, 1.9), columns=2)
    return Page(
        answer=[*first_few(sentences, "onsets.csv"), "Averaged over all bins:"],
        sections=[Section("Over time", text, chart, table, terms=["effect", "encoded"])],
        methods="Each time bin was fitted by itself. Runs of bins that passed the test were "
        "corrected over all bins, layers and relations: by their cluster mass (Maris and "
        "Oostenveld 2007) where labels could be permuted, and otherwise by Bonferroni's method.",
    )


def _when(course: pd.DataFrame, found: pd.DataFrame) -> str:
    clauses = []
    for relation, own in found.groupby("relation", sort=False):
        spans, bins = [], course[course.relation == relation]
        for onset, end in zip(own.onset, own.end, strict=True):
            peak = bins.effect[bins.time.between(onset, end, "left")].max()
            until = "on" if end > course.time.max() else f"to {end:g}"
            spans.append(f"from {onset:g} {until} (peaking at {peak:.0%} of the variance)")
        clauses.append(f"{relation_noun(relation)} is encoded {joined(spans)}")
    if never := [name for name in course.relation.unique() if name not in set(found.relation)]:
        clauses.append(
            f"no stretch of time was found for {joined(map(relation_noun, never), 'or')}"
        )
    return "; ".join(clauses)


def _bins(course: pd.DataFrame, onsets: pd.DataFrame, relations: list[str], axes: Axes) -> None:
    colours = relation_colours(relations)
    times = course.time.unique()
    edges = [*times, times[-1] + pd.Series(times).diff().median()]
    for row, (relation, shade) in enumerate(colours.items(), 1):
        own, found = (table[table.relation == relation] for table in (course, onsets))
        if own.empty:
            continue
        axes.stairs(own.effect, edges, baseline=None, color=shade, lw=1.4, label=as_label(relation))
        axes.stairs(own.high, edges, baseline=own.low, fill=True, color=shade, alpha=0.18, lw=0)
        axes.hlines([1 + BAR_GAP * row] * len(found), found.onset, found.end, shade, lw=3)
    if (ceiling := course.groupby("time").ceiling.first()).notna().any():
        axes.stairs(
            ceiling.clip(0), edges, baseline=None, color=GREY, ls=":", label="noise ceiling"
        )
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 1 + BAR_GAP * (len(colours) + 1)))
    axes.set(xlabel="time", ylabel="share of variance", yticks=[0, 0.5, 1])
