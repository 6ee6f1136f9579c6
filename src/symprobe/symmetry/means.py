"""Whether images have the mean outcomes of the real transitions next to them.

Nothing is damped here, so a rare prize or a rare ending counts with its full size. As such events
are few, all episodes are used: each half is compared with the other.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from symprobe.support.types import Bools, Floats, Ints
from symprobe.symmetry.evidence import Evidence, unsettled
from symprobe.symmetry.experience import Experience
from symprobe.symmetry.gaps import Gaps, among_the_data
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.predictor import Predictor

MAX_TRANSITIONS, MAX_SIDES = 60_000, 64
NEIGHBOURS, SLACK = 3, 1.0  # neighbours may be 1 + SLACK times as far as the nearest, for speed
DOUBTFUL = 4.0  # standard errors
MARGIN = 0.12  # a test that cannot exclude an error of this many typical steps has shown nothing


class Matched(NamedTuple):
    """Each array has one row per transition.

    Attributes:
        weights: 1, and then the side that it is on in each input, as gaps may cancel.
        nearest: The rows of its neighbours among the real transitions.
        distance: How far those are.
    """

    residuals: Floats
    weights: Floats
    nearest: Ints
    distance: Floats


@dataclass(frozen=True, eq=False)
class MeanTest:
    experience: Experience
    model: Predictor
    tolerance: float

    def __call__(self, symmetry: Symmetry) -> Evidence:
        tested = self._tested
        image = tested.image(symmetry)
        moved, mapped = tested.moved_in(image), self._matched(image)
        real, covered = among_the_data(moved, self._real.distance, mapped.distance)
        if not (real.any() and covered.any()):
            return Evidence("undecided", np.nan, len(tested), "No image lies where there are data.")
        sizes, noises = [], []
        for side in range(mapped.weights.shape[1]):
            parts = self._parts(mapped, covered, side) - self._parts(self._real, real, side)
            sizes.append(np.abs(parts.sum(axis=0)))
            noises.append(np.sqrt(len(parts)) * parts.std(axis=0, ddof=1))
        missed = np.where(covered[:, None], np.abs(mapped.residuals), -1)
        gaps = Gaps(tested, image, np.array(sizes), np.array(noises), missed)
        if refutation := gaps.refutation(self.model, self.tolerance):
            return refutation
        doubtful = (gaps.size > np.maximum(DOUBTFUL * gaps.noise, self.tolerance)).any()
        if doubtful or gaps.bound > MARGIN + self.tolerance:
            return unsettled(gaps.bound, len(tested))
        return Evidence("statistically", gaps.bound, len(tested))

    def _parts(self, own: Matched, kept: Bools, side: int) -> Floats:
        """(episodes, outcomes): each one's part in the mean gap, by its rows and as a neighbour."""
        weights = own.weights[:, side] * kept / kept.sum()
        lent = np.bincount(own.nearest.ravel(), weights.repeat(NEIGHBOURS), len(kept)) / NEIGHBOURS
        rows = weights[:, None] * own.residuals - lent[:, None] * self._real.residuals
        return self._tested.episode_sums(rows)

    def _matched(self, experience: Experience) -> Matched:
        position = self.model.position(experience)
        nearest = np.empty((len(experience), NEIGHBOURS), np.int64)
        distances = np.empty(nearest.shape)
        for rows, others, tree in self._halves:
            distances[rows], found = tree.query(position[rows], NEIGHBOURS, eps=SLACK)
            nearest[rows] = others[found]
        sides = self.model.sides(experience)[:, -MAX_SIDES:]
        weights = np.column_stack([np.ones(len(sides)), sides])
        return Matched(self.model.residuals(experience), weights, nearest, distances.mean(axis=1))

    @cached_property
    def _tested(self) -> Experience:
        rows = np.random.default_rng(0).permutation(len(self.experience))
        return self.experience.take(np.sort(rows[:MAX_TRANSITIONS]))

    @cached_property
    def _real(self) -> Matched:
        return self._matched(self._tested)

    @cached_property
    def _halves(self) -> list[tuple[Ints, Ints, KDTree]]:
        """For each half of the episodes: its rows, and the rows and the tree of the other."""
        episode = self._tested.episode_index
        half = np.random.default_rng(0).permutation(episode.max() + 1)[episode] % 2
        one, other = np.flatnonzero(half == 0), np.flatnonzero(half == 1)
        position = self.model.position(self._tested)
        return [(one, other, KDTree(position[other])), (other, one, KDTree(position[one]))]
