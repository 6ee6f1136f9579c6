"""The report of the labyrinth study."""

import math
import textwrap
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.findings import grid_section, standard_sections
from symprobe.report.maps import task_sections
from symprobe.report.overlap import overlap_section
from symprobe.report.page import Page, Section
from symprobe.report.style import GREY, legend_above, panels, relation_colour
from symprobe.report.training import (
    competence,
    competence_section,
    policy_sections,
    task_map,
    training_methods,
)
from symprobe.report.wording import answers, main_rows, statistics_methods, verdict_words
from symprobe.runs.outcome import Outcome
from symprobe.studies.labyrinth.emergence import emergence_section

LAYER, RELATIONS = "fc2", ("mdp", "policy")
CAPTION_WIDTH = 11


def page(outcome: Outcome) -> Page:
    main = _without_variants(outcome)
    summary, findings, training = (
        main.tables[name] for name in ("summary", "findings", "training")
    )
    asked = [relation for relation in RELATIONS if relation in set(summary.relation)]
    similarity, effects, *tables = standard_sections(main, asked)
    sections = [_headline_section(main), *task_sections(outcome.arrays, outcome.facts["actions"])]
    sections += [similarity, effects, competence_section(outcome), *policy_sections(main, training)]
    if any(name.endswith("/cosine") for name in outcome.arrays):
        text = f"Cosines between all states in {LAYER} of each learner's first seed."
        sections.append(Section("Similarity matrices", text, "matrices", partial(_matrices, main)))
    if "depth" in outcome.tables:
        text = "The paper's measure among the states at one level of the tree, averaged over seeds."
        draw = partial(_by_depth, outcome.tables["depth"])
        sections.append(Section("Similarity by depth", text, "depth", draw))
    sections += [emergence_section(findings, LAYER)] if asked else []
    sections.append(overlap_section(outcome.tables["overlap"]))
    if len(summary) < len(outcome.tables["summary"]):
        rows = main_rows(outcome.tables["summary"]).assign(task="")
        sections.append(grid_section(rows[rows.layer == LAYER], f"Robustness, in {LAYER}"))
    return Page(
        f"Which symmetries do DQN and PPO learn in {summary.task.iloc[0]}?",
        [
            *answers(summary[summary.relation.isin(asked)] if asked else summary, LAYER),
            *competence(outcome.tables["training"]),
        ],
        [*sections, *tables],
        training_methods(outcome.facts["settings"], summary.source.unique())
        + statistics_methods(summary),
    )


def _without_variants(outcome: Outcome) -> Outcome:
    tables = dict(outcome.tables)
    for name in ("findings", "summary", "contrasts", "training"):
        conditions = tables[name].filter(like="condition")
        tables[name] = tables[name][(conditions == "").all(axis=1)]
    return replace(outcome, tables=tables)


def _headline_section(outcome: Outcome) -> Section:
    text = (
        f"The last hidden layer, {LAYER}. Left: how alike related states are, with a dot per seed "
        "and a dash for all pairs. Right: what remains once value, place and the other relations "
        "are controlled for, with 95% intervals."
    )
    return Section("Both answers", text, "headline", partial(_headline, outcome))


def _headline(outcome: Outcome) -> Figure:
    pooled, single = (main_rows(outcome.tables[name]) for name in ("summary", "findings"))
    pooled = pooled[(pooled.layer == LAYER) & pooled.relation.isin(RELATIONS)]
    figure, ((left, right),) = panels(1, 2, 4.2, 2.6, sharey=True)
    for x, row in enumerate(pooled.itertuples()):
        shade = relation_colour(row.relation)
        seeds = single[(single.source == row.source) & (single.relation == row.relation)]
        seeds = seeds[seeds.layer == LAYER]
        left.bar(x, row.similarity, 0.6, color=shade)
        left.plot(x + np.linspace(-0.1, 0.1, len(seeds)), seeds.similarity, "k.", ms=4)
        left.hlines(row.baseline, x - 0.4, x + 0.4, color=GREY)
        right.bar(x, row.effect, 0.6, color=shade)
        right.vlines(x, row.low, row.high, color="k")
        top = np.nanmax([row.high, 0]) + 0.03
        right.text(x, top, _caption(row), ha="center", va="bottom", fontsize=8)
    names = pooled.source.str.upper() + "\n" + pooled.relation
    for panel, title in (left, "The paper's similarity"), (right, "The effect after controls"):
        panel.axhline(0, color="k", lw=0.6)
        panel.set_xticks(range(len(pooled)), names)
        panel.set_title(title)
        panel.margins(y=0.2)
    return figure


def _caption(row: Any) -> str:
    """The verdict, and whether an encoded relation was learned, in lines as narrow as a bar."""
    words = verdict_words(row)
    if row.verdict == "encoded" and row.learned:
        words += ", and learned" if row.learned == "yes" else ", but not learned"
    return textwrap.fill(words, CAPTION_WIDTH, break_long_words=False)


def _matrices(outcome: Outcome) -> Figure:
    seeds = outcome.tables["training"].groupby("source", sort=False).replicate.first()
    figure, axes = panels(len(seeds), 2, 3.4, 3.1)
    for (source, seed), row in zip(seeds.items(), axes, strict=True):
        task = task_map(outcome.arrays, source)
        classes, values, optimal = (
            task.arrays[name][~task.terminal] for name in ("classes", "values", "optimal")
        )
        orders = {
            "by class": np.lexsort((classes, -values.round(9))),
            "by optimal action": np.lexsort((classes, -values, optimal.argmax(axis=1))),
        }
        for panel, (name, order) in zip(row, orders.items(), strict=True):
            cosine = outcome.arrays[f"{source}/{seed}/cosine"][np.ix_(order, order)].astype(float)
            image = panel.imshow(cosine, cmap="RdBu_r", vmin=-1, vmax=1)
            panel.set(title=f"{source}, sorted {name}", xticks=[], yticks=[])
    figure.colorbar(image, ax=axes, shrink=0.5, label="cosine")
    return figure


def _by_depth(table: pd.DataFrame) -> Figure:
    sources, depths = table.source.unique(), sorted(table.depth.unique())
    shown = depths[:: math.ceil(len(depths) / 8)]
    figure, axes = panels(len(sources), len(shown), 1.35, 1.9, sharey=True)
    for (row, column), panel in np.ndenumerate(axes):
        own = table[(table.source == sources[row]) & (table.depth == shown[column])]
        means = own.groupby(["pairs", "layer"], sort=False).similarity.mean()
        for kind in own.pairs.unique():
            shade = GREY if kind == "all" else relation_colour(kind)
            panel.plot(means[kind], ".-", color=shade, lw=1, label=f"{kind} pairs")
        panel.tick_params("x", rotation=90)
        panel.set(
            title=None if row else f"depth {shown[column]}", ylabel=None if column else sources[row]
        )
    legend_above(figure)
    return figure
