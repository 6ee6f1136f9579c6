"""The report of the CartPole study."""

import pandas as pd

from symprobe.report.answers import answer_page
from symprobe.report.findings import findings_page
from symprobe.report.page import Page, Results
from symprobe.report.parts.agents import pairs
from symprobe.report.tables import lead_rows, main_rows
from symprobe.report.training import returns_section
from symprobe.report.wording import joined
from symprobe.studies.cartpole.settings import SOLVED_RETURN


def page(results: Results) -> Page:
    layers = [layer for layer in results.summary.layer.unique() if layer.endswith("fc2")]
    rows = pd.concat([lead_rows(results.summary, layer) for layer in layers])
    scores = main_rows(results.findings).groupby(["source", "replicate"]).score.first()
    agents = scores.groupby("source")
    unsolved = joined(source for source, own in agents if own.min() < SOLVED_RETURN)
    own = Page(
        "Do DQN and PPO encode CartPole's mirror symmetry?",
        [f"Some seed of {unsolved} has not solved the task."] if unsolved else [],
        sections=[returns_section(results.training)],
        methods="Stable-Baselines3's DQN and PPO, with two layers of 256 ReLUs and separate actor "
        f"and critic, were trained until the greedy policy averaged {SOLVED_RETURN:g} over 20 "
        "episodes. States were uniform within ±2.4 in position, ±0.2 in angle and ±2 in both "
        "velocities. The mirror negates all four, and was checked against the dynamics.",
        details=[
            f"{source} solves CartPole in {(own >= SOLVED_RETURN).sum()} of {len(own)} seeds, with "
            f"mean returns of {', '.join(f'{score:.0f}' for score in own)} on fresh episodes."
            for source, own in agents
        ],
    )
    head = answer_page(results, rows, rows.relation == "mirror")
    return head + findings_page(results, rows, own + pairs(results))
