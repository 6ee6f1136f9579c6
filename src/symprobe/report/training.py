"""Agents in training: how well they do, and what they have learned."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from symprobe.report.maps import Map
from symprobe.report.marks import GUIDE, count_ticks
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section, plots_by
from symprobe.report.style import GREY, colour
from symprobe.report.tables import labelled
from symprobe.report.wording import first_few, joined
from symprobe.settings.training import SOLVED
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.remarks import Remark

RUN = ["source", "task", "condition", "replicate"]
AXIS_NAMES = {"step": "steps", "optimal_share": "optimal actions"}
BAND_POINTS, SHORT_TABLE = 101, 12


def final_rows(training: pd.DataFrame) -> pd.DataFrame:
    return labelled(training).drop_duplicates(RUN, keep="last")


def training_page(results: Results, training: pd.DataFrame) -> Page:
    """How well the agents of these rows do in their finite task, and how they were trained."""
    settings = results.facts["settings"]
    methods = (
        f"Agents ({', '.join(training.source.unique())}) learned from sampled transitions with "
        f"AdamW, in episodes of at most {settings['time_limit']} steps. The network had two fully "
        "connected layers of 128 units, preceded for images by 3×3 convolutions with 16 and 32 "
        f"channels and stride {settings['view.stride']}. Classes are those of the coarsest MDP "
        "homomorphism, and optimal actions come from the exact solution."
    )
    sections = [_competence_section(training)]
    return Page("", _unsolved(training), sections, methods, details=competence(training))


def _unsolved(training: pd.DataFrame) -> list[str]:
    runs = final_rows(training)
    failed = runs[runs.optimal_share < SOLVED]
    if failed.empty:
        return []
    names, seeds = failed.label.unique(), runs.label.isin(failed.label).sum()
    which = f" in {len(failed)} of {seeds} seeds" * int(seeds > len(names))
    return [
        f"{joined(names, most=3)} {'has' if len(names) == 1 else 'have'} not solved the task"
        f"{which}. Such an agent can show any pattern, so train for longer before you conclude."
    ]


def competence(training: pd.DataFrame) -> list[str]:
    """How well the agents do, for a page's details."""
    final = final_rows(training)
    who = "The agents act" if len(final) > 1 else "The agent acts"
    optimal = f"{who} optimally in {_range(final.optimal_share)} of states."
    return [optimal, *_given_up(final), *map(Remark, _from_the_start(final))]


def _given_up(final: pd.DataFrame) -> list[str]:
    if "gave_up" not in final:
        return []
    sentences = [
        f"{run.label}, seed {run.replicate}, was ended after {run.step:,} steps, since its last "
        "hidden layer had become the same in every state."
        for run in final[final.gave_up].itertuples()
    ]
    return first_few(sentences, "training.csv")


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
    return [f"{test} {joined(counts)}."] if counts else []


def task_map(arrays: Mapping[str, Array], source: str) -> Map:
    """The task that a source was trained in. It has a picture of its own if that differs."""
    own = f"{source}/task/"
    return Map(arrays, own if f"{own}place" in arrays else "")


def _competence_section(training: pd.DataFrame) -> Section:
    agents = final_rows(training).groupby("label", sort=False)
    table = agents.agg(
        seeds=("replicate", "size"),
        solved=("optimal_share", _passes),
        optimal_actions=("optimal_share", _range),
        steps=("step", "mean"),
        updates=("updates", "mean"),
    )
    text = (
        "The share of states in which the greedy action is optimal, as training goes on. Each line "
        f"is a seed. An agent has solved the task at {SOLVED:.0%}, the dotted line."
    )
    if "start_success" in training:
        table.insert(3, "from_start", agents.start_success.agg(_passes))
        text += " “From start” counts the seeds that reach the goal from the start."
    table = table.reset_index(names="agent").rename(columns=lambda name: name.replace("_", " "))
    conditions = list(training.condition.unique())
    plots = plots_by(training, ["source", "task"], "{} in {}", _seeds, conditions)
    chart, is_long = Chart("competence", plots, (2.4, 1.6)), len(table) > SHORT_TABLE
    return Section("Competence", text, chart, table, ["greedy action"], folded=is_long)


def _passes(scores: pd.Series) -> float:
    return int((scores >= SOLVED).sum()) if scores.notna().any() else np.nan


def policy_section(results: Results) -> Section | None:
    arrays, plots = results.arrays, []
    if "place" not in arrays:
        return None
    for source, seeds in results.training.groupby("source", sort=False).replicate.unique().items():
        task, actions = task_map(arrays, source), arrays[f"{source}/{seeds[0]}/actions"]
        values = np.array([arrays[f"{source}/{seed}/values"] for seed in seeds])
        plots += [
            Plot(f"{source}: policy", _policy, task, actions, results.facts["actions"]),
            Plot(f"{source}: values", task.by_value, values[0]),
            Plot(f"{source}: against exact values", _against_exact, task, values),
        ]
    text = (
        "The greedy actions and the values of each learner's first seed, with a cross where the "
        "action is not optimal. The third panel has every seed's values against the exact ones, "
        "with a dot for each state."
    )
    chart = Chart("policies", plots, (2.0, 2.0), columns=3)
    return Section("Learned policies and values", text, chart, terms=["greedy action", "value"])


def returns_section(
    training: pd.DataFrame, title: str = "Training", name: str = "training"
) -> Section | None:
    if training.empty:
        return None
    axes, conditions = ("step", "return"), training.condition.unique()
    runs = training.sort_values(["task", "source"], kind="stable")
    plots = plots_by(runs, ["task", "source"], "{1}: {0}", learning_curves, axes, conditions)
    text = (
        "The return of an episode as training goes on. Lines are means over seeds, with 95% bands "
        "where there are several."
    )
    return Section(title, text, Chart(name, plots, (2.3, 1.6), min(training.source.nunique(), 3)))


def learning_curves(
    runs: pd.DataFrame, columns: tuple[str, str], conditions: Sequence[str], axes: Axes
) -> None:
    """One column against another, with a colour for each of `conditions` and grey for scratch."""
    coloured = [name for name in conditions if name != "scratch"]
    for name, own in runs.groupby("condition"):
        _band(axes, own, *columns, colour(coloured.index(name)) if name in coloured else GREY, name)
    xlabel, ylabel = (AXIS_NAMES.get(column, column) for column in columns)
    axes.set(xlabel=xlabel, ylabel=ylabel)
    count_ticks(axes.xaxis)


def _band(axes: Axes, runs: pd.DataFrame, x: str, y: str, shade: str, label: str) -> None:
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


def _range(shares: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{share:.1%}" for share in (shares.min(), shares.max())))


def _seeds(runs: pd.DataFrame, conditions: list[str], axes: Axes) -> None:
    for condition, own in runs.groupby("condition", sort=False):
        shade = colour(conditions.index(condition))
        label = (condition or "plain") if len(conditions) > 1 else None
        for _, run in own.groupby("replicate"):
            axes.plot(run.updates, run.optimal_share, color=shade, lw=1, alpha=0.7, label=label)
    axes.axhline(SOLVED, ls=":", **GUIDE)
    axes.set(ylim=(0, 1.03), xlabel="updates", ylabel="optimal actions", yticks=[0, 0.5, 1])
    count_ticks(axes.xaxis)


def _policy(task: Map, actions: Ints, names: Sequence[str], axes: Axes) -> None:
    task.by_action(actions, names, axes)
    wrong = ~task.terminal & ~task.arrays["optimal"][np.arange(len(actions)), actions]
    axes.plot(*task.place[wrong].T, "x", color="white" if "floor" in task.arrays else "black")


def _against_exact(task: Map, values: Floats, axes: Axes) -> None:
    """`values` is (seeds, states)."""
    exact, learned = task.arrays["values"][~task.terminal], values[:, ~task.terminal]
    repeated = np.tile(exact, len(learned))
    axes.plot(repeated, learned.ravel(), ".", color=colour(0), ms=2, alpha=0.4, rasterized=True)
    axes.axline((exact.mean(), exact.mean()), slope=1, **GUIDE)
    error = np.sqrt(np.mean((learned - exact) ** 2))
    axes.text(0.05, 0.95, f"RMS error {error:.3f}", va="top", transform=axes.transAxes)
    axes.set(xlabel="exact value", ylabel="learned value")
