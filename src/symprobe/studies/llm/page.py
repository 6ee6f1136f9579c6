"""The report of the language-model study."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from symprobe.analysis.findings import most_telling
from symprobe.analysis.verdict import BOUNDS
from symprobe.report.answers import key_numbers, lead_rows, plain_answers
from symprobe.report.findings import contrasts_section, grid_section
from symprobe.report.page import Chart, Page, Plot, Section
from symprobe.report.style import GREY, relation_colour
from symprobe.report.wording import interval, main_rows, statistics_methods
from symprobe.runs.outcome import Outcome
from symprobe.studies.bootstrap import bootstrap

SOLVED = 0.9  # the share of starts from which the goal is reached
FINDINGS = ["source", "condition", "relation", "layer", "similarity", "baseline", "effect"]
FINDINGS += ["low", "high", "verdict"]
COMPETENCE = ["optimal_share", "chance", "navigation", "navigation_chance"]
READOUTS = {
    "node": "the last token of the current node's number",
    "goal": "the last token of the goal sentence",
    "answer": "the last token before the answer",
}


def page(outcome: Outcome) -> Page:
    summary, training = main_rows(outcome.tables["summary"]), outcome.tables["training"]
    settings, telling = outcome.facts["settings"], lead_rows(summary)
    answer, details = [], []
    for source, runs in training.groupby("source", sort=False):
        answer += [_competence(source, runs), *plain_answers(telling[telling.source == source])]
        details.append(_next_move(source, runs))
    middle = summary.layer.unique()[summary.layer.nunique() // 2]
    return Page(
        f"Which symmetries of the {summary.task.iloc[0]} does a language model encode?",
        answer,
        [
            grid_section(telling, "Verdicts, each at its most telling layer"),
            Section(
                "Similarity by layer",
                "How alike related nodes are in each layer, averaged over the numberings, with a "
                "panel for each model and format. The dashed line is the same for all pairs.",
                _by_layer(summary, "similarity", "similarity"),
                terms=("similarity",),
            ),
            Section(
                "What survives the controls",
                "How much more alike related nodes are than the controls predict, with 95% "
                "intervals. Dots mark encoded layers, which must lie above the dotted line even "
                "after a correction for the number of layers.",
                _by_layer(summary, "effect", "effects"),
                terms=("effect",),
            ),
            Section(
                "Findings beside competence",
                "The layer with the surest effect, or else the highest similarity. optimal_share "
                "is the accuracy of the next move, and navigation the share of starts that reach "
                "the goal.",
                table=telling[[*FINDINGS, *COMPETENCE]].round(2),
                folded=True,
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
        key_numbers(_one_for_each_relation(telling)),
        details,
    )


def _competence(source: str, runs: pd.DataFrame) -> str:
    reached = runs.navigation.mean()
    return (
        f"{source} {'solves' if reached > SOLVED else 'has not solved'} the task: it reaches the "
        f"goal from {reached:.0%} of starts, against {runs.navigation_chance.mean():.0%} by chance."
    )


def _next_move(source: str, runs: pd.DataFrame) -> str:
    gain, low, high = bootstrap([(runs.optimal_share - runs.chance).groupby(runs.replicate).mean()])
    return (
        f"{source}: the next move is right in {runs.optimal_share.mean():.0%} of states against "
        f"{runs.chance.mean():.0%} by chance (difference {interval(gain, low, high)})."
    )


def _one_for_each_relation(telling: pd.DataFrame) -> pd.DataFrame:
    """For each model, the format that tells most."""
    groups = telling.groupby(["source", "relation"], sort=False)
    return telling.loc[[most_telling(formats).name for _, formats in groups]]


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
            axes.axhline(BOUNDS.least_share, color=GREY, lw=0.8, ls=":")
    axes.set(xlabel="layer", ylabel=column)
    axes.locator_params(axis="x", integer=True)
