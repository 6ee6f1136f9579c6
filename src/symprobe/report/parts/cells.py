"""The population's similarity matrix, and its single cells."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from symprobe.analysis.verdict import ALPHA
from symprobe.report.axes import colour_bar, count_ticks, name_ticks
from symprobe.report.page import Chart, Part, Plot, Section
from symprobe.report.rate_maps import RateMaps
from symprobe.report.style import GREY, colour, ink
from symprobe.report.wording import first_few
from symprobe.runs.outcome import Outcome

MAX_EXAMPLES, MAX_RELATIONS, MAX_NAMED_STATES = 5, 3, 30
METHODS = (
    " A unit's symmetry score was the share of its variance across states that related states had "
    "in common. It was compared with up to {shuffles:,} shuffles of the states, and also had to "
    "exceed 95% of the sham pairings that were matched for each control. The p-values were "
    "corrected over each session's units by the method of Benjamini and Hochberg."
)


def part(outcome: Outcome) -> Part:
    tables, details, sections, methods = outcome.tables, [], [], ""
    if "similarities" in tables:
        text = (
            "The cosine between the activity in each two states, as a mean over sessions. States "
            "are sorted by class and each class is framed, so red inside the frames means that "
            "related states are alike. The diagonal is left blank. Of very many states, a sample "
            "is shown. The numbers are in similarities.csv."
        )
        sections.append(Section("Similarity of states", text, _matrices(outcome), terms=["class"]))
    if "cells" in tables:
        cells = _named(outcome, tables["cells"])
        details = first_few(_cell_answers(cells), "cells.csv")
        relations = cells.groupby("relation", sort=False).symmetric.sum().nlargest(MAX_RELATIONS)
        relations = relations[relations > 0] if relations.any() else relations[:1]
        for number, relation in enumerate(relations.index, 1):
            sections.append(_examples_section(outcome, cells[cells.relation == relation], number))
        methods = METHODS.format(shuffles=outcome.facts["settings"]["shuffles"])
    return Part(details, before=sections, methods=methods)


def _named(outcome: Outcome, table: pd.DataFrame) -> pd.DataFrame:
    """Adds `name`: the source of the findings that each row went into."""
    is_pooled = outcome.facts["settings"]["replicates"]
    return table.assign(
        name=outcome.tables["summary"].source.iloc[0] if is_pooled else table.part_of
    )


def _cell_answers(cells: pd.DataFrame) -> list[str]:
    sentences = []
    for (name, relation), own in cells.groupby(["name", "relation"], sort=False):
        shares = [
            f"{units.symmetric.sum()} of {len(units)} in {layer}{_expected(units)}"
            for layer, units in own.groupby("layer", sort=False)
        ]
        sentences.append(f"{name}, single units with {relation} symmetry: {', '.join(shares)}.")
    return sentences


def _expected(units: pd.DataFrame) -> str:
    if units.expected.isna().all() or not units.symmetric.any():
        return ""
    return f" (plain place cells would give about {units.expected.sum():.0f})"


def _matrices(outcome: Outcome) -> Chart:
    similarities = _named(outcome, outcome.tables["similarities"])
    classes = outcome.tables["state_classes"].drop_duplicates(["relation", "state"])
    relations = list(classes.groupby("relation", sort=False))[:MAX_RELATIONS]
    limit = float(np.clip(similarities.similarity.abs().quantile(0.99), 0.1, 1))
    plots = [
        Plot(f"{name}, {layer}: by {relation}", partial(_matrix, pairs, own, limit))
        for (name, layer), pairs in similarities.groupby(["name", "layer"], sort=False)
        for relation, own in relations
    ]
    return Chart("similarity-matrix", plots, (2.6, 2.6), columns=2)


def _matrix(pairs: pd.DataFrame, labels: pd.DataFrame, limit: float, axes: Axes) -> None:
    half = pairs.pivot_table("similarity", "state", "other_state")
    matrix, classes = half.combine_first(half.T), labels.set_index("state")["class"]
    classes = classes[classes.index.isin(matrix.index)]
    # Classes keep the order of the states table, and states without a partner come last.
    is_alone = (classes == "") | ~classes.duplicated(keep=False)
    rank = np.where(is_alone, len(classes), pd.factorize(classes)[0])
    states = classes.index[np.argsort(rank, kind="stable")]
    image = axes.imshow(matrix.loc[states, states], cmap="RdBu_r", vmin=-limit, vmax=limit)
    corner = -0.5
    for size in np.unique(rank[~is_alone], return_counts=True)[1]:
        axes.add_patch(Rectangle((corner, corner), size, size, fill=False, lw=0.6, ec=ink()))
        corner += size
    names = states if len(states) <= MAX_NAMED_STATES else []
    axes.tick_params(length=0)
    axes.grid(False)
    axes.set_frame_on(False)
    for axis in axes.xaxis, axes.yaxis:
        name_ticks(axis, names, fontsize="x-small")
    axes.set(xlabel="states", ylabel="states")
    colour_bar(axes, image, "cosine")


def _examples_section(outcome: Outcome, cells: pd.DataFrame, number: int) -> Section:
    best = cells.sort_values(["symmetric", "score"], ascending=False).head(MAX_EXAMPLES)
    varying = [column for column in ("source", "layer") if cells[column].nunique() > 1]
    plots = []
    for cell in best.itertuples():
        where = dict.fromkeys(getattr(cell, column) for column in varying)
        name = " ".join([*where, f"unit {cell.unit}"])
        plots.append(Plot(name, partial(_example, outcome, cell, name)))
    plots.append(Plot("all units", partial(_scores, cells)))
    return Section(
        f"Single cells: {cells.relation.iloc[0]}",
        f"The activity of the {len(best)} best of {len(cells):,} units in each state, and the "
        "scores of all. The score estimates the share of a unit's variance that related states "
        f"have in common. A unit is symmetric if its corrected p is below {ALPHA}. All are in "
        "cells.csv.",
        Chart(f"cells-{number}", plots, (2.0, 1.5), columns=3),
    )


def _example(outcome: Outcome, cell: Any, name: str, axes: Axes) -> None:
    maps = RateMaps(outcome, cell.source)
    maps.draw(axes, maps.of(cell.layer, cell.unit).to_numpy(), maps.scale, labelled=True)
    axes.set_title(f"{name}\nscore {cell.score:.2f}, p = {cell.p_adjusted:.2g}")


def _scores(cells: pd.DataFrame, axes: Axes) -> None:
    edges, below = np.linspace(-1, 1, 21), np.zeros(20)
    for is_symmetric, shade, label in (True, colour(2), "symmetric"), (False, GREY, "other units"):
        counts, _ = np.histogram(cells.score[cells.symmetric == is_symmetric].clip(-1, 1), edges)
        axes.stairs(below + counts, edges, baseline=below, fill=True, color=shade, label=label)
        below = below + counts
    axes.set(xlabel="score", ylabel="units")
    count_ticks(axes.yaxis)
