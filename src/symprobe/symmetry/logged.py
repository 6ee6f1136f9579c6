"""Discovery from transitions alone: a log, or play in a simulator whose state cannot be set."""

from collections.abc import Callable

import numpy as np

from symprobe.symmetry.experience import Evidence, Experience
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.search import Discovery, search

MAX_TESTS = 40
MIN_EPISODES = 12  # in which a coordinate must differ from its usual value, to be judged


def search_statistically(experience: Experience, test: Callable[[Symmetry], Evidence]) -> Discovery:
    unusual = experience.states != np.median(experience.states, axis=0)
    episodes = np.array([len(np.unique(experience.episodes[rows])) for rows in unusual.T])
    coordinates = np.flatnonzero(episodes >= MIN_EPISODES)
    return search(experience, coordinates, lambda own: (own, test(own)), MAX_TESTS)
