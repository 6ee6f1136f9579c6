"""Which prompts of different states are worded alike. A wording is what a trial is elsewhere."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from symprobe.support.arrays import Ints


def matched_wordings(state: Ints, tokens: Sequence[Sequence[int]]) -> Ints:
    """Each state's prompts, matched one to one with those of a state that has the most.

    Wordings differ far more than states do. If that were taken for noise in each prompt, a state
    would seem less like itself, in another wording, than like other states in the same one.
    """
    prompt = np.repeat(np.arange(len(tokens)), list(map(len, tokens)))
    bags = sparse.csr_array((np.ones(len(prompt)), (prompt, np.concatenate(tokens))))
    patterns = bags[state == np.bincount(state).argmax()]
    # (prompts, wordings). Squared distances, less each prompt's own norm.
    distances = (patterns * patterns).sum(axis=1) - 2 * (bags @ patterns.T).toarray()
    wording = np.empty(len(state), dtype=np.int64)
    for own in range(state.max() + 1):
        rows = np.flatnonzero(state == own)
        wording[rows] = linear_sum_assignment(distances[rows])[1]
    return wording
