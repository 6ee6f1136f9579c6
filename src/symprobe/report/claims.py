"""Findings in plain words, which say as much as their verdicts and forms do, and no more."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from symprobe.analysis.verdict import ALPHA, MEANINGS, NO_VERDICT
from symprobe.report.wording import joined

STATES = {
    "mdp": "equivalent states",
    "policy": "states with the same action",
    "value": "states of equal value",
    "depth": "states at the same depth",
    "mirror": "mirror-image states",
    "orbit": "symmetric states",
}
NOUNS = {
    "mdp": "equivalence",
    "policy": "the action",
    "value": "value",
    "depth": "depth",
    "mirror": "mirror symmetry",
    "orbit": "symmetry",
}
NOTABLY_LOUD = 0.25
# In a claim, <it> is the layer, <states> the related states, and <controls> the controls.
IT, RELATED, CONTROLS = "<it>", "<states>", "<controls>"
SAME = "<it> treats <states> as the same"
RIGID = "The symmetry moves <it> rigidly: it is equivariant."


def related_states(relation: str) -> str:
    return STATES.get(relation, f"states with the same “{relation}”")


def sizes(rows: Sequence[Any]) -> str:
    """How much of one layer each relation is, or at most could be."""
    clauses: list[str] = []
    for row in filter(_has_share, rows):
        of, noun = "" if clauses else f" of {IT}", NOUNS.get(row.relation, f"“{row.relation}”")
        bound = f"{math.ceil(100 * row.high - 1e-6)}%"
        if row.verdict == "encoded":
            clauses.append(f"{row.effect:.0%}{of} is {noun}")
        elif row.verdict in ("inconclusive", "uncontrolled"):
            clauses.append(f"up to {bound}{of} could be {noun}")
        else:
            clauses.append(f"at most {bound}{of} is {noun}")
    *others, last = clauses or [""]
    return f"{', '.join(others)}, and {last}." if others else last and f"{last}."


def claims(row: Any) -> list[str]:
    """What there is to say of a row of `summary`, beyond its size."""
    sentences = [_main_claim(row)]
    if row.verdict in (NO_VERDICT, "unreliable"):
        return sentences
    if row.verdict in ("encoded", "confounded") or row.form in ("invariant", "coarser"):
        sentences.append(_learned(row))
    if row.form == "equivariant":
        sentences += [RIGID, _learned(row)]
    if row.cannot_tell:
        mimics = joined(row.cannot_tell.split("|"), "or")
        sentences.append(f"This task cannot tell {row.relation} from {mimics}.")
    return list(filter(None, dict.fromkeys(sentences)))


def omits_much(row: Any) -> bool:
    """Whether its shares leave out so much of the layer that the reader must know."""
    return bool(row.loud_share > NOTABLY_LOUD) and _has_share(row)


def _has_share(row: Any) -> bool:
    is_judged = row.verdict not in (NO_VERDICT, "unreliable", "unidentifiable")
    return is_judged and not getattr(row, "earlier_measure", False)


def _learned(row: Any) -> str:
    return {"yes": "This was learned.", "no": "This was not shown to be learned."}.get(
        row.learned, ""
    )


def _main_claim(row: Any) -> str:
    """ "Groups" is said only of an effect that passed its test."""
    beyond = " beyond what <controls> explain" if row.controls else ""
    match row.verdict:
        case "encoded" if row.form == "invariant":
            return f"{SAME}, and keeps other states apart."
        case "encoded":
            return f"<it> groups <states>{beyond}."
        case "confounded":
            likeness = SAME if row.form in ("invariant", "coarser") else "<it> makes <states> alike"
            return f"{likeness}, but that is explained by {row.confound or CONTROLS}."
        case "absent":
            return "" if _has_share(row) else "<it> shows no notable likeness between <states>."
        case "inconclusive" if row.needs:
            return f"More {row.needs} would help to settle whether <it> groups <states>."
        case "inconclusive":
            return f"The data cannot tell whether <it> groups <states>{beyond}."
        case "uncontrolled":
            return (
                "<it> makes <states> more alike than others, but a code for place might too: it is "
                "not known how the states are laid out."
            )
        case "unreliable":
            return f"<it> is too noisy to judge for <states>: {MEANINGS['unreliable']}."
        case "unidentifiable":
            return _unidentifiable(row)
    return "<it> is not judged for <states>, since the actions are read from it."


def _unidentifiable(row: Any) -> str:
    if row.units == 0:
        return "<it> is the same in every state, so it cannot be tested for <states>."
    if pd.isna(row.similarity) and row.measure == "cosine":
        return "There are no <states> on which to test <it>."
    if row.form in ("invariant", "coarser"):
        return f"{SAME}, but these states cannot separate that from <controls>."
    return "<it> cannot be tested for <states>: here <controls> would imitate them fully."


def fine_print(row: Any) -> list[str]:
    """Why a verdict is not what the numbers beside it suggest, and how many replicates share it."""
    clauses = []
    if row.verdict == "inconclusive" and row.p < ALPHA <= row.p_adjusted:
        clauses.append(f"p is {row.p_adjusted:.2f} once corrected for all tests")
    if omits_much(row):
        clauses.append(
            f"loud states or units hold {row.loud_share:.0%} of the variance, and are left out"
        )
    if row.replicates > 1 and (row.encoded_in > 0 or (row.verdict == "encoded" and row.form)):
        clauses.append(
            f"encoded in {row.encoded_in:.0f} of {row.replicates} replicates, each alone"
        )
    return clauses
