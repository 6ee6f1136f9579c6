"""The group of the signed permutations that moments propose and a test accepts.

A symmetry that also keeps the distribution of the states keeps every moment of the transitions.
So moments rule out nearly all signed permutations, and propose the few that are worth a test.

The group is never listed. For each coordinate in turn, last first, the search keeps the earlier
ones in place and looks for one element per image that the generators so far do not reach. The
numbers of images then multiply to the group's order (a stabiliser chain; Sims 1970).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
import scipy
from gymnasium import spaces
from numpy.typing import ArrayLike

from symprobe.support.arrays import Floats, Ints
from symprobe.symmetry.evidence import GAVE_UP, Discovery, Evidence, Tested, by_verdict
from symprobe.symmetry.experience import Experience
from symprobe.symmetry.generator import ActionPermutation, SignedPermutation, Symmetry, middle
from symprobe.symmetry.group import connected, group_name
from symprobe.symmetry.prediction import TOO_LITTLE, PredictionTest

MAX_COORDINATES, MAX_BRANCHES = 128, 20_000
BLOCKS = 64
MISS = 1e-3  # the chance that sampling error rules out a true symmetry
SLACK = 0.02  # of a moment's own scale, so that approximate symmetries are proposed too
RIDGE = 1e-3  # one-hot coordinates, for one, determine each other
SIGNS = np.array([1, -1])

MAX_TESTS = 20  # from transitions alone
MIN_EPISODES = 12  # in which a coordinate must differ from its usual value, to be judged
MAX_MIRRORS, MIRRORS_TESTED, MAX_SWAPPED = 1_024, 3, 4
UNEVEN = (
    "The data are not spread evenly over the images, so only maps that negate coordinates were "
    "tried. Add episodes of random play, or test other maps with --generators."
)
HIDDEN = (
    "Data show a symmetry only if they also cover the images of their transitions. If these come "
    "from one trained policy, or from starts on one side, add episodes of random play."
)


class Moment(NamedTuple):
    """
    Attributes:
        blocks: (blocks, points) or (blocks, points, points): its mean in each block of episodes.
        scale: Like one block: the size that it could have.
        signed: Whether it changes sign with a point.
    """

    blocks: Floats
    scale: Floats
    signed: bool = True


class Moments:
    """The points are the given coordinates of the observation, and then those of the action.

    A misfit has the shape (points, points, 2). Entry (i, j, s) says how badly the data speak
    against sending i to j with the sign `SIGNS[s]`. Over 1, they rule it out.
    """

    def __init__(self, experience: Experience, coordinates: Ints) -> None:
        actions, reward = experience.action_coordinates, experience.rewards
        reward = _compressed(reward - np.median(reward))
        reward = (reward - reward.mean()) / (reward.std() or 1)
        actions = _compressed(actions)
        level = np.hstack([_compressed(experience.states[:, coordinates]), actions])
        change = np.hstack(
            [_compressed(experience.outcomes[:, coordinates]), actions * reward[:, None]]
        )
        size = np.abs(level) - np.abs(level).mean()
        ends = experience.terminal[:, None]

        self.observed, self.size = len(coordinates), level.shape[1]
        block = experience.episode_index % BLOCKS
        self._blocks = [np.flatnonzero(block == number) for number in range(block.max() + 1)]
        self._rows = len(experience) / len(self._blocks)
        tests = 10 * self.size**2
        self._limit = -float(scipy.special.stdtrit(len(self._blocks) - 1, MISS / tests))  # of t

        signed = level, change, level * reward[:, None], level * ends
        self._alone = [*map(self._means, signed)]
        self._alone += [self._means(np.abs(own))._replace(signed=False) for own in (level, change)]
        self._together = [self._products(*pair) for pair in product((level, change), repeat=2)]
        self._together.append(self._products(size, size)._replace(signed=False))
        slopes = self._slopes(experience, coordinates)
        self._together += [slopes, Moment(slopes.blocks.transpose(0, 2, 1), slopes.scale.T)]

    def misfit_alone(self) -> Floats:
        """From the moments of each point by itself."""
        misfits = [self._misfit(sums, sums, scale, signed) for sums, scale, signed in self._alone]
        misfit = np.max(misfits, axis=0)
        is_action = np.arange(self.size) >= self.observed
        return np.where((is_action[:, None] == is_action)[..., None], misfit, np.inf)

    def misfit_given(self, point: int, image: int, sign: int) -> Floats:
        """From each point's moments with `point`, if that goes to `image` times `sign`."""
        misfits = [
            self._misfit(
                sums[:, point] * (sign if signed else 1), sums[:, image], scale[point], signed
            )
            for sums, scale, signed in self._together
        ]
        return np.asarray(np.max(misfits, axis=0))

    def _means(self, feature: Floats) -> Moment:
        sums = np.array([feature[rows].sum(axis=0) for rows in self._blocks])
        return Moment(sums / self._rows, _root_mean_square(feature))

    def _products(self, one: Floats, other: Floats) -> Moment:
        sums = np.array([one[rows].T @ other[rows] for rows in self._blocks])
        return Moment(sums / self._rows, np.outer(*map(_root_mean_square, (one, other))))

    def _slopes(self, experience: Experience, coordinates: Ints) -> Moment:
        """Of each point's change on all the points.

        Among many coordinates, a weak coupling is lost in the noise of a product. It shows once
        all the other causes of the change are taken out.
        """
        level = np.hstack([experience.states[:, coordinates], experience.action_coordinates])
        change = np.zeros_like(level)
        change[:, : self.observed] = experience.outcomes[:, coordinates]
        level, change = level - level.mean(axis=0), change - change.mean(axis=0)
        ridge = np.diag(RIDGE * level.var(axis=0) + 1e-12)
        dual = level @ np.linalg.inv(level.T @ level / len(level) + ridge)
        slopes = dual.T @ change / len(level)
        errors = self._products(dual, change - level @ slopes).blocks
        return Moment(slopes + errors, np.outer(*map(_root_mean_square, (dual, change))))

    def _misfit(self, ours: Floats, theirs: Floats, scale: Floats, signed: bool) -> Floats:
        """A paired t-test of every column of `ours` against every one of ±`theirs`, over blocks."""
        signs, blocks = SIGNS if signed else np.ones(2), len(ours)
        gap = ours.mean(axis=0)[:, None, None] - theirs.mean(axis=0)[:, None] * signs
        covariance = (ours - ours.mean(axis=0)).T @ theirs / blocks
        variance = (ours.var(axis=0)[:, None] + theirs.var(axis=0))[..., None]
        variance = (variance - 2 * covariance[..., None] * signs).clip(0)
        allowed = self._limit * np.sqrt(variance / (blocks - 1)) + SLACK * scale[:, None, None]
        return np.asarray(np.abs(gap) / (allowed + 1e-12))


def _compressed(values: Floats) -> Floats:
    """Tames outliers and keeps signs. All columns share one scale, so that sizes still differ."""
    sizes = np.abs(values[values != 0])
    return np.arcsinh(values / (np.quantile(sizes, 0.25) if len(sizes) else 1))


def _root_mean_square(values: Floats) -> Floats:
    return np.asarray(np.sqrt((values**2).mean(axis=0)))


def search(
    experience: Experience, coordinates: Ints, test: Callable[[Symmetry], Tested], most_tests: int
) -> Discovery:
    """Maps that move only actions are no symmetries of the states, and are passed over.

    Args:
        coordinates: Those of the observation that may move.
        test: Judges a candidate, whose map of the other coordinates it may fill in.
    """
    if len(coordinates) + experience.action_coordinates.shape[1] > MAX_COORDINATES:
        note = (
            f"Observations and actions have over {MAX_COORDINATES} coordinates, which is too many "
            "to search. In Python, give any symmetry that you know as generators=[Symmetry(...)]."
        )
        return Discovery(complete=False, notes=[note])
    if not len(coordinates):
        return Discovery()
    return _Chain(experience, coordinates, test, most_tests).group()


def search_statistically(
    experience: Experience,
    prediction: PredictionTest,
    test: Callable[[Symmetry], Evidence],
    fixed: ArrayLike = (),
) -> Discovery:
    """Data can show a symmetry, but never that there is none.

    Args:
        test: The whole test of a candidate, of which `prediction` is a part.
        fixed: Coordinates that must stay in place.
    """
    if not prediction.enough_data:
        return Discovery(complete=False, notes=[TOO_LITTLE])
    unusual = experience.states != np.median(experience.states, axis=0)
    episodes = np.array([len(np.unique(experience.episodes[rows])) for rows in unusual.T])
    coordinates = np.setdiff1d(np.flatnonzero(episodes >= MIN_EPISODES), fixed)
    found = search(experience, coordinates, lambda own: (own, test(own)), MAX_TESTS)
    if found.accepted:
        return found
    # Moments assume an even spread. The model does not, but must be shown every candidate.
    likeliest = sorted(_mirrors(experience, coordinates), key=prediction.surprise)[:MIRRORS_TESTED]
    accepted, rejected = by_verdict([*found.rejected, *((own, test(own)) for own in likeliest)])
    if accepted := accepted[:2]:  # a third may be their product
        name = " × ".join(["C2"] * len(accepted))
        return Discovery(accepted, rejected, 2 ** len(accepted), name, False, [UNEVEN])
    return replace(found, rejected=rejected, complete=False, notes=[*found.notes, HIDDEN])


def _mirrors(experience: Experience, coordinates: Ints) -> list[Symmetry]:
    """All that negate some coordinates, and negate or swap actions; none if there are too many."""
    size = experience.action_coordinates.shape[1]
    coordinates = coordinates[experience.states[:, coordinates].min(axis=0) < 0]
    if size > MAX_SWAPPED:
        return []
    same = SignedPermutation.identity(size)
    if isinstance(experience.action_space, spaces.Box):
        actions = [replace(same, sign=np.array(own)) for own in product(SIGNS, repeat=size)]
    else:
        orders = map(np.array, permutations(range(size)))
        actions = [replace(same, to=to) for to in orders if (to[to] == same.to).all()]
    if len(actions) * 2 ** len(coordinates) > MAX_MIRRORS:
        return []
    flips = [*product(SIGNS, repeat=len(coordinates))][1:]
    seen = (SignedPermutation(np.arange(len(own)), np.array(own)) for own in flips)
    both = map(SignedPermutation.joined, product(seen, actions))
    return [_as_symmetry(experience, coordinates, own) for own in both]


def _as_symmetry(experience: Experience, coordinates: Ints, points: SignedPermutation) -> Symmetry:
    """From a map of these coordinates of the observation, followed by those of the action."""
    split, space = len(coordinates), experience.action_space
    seen = SignedPermutation.identity(experience.states.shape[1])
    seen.to[coordinates] = coordinates[points.to[:split]]
    seen.sign[coordinates] = points.sign[:split]
    actions = SignedPermutation(points.to[split:] - split, points.sign[split:]).about(middle(space))
    return Symmetry(observations=seen, actions=ActionPermutation(space, actions))


@dataclass
class _Chain:
    """The search. Generators are kept as permutations of the half-axes."""

    experience: Experience
    coordinates: Ints
    test: Callable[[Symmetry], Tested]
    tests_left: int

    def __post_init__(self) -> None:
        self._moments = Moments(self.experience, self.coordinates)
        self.branches_left = MAX_BRANCHES

    def group(self) -> Discovery:
        size, misfits = len(self.coordinates), [self._moments.misfit_alone()]
        for point in range(size - 1):
            misfits.append(self._assigned(misfits[-1], point, point, 0))
        tested, generators, order = list[Tested](), list[Ints](), 1
        orbit: Ints = np.arange(2 * size)
        for point, misfit in reversed(list(enumerate(misfits))):
            for image, sign in np.argwhere(misfit[point] <= 1).tolist():
                if orbit[2 * image + sign] == orbit[2 * point]:
                    continue
                for candidate in self._completions(self._assigned(misfit, point, image, sign)):
                    symmetry = _as_symmetry(self.experience, self.coordinates, candidate)
                    tested.append(self.test(symmetry))
                    if tested[-1][1].accepted:
                        generators.append(candidate.on_axes[: 2 * size])
                        orbit = connected(generators)
                        break
            order *= int((orbit == orbit[2 * point]).sum())
        notes = [GAVE_UP] if self._exhausted else []
        complete = not notes and all(evidence.holds != "undecided" for _, evidence in tested)
        return Discovery(*by_verdict(tested), order, group_name(generators, order), complete, notes)

    @property
    def _exhausted(self) -> bool:
        return self.tests_left < 0 or self.branches_left < 0

    def _completions(self, misfit: Floats) -> Iterator[SignedPermutation]:
        """Depth first, always deciding the point that has the fewest images left."""
        self.branches_left -= 1
        possible = misfit <= 1
        options = possible.sum(axis=(1, 2))
        # Every point needs an image, and must be the image of some point.
        if self._exhausted or not (options.all() and possible.any(axis=(0, 2)).all()):
            return
        if not len(undecided := np.flatnonzero(misfit.min(axis=(1, 2)) >= 0)):
            self.tests_left -= 1
            if not self._exhausted:
                to, sign = np.divmod(misfit.reshape(len(misfit), -1).argmin(axis=1), 2)
                yield SignedPermutation(to, SIGNS[sign])
            return
        point = int(undecided[options[undecided].argmin()])
        for flat in np.argsort(misfit[point], axis=None, kind="stable")[: options[point]].tolist():
            yield from self._completions(self._assigned(misfit, point, *divmod(flat, 2)))

    def _assigned(self, misfit: Floats, point: int, image: int, sign: int) -> Floats:
        """The misfits once a point has its image. A decision is marked by a misfit of −1."""
        given = self._moments.misfit_given(point, image, SIGNS[sign])
        updated = np.where(misfit < 0, misfit, np.maximum(misfit, given))
        updated[point], updated[:, image] = np.inf, np.inf
        updated[point, image, sign] = -1
        return updated
