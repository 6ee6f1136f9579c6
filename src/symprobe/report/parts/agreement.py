"""A recording compared with the other sources."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.page import Part, Section
from symprobe.report.style import GREY, colour, legend_above, panels
from symprobe.report.wording import interval
from symprobe.runs.outcome import Outcome


def part(outcome: Outcome) -> Part:
    table = outcome.tables["agreement"]
    return Part(_answers(table), before=[_section(table)])


def _answers(table: pd.DataFrame) -> list[str]:
    sentences = []
    for (recording, source), rows in (
        table[table.stage == "trained"].dropna(subset="agreement").groupby(["recording", "source"])
    ):
        row = rows.loc[rows.agreement.idxmax()]
        sentences.append(
            f"On {row.states} shared states, {recording} agrees best with {row.layer} of "
            f"{source}: r = {interval(row.agreement, row.agreement_low, row.agreement_high)} "
            f"against a ceiling of {row.ceiling:.2f}, and "
            f"{interval(row.beyond_place, row.beyond_place_low, row.beyond_place_high)} beyond "
            "place."
        )
    return sentences


def _section(table: pd.DataFrame) -> Section:
    text = (
        "The correlation between the recording's cosines and each layer's, over pairs of shared "
        "states, with uncorrected 95% intervals. Any two spatial codes agree somewhat, so the "
        "right panel removes place and path first. The dashed line is the noise ceiling."
    )
    return Section("Agent against brain", text, "agreement", partial(_agreement, table))


def _agreement(table: pd.DataFrame) -> Figure:
    couples = table.groupby(["recording", "source"], sort=False)
    figure, axes = panels(len(couples), 2, 3.8, 2.2, sharey=True)
    for row, ((recording, source), rows) in zip(axes, couples, strict=True):
        layers = list(rows.layer.unique())
        for panel, name in zip(row, ("agreement", "beyond_place"), strict=True):
            for stage, own in rows.groupby("stage"):
                shade, offset = (GREY, -0.15) if stage == "untrained" else (colour(0), 0.15)
                x = own.layer.map(layers.index) + offset
                panel.vlines(x, own[f"{name}_low"], own[f"{name}_high"], color=shade)
                panel.plot(x, own[name], "s", color=shade, ms=4, label=stage)
            panel.axhline(0, color=GREY, lw=0.8)
            panel.set_xticks(range(len(layers)), layers, rotation=35, ha="right")
        row[0].axhline(rows.ceiling.mean(), color=GREY, ls="--")
        row[0].set(title=f"{recording} and {source}", ylabel="r")
        row[1].set_title("beyond place")
    legend_above(figure)
    return figure
