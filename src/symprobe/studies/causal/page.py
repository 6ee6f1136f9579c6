"""The report of the causal study."""

import pandas as pd

from symprobe.report.components import components_section
from symprobe.report.findings import numbers_page
from symprobe.report.layers import grid_section, shares_section, views
from symprobe.report.marks import estimates
from symprobe.report.page import Axes, Chart, Page, Results, Section, plots_by
from symprobe.report.style import colour
from symprobe.report.tables import formatted, lead_rows, main_rows
from symprobe.report.training import final_rows, learning_curves, training_page
from symprobe.report.wording import interval, joined
from symprobe.settings.training import SOLVED

INDUCED = "symmetry loss"
GAINS = {
    "task": ("changed task", "{}"),
    "symmetry_kept": ("pairs kept", "{:.0%}"),
    "against": ("against", "{}"),
    "gain": ("gain in speed", "{}"),
}


def page(results: Results) -> Page:
    summary, training, transfer = (results.tables[n] for n in ("summary", "training", "transfer"))
    at_source = training.task == summary.task.iloc[0]
    rows, lead = main_rows(summary), lead_rows(summary, "fc1", ["mdp"])
    tests = transfer[(transfer.condition == INDUCED) & (transfer.against != "scratch")]
    gains = tests.assign(gain=[interval(r.gain, r.low, r.high, 3) for r in tests.itertuples()])
    own = Page(
        "Does inducing the homomorphism help transfer?",
        [_answer(tests)],
        [
            _gain_section(transfer) if len(transfer) else None,
            _curve_section(training[~at_source]) if len(transfer) else None,
            grid_section(rows[rows.layer == "fc1"], "The sources, in fc1, where the loss acts"),
            shares_section(results, views(summary)),
            components_section(results, lead),
        ],
        "The symmetry loss is the share of variance within classes, among the fc1 directions "
        "of states that have an equivalent; its control shuffles the classes over the states. "
        "Each encoder was then trained further on each target task, with new heads and no such "
        "loss. Speed is the share of optimal actions averaged over that training. Gains are "
        "differences in speed between runs of the same seed, with "
        "uncorrected 95% percentile bootstrap intervals.",
        formatted(gains, GAINS),
    )
    return own + training_page(results, training[at_source]) + numbers_page(results, "fc1")


def _answer(tests: pd.DataFrame) -> str:
    """A gain counts if it holds against the plain learner and against the shuffled loss."""
    if tests.empty:
        return "No transfer has finished."
    targets = tests.groupby("task", sort=False)
    helps, hurts = targets.low.min() > 0, targets.high.max() < 0
    findings = {"speeds up": helps, "slows": hurts, "was not shown to change": ~helps & ~hurts}
    sizes = targets.gain.agg(lambda gains: f" ({joined(gains.map('{:+.2f}'.format))})")
    clauses = [
        f"{words} its learning with the {joined(sizes.index[holds] + sizes[holds])}"
        for words, holds in findings.items()
        if holds.any()
    ]
    return (
        f"Making PPO treat equivalent states alike {', and '.join(clauses)}. The numbers are gains "
        "in its mean share of optimal actions, over plain PPO and over a shuffled loss."
    )


def _gain_section(transfer: pd.DataFrame) -> Section:
    reach = 1.1 * (transfer[["gain", "low", "high"]].abs().max(axis=None) or 1)
    plots = plots_by(transfer, ["task", "symmetry_kept"], "{} ({:.0%} kept)", _gain, reach)
    text = (
        "How much faster an agent learns each changed task from one start than from another: the "
        "difference in its mean share of optimal actions during that training, with 95% intervals. "
        "Each title gives the share of equivalent pairs that the change keeps."
    )
    chart = Chart("transfer", plots, (2.2, 2.0), columns=2)
    return Section("Transfer", text, chart, transfer.round(3), folded=True)


def _gain(rows: pd.DataFrame, reach: float, axes: Axes) -> None:
    y = range(len(rows))
    estimates(axes, y, rows.gain, rows.low, rows.high, color=colour(0))
    axes.set(xlabel="gain in speed", xlim=(-reach, reach), ylim=(len(rows) - 0.5, -0.5))
    axes.set_yticks(y, rows.source + ": " + rows.condition + "\n− " + rows.against, size="small")


def _curve_section(training: pd.DataFrame) -> Section:
    final = final_rows(training)
    text = (
        "Learning on each changed task, by how the agent's encoder was first trained. "
        "Lines are means over seeds, with 95% bands. The budgets are short, to measure speed: "
        f"{(final.optimal_share >= SOLVED).sum()} of these {len(final)} agents solve their task."
    )
    curves = learning_curves, ("updates", "optimal_share"), training.condition.unique()
    runs = training.sort_values(["source", "task"], kind="stable")
    plots = plots_by(runs, ["source", "task"], "{}: {}", *curves)
    chart = Chart("targets", plots, (1.8, 1.6), columns=4, share_y=True)
    return Section("Learning on the targets", text, chart)
