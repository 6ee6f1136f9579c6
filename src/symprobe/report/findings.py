"""The sections that every report of findings shares."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from symprobe.analysis.estimate import SMALLEST_EFFECT
from symprobe.analysis.representation import INPUT_LAYER
from symprobe.analysis.verdicts import FORMS, MEANINGS
from symprobe.report.page import Section
from symprobe.report.style import GREY, VERDICT_COLOURS, legend_above, panels, relation_colour
from symprobe.report.wording import MEASURE_NAMES, interval, labelled, main_rows, verdict_words
from symprobe.runs.outcome import Outcome

MAX_TICKS = 12
# What stands beside every verdict, where the source has it.
COMPETENCE = {
    "optimal_share": ("optimal actions", "{:.1%}"),
    "chance": ("by chance", "{:.1%}"),
    "navigation": ("reaches the goal", "{:.1%}"),
    "score": ("score", "{:.1f}"),
}


def standard_sections(outcome: Outcome, relations: Sequence[str] = ()) -> list[Section]:
    """Similarity and effects by layer for `relations` (default: all), then the tables."""
    sections = [
        similarity_section(outcome, relations),
        effects_section(outcome, relations),
        verdicts_section(outcome),
        measures_section(outcome),
        contrasts_section(outcome),
    ]
    return [s for s in sections if s.draw or (s.table is not None and len(s.table))]


def similarity_section(outcome: Outcome, relations: Sequence[str] = ()) -> Section:
    return Section(
        "Similarity by layer",
        "The mean over related pairs of states, beside the mean over all pairs. Small dots are "
        "replicates. Codes for value or place score highly here too, so read it with the effects.",
        "similarity",
        partial(_by_layer, outcome, relations, _draw_similarity),
    )


def effects_section(outcome: Outcome, relations: Sequence[str] = ()) -> Section:
    return Section(
        "What survives the controls",
        "How much more alike related states are than the controls predict, with 95% intervals. "
        f"Filled markers are encoded. The dotted line is the threshold of {SMALLEST_EFFECT}.",
        "effects",
        partial(_by_layer, outcome, relations, _draw_effects),
    )


def verdicts_section(outcome: Outcome) -> Section:
    rows = labelled(main_rows(outcome.tables["summary"]))
    table = rows[["label", "layer", "relation"]].rename(columns={"label": "source"})
    table = table.assign(
        similarity=rows.similarity.round(2),
        baseline=rows.baseline.round(2),
        effect=[interval(row.effect, row.low, row.high) for row in rows.itertuples()],
        p_adjusted=rows.p_adjusted,
        verdict=rows.verdict,
        confound=rows.confound,
        form=rows.form,
        coincidence=rows.coincidence.round(2),
        separation=rows.separation.round(2),
    )
    if (rows.learned != "").any():
        table["learned"] = rows.learned
    if (rows.replicates > 1).any() and rows.encoded_in.notna().all():
        table["encoded in"] = rows.encoded_in.astype(str) + " of " + rows.replicates.astype(str)
    for column, (heading, form) in COMPETENCE.items():
        if column in rows:
            table[heading] = rows[column].map(form.format, na_action="ignore")
    if rows.ceiling.notna().any():
        table["noise ceiling"] = rows.ceiling.round(2)
    used = {*rows.verdict, *rows.form} - {"none"}
    meanings = [f"{w.capitalize()}: {text}." for w, text in (MEANINGS | FORMS).items() if w in used]
    meanings.append(
        "Coincidence is 1 where related states are the same, and separation the share of related "
        "pairs that are nearer than any unrelated state."
    )
    return Section("Verdicts", " ".join(meanings), table=table)


def measures_section(outcome: Outcome) -> Section:
    summary = labelled(outcome.tables["summary"])
    further = summary[(summary.stage == "trained") & (summary.measure != summary.measure.iloc[0])]
    columns = [
        "label",
        "layer",
        "relation",
        "measure",
        "similarity",
        "baseline",
        "untrained_similarity",
    ]
    names = {"label": "source", "similarity": "score", "untrained_similarity": "untrained"}
    return Section(
        "Further measures",
        "These describe the code, and have no controls. The baseline is the mean over all pairs, "
        "or for CKA, information and equivariance the score of shuffled states.",
        table=further[columns].dropna(subset="similarity").rename(columns=names).round(3),
    )


def contrasts_section(outcome: Outcome, layer: str | None = None) -> Section:
    rows = outcome.tables["contrasts"]
    rows = rows[(rows.between != "layer and input") & ((rows.layer == layer) | (layer is None))]
    rows = rows.sort_values(
        "between", key=lambda kind: kind == "trained and untrained", kind="stable"
    )
    first = (rows.source + " " + rows.condition).str.strip()
    second = (rows.other_source + " " + rows.other_condition).str.strip()
    names = first + " − " + second.where(first != second, "untrained")
    table = pd.DataFrame(
        {
            "contrast": names.where(rows.between != "regions", first),
            "layer": rows.layer,
            "relation": rows.relation,
            "in similarity": rows.similarity_difference.round(2),
            "in effect": [interval(row.difference, row.low, row.high) for row in rows.itertuples()],
            "p_adjusted": rows.p_adjusted,
        }
    )
    text = "Differences are tested directly, since two verdicts can differ when the effects do not."
    return Section("Contrasts", text, table=table)


def grid_section(rows: pd.DataFrame, title: str) -> Section:
    """Rows of `summary`, one per source and relation, as a grid of verdicts."""
    text = "Each cell has the verdict, then the paper's similarity | the effect and its interval."
    return Section(title, text, "verdicts", partial(_verdict_grid, labelled(rows)))


def _verdict_grid(rows: pd.DataFrame) -> Figure:
    labels, columns = list(rows.label.unique()), list(rows.relation.unique())
    figure, ((axes,),) = panels(1, 1, 2.0 + 2.0 * len(columns), 0.4 * len(labels))
    for row in rows.itertuples():
        x, y = columns.index(row.relation), labels.index(row.label)
        axes.bar(x, 0.94, 0.97, y - 0.47, color=VERDICT_COLOURS.get(row.verdict, "white"))
        numbers = f"{row.similarity:z.2f} | {interval(row.effect, row.low, row.high)}"
        axes.text(x, y, f"{verdict_words(row)}\n{numbers}", ha="center", va="center", fontsize=7.5)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(labels) - 0.5, -0.5))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


def _by_layer(outcome: Outcome, relations: Sequence[str], draw: Any) -> Figure:
    """A row of panels per source, and a column per relation."""
    summary, findings = (labelled(outcome.tables[name]) for name in ("summary", "findings"))
    labels = list(summary.label.unique())
    relations = relations or list(summary.relation.unique())
    figure, axes = panels(len(labels), len(relations), height=2.1, sharey=True)
    for (row, column), panel in np.ndenumerate(axes):
        label, relation = labels[row], relations[column]
        pooled, single = (
            t[(t.label == label) & (t.relation == relation)] for t in (summary, findings)
        )
        panel.set_title(f"{label}: {relation}")
        if pooled.empty:
            continue
        layers = sorted(pooled.layer.unique(), key=lambda layer: layer != INPUT_LAYER)
        pooled, single = (t.assign(x=t.layer.map(layers.index)) for t in (pooled, single))
        ylabel = draw(panel, pooled, main_rows(single), relation_colour(relation, column))
        panel.set(xlim=(-0.5, len(layers) - 0.5), ylabel=None if column else ylabel)
        every = math.ceil(len(layers) / MAX_TICKS)
        panel.set_xticks(range(0, len(layers), every), layers[::every], rotation=35, ha="right")
    legend_above(figure)
    return figure


def _draw_similarity(axes: Any, pooled: pd.DataFrame, single: pd.DataFrame, colour: str) -> str:
    trained, untrained = main_rows(pooled), main_rows(pooled, "untrained")
    axes.plot(trained.x, trained.baseline, "_--", color=GREY, lw=1, label="all pairs")
    if len(untrained):
        axes.plot(
            untrained.x, untrained.similarity, "o:", color=GREY, mfc="w", ms=4, label="untrained"
        )
    axes.plot(single.x, single.similarity, ".", color=colour, alpha=0.4, ms=4)
    relation = pooled.relation.iloc[0]
    axes.plot(trained.x, trained.similarity, "s-", color=colour, ms=4, label=f"{relation} pairs")
    return MEASURE_NAMES[pooled.measure.iloc[0]]


def _draw_effects(axes: Any, pooled: pd.DataFrame, single: pd.DataFrame, colour: str) -> str:
    trained, untrained = main_rows(pooled), main_rows(pooled, "untrained")
    axes.axhline(SMALLEST_EFFECT, color=GREY, lw=0.8, ls=":")
    if len(untrained):
        axes.plot(
            untrained.x - 0.2, untrained.effect, "o", color=GREY, mfc="w", ms=4, label="untrained"
        )
    axes.plot(single.x + 0.2, single.effect, ".", color=colour, alpha=0.4, ms=4)
    axes.vlines(trained.x, trained.low, trained.high, color=colour)
    fill = np.where(trained.verdict == "encoded", colour, "white")
    relation = pooled.relation.iloc[0]
    axes.scatter(
        trained.x, trained.effect, 22, fill, marker="s", edgecolors=colour, zorder=3, label=relation
    )
    if trained.effect.isna().all():
        axes.text(0.5, 0.5, "unidentifiable", ha="center", color=GREY, transform=axes.transAxes)
    return "effect"
