"""The two figures of the geometry study, from its table `predictions`."""

import math
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.style import GREY, legend_above, panels, relation_colour
from symprobe.settings.training import SOLVED
from symprobe.studies.geometry.errors import NETWORK, mean_errors
from symprobe.studies.geometry.settings import OPTIONS

MARKERS = "os^vDP*X"


def network_names(rows: pd.DataFrame) -> pd.Series:
    """The learner's name, with "actor" or "critic" if it has a network for each."""
    critic = rows.layer != "fc2"
    two = rows.source.isin(("sac", "ppo-separate"))
    return rows.source.mask(two, rows.source + critic.map({True: " critic", False: " actor"}))


def reversal(predictions: pd.DataFrame) -> Figure:
    """A panel per network and task. A learner that ran in every task fills a row."""
    tasks = predictions.groupby("source").task.transform("nunique")
    ordered = predictions.assign(tasks=tasks, name=network_names(predictions))
    ordered = ordered.sort_values(["tasks", "name"], ascending=[False, True], kind="stable")
    networks = ordered.groupby(NETWORK, sort=False)
    columns = tasks.max() if tasks.max() > 1 else min(len(networks), 4)
    figure, axes = panels(math.ceil(len(networks) / columns), columns, 2.7, 2.1, sharey=True)
    for panel in axes.flat[len(networks) :]:
        panel.set_axis_off()
    for panel, (_, rows) in zip(axes.flat, networks, strict=False):
        _draw_sweep(panel, rows)
    for panel in axes[:, 0]:
        panel.set_ylabel("similarity")
    legend_above(figure)
    return figure


def _draw_sweep(axes: Any, rows: pd.DataFrame) -> None:
    values = sorted(rows.setting.unique())
    rows = rows.assign(x=rows.setting.map(values.index))
    for relation, own in rows.groupby("relation"):
        shade, solved = relation_colour(relation), own.optimal_share >= SOLVED
        means = own.groupby("x")[["similarity", "predicted"]].mean()
        axes.plot(means.similarity, color=shade, label=relation)
        axes.plot(means.predicted, "--", color=shade, lw=1, label=f"{relation}, predicted")
        axes.plot(own.x[solved], own.similarity[solved], ".", color=shade, ms=5, alpha=0.6)
        axes.plot(own.x[~solved], own.similarity[~solved], "x", color=shade, ms=4)
    first = rows.iloc[0]
    axes.set_xticks(range(len(values)), [f"{value:g}" for value in values])
    axes.set(title=f"{first['name']}: {first.task}", xlabel=OPTIONS[first.option].title)


def predicted_against_measured(predictions: pd.DataFrame) -> Figure:
    """A column for where the form was fixed and one for the rest; a row per kind of prediction."""
    kinds, stages = predictions.predicted_from.unique(), sorted(predictions.held_out.unique())
    figure, axes = panels(len(kinds), len(stages), 3.4, 3.0, sharex=True, sharey=True)
    tasks = list(predictions.task.unique())
    for (kind, held_out), rows in predictions.groupby(["predicted_from", "held_out"]):
        panel = axes[list(kinds).index(kind), stages.index(held_out)]
        panel.axline((0, 0), slope=1, color=GREY, lw=0.8)
        for (relation, task), own in rows.groupby(["relation", "task"]):
            marker, shade = MARKERS[tasks.index(task) % len(MARKERS)], relation_colour(relation)
            panel.plot(
                own.predicted, own.similarity, marker, color=shade, mfc="none", ms=4, mew=0.7
            )
        panel.set(
            title=f"{'Held out' if held_out else 'Fixed on'}: error {mean_errors(rows).error:.2f}",
            xlabel=f"predicted from the {kind}",
            ylabel="measured",
        )
    for relation in predictions.relation.unique():
        axes[0, 0].plot([], [], color=relation_colour(relation), lw=4, label=relation)
    for index, task in enumerate(tasks):
        axes[0, 0].plot([], [], MARKERS[index % len(MARKERS)], color="k", mfc="none", label=task)
    legend_above(figure)
    return figure
