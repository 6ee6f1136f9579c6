"""The two figures of the geometry study, from its table `predictions`."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from symprobe.report.page import Chart, Plot
from symprobe.report.style import GREY, ink, relation_colour
from symprobe.settings.training import SOLVED
from symprobe.studies.geometry.errors import NETWORK, mean_errors
from symprobe.studies.geometry.settings import OPTIONS

MARKERS = "os^vDP*X"


def network_names(rows: pd.DataFrame) -> pd.Series:
    """The learner's name, with "actor" or "critic" if it has a network for each."""
    critic = rows.layer != "fc2"
    two = rows.source.isin(("sac", "ppo-separate"))
    return rows.source.mask(two, rows.source + critic.map({True: " critic", False: " actor"}))


def reversal(predictions: pd.DataFrame) -> Chart:
    """A panel per network and task. A learner that ran in every task fills a row."""
    tasks = predictions.groupby("source").task.transform("nunique")
    ordered = predictions.assign(tasks=tasks, name=network_names(predictions))
    ordered = ordered.sort_values(["tasks", "name"], ascending=[False, True], kind="stable")
    plots = [
        Plot(f"{rows.name.iloc[0]}: {task}", partial(_draw_sweep, rows))
        for (_, task, _), rows in ordered.groupby(NETWORK, sort=False)
    ]
    return Chart("reversal", plots, (2.4, 1.6), columns=3, share_y=True)


def _draw_sweep(rows: pd.DataFrame, axes: Axes) -> None:
    values = sorted(rows.setting.unique())
    rows = rows.assign(x=rows.setting.map(values.index))
    for relation, own in rows.groupby("relation"):
        shade, solved = relation_colour(relation), own.optimal_share >= SOLVED
        means = own.groupby("x")[["similarity", "predicted"]].mean()
        axes.plot(means.similarity, color=shade, label=relation)
        axes.plot(means.predicted, "--", color=shade, lw=1, label=f"{relation}, predicted")
        axes.plot(own.x[solved], own.similarity[solved], ".", color=shade, ms=5, alpha=0.6)
        axes.plot(own.x[~solved], own.similarity[~solved], "x", color=shade, ms=4)
    axes.set_xticks(range(len(values)), [f"{value:g}" for value in values])
    axes.set(xlabel=OPTIONS[rows.option.iloc[0]].title, ylabel="similarity")


def predicted_against_measured(predictions: pd.DataFrame) -> Chart:
    """A column for where the form was fixed and one for the rest; a row per kind of prediction."""
    tasks = list(predictions.task.unique())
    scores = predictions[["predicted", "similarity"]]
    limits = min(scores.min(axis=None), 0) - 0.05, 1.05
    plots = [
        Plot(
            f"{'Held out' if held_out else 'Fixed on'}, {kind}",
            partial(_against, rows, tasks, limits),
        )
        for (kind, held_out), rows in predictions.groupby(["predicted_from", "held_out"])
    ]
    return Chart("prediction", plots, (2.6, 2.4), columns=2)


def _against(rows: pd.DataFrame, tasks: list[str], limits: tuple[float, float], axes: Axes) -> None:
    axes.axline((0, 0), slope=1, color=GREY, lw=0.8)
    markers = {task: MARKERS[number % len(MARKERS)] for number, task in enumerate(tasks)}
    for (relation, task), own in rows.groupby(["relation", "task"]):
        shade = relation_colour(relation)
        axes.plot(own.predicted, own.similarity, markers[task], color=shade, mfc="none", mew=0.7)
    for relation in rows.relation.unique():
        axes.plot([], [], color=relation_colour(relation), lw=4, label=relation)
    for task in rows.task.unique():
        axes.plot([], [], markers[task], color=ink(), mfc="none", label=task)
    error = f"mean error {mean_errors(rows).error:.2f}"
    axes.text(0.05, 0.95, error, va="top", transform=axes.transAxes)
    axes.set(xlabel="predicted similarity", ylabel="measured similarity", xlim=limits, ylim=limits)
