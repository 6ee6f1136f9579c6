"""What every report of findings shares: how it opens, and the numbers and methods that close it."""

from collections.abc import Sequence

import pandas as pd

from symprobe.analysis.verdict import BOUNDS
from symprobe.report import layers
from symprobe.report.components import components_section
from symprobe.report.page import Page, Results, Section
from symprobe.report.tables import formatted, labelled, main_rows
from symprobe.report.wording import interval

# What stands beside every verdict, where the source has it.
COMPETENCE = {
    "optimal_share": ("optimal actions", "{:.1%}"),
    "chance": ("by chance", "{:.1%}"),
    "navigation": ("reaches the goal", "{:.1%}"),
    "score": ("score", "{:.1f}"),
}


def findings_page(
    results: Results, rows: pd.DataFrame, own: Page, relations: Sequence[str] = ()
) -> Page:
    """The usual figures and tables around a page's `own`.

    Args:
        rows: Those of `lead_rows` that the page is about.
        relations: The ones to draw by layer. By default, all.
    """
    panels = layers.views(results.summary)
    chosen = layers.views(results.summary, relations) if relations else panels
    opening = [
        layers.shares_section(results, panels),
        layers.overview_section(results.summary, panels),
        components_section(results, rows),
    ]
    closing = [layers.similarity_section(results, chosen), layers.effects_section(results, chosen)]
    return Page(sections=opening) + own + Page(sections=closing) + numbers_page(results)


def numbers_page(results: Results, layer: str | None = None) -> Page:
    """All numbers in folded tables, and their methods. The contrasts may be those of one layer."""
    summary = results.summary
    sections = [_verdicts(summary), _further_measures(summary), _contrasts(results, layer)]
    return Page(sections=sections, methods=_methods(summary))


def _verdicts(summary: pd.DataFrame) -> Section:
    rows = labelled(main_rows(summary))
    rows = rows.assign(source=rows.label, effect=[*map(interval, rows.effect, rows.low, rows.high)])
    rows = rows.round(dict.fromkeys(("similarity", "baseline", "coincidence", "separation"), 2))
    columns = ["source", "layer", "relation", "similarity", "baseline", "effect", "p_adjusted"]
    columns += ["verdict", "confound", "form", "coincidence", "separation"]
    table = rows[columns + ["learned"] * any(rows.learned)].copy()
    if (rows.replicates > 1).any() and rows.encoded_in.notna().all():
        table["encoded in"] = rows.encoded_in.astype(str) + " of " + rows.replicates.astype(str)
    table = table.join(formatted(rows, COMPETENCE))
    if rows.ceiling.notna().any():
        table["noise ceiling"] = rows.ceiling.round(2)
    text = "Every layer and relation, with all its numbers. summary.csv has the same, unrounded."
    return Section("Verdicts", text, table=table, folded=True)


def _further_measures(summary: pd.DataFrame) -> Section | None:
    if summary.measure.nunique() == 1:
        return None
    rows = labelled(summary)
    rows = rows[(rows.stage == "trained") & (rows.measure != rows.measure.iloc[0])]
    rows = rows.assign(
        source=rows.label, score=rows.similarity, untrained=rows.untrained_similarity
    )
    table = rows[["source", "layer", "relation", "measure", "score", "baseline", "untrained"]]
    text = (
        "These describe the code, and have no controls. The baseline is the mean over all pairs, "
        "for CKA, information and equivariance the score of shuffled states, and for CCGP and "
        "parallelism the mean of their null."
    )
    table = table.dropna(subset="score").round(3)
    return Section("Further measures", text, table=table, folded=True)


def _contrasts(results: Results, layer: str | None) -> Section | None:
    if (rows := results.contrasts).empty:
        return None
    rows = rows[(rows.between != "layer and input") & ((rows.layer == layer) | (layer is None))]
    rows = rows.sort_values("between", key=lambda x: x == "trained and untrained", kind="stable")
    first = (rows.source + " " + rows.condition).str.strip()
    second = (rows.other_source + " " + rows.other_condition).str.strip()
    names = first + " − " + second.where(first != second, "untrained")
    table = pd.DataFrame(
        {
            "contrast": names.where(rows.between != "regions", first),
            "layer": rows.layer,
            "relation": rows.relation,
            "in similarity": rows.similarity_difference.round(2),
            "in effect": list(map(interval, rows.difference, rows.low, rows.high)),
            "p_adjusted": rows.p_adjusted,
        }
    )
    text = (
        "The differences between sources, and between trained and untrained networks. They are "
        "tested directly, since two verdicts can differ when the effects do not."
    )
    return Section("Contrasts", text, table=table, folded=True)


def _methods(summary: pd.DataFrame) -> str:
    """It names the controls that were really used."""
    if "earlier_measure" in summary:
        return "These findings were stored by an earlier symprobe, whose manual has their method."
    used = main_rows(summary).sort_values("controls", key=lambda names: names == "", kind="stable")
    controls = "; ".join(
        f"{row.relation}: {row.controls.replace('|', ', ') or 'none'}"
        for row in used.drop_duplicates("relation").itertuples()
    )
    is_pooled = bool(summary.replicates.max() > 1)
    return (
        "Each unit was centred across states. Similarity is the mean cosine between related "
        "states, and its baseline the mean over all pairs (Halvagal, Lee and Chung 2026). "
        "Inner products between states were fitted as a non-negative sum of kernels (Diedrichsen, "
        f"Yokoi and Arbuckle 2018), for each relation and its controls ({controls}), by least "
        "squares whitened with the fitted model. The effect is the relation's share of the "
        "reliable variance, with a 95% profile interval. Its test allowed for few signals and for "
        "evidence from few classes or, among fixed conditions, permuted the labels. A relation "
        f"was encoded if it passed at the {BOUNDS.level:.0%} level, with Holm's correction across "
        f"layers and relations, and its interval lay above {BOUNDS.least_share}. "
        + "Replicates were pooled with a random-effects model. "
        * is_pooled
        + "Where there was a network, it was compared with untrained copies of itself. The "
        "analysis used symprobe."
    )
