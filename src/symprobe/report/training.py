"""Sections about agents in training: how well they do, and what they have learned."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from symprobe.report.maps import Map
from symprobe.report.page import Section
from symprobe.report.style import GREY, colour, legend_above, panels
from symprobe.report.wording import labelled
from symprobe.runs.outcome import Outcome
from symprobe.settings.training import SOLVED
from symprobe.support.types import Array

RUN = ["source", "task", "condition", "replicate"]
BAND_POINTS = 101


def final_rows(training: pd.DataFrame) -> pd.DataFrame:
    return labelled(training).drop_duplicates(RUN, keep="last")


def competence(training: pd.DataFrame) -> list[str]:
    """Whether the agents solve their tasks, naming those that do not."""
    final = final_rows(training)
    sentences = []
    for label, runs in final.groupby("label", sort=False):
        if unsolved := int((runs.optimal_share < SOLVED).sum()):
            sentences.append(
                f"{label} has not solved the task in {unsolved} of {len(runs)} seeds (optimal "
                f"actions in {_range(runs.optimal_share)} of states). Such an agent can show any "
                "pattern, so its findings say little about the learner."
            )
    who = "Every agent" if len(final) > 1 else "The agent"
    sentences = sentences or [f"{who} acts optimally in {_range(final.optimal_share)} of states."]
    return [*sentences, *_given_up(final), *_from_the_start(final)]


def _given_up(final: pd.DataFrame) -> list[str]:
    if "gave_up" not in final:
        return []
    return [
        f"{run.label}, seed {run.replicate}, was ended after {run.step:,} steps, since its last "
        "hidden layer had become the same in every state."
        for run in final[final.gave_up].itertuples()
    ]


def _from_the_start(final: pd.DataFrame) -> list[str]:
    """The paper's test of success. It is worth a sentence where ours finds fault."""
    if "start_success" not in final:
        return []
    tested = final.dropna(subset="start_success").groupby("label", sort=False)
    counts = [
        f"{label} in {(runs.start_success >= SOLVED).sum()} of {len(runs)} seeds"
        for label, runs in tested
        if (runs[["optimal_share", "start_success"]] < SOLVED).any(axis=None)
    ]
    test = "The paper asks only that the greedy policy reach the goal from the start. It does for"
    return [f"{test} {', and for '.join(counts)}."] if counts else []


def task_map(arrays: Mapping[str, Array], source: str) -> Map:
    """The task that a source was trained in. It has a picture of its own if that differs."""
    own = f"{source}/task/"
    return Map(arrays, own if f"{own}place" in arrays else "")


def competence_section(outcome: Outcome) -> Section:
    training = outcome.tables["training"]
    text = (
        "The share of states in which the greedy action is optimal, for each seed. An agent has "
        f"solved the task at {SOLVED:.0%}."
    )
    table = competence_table(training)
    if "from_start" in table:
        text += " from_start counts the seeds whose greedy policy reaches the goal from the start."
    return Section("Competence", text, "competence", partial(_curves, labelled(training)), table)


def competence_table(training: pd.DataFrame) -> pd.DataFrame:
    agents = final_rows(training).groupby("label", sort=False)
    table = agents.agg(
        seeds=("replicate", "size"),
        solved=("optimal_share", _passes),
        optimal_actions=("optimal_share", _range),
        steps=("step", "mean"),
        updates=("updates", "mean"),
    )
    if "start_success" in training:
        table.insert(3, "from_start", agents.start_success.agg(_passes))
    return table.reset_index(names="agent")


def _passes(scores: pd.Series) -> float:
    return int((scores >= SOLVED).sum()) if scores.notna().any() else np.nan


def policy_sections(outcome: Outcome, training: pd.DataFrame) -> list[Section]:
    text = (
        "The greedy actions and the values of each learner's first seed, with a cross where the "
        "action is not optimal. On the right, every seed's values against the exact ones."
    )
    section = Section(
        "Learned policies and values", text, "policies", partial(_policies, outcome, training)
    )
    return [section] if "place" in outcome.arrays else []


def returns_sections(
    training: pd.DataFrame, title: str = "Training", name: str = "training"
) -> list[Section]:
    def draw() -> Figure:
        names, conditions = (list(training[c].unique()) for c in ("source", "condition"))
        tasks = list(training.task.unique())
        figure, axes = panels(len(tasks), len(names), 3.0, 2.0, sharey="row")
        for (task, source, condition), runs in training.groupby(["task", "source", "condition"]):
            panel = axes[tasks.index(task), names.index(source)]
            shade = GREY if condition == "scratch" else colour(conditions.index(condition))
            band(panel, runs, "step", "return", shade, condition)
            panel.set(title=f"{source}: {task}", xlabel="steps", ylabel="return")
            panel.xaxis.set_major_formatter(EngFormatter())
        legend_above(figure)
        return figure

    text = "Means over seeds, with 95% bands where there are several."
    return [Section(title, text, name, draw)] if len(training) else []


def band(axes: Any, runs: pd.DataFrame, x: str, y: str, shade: str, label: str) -> None:
    """The mean over replicates, with ±1.96 standard errors."""
    curves = [run.dropna(subset=y) for _, run in runs.groupby("replicate")]
    if not (curves := [curve for curve in curves if len(curve)]):
        return
    grid = np.linspace(
        min(c[x].min() for c in curves), max(c[x].max() for c in curves), BAND_POINTS
    )
    values = np.array([np.interp(grid, curve[x], curve[y]) for curve in curves])
    mean = values.mean(axis=0)
    axes.plot(grid, mean, color=shade, label=label, marker="o" if grid[0] == grid[-1] else None)
    if len(curves) > 1:
        margin = 1.96 * values.std(axis=0, ddof=1) / np.sqrt(len(curves))
        axes.fill_between(grid, mean - margin, mean + margin, color=shade, alpha=0.2, lw=0)


def training_methods(settings: dict[str, Any], algorithms: Sequence[str]) -> str:
    return (
        f"Agents ({', '.join(algorithms)}) learned from sampled transitions with AdamW, in "
        f"episodes of at most {settings['time_limit']} steps. The network had two fully connected "
        "layers of 128 units, preceded for images by 3×3 convolutions with 16 and 32 channels "
        f"and stride {settings['view.stride']}. Classes are those of the coarsest MDP "
        "homomorphism, and optimal actions come from the exact solution. "
    )


def _range(shares: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{share:.1%}" for share in (shares.min(), shares.max())))


def _curves(training: pd.DataFrame) -> Figure:
    groups = training.groupby("label", sort=False)
    columns = min(len(groups), 4)
    figure, axes = panels(math.ceil(len(groups) / columns), columns, 2.5, 1.8, sharey=True)
    for panel in axes.flat[len(groups) :]:
        panel.set_axis_off()
    for panel, (label, runs) in zip(axes.flat, groups, strict=False):
        for _, run in runs.groupby("replicate"):
            panel.plot(run.updates, run.optimal_share, color=colour(0), lw=1, alpha=0.7)
        panel.axhline(SOLVED, color=GREY, lw=0.8, ls=":")
        panel.set(
            title=textwrap.fill(label, 26, break_on_hyphens=False), ylim=(0, 1.03), xlabel="updates"
        )
    axes[0, 0].set_ylabel("optimal actions")
    return figure


def _policies(outcome: Outcome, training: pd.DataFrame) -> Figure:
    arrays = outcome.arrays
    seeds = training.groupby("source", sort=False).replicate.unique()
    figure, axes = panels(len(seeds), 3, 3.1, 3.0)
    for (source, replicates), (left, middle, right) in zip(seeds.items(), axes, strict=True):
        task = task_map(arrays, source)
        live = ~task.terminal
        exact = task.arrays["values"][live]
        actions, values = (arrays[f"{source}/{replicates[0]}/{p}"] for p in ("actions", "values"))
        task.by_action(left, actions, outcome.facts["actions"], f"{source}: policy")
        wrong = live & ~task.arrays["optimal"][np.arange(len(actions)), actions]
        left.plot(*task.place[wrong].T, "x", color="w", mec="w" if "floor" in arrays else "k", ms=4)
        task.by_value(middle, values, f"{source}: values")
        learned = np.array([arrays[f"{source}/{seed}/values"][live] for seed in replicates])
        right.plot(
            np.tile(exact, len(learned)),
            learned.ravel(),
            ".",
            color=colour(0),
            ms=2,
            alpha=0.4,
            rasterized=True,
        )
        right.axline((exact.mean(), exact.mean()), slope=1, color=GREY, lw=0.8)
        error = np.sqrt(np.mean((learned - exact) ** 2))
        right.set(xlabel="exact value", ylabel="learned value", title=f"RMS error {error:.3f}")
    legend_above(figure)
    return figure
