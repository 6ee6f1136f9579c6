"""The one rule that turns a finding's numbers into a word."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Bounds:
    """Every threshold of the rule for verdicts.

    Attributes:
        level: For the test, once it is corrected for all layers and relations.
        least_share: To be encoded, the whole interval must lie above this.
        notable_share: To be ruled out, the whole interval must lie below this.
        alike: Related states look alike if their similarity exceeds the baseline by this much of
            the noise ceiling.
        least_leftover: How much of a relation the controls must be unable to imitate.
        reliability_level: For the one-sided test that repeated measurements agree.
    """

    level: float = 0.05
    least_share: float = 0.02
    notable_share: float = 0.1
    alike: float = 0.1
    least_leftover: float = 0.002
    reliability_level: float = 0.01


BOUNDS = Bounds()
ALPHA = BOUNDS.level
NO_VERDICT = ""
MEANINGS = {
    "encoded": "a share of the variance needs the relation, whatever the controls take",
    "confounded": "related states look alike, but the controls account for it",
    "absent": "related states look no more alike than others",
    "inconclusive": "the data fit both no share and a notable one",
    "uncontrolled": "the relation has a share, but it is not known how the states are laid out",
    "unreliable": "repeated measurements agree no better than chance",
    "unidentifiable": "these states cannot separate the relation from its controls",
}


def verdict(
    interval: tuple[float, float] | None,
    p_adjusted: float = np.nan,
    likeness: float = np.nan,
    *,
    reliable: bool = True,
    controlled: bool = True,
) -> str:
    """
    Args:
        interval: Of the relation's share, or None if it is not identifiable.
        likeness: The similarity less its baseline, as a share of the noise ceiling.
        controlled: Whether it is known how the states are laid out, or that they have no layout.

    >>> verdict((0.4, 0.6), 0.001), verdict((0, 0.03), 1, 0.8), verdict((0, 0.3), 0.2)
    ('encoded', 'confounded', 'inconclusive')
    """
    if not reliable:
        return "unreliable"
    if interval is None:
        return "unidentifiable"
    low, high = interval
    if p_adjusted < BOUNDS.level and low > BOUNDS.least_share:
        return "encoded" if controlled else "uncontrolled"
    if high >= BOUNDS.notable_share:
        return "inconclusive"
    return "confounded" if likeness >= BOUNDS.alike else "absent"
