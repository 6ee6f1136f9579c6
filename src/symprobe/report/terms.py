"""Every term of a report, named and explained once. The manual's glossary is made from this."""

from symprobe.analysis.geometry.form import FORMS
from symprobe.analysis.verdict import MEANINGS
from symprobe.report.wording import capital
from symprobe.settings.training import SOLVED

TASKS = {
    "equivalent states": "States that offer the same rewards and lead to equivalent states, if "
    "their actions are suitably renamed. An MDP homomorphism is a map that merges such states.",
    "class": "A set of states that are all related to each other.",
    "quotient": "The smaller task whose states are the classes of equivalent states.",
    "symmetry": "A map of states and actions that leaves the task's dynamics and rewards as they "
    "are, such as a reflection.",
    "group": "All the symmetries of a task. C2 is one mirror, and D4 the eight of a square.",
    "generator": "One of a few symmetries from which all others follow by combining them.",
    "greedy action": "The action that an agent rates highest.",
    "solved": f"The greedy action is optimal in at least {SOLVED:.0%} of states.",
}
RELATIONS = {
    "relation": "A rule for which pairs of states count as related.",
    "mdp": "Relates equivalent states: they offer the same rewards and lead to equivalent states.",
    "policy": "Relates states with the same optimal action or, where that is not known, those in "
    "which the agent takes the same or a similar action.",
    "value": "The discounted reward to be had from a state. As a relation, it relates states of "
    "equal value.",
    "depth": "Relates states at the same level of a tree.",
    "mirror": "Relates each state to its mirror image.",
    "orbit": "Relates each state to its images under all of the task's symmetries.",
}
NUMBERS = {
    "similarity": "The mean cosine between the activity in related states, once each unit's mean "
    "is removed: 1 if they are the same, near 0 if they are unrelated. It has no controls.",
    "baseline": "The same mean over all pairs of states, related or not.",
    "controls": "Other reasons for states to look alike, such as equal value, nearby place, "
    "similar input or another relation.",
    "effect": "The share of a layer's reliable variance that needs the relation, beside all that "
    "the controls explain, with its 95% interval. It is 1 for a pure code of the relation's "
    "classes, and 0 for one that ignores them.",
    "p_adjusted": "The p-value, corrected for all the tests that were made together.",
    "coincidence": "1 where related states have the same activity, and 0 where they are as far "
    "apart as unrelated ones.",
    "separation": "The share of related pairs that are nearer than any unrelated state.",
    "noise ceiling": "A state's similarity to itself in other trials: the most that two states "
    "could reach.",
    "learned": "Whether the likeness clearly exceeds that in the untrained network.",
    "untrained": "The same network with random weights, on the same input.",
    "gain": "How much a start from another game's encoder changes the final score, as a share of "
    "the gap from random play to human play or, outside Atari, to the baselines' mean.",
    "replicate": "One seed, subject or animal.",
    "CKA": "Centred kernel alignment: 1 if two sets of activity have the same geometry, and 0 if "
    "they are unrelated.",
    "principal component": "The first is the direction in which activity varies most across "
    "states, and the second the next.",
    "advantage learning": "Widens the gaps between action values by 1 / (1 − α), and leaves the "
    "optimal policy as it is.",
}


GLOSSARY = {
    "Tasks": TASKS,
    "Relations": RELATIONS,
    "Numbers": NUMBERS,
    "Verdicts": {word: f"{capital(text)}." for word, text in MEANINGS.items()},
    "Forms": {word: f"{capital(text)}." for word, text in FORMS.items()},
}
"""By heading, each term with its explanation in plain text."""
TERMS = {word: text for terms in GLOSSARY.values() for word, text in terms.items()}
FINDINGS = frozenset({*RELATIONS, *MEANINGS, *FORMS})
"""The terms that a finding can name. A user's relation called "group" is not the term."""

EARLIER_TERMS = {
    "effect": "As an earlier release measured it: how much more alike related states are than the "
    "controls predict, with its 95% interval. It is a regression coefficient, and no share.",
    "encoded": "Related states are more alike than the controls predict.",
    "inconclusive": "The data fit both no effect and a notable one.",
    "uncontrolled": "Related states are alike, but it is not known how the states are laid out.",
}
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
# In a sentence: what is encoded, and the states that it relates.
PHRASES = {
    "mdp": ("equivalence", "equivalent states"),
    "policy": ("the action", "states with the same action"),
    "value": ("value", "states of equal value"),
    "depth": ("depth", "states at the same depth"),
    "mirror": ("mirror symmetry", "mirror-image states"),
    "orbit": ("symmetry", "symmetric states"),
}


def relation_noun(relation: str, *, quoted: bool = True) -> str:
    return PHRASES[relation][0] if relation in PHRASES else f"“{relation}”" if quoted else relation


def related_states(relation: str) -> str:
    return PHRASES[relation][1] if relation in PHRASES else f"states with the same “{relation}”"
