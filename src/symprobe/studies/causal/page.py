"""The report of the causal study."""

from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.findings import contrasts_section, grid_section, verdicts_section
from symprobe.report.page import Page, Section
from symprobe.report.style import GREY, colour, legend_above, panels
from symprobe.report.training import (
    band,
    competence,
    competence_section,
    final_rows,
    training_methods,
)
from symprobe.report.wording import answers, interval, main_rows, statistics_methods
from symprobe.runs.outcome import Outcome
from symprobe.settings.training import SOLVED

INDUCED = "symmetry loss"


def page(outcome: Outcome) -> Page:
    summary, training, transfer = (outcome.tables[n] for n in ("summary", "training", "transfer"))
    at_source = training.task == summary.task.iloc[0]
    sources = replace(outcome, tables={"training": training[at_source]})
    rows = main_rows(summary)
    sections = [grid_section(rows[rows.layer == "fc1"], "The sources, in fc1, where the loss acts")]
    if len(transfer):
        sections += [_gain_section(transfer), _curve_section(training[~at_source])]
    return Page(
        "Does inducing the homomorphism help transfer?",
        [
            *answers(summary[summary.relation == "mdp"], "fc1"),
            *_transfer_answers(transfer),
            *competence(training[at_source]),
        ],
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
    )


def _transfer_answers(transfer: pd.DataFrame) -> list[str]:
    sentences = []
    tests = transfer[(transfer.condition == INDUCED) & (transfer.against != "scratch")]
    for (task, kept), rows in tests.groupby(["task", "symmetry_kept"], sort=False):
        word = "helps" if (rows.low > 0).all() else "shows no benefit"
        word = "hurts" if (rows.high < 0).all() else word
        gains = [
            f"{interval(r.gain, r.low, r.high, 3)} against {r.against}" for r in rows.itertuples()
        ]
        sentences.append(
            f"With the {task} ({kept:.0%} of equivalent pairs kept), the symmetry loss {word}: "
            f"PPO gains {' and '.join(gains)}."
        )
    return sentences


def _gain_section(transfer: pd.DataFrame) -> Section:
    def draw() -> Figure:
        targets = transfer.groupby(["task", "symmetry_kept"], sort=False)
        figure, (axes,) = panels(1, len(targets), 2.4, 2.4, sharey=True, sharex=True)
        for panel, ((task, kept), rows) in zip(axes, targets, strict=True):
            names = rows.source + ": " + rows.condition + " − " + rows.against
            panel.hlines(names, rows.low, rows.high, color=colour(0))
            panel.plot(rows.gain, names, "s", color=colour(0), ms=4)
            panel.axvline(0, color=GREY, lw=0.8)
            panel.set(title=f"{task}\n{kept:.0%} of pairs kept", xlabel="gain in speed")
        axes[0].invert_yaxis()
        return figure

    text = "The difference in the mean share of optimal actions during training on the target."
    return Section("Transfer", text, "transfer", draw, transfer.round(3))


def _curve_section(training: pd.DataFrame) -> Section:
    final = final_rows(training)
    text = (
        "Means over seeds, with 95% bands. The budgets are short, so as to measure speed: "
        f"{(final.optimal_share >= SOLVED).sum()} of these {len(final)} agents solve their task."
    )
    return Section("Learning on the targets", text, "targets", partial(_curves, training))


def _curves(training: pd.DataFrame) -> Figure:
    sources, tasks = list(training.source.unique()), list(training.task.unique())
    conditions = [name for name in training.condition.unique() if name != "scratch"]
    figure, axes = panels(len(sources), len(tasks), 2.4, 2.0, sharey=True)
    for (source, task, condition), runs in training.groupby(["source", "task", "condition"]):
        panel = axes[sources.index(source), tasks.index(task)]
        shade = colour(conditions.index(condition)) if condition in conditions else GREY
        band(panel, runs, "updates", "optimal_share", shade, condition)
        panel.set(title=f"{source}: {task}", xlabel="updates")
    axes[0, 0].set_ylabel("optimal actions")
    legend_above(figure)
    return figure
