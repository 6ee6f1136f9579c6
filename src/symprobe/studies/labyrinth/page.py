"""The report of the labyrinth study."""

import textwrap
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from symprobe.report.answers import answer_page, verdict_words
from symprobe.report.findings import findings_page
from symprobe.report.layers import grid_section
from symprobe.report.maps import overlap_section, task_section
from symprobe.report.marks import cosines
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section, plots_by
from symprobe.report.style import GREY, colours_for, ink, relation_colour
from symprobe.report.tables import lead_rows, main_rows
from symprobe.report.terms import related_states
from symprobe.report.training import policy_section, task_map, training_page
from symprobe.support.arrays import Array, Ints

LAYER, RELATIONS = "fc2", ("mdp", "policy")
BY_CONDITION = {"findings", "summary", "shares", "contrasts", "training", "components"}
CAPTION_WIDTH = 11
LEAST_RISE = 0.1


def page(results: Results) -> Page:
    main = _without_variants(results)
    asked = [relation for relation in RELATIONS if relation in set(main.summary.relation)]
    rows = lead_rows(main.summary, LAYER, asked)
    rows = rows.assign(label=rows.source.str.upper())
    sections = [
        policy_section(main),
        _matrices_section(main) if any(name.endswith("/cosine") for name in main.arrays) else None,
        _depth_section(results.depth) if "depth" in results.tables else None,
        _emergence_section(main.findings) if asked else None,
        overlap_section(results.overlap),
    ]
    if len(main.summary) < len(results.summary):
        variants = main_rows(results.summary).assign(task="")
        sections.append(grid_section(variants[variants.layer == LAYER], f"Robustness, in {LAYER}"))
    own = Page(sections=[task_section(results)]) + training_page(results, results.training)
    title = f"Which symmetries do DQN and PPO learn in {main.summary.task.iloc[0]}?"
    head = Page(title, sections=[_headline_section(rows, main.findings)]) + answer_page(main, rows)
    return head + findings_page(main, rows, own + Page(sections=sections), asked)


def _without_variants(results: Results) -> Results:
    tables = dict(results.tables)
    for name in tables.keys() & BY_CONDITION:
        conditions = tables[name].filter(like="condition")
        tables[name] = tables[name][(conditions == "").all(axis=1)]
    return replace(results, tables=tables)


def _headline_section(rows: pd.DataFrame, findings: pd.DataFrame) -> Section:
    text = (
        f"The last hidden layer, {LAYER}. First, how alike related states are, with a dot for each "
        "seed and a grey line for all pairs. Then the effect that is left beside value, place and "
        "the other relations, with 95% intervals and the verdict."
    )
    plots = [
        Plot("How alike the states are", _similarities, rows, main_rows(findings)),
        Plot("What survives the controls", _effects, rows),
    ]
    return Section("Both answers", text, Chart("headline", plots, (3.4, 2.2)))


def _similarities(rows: pd.DataFrame, findings: pd.DataFrame, axes: Axes) -> None:
    _bars(axes, rows, "similarity")
    seeds = findings[findings.layer == LAYER].groupby(["source", "relation"]).similarity
    for x, row in enumerate(rows.itertuples()):
        own = seeds.get_group((row.source, row.relation))
        axes.plot(x + np.linspace(-0.1, 0.1, len(own)), own, ".", color=ink())
        axes.hlines(row.baseline, x - 0.4, x + 0.4, color=GREY)


def _effects(rows: pd.DataFrame, axes: Axes) -> None:
    _bars(axes, rows, "effect")
    axes.vlines(range(len(rows)), rows.low, rows.high, color=ink())
    for x, row in enumerate(rows.itertuples()):
        axes.text(x, np.nanmax([row.high, 0]), f"{_caption(row)}\n", ha="center", size="small")
    axes.margins(y=0.25)


def _bars(axes: Axes, rows: pd.DataFrame, column: str) -> None:
    for x, row in enumerate(rows.itertuples()):
        shade, label = relation_colour(row.relation), related_states(row.relation)
        axes.bar(x, getattr(row, column), 0.6, color=shade, label=label)
    axes.axhline(0, color=ink(), lw=0.6)
    axes.set_xticks(range(len(rows)), rows.label + "\n" + rows.relation)
    axes.set_ylabel(column)


def _caption(row: Any) -> str:
    """The verdict, and whether an encoded relation was learned, in lines as narrow as a bar."""
    words = verdict_words(row)
    if row.verdict == "encoded" and row.learned == "yes":
        words += ", and learned"
    return textwrap.fill(words, CAPTION_WIDTH, break_long_words=False)


def _matrices_section(results: Results) -> Section:
    plots = []
    for source, seed in results.training.groupby("source", sort=False).replicate.first().items():
        task, cosine = task_map(results.arrays, source), results.arrays[f"{source}/{seed}/cosine"]
        classes, values, optimal = (
            task.arrays[name][~task.terminal] for name in ("classes", "values", "optimal")
        )
        orders = {
            "by value and class": np.lexsort((classes, -values.round(9))),
            "by optimal action": np.lexsort((classes, -values, optimal.argmax(axis=1))),
        }
        plots += [
            Plot(f"{source}, sorted {name}", _matrix, cosine, order)
            for name, order in orders.items()
        ]
    text = (
        f"The cosine between each two states in {LAYER} of each learner's first seed, with the "
        "states in two orders. Red blocks along the diagonal show which order the layer follows."
    )
    return Section("Similarity matrices", text, Chart("matrices", plots, (2.4, 2.4), columns=2))


def _matrix(cosine: Array, order: Ints, axes: Axes) -> None:
    cosines(axes, cosine[np.ix_(order, order)].astype(float))


def _depth_section(table: pd.DataFrame) -> Section:
    text = (
        "The similarity of related states that lie at the same depth of the tree, averaged over "
        "seeds, with a line for each layer. “All pairs” takes any two states of that depth: a "
        "relation adds nothing where it is no higher."
    )
    kinds, layers = table.sort_values(["source", "pairs"], kind="stable"), table.layer.unique()
    plots = plots_by(kinds, ["source", "pairs"], "{}: {} pairs", _by_depth, layers)
    chart = Chart("depth", plots, (2.4, 1.6), columns=3, share_y=True)
    return Section("Similarity by depth", text, chart, terms=["similarity"])


def _by_depth(rows: pd.DataFrame, layers: list[str], axes: Axes) -> None:
    shades = colours_for(layers)
    for layer, own in rows.groupby("layer", sort=False):
        means = own.groupby("depth").similarity.mean()
        axes.plot(means, ".-", color=shades[layer], lw=1, label=layer)
    axes.set(xlabel="depth", ylabel="similarity")


def crossing(steps: pd.Series, values: pd.Series, share: float) -> float:
    """The step from which on a curve stays past this share of its way from first to last value.

    >>> crossing(pd.Series([0, 10, 20, 30]), pd.Series([0, 0.9, 0.0, 1.0]), 0.5)
    25.0
    """
    x, y = steps.to_numpy(float), values.to_numpy(float)
    if not y[-1] - y[0] >= LEAST_RISE:
        return np.nan
    level = y[0] + share * (y[-1] - y[0])
    last = np.flatnonzero(y < level)[-1]
    return float(np.interp(level, y[last : last + 2], x[last : last + 2]))


def _emergence_section(findings: pd.DataFrame) -> Section:
    """Whether a learner's symmetry comes before its performance (the paper's Figure 8)."""
    rows = findings[(findings.layer == LAYER) & (findings.measure == findings.measure.iloc[0])]
    rows = rows[rows.relation.isin(RELATIONS)].assign(excess=rows.similarity - rows.baseline)
    timings, sentences = [], []
    for source, runs in rows.groupby("source", sort=False):
        relation = (
            runs[runs.stage == "trained"].groupby("relation").excess.mean().fillna(0).idxmax()
        )
        own = pd.DataFrame(
            {
                "source": source,
                "seed": seed,
                "relation": relation,
                "symmetry halfway": crossing(run.step, run.excess, 0.5),
                "performance halfway": crossing(run.step, run.optimal_share, 0.5),
                "performance at 95%": crossing(run.step, run.optimal_share, 0.95),
            }
            for seed, run in runs[runs.relation == relation].groupby("replicate")
        )
        timings.append(own)
        peak, half = (
            int((own["symmetry halfway"] < own[mark]).sum())
            for mark in ("performance at 95%", "performance halfway")
        )
        sentences.append(
            f"In {source}, {relation} similarity has made half its rise before performance has in "
            f"{half} of {len(own)} seeds, and before performance nears its peak in {peak}."
        )
    text = (
        "Does the symmetry come before good play? Each line is one seed: the similarity in "
        f"{LAYER} less its baseline, beside the share of optimal actions. Any rising curve is "
        "halfway before another one peaks, so the fair test compares halfway with halfway. The "
        f"table has those steps, interpolated between checkpoints. {' '.join(sentences)}"
    )
    plots = plots_by(rows, ["source"], "{}", _emergence)
    chart = Chart("emergence", plots, (3.3, 2.1), share_y=True)
    return Section("Emergence", text, chart, pd.concat(timings), folded=True)


def _emergence(runs: pd.DataFrame, axes: Axes) -> None:
    from matplotlib.ticker import EngFormatter

    for (relation, _), run in runs.groupby(["relation", "replicate"]):
        axes.plot(run.step, run.excess, ".-", color=relation_colour(relation), lw=1, label=relation)
    for _, run in runs.drop_duplicates(["replicate", "step"]).groupby("replicate"):
        axes.plot(run.step, run.optimal_share, "--", color=GREY, lw=1, label="optimal actions")
    axes.set_xscale("symlog", linthresh=max(runs.step.max() / 100, 1))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlabel="environment steps", ylabel="similarity, or share", xlim=(0, None))
