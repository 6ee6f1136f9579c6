"""From an effect and its interval to one word."""

from symprobe.analysis.estimate import Estimate

ALPHA = 0.05
NOTABLE_EFFECT = 0.1
NOTABLE_SIMILARITY = 0.05
MEANINGS = {
    "encoded": "the effect survives the controls",
    "confounded": "related states look alike, but a control accounts for it",
    "absent": "related states look no more alike than others",
    "inconclusive": "after the correction for several tests, both no effect and a notable one fit",
    "uncontrolled": "there is an effect, but nothing was known about the states to control for",
    "unidentifiable": "these states cannot separate the relation from its controls",
}


def verdict(
    estimate: Estimate | None, p_adjusted: float, excess_similarity: float, controlled: bool
) -> str:
    """`excess_similarity` is the paper's measure minus its baseline."""
    if estimate is None:
        return "unidentifiable"
    if p_adjusted < ALPHA:
        return "encoded" if controlled else "uncontrolled"
    if estimate.interval()[1] >= NOTABLE_EFFECT:
        return "inconclusive"
    return "confounded" if excess_similarity > NOTABLE_SIMILARITY else "absent"


def main_confound(estimate: Estimate) -> str:
    suspects = {control: share for control, share in estimate.blame.items() if share > 0}
    return max(suspects, key=suspects.__getitem__, default="per-state terms")
