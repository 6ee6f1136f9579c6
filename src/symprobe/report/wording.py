"""Findings in plain words."""

from typing import Any

import pandas as pd

from symprobe.analysis.estimate import SMALLEST_EFFECT
from symprobe.analysis.loudness import DOMINATED
from symprobe.analysis.verdicts import ALPHA, MEANINGS, NO_VERDICT
from symprobe.settings.training import SOLVED

FEW_UNITS = 8
MEASURE_NAMES = {
    "cosine": "similarity",
    "correlation": "correlation",
    "euclidean": "distance",
    "cka": "CKA",
    "information": "information (bits)",
    "equivariance": "equivariance R²",
}


def main_rows(table: pd.DataFrame, stage: str = "trained") -> pd.DataFrame:
    """The rows of `findings` or `summary` at one stage, for the first measure."""
    first = table[table.measure == table.measure.iloc[0]]
    return first[first.stage == stage]


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `label`: the source, with the condition and the task where they vary."""
    label = table.source.astype(str)
    for column in ("condition", "task"):
        if table[column].nunique() > 1:
            label = label + table[column].map(lambda text: f" ({text})" if text else "")
    return table.assign(label=label)


def interval(estimate: float, low: float, high: float, digits: int = 2) -> str:
    """
    >>> interval(0.5, -0.001, 1)
    '0.50 [0.00, 1.00]'
    """
    middle, first, last = (f"{number:z.{digits}f}" for number in (estimate, low, high))
    return "–" if pd.isna(estimate) else middle if pd.isna(low) else f"{middle} [{first}, {last}]"


def verdict_words(row: Any) -> str:
    return f"confounded by {row.confound}" if row.confound else str(row.verdict)


def describe(row: Any) -> str:
    """One row of findings: the verdict with its numbers, and then what qualifies it."""
    if row.verdict == NO_VERDICT:
        return "no verdict, since the labels are read from this layer"
    if row.verdict == "unreliable":
        return f"unreliable: {MEANINGS['unreliable']}, so nothing can be ruled out"
    return "; ".join([_verdict_clause(row), *_form_clauses(row), *_further_clauses(row)])


def _verdict_clause(row: Any) -> str:
    if row.verdict == "unidentifiable":
        if row.units == 0:
            return "unidentifiable: the activations are constant"
        if pd.isna(row.similarity) and row.measure == "cosine":
            return "unidentifiable: no two states are related"
        return "unidentifiable: these states cannot separate it from its controls"
    numbers = []
    if pd.notna(row.similarity):
        numbers.append(
            f"{MEASURE_NAMES[row.measure]} {row.similarity:z.2f} against a baseline of "
            f"{row.baseline:z.2f}"
        )
    if pd.notna(row.effect):
        effect = f"effect {interval(row.effect, row.low, row.high)}"
        if row.verdict == "inconclusive" and row.p < ALPHA:
            effect += f", but p = {row.p_adjusted:.2f} once corrected for all tests"
        numbers.append(effect)
    return f"{verdict_words(row)} ({'; '.join(numbers)})"


def _form_clauses(row: Any) -> list[str]:
    clauses = []
    if row.form == "coarser":
        clauses.append(
            f"a coarser code that follows {row.follows}" if row.follows else "a coarser code"
        )
    elif row.form == "invariant" and row.verdict == "encoded" and not row.p_adjusted < ALPHA:
        clauses.append("the layer is invariant, which decides this although the effect does not")
    elif row.form in ("invariant", "equivariant"):
        clauses.append(f"the layer is {row.form}")
    if row.cannot_tell:
        clauses.append(f"this task cannot tell {row.relation} from {row.cannot_tell}")
    return clauses


def _further_clauses(row: Any) -> list[str]:
    clauses = []
    alike = row.verdict in ("encoded", "confounded") or row.form not in ("none", "")
    if alike and row.learned == "yes":
        clauses.append("learned")
    if alike and row.learned == "no":
        clauses.append("not learned, as untrained copies have it too")
    if row.verdict == "inconclusive" and row.loud_share > DOMINATED:
        clauses.append(f"a few loud states or units hold {row.loud_share:.0%} of the variance")
    if row.replicates > 1 and (row.encoded_in > 0 or (row.verdict == "encoded" and row.form)):
        clauses.append(f"encoded in {row.encoded_in:.0f} of {row.replicates} replicates alone")
    return clauses


def answers(summary: pd.DataFrame, layer: str | None = None) -> list[str]:
    """A sentence per source and relation, about `layer` or else the most telling layer."""
    rows = labelled(main_rows(summary))
    rows = rows[rows.layer == layer] if layer else rows
    sentences = []
    for (label, relation), found in rows.groupby(["label", "relation"], sort=False):
        row = most_telling(found)
        where = "" if row.layer == label else f" in {row.layer}"
        if len(found) > 1:
            count = (found.verdict == "encoded").sum()
            where += f" (encoded in {count} of {len(found)} layers)"
        sentences.append(f"{label}, {relation}{where}: {describe(row)}.")
    return sentences


def competence_answers(summary: pd.DataFrame) -> list[str]:
    """How well each source does its task, where that is known."""
    sentences = []
    for _, row in labelled(main_rows(summary)).drop_duplicates("label").iterrows():
        if pd.notna(share := row.get("optimal_share")):
            caveat = "" if share >= SOLVED else ", so it has not solved the task"
            sentences.append(f"{row.label} acts optimally in {share:.1%} of states{caveat}.")
        elif pd.notna(score := row.get("score")):
            sentences.append(f"{row.label} scores {score:.1f} on average.")
    return sentences


def most_telling(layers: pd.DataFrame) -> Any:
    """The invariant row, or that with the surest effect, or else with the highest similarity."""
    if (layers.verdict != NO_VERDICT).any():
        layers = layers[layers.verdict != NO_VERDICT]
    if (layers.units >= FEW_UNITS).any():  # an output of two or three numbers says little
        layers = layers[layers.units >= FEW_UNITS]
    if (layers.form == "invariant").any():
        return layers[layers.form == "invariant"].iloc[-1]
    significant = layers[layers.p_adjusted < ALPHA]
    if len(significant):
        return significant.loc[significant.low.idxmax()]
    if (layers.form == "equivariant").any():
        return layers[layers.form == "equivariant"].iloc[-1]
    excess = layers.similarity - layers.baseline
    return layers.loc[excess.idxmax()] if excess.notna().any() else layers.iloc[-1]


def statistics_methods(summary: pd.DataFrame) -> str:
    """The methods paragraph for the analysis, naming the controls that were really used."""
    used = summary.drop_duplicates("relation")
    controls = "; ".join(
        f"{row.relation}: {row.controls.replace('|', ', ') or 'none'}" for row in used.itertuples()
    )
    pooling = ""
    if summary.replicates.max() > 1:
        pooling = (
            " Replicates were pooled with a random-effects model or, where the states were fixed "
            "conditions, tested against their own spread."
        )
    if (summary.form == "").all():
        return "These findings were stored by symprobe 0.1, whose manual has their method."
    return (
        "Each unit was centred across states. Similarity is the mean cosine between related "
        "states, and its baseline the mean over all pairs (Halvagal, Lee and Chung 2026). For the "
        "effect, activations were scaled to a mean squared norm of 1, and the inner product of "
        "each pair of states was regressed on the relation's indicator, one term per state, and "
        f"controls ({controls}). Intervals are 95%, and add variances over states, over the "
        f"residual's patterns and over units.{pooling} Effects were tested against "
        f"{SMALLEST_EFFECT} at the {ALPHA:.0%} level, with Holm's correction across layers and "
        "relations. A layer was invariant if related states coincided and were nearer to each "
        "other than to any unrelated state. Where there was a network, it was compared with "
        "untrained copies of itself. The analysis used symprobe."
    )
