"""The words and numbers that pages share."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from symprobe.analysis.verdict import BOUNDS
from symprobe.settings.training import SOLVED

MAX_SENTENCES = 4
MEASURE_NAMES = {
    "cosine": "similarity",
    "correlation": "correlation",
    "euclidean": "distance",
    "cka": "CKA",
    "information": "information (bits)",
    "equivariance": "equivariance R²",
    "ccgp": "CCGP",
    "parallelism": "parallelism",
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


def interval(
    estimate: float, low: float = math.nan, high: float = math.nan, digits: int = 2
) -> str:
    """
    >>> interval(0.5, -0.001, 1)
    '0.50 [0.00, 1.00]'
    """
    middle, first, last = (f"{number:z.{digits}f}" for number in (estimate, low, high))
    return "–" if pd.isna(estimate) else middle if pd.isna(low) else f"{middle} [{first}, {last}]"


def verdict_words(row: Any) -> str:
    return f"confounded by {row.confound}" if row.confound else str(row.verdict)


def joined(words: Sequence[str], conjunction: str = "and", most: int = 4) -> str:
    """
    >>> joined("abc", "or"), joined("abcde", most=2)
    ('a, b or c', 'a, b and 3 more')
    """
    words = list(words)
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def first_few(sentences: Sequence[str], rest: str) -> list[str]:
    """Of a sentence for each source, few enough for the head of a page. `rest` has the others."""
    if len(sentences) <= MAX_SENTENCES + 1:
        return list(sentences)
    return [*sentences[:MAX_SENTENCES], f"{len(sentences) - MAX_SENTENCES} more are in {rest}."]


def competence_answers(summary: pd.DataFrame) -> tuple[list[str], list[str]]:
    """A warning of the sources that fail at their task, and how well each does where known."""
    unsolved, sentences = [], []
    for _, row in labelled(main_rows(summary)).drop_duplicates("label").iterrows():
        if pd.notna(share := row.get("optimal_share")):
            sentences.append(f"{row.label} acts optimally in {share:.1%} of states.")
            if share < SOLVED:
                unsolved.append(row.label)
        elif pd.notna(score := row.get("score")):
            sentences.append(f"{row.label} scores {score:.1f} on average.")
    warning = f"{joined(unsolved)} {'has' if len(unsolved) == 1 else 'have'} not solved the task."
    return [warning] if unsolved else [], first_few(sentences, "summary.csv")


def statistics_methods(summary: pd.DataFrame) -> str:
    """The methods paragraph for the analysis, naming the controls that were really used."""
    used = summary.drop_duplicates("relation")
    controls = "; ".join(
        f"{row.relation}: {row.controls.replace('|', ', ') or 'none'}" for row in used.itertuples()
    )
    if "earlier_measure" in summary:
        return "These findings were stored by an earlier symprobe, whose manual has their method."
    pooling = " Replicates were pooled with a random-effects model." * int(
        summary.replicates.max() > 1
    )
    return (
        "Each unit was centred across states. Similarity is the mean cosine between related "
        "states, and its baseline the mean over all pairs (Halvagal, Lee and Chung 2026). "
        "Inner products between states were fitted as a non-negative sum of kernels (Diedrichsen, "
        f"Yokoi and Arbuckle 2018), for each relation and its controls ({controls}), by least "
        "squares "
        "whitened with the fitted model. The effect is the relation's share of the reliable "
        "variance, with a 95% profile interval. Its test allowed for few signals and for evidence "
        "from few classes or, among fixed conditions, permuted the labels. A relation was encoded "
        f"if it passed at the {BOUNDS.level:.0%} level, with Holm's correction across layers and "
        f"relations, and its interval lay above {BOUNDS.least_share}.{pooling} Where there was a "
        "network, it was compared with untrained copies of itself. The analysis used symprobe."
    )
