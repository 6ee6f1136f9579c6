"""A population's similarity matrix, its single cells, and how abstractly it codes."""

import numpy as np
import pandas as pd

from symprobe.analysis.verdict import BOUNDS
from symprobe.report.marks import boxes, cosines, count_ticks
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section
from symprobe.report.parts.recordings import RateMaps
from symprobe.report.style import GREY, colour, ink
from symprobe.report.tables import labelled, layer_name
from symprobe.report.terms import MEASURE_NAMES, relation_noun
from symprobe.report.wording import first_few

MAX_EXAMPLES, MAX_RELATIONS, MAX_NAMED_STATES = 5, 3, 30
METHODS = (
    "A unit's symmetry score was the share of its variance across states that related states had "
    "in common. It was compared with up to {shuffles:,} shuffles of the states, and also had to "
    "exceed 95% of the sham pairings that were matched for each control. The p-values were "
    "corrected over each session's units by the method of Benjamini and Hochberg."
)


def cells(results: Results) -> Page:
    tables, details, sections, methods = results.tables, [], [], ""
    if "similarities" in tables:
        text = (
            "The cosine between the activity in each two states, as a mean over sessions. States "
            "are sorted by class and each class is framed, so red inside the frames means that "
            "related states are alike. The diagonal is left blank. Of very many states, a sample "
            "is shown. The numbers are in similarities.csv."
        )
        sections.append(Section("Similarity of states", text, _matrices(results), terms=["class"]))
    if "cells" in tables:
        units = _named(results, tables["cells"])
        details = first_few(_cell_answers(units), "cells.csv")
        details += ["The test of a single unit is strict, and misses many."] * bool(details)
        relations = units.groupby("relation", sort=False).symmetric.sum().nlargest(MAX_RELATIONS)
        relations = relations[relations > 0] if relations.any() else relations[:1]
        for number, relation in enumerate(relations.index, 1):
            sections.append(_examples_section(results, units[units.relation == relation], number))
        methods = METHODS.format(shuffles=results.facts["settings"]["shuffles"])
    return Page(sections=sections, methods=methods, details=details)


def _named(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """Adds `name`: the source of the findings that each row went into."""
    is_pooled = results.facts["settings"]["replicates"]
    return table.assign(name=results.summary.source.iloc[0] if is_pooled else table.part_of)


def _cell_answers(cells: pd.DataFrame) -> list[str]:
    sentences = []
    for (name, relation, layer), own in cells.groupby(["name", "relation", "layer"], sort=False):
        count, noun = own.symmetric.sum(), relation_noun(relation)
        units = f"{len(own)} single units in {layer_name(name, layer)}"
        sentence = f"At least {count} of {units} encode {noun}"
        if not count:
            sentence = f"None of {units} was shown to encode {noun}"
        if count and own.expected.notna().any():
            sentence += f" (plain place cells would give about {own.expected.sum():.0f})"
        sentences.append(f"{sentence}.")
    return sentences


def _matrices(results: Results) -> Chart:
    similarities = _named(results, results.similarities)
    classes = results.state_classes.drop_duplicates(["relation", "state"])
    relations = list(classes.groupby("relation", sort=False))[:MAX_RELATIONS]
    limit = float(np.clip(similarities.similarity.abs().quantile(0.99), 0.1, 1))
    plots = [
        Plot(f"{name}, {layer}: by {relation}", _matrix, pairs, own, limit)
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
    names = list(states) if len(states) <= MAX_NAMED_STATES else []
    cosines(axes, matrix.loc[states, states], limit, names)
    sizes = np.unique(rank[~is_alone], return_counts=True)[1][:, None]
    middles = np.cumsum(sizes, axis=0) - sizes / 2 - 0.5
    boxes(axes, middles.repeat(2, axis=1), sizes, fc="none", ec=ink(), lw=0.6)


def _examples_section(results: Results, cells: pd.DataFrame, number: int) -> Section:
    best = cells.sort_values(["symmetric", "score"], ascending=False).head(MAX_EXAMPLES)
    varying = [column for column in ("source", "layer") if cells[column].nunique() > 1]
    plots, sessions = [], {name: RateMaps(results, name) for name in best.source.unique()}
    for cell in best.itertuples():
        where = dict.fromkeys(getattr(cell, column) for column in varying)
        name = " ".join([*where, f"unit {cell.unit}"])
        title = f"{name}\nscore {cell.score:.2f}, p = {cell.p_adjusted:.2g}"
        maps = sessions[cell.source]
        plots.append(Plot(name, maps.draw, maps.of(cell.layer, cell.unit), maps.scale, title))
    plots.append(Plot("all units", _scores, cells))
    return Section(
        f"Single cells: {cells.relation.iloc[0]}",
        f"The activity of the {len(best)} best of {len(cells):,} units in each state, and the "
        "scores of all. The score estimates the share of a unit's variance that related states "
        f"have in common. A unit is symmetric if its corrected p is below {BOUNDS.level}. "
        "All are in cells.csv.",
        Chart(f"cells-{number}", plots, (2.0, 1.5), columns=3),
    )


def _scores(cells: pd.DataFrame, axes: Axes) -> None:
    edges, below = np.linspace(-1, 1, 21), np.zeros(20)
    for is_symmetric, shade, label in (True, colour(2), "symmetric"), (False, GREY, "other units"):
        counts, _ = np.histogram(cells.score[cells.symmetric == is_symmetric].clip(-1, 1), edges)
        axes.stairs(below + counts, edges, baseline=below, fill=True, color=shade, label=label)
        below = below + counts
    axes.set(xlabel="score", ylabel="units")
    count_ticks(axes.yaxis)


def abstraction(results: Results) -> Page:
    """CCGP and the parallelism score, each against its null."""
    rows = labelled(results.summary)
    if "null_high" not in rows:
        return Page(details=["CCGP and parallelism need classes that recur in several contexts."])
    rows, lines = rows[rows.stage == "trained"].dropna(subset="null_high"), []
    for (label, layer, relation), own in rows.groupby(["label", "layer", "relation"], sort=False):
        scores = [
            f"{MEASURE_NAMES[str(row.measure)]} {row.similarity:z.2f} "
            f"(null {row.baseline:z.2f}, in 95% up to {row.null_high:z.2f})"
            for row in own.itertuples()
        ]
        lines.append(f"For {relation} in {layer_name(label, layer)}: {'; '.join(scores)}.")
    return Page(
        details=first_few(lines, "summary.csv"),
        methods="Cross-condition generalisation (CCGP) and the parallelism score follow Bernardi "
        "et al. (2020), with a shrinkage linear discriminant. Their nulls were random geometries "
        "and shuffled trials.",
    )
