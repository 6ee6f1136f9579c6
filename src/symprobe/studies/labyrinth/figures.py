"""The figures that only the labyrinth study has."""

import textwrap
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from symprobe.report.axes import colour_bar
from symprobe.report.claims import related_states
from symprobe.report.page import Chart, Plot, Section
from symprobe.report.style import GREY, PALETTE, colour, ink, relation_colour
from symprobe.report.training import task_map
from symprobe.report.wording import main_rows, verdict_words
from symprobe.runs.outcome import Outcome
from symprobe.support.arrays import Array, Ints

LAYER, RELATIONS = "fc2", ("mdp", "policy")
CAPTION_WIDTH = 11


def headline_section(rows: pd.DataFrame, findings: pd.DataFrame) -> Section:
    text = (
        f"The last hidden layer, {LAYER}. First, how alike related states are, with a dot for each "
        "seed and a grey line for all pairs. Then the share of its variance that needs the "
        "relation, beside value, place and the other relations, with 95% intervals and the verdict."
    )
    plots = [
        Plot("How alike the states are", partial(_similarities, rows, main_rows(findings))),
        Plot("How much of the layer it is", partial(_effects, rows)),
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


def matrices_section(outcome: Outcome) -> Section:
    plots = []
    for source, seed in (
        outcome.tables["training"].groupby("source", sort=False).replicate.first().items()
    ):
        task, cosine = task_map(outcome.arrays, source), outcome.arrays[f"{source}/{seed}/cosine"]
        classes, values, optimal = (
            task.arrays[name][~task.terminal] for name in ("classes", "values", "optimal")
        )
        orders = {
            "by value and class": np.lexsort((classes, -values.round(9))),
            "by optimal action": np.lexsort((classes, -values, optimal.argmax(axis=1))),
        }
        plots += [
            Plot(f"{source}, sorted {name}", partial(_matrix, cosine, order))
            for name, order in orders.items()
        ]
    text = (
        f"The cosine between each two states in {LAYER} of each learner's first seed, with the "
        "states in two orders. Red blocks along the diagonal show which order the layer follows."
    )
    return Section("Similarity matrices", text, Chart("matrices", plots, (2.4, 2.4), columns=2))


def _matrix(cosine: Array, order: Ints, axes: Axes) -> None:
    image = axes.imshow(cosine[np.ix_(order, order)].astype(float), "RdBu_r", vmin=-1, vmax=1)
    axes.set(xticks=[], yticks=[], xlabel="states", ylabel="states")
    colour_bar(axes, image, "cosine")


def depth_section(table: pd.DataFrame) -> Section:
    text = (
        "The similarity of related states that lie at the same depth of the tree, averaged over "
        "seeds, with a line for each layer. “All pairs” takes any two states of that depth: a "
        "relation adds nothing where it is no higher."
    )
    plots = [
        Plot(f"{source}: {kind} pairs", partial(_by_depth, rows, list(table.layer.unique())))
        for (source, kind), rows in table.groupby(["source", "pairs"])
    ]
    chart = Chart("depth", plots, (2.4, 1.6), columns=3, share_y=True)
    return Section("Similarity by depth", text, chart, terms=["similarity"])


def _by_depth(rows: pd.DataFrame, layers: list[str], axes: Axes) -> None:
    for layer, own in rows.groupby("layer", sort=False):
        number = layers.index(layer)
        dashes = "-" if number < len(PALETTE) else "--"
        means = own.groupby("depth").similarity.mean()
        axes.plot(means, ".", ls=dashes, color=colour(number), lw=1, label=layer)
    axes.set(xlabel="depth", ylabel="similarity")
