"""The group of the signed permutations that moments propose and a test accepts.

A symmetry that also keeps the distribution of the states keeps every moment of the transitions.
So moments rule out nearly all signed permutations, and propose the few that are worth a test.

The group is never listed. The coordinates are ordered so that each has as few possible images as
can be, once the earlier ones stay in place. For each in turn, last first, the search keeps those
in place and looks for one element per image that the generators so far do not reach. The numbers
of images then multiply to the group's order (a stabiliser chain; Sims 1970).
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import scipy
from gymnasium import spaces
from numpy.typing import ArrayLike

from symprobe.support.arrays import Bools, Floats, Ints
from symprobe.symmetry.evidence import GAVE_UP, Discovery, Evidence, Tested, by_verdict
from symprobe.symmetry.experience import Experience
from symprobe.symmetry.generator import ActionPermutation, SignedPermutation, Symmetry, middle
from symprobe.symmetry.group import connected, order_and_name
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
        chance = MISS / (10 * self.size**2)  # shared among all the tests
        self._limit = -float(scipy.special.stdtrit(len(self._blocks) - 1, chance))  # Student's t

        # Each moment is its mean in each block, and the size that it could have. Those of sizes,
        # which do not change sign with a point, come last.
        alone = [level, change, level * reward[:, None], level * ends, abs(level), abs(change)]
        self._alone = [np.array(own) for own in zip(*map(self._means, alone), strict=True)]
        slopes, scale = self._slopes(experience, coordinates)
        together = [self._products(*pair) for pair in product((level, change), repeat=2)]
        together += [(slopes, scale), (slopes.swapaxes(1, 2), scale.T), self._products(size, size)]
        self._together = [np.array(own) for own in zip(*together, strict=True)]

    def misfit_alone(self) -> Floats:
        """From the moments of each point by itself."""
        is_action = np.arange(self.size) >= self.observed
        alike = (is_action[:, None] == is_action)[..., None].repeat(2, axis=2)
        (means, scale), misfit = self._alone, np.full(alike.shape, np.inf)
        misfit[alike] = self._misfits(means, means, scale, alike, unsigned=2)
        return misfit

    def assigned(self, misfit: Floats, point: int, image: int, sign: int) -> Floats:
        """With each point's moments with `point` too, once that goes to `image` with this sign.

        A decision is marked by a misfit of −1.
        """
        (means, scale), misfit = self._together, misfit.copy()
        misfit[point], misfit[:, image] = np.inf, np.inf
        undecided, ours = (misfit >= 0) & (misfit <= 1), means[:, :, point].copy()
        ours[:-1] *= SIGNS[sign]
        given = self._misfits(ours, means[:, :, image], scale[:, point], undecided, unsigned=1)
        misfit[undecided] = np.maximum(misfit[undecided], given)
        misfit[point, image, sign] = -1
        return misfit

    def _means(self, feature: Floats) -> tuple[Floats, Floats]:
        sums = np.array([feature[rows].sum(axis=0) for rows in self._blocks])
        return sums / self._rows, _root_mean_square(feature)

    def _products(self, one: Floats, other: Floats) -> tuple[Floats, Floats]:
        sums = np.array([one[rows].T @ other[rows] for rows in self._blocks])
        return sums / self._rows, np.outer(*map(_root_mean_square, (one, other)))

    def _slopes(self, experience: Experience, coordinates: Ints) -> tuple[Floats, Floats]:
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
        errors = self._products(dual, change - level @ slopes)[0]
        return slopes + errors, np.outer(*map(_root_mean_square, (dual, change)))

    def _misfits(
        self, ours: Floats, theirs: Floats, scale: Floats, wanted: Bools, unsigned: int
    ) -> Floats:
        """For each wanted entry of a misfit, the worst of the moments' paired t-tests over blocks.

        `ours` and `theirs` are (moments, blocks, points), and the last `unsigned` take no sign.
        """
        (one, other, sign), blocks = wanted.nonzero(), ours.shape[1]
        signs = np.where(np.arange(len(ours))[:, None] < len(ours) - unsigned, SIGNS[sign], 1)
        means = ours.mean(axis=1)
        gap = means[:, one] - theirs.mean(axis=1)[:, other] * signs
        covariance = ((ours - means[:, None]).swapaxes(1, 2) @ theirs)[:, one, other] / blocks
        variance = ours.var(axis=1)[:, one] + theirs.var(axis=1)[:, other] - 2 * covariance * signs
        allowed = self._limit * np.sqrt(variance.clip(0) / (blocks - 1)) + SLACK * scale[:, one]
        return np.asarray((np.abs(gap) / (allowed + 1e-12)).max(axis=0))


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
    moments = Moments(experience, coordinates)
    chain = _Chain(moments, lambda own: test(_as_symmetry(experience, coordinates, own)))
    return chain.group(most_tests)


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


class _Chain:
    """The search. Generators are kept as permutations of the half-axes."""

    def __init__(self, moments: Moments, test: Callable[[SignedPermutation], Tested]) -> None:
        self._moments, self._test = moments, test
        self._branches = self._branch_limit = 0
        self._gave_up = False

    def group(self, most_tests: int) -> Discovery:
        size, misfit, path = self._moments.observed, self._moments.misfit_alone(), []
        while (point := _most_constrained(misfit[:size])) is not None:
            path.append((point, misfit))
            misfit = self._moments.assigned(misfit, point, point, 0)
        tested, generators, order = list[Tested](), list[Ints](), 1
        orbit: Ints = np.arange(2 * size)
        untried = sum(int((misfit[point] <= 1).sum()) for point, misfit in path)
        for point, misfit in reversed(path):
            for image, sign in np.argwhere(misfit[point] <= 1).tolist():
                # Each gets its share, so that a false lead cannot keep a true one from its turn.
                share, untried = (MAX_BRANCHES - self._branches) // untried, untried - 1
                self._branch_limit = min(self._branches + max(share, 3 * size), MAX_BRANCHES)
                if orbit[2 * image + sign] == orbit[2 * point]:
                    continue
                for candidate in self._completions(misfit, point, image, sign):
                    if len(tested) == most_tests:
                        self._gave_up, self._branches = True, MAX_BRANCHES
                        break
                    tested.append(self._test(candidate))
                    if tested[-1][1].accepted:
                        generators.append(candidate.on_axes[: 2 * size])
                        orbit = connected(generators)
                        break
            order *= int((orbit == orbit[2 * point]).sum())
        notes = [GAVE_UP] if self._gave_up else []
        complete = not notes and all(evidence.holds != "undecided" for _, evidence in tested)
        return Discovery(*by_verdict(tested), *order_and_name(generators, order), complete, notes)

    def _completions(self, misfit: Floats, *decision: int) -> Iterator[SignedPermutation]:
        """After deciding a point, its image and its sign: depth first, the best fit first."""
        if self._branches >= self._branch_limit:
            self._gave_up = True
            return
        self._branches += 1
        possible = (misfit := self._moments.assigned(misfit, *decision)) <= 1
        # Every point needs an image, and must be the image of some point.
        if not all(possible.any(axis=(axis, 2)).all() for axis in (0, 1)):
            return
        if (point := _most_constrained(misfit)) is None:
            to, sign = np.divmod(misfit.reshape(len(misfit), -1).argmin(axis=1), 2)
            yield SignedPermutation(to, SIGNS[sign])
            return
        for flat in np.argsort(misfit[point], axis=None, kind="stable")[: possible[point].sum()]:
            yield from self._completions(misfit, point, *divmod(flat, 2))


def _most_constrained(misfit: Floats) -> int | None:
    """Of the points that are still to be decided, the one with the fewest images left."""
    undecided = np.flatnonzero(misfit.min(axis=(1, 2)) >= 0)
    options = (misfit <= 1).sum(axis=(1, 2))[undecided]
    return int(undecided[options.argmin()]) if len(undecided) else None
