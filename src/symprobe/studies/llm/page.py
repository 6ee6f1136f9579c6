"""The report of the language-model study."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from symprobe.analysis.bootstrap import bootstrap
from symprobe.analysis.estimate import SMALLEST_EFFECT
from symprobe.analysis.telling import most_telling
from symprobe.report.findings import contrasts_section, grid_section
from symprobe.report.page import Chart, Page, Plot, Section
from symprobe.report.style import GREY, relation_colour
from symprobe.report.wording import interval, main_rows, statistics_methods
from symprobe.runs.outcome import Outcome

READOUTS = {
    "node": "the last token of the current node's number",
    "goal": "the last token of the goal sentence",
    "answer": "the last token before the answer",
}


def page(outcome: Outcome) -> Page:
    summary, settings, training = (
        main_rows(outcome.tables["summary"]),
        outcome.facts["settings"],
        outcome.tables["training"],
    )
    groups = summary.groupby(["source", "condition", "relation"], sort=False)
    telling = pd.DataFrame([most_telling(layers) for _, layers in groups])
    answer = []
    for source, own in telling.groupby("source", sort=False):
        answer.append(f"{source}: {_competence(training[training.source == source])}")
        for relation, rows in own.groupby("relation", sort=False):
            counts = "; ".join(
                f"{word} in {', '.join(formats)}"
                for word, formats in rows.groupby("verdict").condition
            )
            answer.append(f"{source}, {relation}: {counts}.")
    shown = [
        "source",
        "condition",
        "relation",
        "layer",
        "similarity",
        "baseline",
        "effect",
        "low",
        "high",
        "verdict",
    ]
    shown += ["optimal_share", "chance", "navigation", "navigation_chance"]
    middle = summary.layer.unique()[summary.layer.nunique() // 2]
    return Page(
        f"Which symmetries of the {summary.task.iloc[0]} does a language model encode?",
        answer,
        [
            grid_section(telling, "Verdicts, each at its most telling layer"),
            Section(
                "Similarity by layer",
                "The paper's measure, averaged over relabellings.",
                _by_layer(summary, "similarity", "similarity"),
            ),
            Section(
                "What survives the controls",
                "Effects with 95% intervals. Dots mark encoded layers.",
                _by_layer(summary, "effect", "effects"),
            ),
            Section(
                "Findings beside competence",
                "The layer with the surest effect, or else the highest similarity. optimal_share "
                "is the accuracy of the next move, and navigation the share of starts that reach "
                "the goal.",
                table=telling[shown].round(2),
            ),
            contrasts_section(outcome, middle),
            Section(
                "A prompt", table=pd.DataFrame({"line": outcome.facts["example"].splitlines()})
            ),
        ],
        f"Each state had one prompt, under {settings['seeds']} random numberings of the nodes, "
        f"{'with' if settings['chat_template'] else 'without'} the chat template. Hidden states "
        f"were read at {READOUTS[settings['readout']]}. The model's move is the likeliest of "
        "those that exist, and it navigates by being asked again at each node. "
        + statistics_methods(outcome.tables["summary"]),
    )


def _competence(runs: pd.DataFrame) -> str:
    gain, low, high = bootstrap([(runs.optimal_share - runs.chance).groupby(runs.replicate).mean()])
    solves = runs.navigation.mean() > 0.9
    return (
        f"the next move is right in {runs.optimal_share.mean():.0%} of states against "
        f"{runs.chance.mean():.0%} by chance (difference {interval(gain, low, high)}). It reaches "
        f"the goal from {runs.navigation.mean():.0%} of starts against "
        f"{runs.navigation_chance.mean():.0%} by chance"
        + ("." if solves else ", so it has not solved the task.")
    )


def _by_layer(summary: pd.DataFrame, column: str, name: str) -> Chart:
    plots = [
        Plot(f"{source}: {style}", partial(_layers, rows, column))
        for (source, style), rows in summary.groupby(["source", "condition"], sort=False)
    ]
    return Chart(name, plots, (2.6, 1.5), share_y=True)


def _layers(summary: pd.DataFrame, column: str, axes: Axes) -> None:
    for relation, rows in summary.groupby("relation"):
        shade, depth = relation_colour(relation), np.arange(1, len(rows) + 1)
        axes.plot(depth, rows[column], color=shade, label=relation)
        if column == "similarity":
            axes.plot(depth, rows.baseline, "--", color=GREY, lw=1, label="all pairs")
        else:
            axes.fill_between(depth, rows.low, rows.high, color=shade, alpha=0.15, lw=0)
            axes.plot(depth, rows.effect.where(rows.verdict == "encoded"), "o", color=shade, ms=3)
            axes.axhline(SMALLEST_EFFECT, color=GREY, lw=0.8, ls=":")
    axes.set(xlabel="layer", ylabel=column)
