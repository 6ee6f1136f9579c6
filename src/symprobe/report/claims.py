"""One finding in plain words, which say as much as its verdict and form do, and no more."""

from typing import Any

import pandas as pd

from symprobe.analysis.loudness import DOMINATED
from symprobe.analysis.verdicts import ALPHA, MEANINGS, NO_VERDICT

STATES = {
    "mdp": "equivalent states",
    "policy": "states with the same action",
    "value": "states of equal value",
    "depth": "states at the same depth",
    "mirror": "mirror-image states",
    "orbit": "symmetric states",
}
# In a claim, <it> is the layer, <states> the related states, and <controls> the controls.
IT, RELATED, CONTROLS = "<it>", "<states>", "<controls>"
SAME = "<it> treats <states> as the same"
RIGID = "The symmetry moves it rigidly: it is equivariant."


def related_states(relation: str) -> str:
    return STATES.get(relation, f"states with the same “{relation}”")


def claim(row: Any) -> str:
    """About a row of `summary`. "Groups" is said only of an effect that passed its test."""
    return " ".join([_main_claim(row), *_qualifications(row)])


def _main_claim(row: Any) -> str:
    beyond = " beyond what <controls> explain" if row.controls else ""
    match row.verdict:
        case "encoded" if row.form == "invariant":
            return f"{SAME}, and keeps other states apart."
        case "encoded" if row.form == "coarser":
            return f"<it> groups <states>{beyond}, but merges many other states too."
        case "encoded":
            return f"<it> groups <states>{beyond}."
        case "confounded":
            return _confounded(row)
        case "absent":
            return "<it> shows no notable likeness between <states>."
        case "inconclusive" if row.form == "coarser":
            code = f"a code for {row.follows}" if row.follows else "that"
            return (
                f"{SAME}, but many other states too, and the data cannot tell whether it holds "
                f"more than {code}."
            )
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


def _confounded(row: Any) -> str:
    if row.form == "coarser" and row.follows == "value":
        return f"{SAME}, but only because they have the same value."
    if row.form == "coarser" and row.follows:
        return f"{SAME}, but only as part of a coarser code that follows {row.follows}."
    likeness = (
        f"{SAME}, and many others too"
        if row.form == "coarser"
        else "<it> makes <states> more alike than others"
    )
    if row.confound:
        return f"{likeness}, but the controls account for that, above all {row.confound}."
    return f"{likeness}, but <controls> account for that."


def _unidentifiable(row: Any) -> str:
    if row.units == 0:
        return "<it> is the same in every state, so it cannot be tested for <states>."
    if pd.isna(row.similarity) and row.measure == "cosine":
        return "There are no <states> on which to test <it>."
    if row.form in ("invariant", "coarser"):
        return f"{SAME}, but these states cannot separate that from <controls>."
    return "<it> cannot be tested for <states>: here <controls> would imitate them fully."


def _qualifications(row: Any) -> list[str]:
    if row.verdict in (NO_VERDICT, "unreliable"):
        return []
    sentences = [RIGID] if row.form == "equivariant" else []
    is_alike = row.verdict in ("encoded", "confounded") or row.form not in ("none", "")
    if is_alike and row.learned == "yes":
        sentences.append("This was learned.")
    if is_alike and row.learned == "no":
        sentences.append("This was not shown to be learned.")
    if row.cannot_tell:
        mimic = row.cannot_tell.replace("|", " or ")
        sentences.append(f"This task cannot tell {row.relation} from {mimic}.")
    return sentences


def fine_print(row: Any) -> list[str]:
    """Why a verdict is not what the numbers beside it suggest, and how many replicates share it."""
    clauses = []
    if row.verdict == "inconclusive" and row.p < ALPHA:
        clauses.append(f"p is {row.p_adjusted:.2f} once corrected for all tests")
    if row.verdict == "inconclusive" and row.loud_share > DOMINATED:
        clauses.append(f"a few loud states or units hold {row.loud_share:.0%} of the variance")
    if row.verdict == "encoded" and row.form == "invariant" and not row.p_adjusted < ALPHA:
        clauses.append("the layer is invariant, which decides this although the effect does not")
    if row.replicates > 1 and (row.encoded_in > 0 or (row.verdict == "encoded" and row.form)):
        clauses.append(
            f"encoded in {row.encoded_in:.0f} of {row.replicates} replicates, each alone"
        )
    return clauses
