"""Compiled breadth-first searches that stop early, which SciPy's cannot do at a bounded cost."""

import numpy as np
from numba import njit

from symprobe.support.compiling import CAN_CACHE
from symprobe.support.types import Floats, Ints


@njit(cache=CAN_CACHE)
def search(starts: Ints, neighbours: Ints, sources: Ints, targets: Ints, most: int) -> Floats:
    """(sources, targets). The steps between them, visiting about `most` nodes from each source.

    It is infinite where there is no way. Where the search ended first, it is minus the steps that
    had been reached.
    """
    found = np.empty((len(sources), len(targets)), np.float32)
    steps, queue = np.full(len(starts) - 1, -1, np.int32), np.empty(len(starts) - 1, np.int32)
    for row in range(len(sources)):
        queue[0], steps[sources[row]] = sources[row], 0
        visited, queued = 0, 1
        while visited < queued and visited < most:
            node = queue[visited]
            visited += 1
            for edge in range(starts[node], starts[node + 1]):
                if steps[neighbours[edge]] < 0:
                    steps[neighbours[edge]] = steps[node] + 1
                    queue[queued] = neighbours[edge]
                    queued += 1
        otherwise = np.inf if visited == queued else -steps[queue[queued - 1]]
        for column in range(len(targets)):
            reached = steps[targets[column]]
            found[row, column] = reached if reached >= 0 else otherwise
        for place in range(queued):
            steps[queue[place]] = -1
    return found


@njit(cache=CAN_CACHE)
def estimate_unknown(steps: Floats, to_landmarks: Floats) -> None:
    """Fill in what a square `search` left open: halfway between the bounds that landmarks give."""
    whole = to_landmarks.astype(np.int32)
    for one in range(len(steps)):
        for other in range(one):
            there, back = steps[one, other], steps[other, one]
            if there < 0 and back < 0:
                least, most = np.int32(max(-there, -back)), np.int32(np.iinfo(np.int32).max)
                for landmark in range(whole.shape[1]):
                    first, second = whole[one, landmark], whole[other, landmark]
                    least = max(least, np.int32(abs(first - second)))
                    most = min(most, np.int32(first + second))
                there = (least + most) / 2
            steps[one, other] = steps[other, one] = max(there, back)
