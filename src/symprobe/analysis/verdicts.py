"""From the measurements of one representation to a word for each."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symprobe.analysis.controls import FAMILIES
from symprobe.analysis.estimate import Estimate, holm
from symprobe.analysis.loudness import DOMINATED
from symprobe.analysis.measurement import Key, Measurement

ALPHA = 0.05
NOTABLE_EFFECT = 0.1
MOSTLY_EXPLAINED = 0.25  # of the raw effect: the most that the controls may leave possible
LEAST_BLAME, LEAD = 0.2, 0.05
NO_VERDICT = ""
MEANINGS = {
    "encoded": "the effect survives the controls, or the layer is invariant",
    "confounded": "related states look alike, but the controls account for it",
    "absent": "related states look no more alike than others",
    "inconclusive": "the data fit both no effect and a notable one",
    "uncontrolled": "there is an effect, but it is not known how the states are laid out",
    "unreliable": "repeated measurements agree no better than chance",
    "unidentifiable": "these states cannot separate the relation from its controls",
}
FORMS = {
    "invariant": "related states coincide, and unrelated ones stay apart",
    "coarser": "related states coincide, but so do many unrelated ones",
    "equivariant": "related states differ, but the symmetry moves the whole layer rigidly",
    "partial": "related states are more alike, but do not coincide",
}


class Judgement(NamedTuple):
    p: float
    p_adjusted: float
    verdict: str
    confound: str
    form: str


def judge(family: Mapping[Key, Measurement], hopeless: int = 0) -> dict[Key, Judgement]:
    """The tests of one representation are corrected together, with this many that cannot pass."""
    p = np.array([m.estimate.p_above() if m.estimate else np.nan for m in family.values()])
    adjusted = holm(np.append(p, np.ones(hopeless)))[: len(p)]
    judgements = {}
    for (key, found), p_raw, p_adjusted in zip(family.items(), p, adjusted, strict=True):
        verdict = _verdict(found, p_adjusted)
        blamed = found.estimate if verdict == "confounded" else None
        judgements[key] = Judgement(
            p_raw,
            p_adjusted,
            verdict,
            confound=(found.form.follows or _main_confound(blamed)) if blamed else "",
            form=found.form.name or ("partial" if verdict == "encoded" else "none"),
        )
    return judgements


def _verdict(found: Measurement, p_adjusted: float) -> str:
    if found.circular:
        return NO_VERDICT
    if found.reliability and not found.reliability.above_chance:
        return "unreliable"
    if p_adjusted < ALPHA or _invariance_decides(found):
        return "encoded" if found.controlled else "uncontrolled"
    if found.estimate is None:
        return "unidentifiable"
    notable = _notable_effect(found)
    if _leaves_room(found.estimate, notable) or _may_be_drowned(found):
        return "inconclusive"
    return "confounded" if found.estimate.raw >= notable else "absent"


def _notable_effect(found: Measurement) -> float:
    """Noise takes its share of the variance, so even a perfect code reaches only the ceiling."""
    ceiling = found.details.get("ceiling", np.nan)
    return NOTABLE_EFFECT * (1.0 if np.isnan(ceiling) else min(ceiling, 1.0))


def _invariance_decides(found: Measurement) -> bool:
    """Not where the relation is just another name for something given to be ruled out.

    A task's own value or walls are no such thing: they belong to its symmetry.
    """
    mimic = found.form.cannot_tell
    is_given = bool(mimic) and not any(mimic in family for family in FAMILIES)
    return found.form.name == "invariant" and not (is_given and found.estimate is None)


def _leaves_room(estimate: Estimate, notable: float) -> bool:
    """Whether the interval reaches a notable effect."""
    return bool(estimate.interval()[1] >= max(notable, MOSTLY_EXPLAINED * estimate.raw))


def _may_be_drowned(found: Measurement) -> bool:
    """Beside what is loud, the rest could hold the symmetry with little of the variance.

    Only the rest's own form or effect can show that it does not.
    """
    if found.loud_share <= DOMINATED or found.form.name == "coarser":
        return False
    return found.quiet_estimate is None or _leaves_room(found.quiet_estimate, NOTABLE_EFFECT)


def _main_confound(estimate: Estimate) -> str:
    """The control that accounts for most, if it stands out from the others."""
    blame = estimate.blame
    if not blame:
        return ""
    best = max(blame, key=blame.__getitem__)
    family = next((names for names in FAMILIES if best in names), (best,))
    second = max((share for name, share in blame.items() if name not in family), default=0.0)
    if blame[best] < max(LEAST_BLAME, second + LEAD):
        return ""
    return next(name for name in family if blame.get(name, 0.0) >= blame[best] - LEAD)
