"""The report of the transfer study."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from symprobe.atari.frames import frames_sections
from symprobe.report.findings import grid_section
from symprobe.report.page import Chart, Page, Plot, Section
from symprobe.report.parts import pairs
from symprobe.report.style import GREY, colour
from symprobe.report.training import returns_sections
from symprobe.report.wording import interval, main_rows, statistics_methods
from symprobe.runs.outcome import Outcome

LAYER = "fc1"
VARIANTS = {
    "grid": "Learning curves",
    "rotated": "SpaceInvaders → Pong with one game rotated",
    "full": "From fully trained sources",
}


def page(outcome: Outcome) -> Page:
    tables, settings = outcome.tables, outcome.facts["settings"]
    answer, training = [], tables["training"]
    if outcome.facts["too_short"]:
        answer.append(
            f"Runs of {settings['steps']:,} steps show nothing about transfer: no agent has "
            "learned to play. This report only shows that every stage of the study works."
        )
    sections = frames_sections(outcome.arrays)
    for variant, title in VARIANTS.items():
        if len(training) and len(own := training[training.variant == variant]):
            scratch = training[(training.condition == "scratch") & training.task.isin(own.task)]
            sections += returns_sections(
                pd.concat([own, scratch]).drop_duplicates(), title, variant
            )
    methods = (
        f"Stable-Baselines3's learners trained for {settings['steps']:,} steps on each game, from "
        f"scratch or from the encoder of an agent with {settings['source_steps']:,} steps on "
        "another game, with new heads. A run's result is the mean of its last "
        f"{settings['window']} episodes. Gains are differences in score from the baseline of the "
        "same seed, as a share of the gap between random and human play. Intervals are 95% "
        "bootstraps over seeds, stratified by pair of games. "
    )
    if "gains" in tables:
        overall = tables["overall"]
        answer += [
            f"{row.source}: the interquartile mean of the gain is "
            f"{interval(row.gain, row.low, row.high, 3)} over {row.runs} transfers."
            for row in overall[overall.variant == "grid"].itertuples()
        ]
        text = "Clipped returns per life, as in the paper's Table 1, and the scores of whole games."
        sections += [
            Section("Final returns", text, table=tables["table1"].round(2)),
            Section(
                "Interquartile means",
                "Of the gain over all pairs of games.",
                table=overall.round(3),
            ),
        ]
    if "summary" in tables:
        rows = main_rows(tables["summary"])
        sections.append(
            grid_section(rows[rows.layer == LAYER], f"The sources' symmetry, in {LAYER}")
        )
        methods += statistics_methods(tables["summary"]) + pairs.METHODS
        if "gains" in tables:
            text = (
                "A dot for each transfer, against the mirror symmetry of the source that it "
                "began from."
            )
            sections.append(Section("Symmetry against gain", text, _symmetry(outcome)))
    return Page(
        "Does mirror symmetry go with transfer in Atari?",
        answer or ["No transfer has finished."],
        sections,
        methods,
    )


def _symmetry(outcome: Outcome) -> Chart:
    rows, gains = main_rows(outcome.tables["findings"]), outcome.tables["gains"]
    rows = rows[(rows.layer == LAYER) & (rows.relation == "mirror")].rename(
        columns={"task": "origin"}
    )
    both = gains[gains.variant == "grid"].merge(rows, on=["source", "origin", "replicate"])
    plots = [Plot(x, partial(_gains, both, x)) for x in ("similarity", "effect")]
    return Chart("symmetry", plots, (3.0, 2.2), share_y=True)


def _gains(transfers: pd.DataFrame, x: str, axes: Axes) -> None:
    for number, (source, own) in enumerate(transfers.groupby("source")):
        axes.plot(own[x], own.gain, "osD"[number % 3], color=colour(number), label=source)
    axes.axhline(0, color=GREY, lw=0.8)
    axes.set(xlabel=f"mirror {x} in {LAYER}", ylabel="gain")
