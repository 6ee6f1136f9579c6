"""Discovery from transitions alone: a log, or play in a simulator whose state cannot be set."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symprobe.symmetry.evidence import Discovery, Evidence
from symprobe.symmetry.experience import Experience
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.prediction import TOO_LITTLE, PredictionTest
from symprobe.symmetry.search import search

MAX_TESTS = 40
MIN_EPISODES = 12  # in which a coordinate must differ from its usual value, to be judged
HIDDEN = (
    "A log shows a symmetry only if it also covers the images of its transitions. That of one "
    "trained policy often does not. Log random actions, from starts that are spread evenly."
)


def search_statistically(experience: Experience, test: Callable[[Symmetry], Evidence]) -> Discovery:
    unusual = experience.states != np.median(experience.states, axis=0)
    episodes = np.array([len(np.unique(experience.episodes[rows])) for rows in unusual.T])
    coordinates = np.flatnonzero(episodes >= MIN_EPISODES)
    return search(experience, coordinates, lambda own: (own, test(own)), MAX_TESTS)


def search_log(experience: Experience, test: PredictionTest) -> Discovery:
    """A log can show a symmetry, but never that there is none."""
    if not test.enough_data:
        return Discovery(complete=False, notes=[TOO_LITTLE])
    found = search_statistically(experience, test)
    if found.accepted:
        return found
    return replace(found, complete=False, notes=[*found.notes, HIDDEN])
