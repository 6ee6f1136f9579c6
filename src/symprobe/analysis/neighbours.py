"""Which states are nearest to each, within its class and outside it."""

import numpy as np

from symprobe.support.types import Bools, Floats, Ints

ROUNDING = 1e-9  # of distances whose mean is 1
CURVE_DIMENSION = 1.4


class Neighbours:
    """Every method takes (states, states) distances.

    Attributes:
        first, second: The related pairs, each in both orders.
        unrelated: (states, states).
    """

    def __init__(self, classes: Ints) -> None:
        self.unrelated: Bools = classes[:, None] != classes
        self.first, self.second = np.nonzero(~self.unrelated & ~np.eye(len(classes), dtype=bool))
        self._class_size = float(np.bincount(classes)[classes].mean())

    def mean_unrelated(self, distances: Floats) -> float:
        return float(
            distances.sum(where=self.unrelated, dtype=float) / max(self.unrelated.sum(), 1)
        )

    def nearest_unrelated(self, distances: Floats) -> Ints:
        return np.asarray(np.where(self.unrelated, distances, np.inf).argmin(axis=1))

    def nearer_than_unrelated(self, distances: Floats, among: Bools | None = None) -> Bools:
        """For each related pair (s, t): whether t is nearer to s than all unrelated states are."""
        others = self.unrelated if among is None else among
        nearest = np.where(others, distances, np.inf).min(axis=1)
        return np.asarray(distances[self.first, self.second] + ROUNDING < nearest[self.first])

    def reach(self, distances: Floats, classes: int) -> Floats:
        """(states,). How far one must go from each to meet about this many other classes."""
        outside = np.where(self.unrelated, distances, distances.max())
        rank = min(round(classes * self._class_size), len(outside)) - 1
        return np.asarray(np.partition(outside, rank, axis=1)[:, rank])


def lies_on_a_curve(squared: Floats) -> bool:
    """By the two-nearest-neighbours estimate of dimension (Facco et al. 2017)."""
    nearest = np.partition(squared.clip(1e-18), (1, 2), axis=1)
    ratios = np.log(nearest[:, 2] / nearest[:, 1]) / 2
    return bool(ratios.mean() * CURVE_DIMENSION > 1)
