"""The report on what a task can tell apart."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.maps import task_sections
from symprobe.report.overlap import overlap_section
from symprobe.report.page import Page, Section
from symprobe.report.style import GREY, legend_above, panels, relation_colour
from symprobe.runs.outcome import Outcome


def page(outcome: Outcome) -> Page:
    tables, settings = outcome.tables, outcome.facts["settings"]
    sample = f"{settings['units']} units in {settings['replicates']} replicate(s)"
    answer = [_sentence(row, sample) for row in tables["power"].itertuples()]
    sections = [
        *task_sections(outcome.arrays, outcome.facts["actions"]),
        Section(
            "What can be detected",
            "Leftover is the share of a relation's variance that the controls do not explain. The "
            f"detectable effect is the smallest that was found in 80% of draws, with {sample}.",
            table=tables["power"].round(3),
        ),
        overlap_section(tables["overlap"]),
        Section(
            "How decoy codes score",
            "These codes know nothing of the relation, unless the table says that they hold it.",
            "decoys",
            partial(_decoys, tables["decoys"]),
            tables["decoys"].round(2),
        ),
    ]
    if len(goals := tables.get("goals", [])):
        better = [f"{row.goal} ({row.leftover:.0%})" for row in tables["goals"].itertuples()]
        answer.append(f"More of mdp would be left with the goal at {', '.join(better)}.")
        text = "Goals that leave more of the mdp relation after the controls."
        sections.append(Section("Better goals", text, table=pd.DataFrame(goals).round(3)))
    elif "goals" in tables:
        answer.append("None of the other goals that were tried leaves more of mdp.")
    return Page(
        f"What can {outcome.facts['task'] or 'these states'} tell apart?",
        answer,
        sections,
        f"Each decoy and each planted code was drawn {settings['draws']} times and tested like "
        "real data, without a correction for several tests. Planted codes add a random vector "
        "per class to independent noise. Real data with many layers or noisy trials need a "
        "larger effect.",
    )


def _sentence(row: pd.Series, sample: str) -> str:
    if not row.pairs:
        return f"{row.relation}: unidentifiable, since no two states are related."
    if not row.identifiable:
        return (
            f"{row.relation}: unidentifiable, since the controls account for its {row.pairs:,} "
            "pairs."
        )
    reach = "no planted effect" if pd.isna(row.detectable) else f"an effect of {row.detectable:g}"
    return (
        f"{row.relation}: {row.pairs:,} pairs, of whose variance the controls leave "
        f"{row.leftover:.0%}. With {sample}, {reach} can be detected."
    )


def _decoys(decoys: pd.DataFrame) -> Figure:
    relations = decoys.groupby("relation", sort=False)
    height = 0.18 * decoys.decoy.nunique() + 0.4
    figure, (axes,) = panels(
        1, len(relations), 1.9 + 2.2 / len(relations), height, sharey=True, sharex=True
    )
    for panel, (relation, rows) in zip(axes, relations, strict=True):
        panel.axvline(0, color=GREY, lw=0.8)
        panel.plot(rows.similarity, rows.decoy, "o", color=GREY, mfc="w", ms=4, label="similarity")
        panel.plot(
            rows.effect,
            rows.decoy,
            "s",
            color=relation_colour(relation),
            ms=4,
            label=f"{relation} effect",
        )
        panel.set_title(relation)
    axes[0].invert_yaxis()
    legend_above(figure)
    return figure
