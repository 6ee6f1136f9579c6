"""The report on what a task can tell apart."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.maps import task_sections
from symprobe.report.overlap import overlap_section
from symprobe.report.page import Page, Section
from symprobe.report.parts import prediction
from symprobe.report.style import GREY, legend_above, panels, relation_colour
from symprobe.runs.outcome import Outcome
from symprobe.settings.check import REFERENCE_EFFECT

MOST_FALSE_ALARMS = 0.1  # one in the default ten draws is still chance


def page(outcome: Outcome) -> Page:
    tables, settings = outcome.tables, outcome.facts["settings"]
    sample = f"{settings['units']} units in {settings['replicates']} replicate(s)"
    answer = [_sentence(row, sample) for row in tables["power"].itertuples()]
    answer += _warnings(tables["power"], tables["decoys"])
    sections = [
        *task_sections(outcome.arrays, outcome.facts["actions"]),
        Section(
            "What can be detected",
            "Leftover is the share of a relation's variance that the controls do not explain. The "
            f"detectable effect is the smallest that was found in 80% of draws, with {sample}. "
            f"Power is how often an effect of {REFERENCE_EFFECT} was found.",
            table=_last(tables["power"], "controls").round(3),
        ),
        overlap_section(tables["overlap"]),
        Section(
            "How decoy codes score",
            "A blind code knows nothing of the relation. A coarser one is constant on its classes, "
            "but is made from something else. Found is the share of draws that were encoded.",
            "decoys",
            partial(_decoys, tables["decoys"]),
            _last(tables["decoys"], "reason").drop(columns="holds_it").round(2),
        ),
    ]
    if len(goals := tables.get("goals", [])):
        better = [f"{row.goal} ({row.leftover:.0%})" for row in tables["goals"].itertuples()]
        answer.append(f"More of mdp would be left with the goal at {', '.join(better)}.")
        text = "Goals that leave more of the mdp relation after the controls."
        sections.append(Section("Better goals", text, table=pd.DataFrame(goals).round(3)))
    elif "goals" in tables:
        answer.append("None of the other goals that were tried leaves more of mdp.")
    if "prediction" in tables:
        predicted = prediction.part(outcome)
        answer += predicted.answer
        sections += predicted.after
    return Page(
        f"What can {outcome.facts['task'] or 'these states'} tell apart?",
        answer,
        sections,
        f"Each decoy and each planted code was drawn {settings['draws']} times and tested like "
        "one layer of real data. Planted codes add a random vector per class to independent noise, "
        "and to a code for value and place; the worse result counts. Real data with many layers "
        "or noisy trials need a larger effect.",
    )


def _last(table: pd.DataFrame, long_column: str) -> pd.DataFrame:
    return table[sorted(table, key=lambda column: column == long_column)]


def _sentence(row: pd.Series, sample: str) -> str:
    if not row.pairs:
        return f"{row.relation}: unidentifiable, since no two states are related."
    if not row.identifiable:
        return (
            f"{row.relation}: unidentifiable, since the controls account for its {row.pairs:,} "
            "pairs."
        )
    reach = "no planted effect" if pd.isna(row.detectable) else f"an effect of {row.detectable:g}"
    sentence = (
        f"{row.relation}: {row.pairs:,} pairs, of whose variance the controls leave "
        f"{row.leftover:.0%}. With {sample}, {reach} can be detected."
    )
    if pd.isna(row.power):
        return sentence
    return f"{sentence} One of {REFERENCE_EFFECT} is found in {row.power:.0%} of draws."


def _warnings(power: pd.DataFrame, decoys: pd.DataFrame) -> list[str]:
    sentences = [
        f"{row.relation}: these states cannot tell it from {row.cannot_tell.replace('|', ' or ')}, "
        "which separates the same classes."
        for row in power[power.cannot_tell != ""].itertuples()
    ]
    fooled = decoys[(decoys.mark == "blind") & (decoys.found > MOST_FALSE_ALARMS)]
    for relation, rows in fooled.groupby("relation", sort=False):
        codes = "; ".join(f"{row.decoy} ({row.found:.0%})" for row in rows.itertuples())
        sentences.append(f"{relation}: these blind codes passed for it: {codes}.")
    return sentences


def _decoys(decoys: pd.DataFrame) -> Figure:
    relations = decoys.groupby("relation", sort=False)
    height = 0.16 * decoys.decoy.nunique() + 0.4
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
