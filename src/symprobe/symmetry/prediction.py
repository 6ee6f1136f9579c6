"""The test of a symmetry from transitions alone: are their images as predictable as they are?

A model is fitted to some episodes. On others, it predicts each transition and its image. Only
images that lie among the data count, and each error is taken relative to that of the nearest real
transitions, so that the model's own weak spots are not held against the symmetry. Large errors
are damped, so a map that passes must also pass the test of the means, in which they are not.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from symprobe.support.types import Bools, Floats
from symprobe.symmetry.evidence import Evidence, unsettled
from symprobe.symmetry.experience import Experience
from symprobe.symmetry.gaps import Gaps, among_the_data
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.means import MeanTest
from symprobe.symmetry.predictor import Predictor

MIN_EPISODES, MIN_TRANSITIONS = 24, 1_000
TOO_LITTLE = f"A test needs {MIN_TRANSITIONS:,} transitions in {MIN_EPISODES} episodes."
MAX_FITTED, MAX_HELD_OUT, GLANCE = 12_000, 5_000, 100
NEIGHBOURS = 5
MIN_COVERED = 0.25
MARGIN = 0.06  # a test that cannot exclude an error of this many typical steps has shown nothing
POWER = 3  # nor has one in which a sham of the map would not be this many times as far off


class Scored(NamedTuple):
    """
    Attributes:
        distance: (transitions,): how far each is from the data.
        errors: (transitions, kinds × outcomes): signed ones, absolute ones, and then signed ones
            times the side that the transition is on along each main axis, as they may cancel.
    """

    distance: Floats
    errors: Floats


class PredictionTest:
    """Fits its model once, and then judges any number of symmetries."""

    def __init__(self, experience: Experience, tolerance: float) -> None:
        self._tolerance, self._count = tolerance, len(experience)
        episode = experience.episode_index
        self.enough_data = episode.max() + 1 >= MIN_EPISODES and len(episode) >= MIN_TRANSITIONS
        if not self.enough_data:
            return
        rng = np.random.default_rng(0)
        share = rng.permutation(episode.max() + 1)[episode] % 4

        def part(shares: list[int], most: int) -> Experience:
            return experience.take(rng.permutation(np.flatnonzero(np.isin(share, shares)))[:most])

        self._model = Predictor(part([0, 1], MAX_FITTED), rng)
        reference, self._held_out = part([2], MAX_HELD_OUT), part([3], MAX_HELD_OUT)
        self._tree = KDTree(self._model.position(reference))
        self._usual = self._model.errors(reference)
        self._real = self._scored(self._held_out)
        self._means = MeanTest(experience, self._model, tolerance)

    def __call__(self, symmetry: Symmetry) -> Evidence:
        if not self.enough_data:
            return Evidence("undecided", np.nan, self._count, TOO_LITTLE)
        tested = self._held_out
        image = tested.image(symmetry)
        mapped = self._scored(image)
        moved = tested.moved_in(image)
        real, covered = among_the_data(moved, self._real.distance, mapped.distance)
        if not moved.any():
            return Evidence("undecided", np.nan, len(tested), "The map moves none of the data.")
        if (share := covered.sum() / moved.sum()) < MIN_COVERED or not real.any():
            reason = f"Only {share:.0%} of the images lie where there are data."
            return Evidence("undecided", np.nan, len(tested), reason)

        outcomes = self._model.outcomes
        ours, our_noise = _mean_by_episode(tested, self._real.errors, real)
        theirs, their_noise = _mean_by_episode(tested, mapped.errors, covered)
        size = np.abs(theirs - ours).reshape(-1, outcomes)
        noise = np.linalg.norm(their_noise - our_noise, axis=0).reshape(-1, outcomes)
        missed = np.where(covered[:, None], np.abs(mapped.errors[:, :outcomes]), -1)
        gaps = Gaps(tested, image, size, noise, missed)
        if refutation := gaps.refutation(self._model, self._tolerance):
            return refutation
        means = self._means(symmetry)
        if not means.accepted:
            return means
        bound = max(gaps.bound, means.error)
        if gaps.bound > min(MARGIN + self._tolerance, self._sham_gap(image, moved) / POWER):
            return unsettled(bound, len(tested))
        return replace(means, error=bound)

    def surprise(self, symmetry: Symmetry) -> float:
        """The model's mean error on a few images: a quick way to rank candidates."""
        image = self._held_out.take(slice(GLANCE)).image(symmetry)
        return float(self._model.errors(image)[:, self._model.outcomes :].mean())

    def _sham_gap(self, image: Experience, moved: Bools) -> float:
        """How much larger the errors get if what the map moves is taken from other transitions."""
        tested, image = (own.take(np.flatnonzero(moved)) for own in (self._held_out, image))
        others = np.random.default_rng(0).permutation(len(tested))
        differs = (tested.states != image.states).any(axis=0)
        states = np.where(differs, tested.states[others], tested.states)
        actions = (
            tested.actions[others] if (tested.actions != image.actions).any() else tested.actions
        )
        successors = states + tested.outcomes[:, :-2]
        sham = replace(tested, observations=states, actions=actions, successors=successors)
        excess = self._model.errors(sham) - self._model.errors(tested)
        return float(excess[:, self._model.outcomes :].mean(axis=0).max())

    def _scored(self, experience: Experience) -> Scored:
        position = self._model.position(experience)
        distances, nearest = self._tree.query(position, NEIGHBOURS)
        errors = self._model.errors(experience) - self._usual[nearest].mean(axis=1)
        signed = errors[:, : self._model.outcomes]
        by_side = [signed * np.sign(axis)[:, None] for axis in position.T[:-1]]
        return Scored(distances.mean(axis=1), np.hstack([errors, *by_side]))


def _mean_by_episode(tested: Experience, values: Floats, kept: Bools) -> tuple[Floats, Floats]:
    """The mean of the kept rows, and (episodes, columns): each episode's part of its error."""
    mean = values[kept].mean(axis=0)
    return mean, tested.episode_sums((values - mean) * (kept / kept.sum())[:, None])
