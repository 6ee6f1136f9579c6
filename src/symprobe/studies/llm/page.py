"""The report of the language-model study."""

import math

import pandas as pd

from symprobe.report.answers import key_numbers, plain_answers
from symprobe.report.findings import numbers_page
from symprobe.report.layers import (
    effects_section,
    grid_section,
    shares_section,
    similarity_section,
    views,
)
from symprobe.report.page import Page, Results, Section
from symprobe.report.tables import lead_rows, main_rows
from symprobe.report.wording import interval
from symprobe.studies.summaries import bootstrap

SOLVED = 0.9  # the share of starts from which the goal is reached
READOUTS = {
    "node": "the last token of the current node's number",
    "goal": "the last token of the goal sentence",
    "answer": "the last token before the answer",
}


def page(results: Results) -> Page:
    summary, training = main_rows(results.summary), results.training
    settings, rows = results.facts["settings"], lead_rows(summary)
    answer, details = [], []
    for source, runs in training.groupby("source", sort=False):
        answer += [*plain_answers(rows[rows.source == source]), _competence(source, runs)]
        details.append(_next_move(source, runs))
    of_any_format = summary.assign(layer=summary.layer + ", " + summary.condition, condition="")
    by_layer = views(results.summary, most=math.inf)
    prompt = pd.DataFrame({"line": results.facts["example"].splitlines()})
    own = Page(
        f"Which symmetries of the {summary.task.iloc[0]} does a language model encode?",
        answer,
        [
            grid_section(rows, "Verdicts, each at the layer that says most"),
            similarity_section(results, by_layer),
            effects_section(results, by_layer),
            shares_section(results, views(results.summary, most=1)),
            Section("A prompt", table=prompt),
        ],
        f"Each state had one prompt, under {settings['seeds']} random numberings of the nodes, "
        f"{'with' if settings['chat_template'] else 'without'} the chat template. Hidden states "
        f"were read at {READOUTS[settings['readout']]}. The model's move is the likeliest of "
        "those that exist, and it navigates by being asked again at each node.",
        key_numbers(lead_rows(of_any_format)),
        details,
    )
    return own + numbers_page(results, summary.layer.unique()[summary.layer.nunique() // 2])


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
