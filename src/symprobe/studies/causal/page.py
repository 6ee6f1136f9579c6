"""The report of the causal study."""

from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from symprobe.report.answers import further_details, key_numbers, lead_rows
from symprobe.report.axes import count_ticks
from symprobe.report.components import components_sections
from symprobe.report.findings import contrasts_section, grid_section, verdicts_section
from symprobe.report.page import Chart, Page, Plot, Section
from symprobe.report.style import GREY, colour
from symprobe.report.training import (
    band,
    competence,
    competence_section,
    final_rows,
    training_methods,
    unsolved,
)
from symprobe.report.wording import interval, joined, main_rows, statistics_methods
from symprobe.runs.outcome import Outcome
from symprobe.settings.training import SOLVED

INDUCED = "symmetry loss"


def page(outcome: Outcome) -> Page:
    summary, training, transfer = (outcome.tables[n] for n in ("summary", "training", "transfer"))
    at_source = training.task == summary.task.iloc[0]
    sources = replace(outcome, tables={"training": training[at_source]})
    rows, lead = main_rows(summary), lead_rows(summary, "fc1", ["mdp"])
    tests = transfer[(transfer.condition == INDUCED) & (transfer.against != "scratch")]
    sections = [
        grid_section(rows[rows.layer == "fc1"], "The sources, in fc1, where the loss acts"),
        *components_sections(outcome, lead),
    ]
    if len(transfer):
        sections += [_gain_section(transfer), _curve_section(training[~at_source])]
    return Page(
        "Does inducing the homomorphism help transfer?",
        [_answer(tests), *unsolved(training[at_source])],
        [
            *sections,
            competence_section(sources),
            verdicts_section(outcome),
            contrasts_section(outcome, "fc1"),
        ],
        training_methods(outcome.facts["settings"], summary.source.unique())
        + "The symmetry loss is the share of variance within classes, among the fc1 directions "
        "of states that have an equivalent; its control shuffles the classes over the states. "
        "Each encoder was then trained further on each target task, with new heads and no such "
        "loss. Speed is the share of optimal actions averaged over that training. Gains are "
        "differences in speed between runs of the same seed, with "
        "uncorrected 95% percentile bootstrap intervals. " + statistics_methods(summary),
        key_numbers(lead),
        [*_gains(tests), *further_details(lead), *competence(training[at_source])],
    )


def _answer(tests: pd.DataFrame) -> str:
    """A gain counts if it holds against the plain learner and against the shuffled loss."""
    if tests.empty:
        return "No transfer has finished."
    targets = tests.groupby("task", sort=False)
    helps, hurts = targets.low.min() > 0, targets.high.max() < 0
    unclear = ~helps & ~hurts
    findings = {
        "With the {}, it learned faster than plain PPO and one with a shuffled loss.": helps,
        "With the {}, it learned more slowly than plain PPO and one with a shuffled loss.": hurts,
        "With the {}, it was not shown to differ from both plain PPO and the shuffled loss.": (
            unclear
        ),
    }
    sentences = [
        words.format(joined(list(holds.index[holds])))
        for words, holds in findings.items()
        if holds.any()
    ]
    opening = "PPO was made to treat equivalent states alike, and then moved to a changed task."
    return " ".join([opening, *sentences])


def _gains(tests: pd.DataFrame) -> list[str]:
    sentences = []
    for (task, kept), rows in tests.groupby(["task", "symmetry_kept"], sort=False):
        gains = [
            f"{interval(r.gain, r.low, r.high, 3)} against {r.against}" for r in rows.itertuples()
        ]
        sentences.append(
            f"With the {task} ({kept:.0%} of equivalent pairs kept), the symmetry loss gains "
            f"{joined(gains)}."
        )
    return sentences


def _gain_section(transfer: pd.DataFrame) -> Section:
    reach = 1.1 * (transfer[["gain", "low", "high"]].abs().max(axis=None) or 1)
    plots = [
        Plot(f"{task} ({kept:.0%} kept)", partial(_gain, rows, reach))
        for (task, kept), rows in transfer.groupby(["task", "symmetry_kept"], sort=False)
    ]
    text = (
        "How much faster an agent learns each changed task from one start than from another: the "
        "difference in its mean share of optimal actions during that training, with 95% intervals. "
        "Each title gives the share of equivalent pairs that the change keeps."
    )
    chart = Chart("transfer", plots, (2.2, 2.0), columns=2)
    return Section("Transfer", text, chart, transfer.round(3), folded=True)


def _gain(rows: pd.DataFrame, reach: float, axes: Axes) -> None:
    y = range(len(rows))
    axes.hlines(y, rows.low, rows.high, color=colour(0))
    axes.plot(rows.gain, y, "s", color=colour(0))
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set(xlabel="gain in speed", xlim=(-reach, reach), ylim=(len(rows) - 0.5, -0.5))
    axes.set_yticks(y, rows.source + ": " + rows.condition + "\n− " + rows.against, size="small")


def _curve_section(training: pd.DataFrame) -> Section:
    final = final_rows(training)
    text = (
        "Learning on each changed task, by how the agent's encoder was first trained. "
        "Lines are means over seeds, with 95% bands. The budgets are short, to measure speed: "
        f"{(final.optimal_share >= SOLVED).sum()} of these {len(final)} agents solve their task."
    )
    conditions = [name for name in training.condition.unique() if name != "scratch"]
    plots = [
        Plot(f"{source}: {task}", partial(_curves, runs, conditions))
        for (source, task), runs in training.groupby(["source", "task"])
    ]
    chart = Chart("targets", plots, (1.8, 1.6), columns=4, share_y=True)
    return Section("Learning on the targets", text, chart)


def _curves(training: pd.DataFrame, conditions: list[str], axes: Axes) -> None:
    for condition, runs in training.groupby("condition"):
        shade = colour(conditions.index(condition)) if condition in conditions else GREY
        band(axes, runs, "updates", "optimal_share", shade, condition)
    axes.set(xlabel="updates", ylabel="optimal actions")
    count_ticks(axes.xaxis)
