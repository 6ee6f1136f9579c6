"""The report of the CartPole study."""

import pandas as pd

from symprobe.report.answers import further_details, key_numbers, lead_rows, plain_answers
from symprobe.report.components import components_sections
from symprobe.report.findings import overview_section, standard_sections
from symprobe.report.page import Page
from symprobe.report.parts import pairs
from symprobe.report.training import returns_sections
from symprobe.report.wording import main_rows, statistics_methods
from symprobe.runs.outcome import Outcome
from symprobe.studies.cartpole.settings import SOLVED_RETURN


def page(outcome: Outcome) -> Page:
    summary = outcome.tables["summary"]
    layers = [layer for layer in summary.layer.unique() if layer.endswith("fc2")]
    rows = pd.concat([lead_rows(summary, layer) for layer in layers])
    scores = main_rows(outcome.tables["findings"]).groupby(["source", "replicate"]).score.first()
    solved = [
        f"{source} solves CartPole in {(own >= SOLVED_RETURN).sum()} of {len(own)} seeds, with "
        f"mean returns of {', '.join(f'{score:.0f}' for score in own)} on fresh episodes."
        for source, own in scores.groupby("source")
    ]
    unsolved = [
        f"{source} has not solved the task in every seed."
        for source, own in scores.groupby("source")
        if own.min() < SOLVED_RETURN
    ]
    return Page(
        "Do DQN and PPO encode CartPole's mirror symmetry?",
        [*plain_answers(rows[rows.relation == "mirror"]), *unsolved],
        [
            overview_section(summary),
            *components_sections(outcome, rows),
            pairs.pairs_section(outcome.tables["pairs"]),
            *returns_sections(outcome.tables["training"]),
            *standard_sections(outcome),
        ],
        "Stable-Baselines3's DQN and PPO, with two layers of 256 ReLUs and separate actor and "
        f"critic, were trained until the greedy policy averaged {SOLVED_RETURN:g} over 20 "
        "episodes. States were uniform within ±2.4 in position, ±0.2 in angle and ±2 in both "
        "velocities. The mirror negates all four, and was checked against the dynamics. "
        + statistics_methods(summary)
        + pairs.METHODS,
        key_numbers(rows),
        [*further_details(rows), *solved],
    )
