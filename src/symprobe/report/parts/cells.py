"""The population's similarity matrix, and its single cells."""

import math
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from symprobe.analysis.verdicts import ALPHA
from symprobe.report.page import Part, Section
from symprobe.report.rate_maps import RateMaps
from symprobe.report.style import GREY, colour, legend_above, panels
from symprobe.report.wording import describe, labelled, main_rows, most_telling
from symprobe.runs.outcome import Outcome

MAX_EXAMPLES, MAX_RELATIONS, MAX_MATRICES, MAX_NAMED_STATES = 6, 3, 6, 45
METHODS = (
    " A unit's symmetry score was the share of its variance across states that related states had "
    "in common. It was compared with up to {shuffles:,} shuffles of the states, and also had to "
    "exceed 95% of the sham pairings that were matched for each control. The p-values were "
    "corrected over each session's units by the method of Benjamini and Hochberg."
)


def part(outcome: Outcome) -> Part:
    tables, answer, sections, methods = outcome.tables, _region_answers(outcome), [], ""
    if "similarities" in tables:
        text = (
            "The cosine between each two states, as a mean over sessions. States are sorted by "
            "class, and each class is framed. Of very many states, a sample is shown. The numbers "
            "are in similarities.csv."
        )
        sections.append(
            Section("Similarity of states", text, "similarity-matrix", partial(_matrices, outcome))
        )
    if "cells" in tables:
        cells = _named(outcome, tables["cells"])
        answer += _cell_answers(cells)
        relations = cells.groupby("relation", sort=False).symmetric.sum().nlargest(MAX_RELATIONS)
        relations = relations[relations > 0] if relations.any() else relations[:1]
        for number, relation in enumerate(relations.index, 1):
            sections.append(_examples_section(outcome, cells[cells.relation == relation], number))
        methods = METHODS.format(shuffles=outcome.facts["settings"]["shuffles"])
    return Part(answer, before=sections, methods=methods)


def _named(outcome: Outcome, table: pd.DataFrame) -> pd.DataFrame:
    """Adds `name`: the source of the findings that each row went into."""
    is_pooled = outcome.facts["settings"]["replicates"]
    return table.assign(
        name=outcome.tables["summary"].source.iloc[0] if is_pooled else table.part_of
    )


def _region_answers(outcome: Outcome) -> list[str]:
    """The findings' sentences name one layer, but each region is a question of its own."""
    if "similarities" not in outcome.tables:
        return []
    rows = labelled(main_rows(outcome.tables["summary"]))
    rows = rows[rows.source.isin(_named(outcome, outcome.tables["similarities"]).name)]
    return [
        f"{label}, {relation} in {row.layer}: {describe(row)}."
        for (label, relation), own in rows.groupby(["label", "relation"], sort=False)
        for row in own.drop(most_telling(own).name).itertuples()
    ]


def _cell_answers(cells: pd.DataFrame) -> list[str]:
    sentences = []
    for (name, relation), own in cells.groupby(["name", "relation"], sort=False):
        counts = own.groupby("layer", sort=False).symmetric.agg(["sum", "size"])
        shares = [f"{found} of {count} in {layer}" for layer, found, count in counts.itertuples()]
        sentences.append(f"{name}, single units with {relation} symmetry: {', '.join(shares)}.")
    return sentences


def _matrices(outcome: Outcome) -> Figure:
    similarities = _named(outcome, outcome.tables["similarities"])
    groups = list(similarities.groupby(["name", "layer"], sort=False))[:MAX_MATRICES]
    classes = outcome.tables["state_classes"].drop_duplicates(["relation", "state"])
    relations = classes.relation.unique()[:MAX_RELATIONS]
    shape = (len(groups), len(relations))
    if len(relations) == 1:
        shape = math.ceil(len(groups) / MAX_RELATIONS), min(len(groups), MAX_RELATIONS)
    figure, axes = panels(*shape, 3.7, 3.5)
    drawn = list(product(groups, relations))
    limit = float(np.clip(similarities.similarity.abs().quantile(0.99), 0.1, 1))
    for panel, (((name, layer), pairs), relation) in zip(axes.flat, drawn, strict=False):
        half = pairs.pivot_table("similarity", "state", "other_state")
        own = classes[classes.relation == relation].set_index("state")["class"]
        image = _matrix(panel, half.combine_first(half.T), own, limit)
        panel.set_title(f"{name}, {layer}: by {relation}")
    for panel in axes.flat[len(drawn) :]:
        panel.set_axis_off()
    figure.colorbar(image, ax=axes, label="cosine", shrink=0.7 / shape[0])
    return figure


def _matrix(axes: Any, matrix: pd.DataFrame, classes: pd.Series, limit: float) -> Any:
    classes = classes[classes.index.isin(matrix.index)]
    # Classes keep the order of the states table, and states without a partner come last.
    is_alone = (classes == "") | ~classes.duplicated(keep=False)
    rank = np.where(is_alone, len(classes), pd.factorize(classes)[0])
    states = classes.index[np.argsort(rank, kind="stable")]
    image = axes.imshow(matrix.loc[states, states], cmap="RdBu_r", vmin=-limit, vmax=limit)
    corner = -0.5
    for size in np.unique(rank[~is_alone], return_counts=True)[1]:
        axes.add_patch(Rectangle((corner, corner), size, size, fill=False, lw=0.6))
        corner += size
    names = states if len(states) <= MAX_NAMED_STATES else []
    size = min(8, 190 / len(states))
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return image


def _examples_section(outcome: Outcome, cells: pd.DataFrame, number: int) -> Section:
    best = cells.sort_values(["symmetric", "score"], ascending=False).head(MAX_EXAMPLES)
    return Section(
        f"Single cells: {cells.relation.iloc[0]}",
        f"The {len(best)} best of {len(cells):,} units, and the scores of all. The score is the "
        "share of a unit's variance that related states have in common. A unit is symmetric if its "
        f"corrected p is below {ALPHA}. All are in cells.csv.",
        f"cells-{number}",
        partial(_examples, outcome, cells, best),
    )


def _examples(outcome: Outcome, cells: pd.DataFrame, best: pd.DataFrame) -> Figure:
    is_plan = RateMaps(outcome, best.source.iloc[0]).is_plan
    figure, (axes,) = panels(1, len(best) + 1, 1.6, 2.4 if is_plan else 1.7)
    for panel, cell in zip(axes, best.itertuples(), strict=False):
        maps = RateMaps(outcome, cell.source)
        if drawn := maps.draw(panel, maps.of(cell.layer, cell.unit).to_numpy(), labelled=True):
            figure.colorbar(drawn, label=maps.scale, location="bottom", shrink=0.8, aspect=12)
        elif panel is axes[0]:
            panel.set_ylabel(maps.scale)
        where = [getattr(cell, c) for c in ("source", "layer") if cells[c].nunique() > 1]
        lines = [*where[:-1], " ".join([*where[-1:], f"unit {cell.unit}"])]
        lines.append(f"score {cell.score:.2f}, p = {cell.p_adjusted:.2g}")
        panel.set_title("\n".join(lines), fontsize=7.5)
    axes[-1].hist(
        [cells.score[cells.symmetric].clip(-1, 1), cells.score[~cells.symmetric].clip(-1, 1)],
        np.linspace(-1, 1, 21),
        stacked=True,
        color=[colour(2), GREY],
        label=["symmetric", "other units"],
    )
    axes[-1].set(xlabel="score", ylabel="units")
    legend_above(figure)
    return figure
