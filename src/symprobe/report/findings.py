"""The sections that every report of findings shares."""

from collections.abc import Sequence

import pandas as pd

from symprobe.analysis.verdict import BOUNDS, NO_VERDICT
from symprobe.report.layers import (
    MARKERS,
    View,
    by_source,
    effects_chart,
    overview_chart,
    similarity_chart,
    views,
)
from symprobe.report.page import Section
from symprobe.report.terms import FINDINGS
from symprobe.report.wording import interval, labelled, main_rows
from symprobe.runs.outcome import Outcome

GRID = "The colour of a cell is its verdict, and the number its effect."
# What stands beside every verdict, where the source has it.
COMPETENCE = {
    "optimal_share": ("optimal actions", "{:.1%}"),
    "chance": ("by chance", "{:.1%}"),
    "navigation": ("reaches the goal", "{:.1%}"),
    "score": ("score", "{:.1f}"),
}


def standard_sections(outcome: Outcome, relations: Sequence[str] = ()) -> list[Section]:
    """Similarity and effects by layer for `relations` (default: all), then the tables."""
    return [
        similarity_section(outcome, relations),
        effects_section(outcome, relations),
        verdicts_section(outcome),
        measures_section(outcome),
        contrasts_section(outcome),
    ]


def overview_section(summary: pd.DataFrame) -> Section:
    panels = views(summary)
    subject = "layer" if panels[0].along == "layer" else "source"
    text = f"Every {subject} against every relation. {GRID}{_which_layer(summary, panels)}"
    if (main_rows(summary).verdict == NO_VERDICT).any():
        text += " A layer has no verdict on the actions that are read from it."
    return Section("Overview", text, overview_chart(panels), terms=_terms(panels))


def grid_section(rows: pd.DataFrame, title: str) -> Section:
    """Rows of `summary`, one per source and relation, as a grid of verdicts."""
    panels = [
        view for _, own in rows.groupby("task", sort=False) for view in by_source(labelled(own))
    ]
    return Section(title, GRID, overview_chart(panels, "verdicts"), terms=_terms(panels))


def _terms(panels: Sequence[View]) -> list[str]:
    rows = pd.concat([view.rows for view in panels])
    words = [*rows.relation.unique(), *rows.verdict.unique()]
    return ["relation", "effect", *(word for word in words if word in FINDINGS)]


def _which_layer(summary: pd.DataFrame, panels: Sequence[View]) -> str:
    if panels[0].along == "layer" or summary.groupby("source").layer.nunique().max() == 1:
        return ""
    return " Each source is shown at its most telling layer for that relation."


def _what_is_drawn(summary: pd.DataFrame, panels: Sequence[View]) -> str:
    text = _which_layer(summary, panels)
    if max(view.rows.relation.nunique() for view in panels) > len(MARKERS):
        text += f" The first {len(MARKERS)} relations are drawn."
    return text


def similarity_section(outcome: Outcome, relations: Sequence[str] = ()) -> Section:
    summary = outcome.tables["summary"]
    panels = views(summary, relations)
    text = (
        "How alike the states are that each relation pairs. Grey dashes mark the same for all "
        "pairs. A code for value or place also scores highly here, so read it with the effects."
    )
    if (summary.replicates > 1).any():
        text += " Faint dots are replicates."
    if summary.untrained_similarity.notna().any():
        text += " Crosses are the untrained network."
    chart = similarity_chart(panels, outcome.tables["findings"])
    text += _what_is_drawn(summary, panels)
    return Section("Similarity by layer", text, chart, terms=["similarity", "baseline"])


def effects_section(outcome: Outcome, relations: Sequence[str] = ()) -> Section:
    summary = outcome.tables["summary"]
    panels = views(summary, relations)
    text = (
        "The effect of each relation, with 95% intervals. Filled markers are encoded, for which "
        "the whole interval must lie above the dotted line at "
        f"{BOUNDS.least_share}.{_what_is_drawn(summary, panels)}"
    )
    terms = ["effect", "controls", "encoded"]
    return Section("What survives the controls", text, effects_chart(panels), terms=terms)


def verdicts_section(outcome: Outcome) -> Section:
    rows = labelled(main_rows(outcome.tables["summary"]))
    table = rows[["label", "layer", "relation"]].rename(columns={"label": "source"})
    table = table.assign(
        similarity=rows.similarity.round(2),
        baseline=rows.baseline.round(2),
        effect=list(map(interval, rows.effect, rows.low, rows.high)),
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
    text = "Every layer and relation, with all its numbers. summary.csv has the same, unrounded."
    return Section("Verdicts", text, table=table, folded=True)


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
        "for CKA, information and equivariance the score of shuffled states, and for CCGP and "
        "parallelism the mean of their null.",
        table=further[columns].dropna(subset="similarity").rename(columns=names).round(3),
        folded=True,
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
            "in effect": list(map(interval, rows.difference, rows.low, rows.high)),
            "p_adjusted": rows.p_adjusted,
        }
    )
    text = (
        "The differences between sources, and between trained and untrained networks. They are "
        "tested directly, since two verdicts can differ when the effects do not."
    )
    return Section("Contrasts", text, table=table, folded=True)
