"""The tests of a symmetry from transitions alone, which can show only mean differences.

A model is fitted to some episodes. The images of transitions must then be as predictable as the
transitions themselves. Only images that lie among the data count, since elsewhere a model errs
whether or not the map is a symmetry. And each error is taken relative to those of the nearest
real transitions, so that the model's own weak spots are not held against the map.

This is done twice. With large errors damped, it sees small and widespread differences. With all
at their full size, it sees a rare prize or a rare ending.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from symprobe.support.arrays import Bools, Floats, Ints
from symprobe.symmetry.evidence import Evidence
from symprobe.symmetry.experience import Experience, refuted, shown
from symprobe.symmetry.generator import Symmetry

MIN_EPISODES, MIN_TRANSITIONS = 24, 1_000
TOO_LITTLE = f"A test needs {MIN_TRANSITIONS:,} transitions in {MIN_EPISODES} episodes."
MAX_TRANSITIONS, MAX_FITTED, MAX_HELD_OUT, GLANCE = 60_000, 12_000, 5_000, 100

MAX_INPUTS, FEATURES, RIDGE = 128, 400, 1e-2
BATCH = 1_000  # transitions, whose features stay in the processor's cache
MAX_AXES, MAX_SIDES = 12, 64  # along which neighbours are sought, and differences may cancel
NEIGHBOURS, FULL_NEIGHBOURS = 5, 3
SLACK = 1.0  # the latter may be 1 + SLACK times as far as the nearest, for speed
LEAF = 32  # points in a leaf of a k-d tree. In a dozen dimensions, smaller ones are slower
AMONG_THE_DATA = 0.95  # the share of real transitions that lie as near to others as an image must
MIN_COVERED = 0.25

REFUTING, DOUBTFUL = 4.5, 4.0  # standard errors
# A test that cannot exclude an error of this many typical steps has shown nothing.
MARGIN, FULL_MARGIN = 0.06, 0.12
POWER = 3  # nor has one in which a sham of the map would not be this many times as far off

MAX_BALANCED = 32  # coordinates
EVEN, UNEVEN = 3.0, 6.0  # standard errors


class DynamicsModel:
    """What a step does, by ridge regression on the inputs and on random ReLU features of them."""

    def __init__(self, experience: Experience, rng: np.random.Generator) -> None:
        size = experience.states.shape[1]
        # Images are seen through random projections.
        self._lens = rng.normal(size=(size, MAX_INPUTS)) if size > MAX_INPUTS else None
        raw = self._raw(experience)
        self._centres = raw[0].mean(axis=0), np.median(raw[1], axis=0)
        self._spreads = [np.where((sd := own.std(axis=0)) > 1e-12, sd, 1.0) for own in raw]
        inputs, targets = self.standardised(experience)
        self.outcomes, width = targets.shape[1], inputs.shape[1]
        self._axes = np.linalg.svd(inputs[:2_000], full_matrices=False)[2][:MAX_AXES].T
        # Each feature mixes a few inputs, as most terms of an equation of motion do.
        mixed = rng.random((width, FEATURES)) < 3 / width
        self._weights = rng.normal(size=mixed.shape) * mixed
        self._biases = rng.normal(size=FEATURES)
        features = self._features(inputs)
        normal = features.T @ features + RIDGE * np.sqrt(len(features)) * np.eye(features.shape[1])
        both = np.linalg.solve(normal, features.T @ np.hstack([np.arcsinh(targets), targets]))
        self._damped_readout, self._readout = np.hsplit(both, 2)

    def standardised(self, experience: Experience) -> list[Floats]:
        """The inputs (transitions, inputs), and the outcomes in typical steps."""
        parts = zip(self._raw(experience), self._centres, self._spreads, strict=True)
        return [(own - centre) / spread for own, centre, spread in parts]

    def position(self, experience: Experience) -> Floats:
        """(transitions, k): the main axes of the inputs, and the distance from their span."""
        inputs = self.standardised(experience)[0]
        along = inputs @ self._axes
        return np.column_stack([along, np.linalg.norm(inputs - along @ self._axes.T, axis=1)])

    def errors(self, experience: Experience, *, damped: bool = True) -> Floats:
        """(transitions, outcomes), with their signs."""
        inputs, targets = self.standardised(experience)
        readout = self._damped_readout if damped else self._readout
        batches = np.split(inputs, range(BATCH, len(inputs), BATCH))
        predicted = np.vstack([self._features(batch) @ readout for batch in batches])
        missed: Floats = (np.arcsinh(targets) if damped else targets) - predicted
        return np.arcsinh(missed) if damped else missed

    def outcome_name(self, experience: Experience, column: int) -> str:
        if self._lens is None:
            return experience.outcome_name(column)
        if column < MAX_INPUTS:
            return "the change in the observation"
        return experience.outcome_name(column - MAX_INPUTS + len(self._lens))

    def _raw(self, experience: Experience) -> tuple[Floats, Floats]:
        states, outcomes = experience.states, experience.outcomes
        if self._lens is not None:
            states = states @ self._lens
            outcomes = np.hstack([outcomes[:, :-2] @ self._lens, outcomes[:, -2:]])
        return np.hstack([states, experience.action_coordinates]), outcomes

    def _features(self, inputs: Floats) -> Floats:
        hidden = np.maximum(inputs @ self._weights + self._biases, 0)
        return np.column_stack([np.ones(len(inputs)), inputs, hidden])


class Matched(NamedTuple):
    """Transitions beside their nearest real ones. Each array has a row per transition.

    Attributes:
        errors: (transitions, outcomes): the model's.
        sides: ±1 for the side that it is on along some directions, as differences may cancel.
        nearest: The rows of its neighbours.
        distance: How far those are.
    """

    errors: Floats
    sides: Floats
    nearest: Ints
    distance: Floats


class PredictionTest:
    """Fits its model once, and then judges any number of symmetries."""

    def __init__(self, experience: Experience, tolerance: float) -> None:
        self._experience, self._tolerance = experience, tolerance
        episode = experience.episode_index
        self.enough_data = episode.max() + 1 >= MIN_EPISODES and len(episode) >= MIN_TRANSITIONS
        if not self.enough_data:
            return
        rng = np.random.default_rng(0)
        share = rng.permutation(episode.max() + 1)[episode] % 4

        def part(shares: list[int], most: int) -> Experience:
            return experience.take(rng.permutation(np.flatnonzero(np.isin(share, shares)))[:most])

        self._model = DynamicsModel(part([0, 1], MAX_FITTED), rng)
        reference, self._held_out = part([2], MAX_HELD_OUT), part([3], MAX_HELD_OUT)
        self._tree = scipy.spatial.KDTree(self._model.position(reference), LEAF)
        self._usual = self._model.errors(reference)
        self._real = self._damped(self._held_out)

    def __call__(self, symmetry: Symmetry) -> Evidence:
        if not self.enough_data:
            return Evidence("undecided", np.nan, len(self._experience), TOO_LITTLE)
        tested, image = self._held_out, self._held_out.image(symmetry)
        if not (moved := tested.moved_in(image)).any():
            return Evidence("undecided", np.nan, len(tested), "The map moves none of the data.")
        mapped = self._damped(image)
        real, covered = _among_the_data(moved, self._real, mapped)
        if (share := covered.sum() / moved.sum()) < MIN_COVERED or not real.any():
            reason = f"Only {share:.0%} of the images lie where there are data."
            return Evidence("undecided", np.nan, len(tested), reason)

        ours, our_noise = _mean_by_episode(tested, self._excess(self._real), real)
        excess = self._excess(mapped)
        theirs, their_noise = _mean_by_episode(tested, excess, covered)
        size = np.abs(theirs - ours).reshape(-1, self._model.outcomes)
        noise = np.linalg.norm(their_noise - our_noise, axis=0).reshape(size.shape)
        damped = self._judged(tested, image, size, noise, excess * covered[:, None])
        if not damped.accepted:
            return damped
        if not (full := self._at_full_size(symmetry)).accepted:
            return full
        bound = max(damped.error, full.error)
        if damped.error > min(MARGIN + self._tolerance, self._sham_gap(image, moved) / POWER):
            return _unsettled(bound, len(tested))
        return replace(full, error=bound)

    def surprise(self, symmetry: Symmetry) -> float:
        """The model's mean error on a few images: a quick way to rank candidates."""
        image = self._held_out.take(slice(GLANCE)).image(symmetry)
        return float(np.abs(self._model.errors(image)).mean())

    def _judged(
        self, tested: Experience, image: Experience, size: Floats, noise: Floats, missed: Floats
    ) -> Evidence:
        """A refutation, or else the largest difference that the data leave room for.

        Args:
            size: (weightings, outcomes): how far the mean errors on `image` are from the real ones.
            noise: The standard error of each.
            missed: (transitions, outcomes or more): how far off each image is that counts.
        """
        least = (size - REFUTING * noise).max(axis=0)
        if least[column := int(least.argmax())] <= self._tolerance:
            return Evidence("statistically", float(np.max(size + 2 * noise)), len(tested))
        row = int(np.abs(missed[:, column]).argmax())
        reason = (
            f"Over {len(tested):,} transitions, {self._model.outcome_name(tested, column)} differs "
            f"on average from that of the images by at least {least[column]:.0%} of a typical "
            "step. The image that fits worst is that of this one: action "
            f"{shown(tested.actions[row])} in {shown(tested.observations[row])} led to "
            f"{shown(tested.successors[row])} with reward {tested.rewards[row]:.4g}."
        )
        return refuted(float(least[column]), tested, row, image.observations[row], reason)

    def _damped(self, experience: Experience) -> Matched:
        position = self._model.position(experience)
        distances, nearest = self._tree.query(position, NEIGHBOURS)
        errors = self._model.errors(experience)
        return Matched(errors, np.sign(position[:, :-1]), nearest, distances.mean(axis=1))

    def _excess(self, own: Matched) -> Floats:
        """(transitions, weightings × outcomes), over the neighbours': signed, absolute, by side."""
        usual = self._usual[own.nearest]
        signed = own.errors - usual.mean(axis=1)
        absolute = np.abs(own.errors) - np.abs(usual).mean(axis=1)
        return np.hstack([signed, absolute, *(signed * side[:, None] for side in own.sides.T)])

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
        excess = np.abs(self._model.errors(sham)) - np.abs(self._model.errors(tested))
        return float(excess.mean(axis=0).max())

    def _at_full_size(self, symmetry: Symmetry) -> Evidence:
        """As rare events are few, all episodes are used: each half is compared with the other."""
        tested, ours = self._all, self._all_matched
        image = tested.image(symmetry)
        theirs = self._across_halves(image)
        real, covered = _among_the_data(tested.moved_in(image), ours, theirs)
        if not (real.any() and covered.any()):
            return Evidence("undecided", np.nan, len(tested), "No image lies where there are data.")

        def parts(own: Matched, kept: Bools, side: int) -> Floats:
            """Each transition's part in the mean difference: its own, and that as a neighbour."""
            weights = own.sides[:, side] * kept / kept.sum()
            lent = np.bincount(own.nearest.ravel(), weights.repeat(FULL_NEIGHBOURS), len(kept))
            as_neighbour = lent[:, None] / FULL_NEIGHBOURS * ours.errors
            return np.asarray(weights[:, None] * own.errors - as_neighbour)

        sizes, noises = [], []
        for side in range(ours.sides.shape[1]):
            gaps = tested.episode_sums(parts(theirs, covered, side) - parts(ours, real, side))
            sizes.append(np.abs(gaps.sum(axis=0)))
            noises.append(np.sqrt(len(gaps)) * gaps.std(axis=0, ddof=1))
        size, noise = np.array(sizes), np.array(noises)
        found = self._judged(tested, image, size, noise, theirs.errors * covered[:, None])
        doubtful = (size > np.maximum(DOUBTFUL * noise, self._tolerance)).any()
        if found.accepted and (doubtful or found.error > FULL_MARGIN + self._tolerance):
            return _unsettled(found.error, len(tested))
        return found

    def _across_halves(self, experience: Experience) -> Matched:
        """Its first side is 1 throughout, and the others are those of the inputs."""
        position = self._model.position(experience)
        nearest = np.empty((len(experience), FULL_NEIGHBOURS), np.int64)
        distances = np.empty(nearest.shape)
        for rows, others, tree in self._halves:
            distances[rows], found = tree.query(position[rows], FULL_NEIGHBOURS, eps=SLACK)
            nearest[rows] = others[found]
        sides = np.sign(self._model.standardised(experience)[0][:, -MAX_SIDES:])
        sides = np.column_stack([np.ones(len(sides)), sides])
        errors = self._model.errors(experience, damped=False)
        return Matched(errors, sides, nearest, distances.mean(axis=1))

    @cached_property
    def _all(self) -> Experience:
        rows = np.random.default_rng(0).permutation(len(self._experience))
        return self._experience.take(np.sort(rows[:MAX_TRANSITIONS]))

    @cached_property
    def _all_matched(self) -> Matched:
        return self._across_halves(self._all)

    @cached_property
    def _halves(self) -> list[tuple[Ints, Ints, Any]]:
        """For each half of the episodes: its rows, and the rows and the k-d tree of the other."""
        episode, position = self._all.episode_index, self._model.position(self._all)
        half = np.random.default_rng(0).permutation(episode.max() + 1)[episode] % 2
        rows = np.flatnonzero(half == 0), np.flatnonzero(half == 1)
        return [(a, b, scipy.spatial.KDTree(position[b], LEAF)) for a, b in (rows, rows[::-1])]


def _among_the_data(moved: Bools, real: Matched, mapped: Matched) -> tuple[Bools, Bools]:
    """The transitions that count, and the images that do."""
    radius = np.quantile(real.distance, AMONG_THE_DATA)
    return moved & (real.distance <= radius), moved & (mapped.distance <= radius)


def _mean_by_episode(tested: Experience, values: Floats, kept: Bools) -> tuple[Floats, Floats]:
    """The mean of the kept rows, and (episodes, columns): each episode's part of its error."""
    mean = values[kept].mean(axis=0)
    return mean, tested.episode_sums((values - mean) * (kept / kept.sum())[:, None])


def _unsettled(bound: float, transitions: int) -> Evidence:
    reason = f"The data leave room for an error of {bound:.0%} of a typical step."
    return Evidence("undecided", bound, transitions, reason)


def imbalance(played: Experience, symmetry: Symmetry, tolerance: float) -> Evidence | None:
    """A refutation, if the first states look like their images and later ones do not.

    Random play that starts evenly must stay so. This sees rare events, such as which leg touches
    down, that a model of all transitions passes over.
    """
    if played.states.shape[1] > MAX_BALANCED:
        return None
    images = symmetry.map_observations(played.observations)
    both = np.array([played.states, images.reshape(len(played), -1)])
    ours, theirs = np.tanh(both / np.sqrt((both**2).mean(axis=(0, 1))).clip(1e-12))
    # The pairs of coordinates, of which one may be the constant that comes last.
    one, other = np.triu_indices(ours.shape[1] + 1)
    ours, theirs = (np.column_stack([own, np.ones(len(own))]) for own in (ours, theirs))
    ours, theirs = (own[:, one] * own[:, other] for own in (ours, theirs))

    starts = np.unique(played.episodes, return_index=True)[1]
    gaps = _standard_gaps(played.episode_sums(ours), played.episode_sums(theirs), tolerance)
    if _standard_gaps(ours[starts], theirs[starts], 0).max() > EVEN or gaps.max() < UNEVEN:
        return None
    worst = int(gaps.argmax())
    pair = sorted({one[worst], other[worst]} - {played.states.shape[1]})
    what = "coordinates {} and {} together" if len(pair) == 2 else "coordinate {}"
    reason = (
        f"Episodes start alike with and without the map, but in {len(starts):,} of them, "
        f"{what.format(*pair)} took other values than in their images, by {gaps[worst]:.0f} "
        "standard errors."
    )
    difference = (ours - theirs)[:, worst]
    row = int((difference * difference.mean()).argmax())
    return refuted(np.nan, played, row, images[row], reason)


def _standard_gaps(ours: Floats, theirs: Floats, tolerance: float) -> Floats:
    """For each column of independent rows: the mean difference beyond the tolerance, in errors."""
    difference = ours - theirs
    excess = np.abs(difference.mean(axis=0)) - tolerance * np.abs(ours).mean(axis=0)
    return np.asarray(excess / (difference.std(axis=0) / np.sqrt(len(ours)) + 1e-9))
