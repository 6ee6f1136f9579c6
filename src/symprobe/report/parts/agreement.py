"""A recording compared with the other sources."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from symprobe.report.axes import name_ticks
from symprobe.report.page import Chart, Part, Plot, Section
from symprobe.report.style import GREY, colour
from symprobe.report.wording import first_few, interval
from symprobe.runs.outcome import Outcome


def part(outcome: Outcome) -> Part:
    table = outcome.tables["agreement"]
    return Part(first_few(_answers(table), "agreement.csv"), before=[_section(table)])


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
        "Whether a layer finds the same states alike as the recording does: the correlation of "
        "their cosines over pairs of shared states, with uncorrected 95% intervals. The dashed "
        "line is the most that the recording's noise allows. Any two spatial codes agree somewhat, "
        "so the second panel removes place and path first."
    )
    plots = [
        Plot(f"{recording} and {source}{suffix}", partial(_agreement, rows, column))
        for (recording, source), rows in table.groupby(["recording", "source"], sort=False)
        for column, suffix in (("agreement", ""), ("beyond_place", ", beyond place"))
    ]
    chart = Chart("agreement", plots, (3.0, 1.8), columns=2, share_y=True)
    return Section("Agent against brain", text, chart)


def _agreement(rows: pd.DataFrame, column: str, axes: Axes) -> None:
    layers = list(rows.layer.unique())
    for stage, own in rows.groupby("stage"):
        shade, offset = (GREY, -0.15) if stage == "untrained" else (colour(0), 0.15)
        x = own.layer.map(layers.index) + offset
        axes.vlines(x, own[f"{column}_low"], own[f"{column}_high"], color=shade)
        axes.plot(x, own[column], "s", color=shade, label=stage)
    axes.axhline(0, color=GREY, lw=0.8)
    if column == "agreement":
        axes.axhline(rows.ceiling.mean(), color=GREY, ls="--")
    axes.set(xlim=(-0.5, len(layers) - 0.5), ylabel="correlation")
    name_ticks(axes.xaxis, layers)
