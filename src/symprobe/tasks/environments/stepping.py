"""The test of a symmetry on a simulator whose state can be set: step a state, and its image.

The states come from all over the observation space, far beyond where play goes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.symmetry.evidence import Evidence
from symprobe.symmetry.experience import NOISE, Experience, refuted, shown
from symprobe.symmetry.generator import ROUNDING, Symmetry
from symprobe.tasks.environments.physics import is_mujoco
from symprobe.tasks.environments.simulator import Simulator
from symprobe.tasks.environments.state_setting import StateSetter

FIRST_LOOK = 12  # transitions, which is all that most false maps take
BORDERLINE = 0.02  # the share of transitions that may sit on a threshold
NUDGES, REPEATS, SUSPECTS = 5, 40, 12
STANDARD_ERRORS, DOUBTFUL = 6.0, 4.5
MAX_ERROR = 2.0  # typical steps
MARGIN = 0.12  # a noisy test that cannot exclude an error of this many typical steps shows nothing
TYPICAL_SAMPLE, MAX_FEATURES = 100, 64
OURS, THEIRS, AGAIN = 3, 4, 5  # streams of seeds
# How many times the spread of play an unbounded coordinate is moved, at most. Bodies that start
# deep inside each other make MuJoCo unstable.
REACH, MUJOCO_REACH = 100.0, 15.0
UNBOUNDED = 1e30  # some spaces give the largest float32 in place of infinity


class StepPairs(NamedTuple):
    """Real transitions, their images, and what the simulator did in the states of the images.

    Attributes:
        scale: (transitions, outcomes): a typical step, or the transition's own if that is larger.
            With noise, only if it is larger on both sides, so that a rare event keeps its size.
    """

    ours: Experience
    expected: Experience
    theirs: Experience
    scale: Floats

    @property
    def gaps(self) -> Floats:
        """(transitions, outcomes), in typical steps, and 0 where it is only rounding."""
        gaps = np.nan_to_num(self.theirs.outcomes - self.expected.outcomes, nan=np.inf)
        sizes = np.abs(self.expected.outcomes)
        sizes[:, :-2] += np.abs(self.expected.states)
        return np.where(np.abs(gaps) > ROUNDING * sizes, gaps / self.scale, 0.0)

    @property
    def errors(self) -> Floats:
        return np.asarray(np.abs(self.gaps).max(axis=1))


@dataclass(frozen=True, eq=False)
class SteppingTest:
    """Takes a random action in each of `states`. Random play says what a typical step is."""

    setter: StateSetter
    played: Experience
    states: Array
    tolerance: float

    @cached_property
    def steps(self) -> Experience:
        actions = self.setter.simulator.random_actions(len(self.states), seed=3)
        return self.setter.steps_from(self.states, actions, OURS).finite()

    def __call__(self, symmetry: Symmetry) -> Evidence:
        if self.setter.stochastic:
            return self._in_distribution(symmetry)
        pairs = self.compare(symmetry, self.steps.take(slice(FIRST_LOOK)))
        if np.median(pairs.errors) <= self.allowed:
            pairs = self.compare(symmetry, self.steps)
        errors = pairs.errors
        suspects = np.flatnonzero(errors > self.allowed)
        if len(suspects) <= BORDERLINE * len(errors):
            for row in suspects.tolist():
                errors[row] = self._nearby_error(symmetry, row, float(np.median(errors)))
        if errors.max() > self.allowed:
            return self._counterexample(pairs, errors)
        error = float(errors.max())
        return Evidence("exactly" if error <= NOISE else "approximately", error, len(errors))

    def compare(self, symmetry: Symmetry, ours: Experience) -> StepPairs:
        expected = ours.image(symmetry)
        theirs = self.setter.steps_from(expected.observations, expected.actions, THEIRS)
        # A coordinate that hardly moves in play may be the image of one that does.
        typical = np.maximum(self.played.typical_step, self._sample.image(symmetry).typical_step)
        both = np.abs(expected.outcomes), np.abs(theirs.outcomes)
        sizes = np.fmin(*both) if self.setter.stochastic else np.fmax(*both)
        sizes[:, -2] = (sizes[:, -2] - abs(self.played.rewards.mean())).clip(0)
        if self.setter.stochastic:  # a chance of ending is measured like a reward, by its spread
            typical[-1] = self.steps.terminal.std() or theirs.terminal.std() or 1
        return StepPairs(ours, expected, theirs, np.maximum(typical, sizes))

    @cached_property
    def _sample(self) -> Experience:
        return self.played.take(slice(None, None, len(self.played) // TYPICAL_SAMPLE + 1))

    @property
    def allowed(self) -> float:
        return max(self.tolerance, NOISE)

    def _nearby_error(self, symmetry: Symmetry, row: int, usual_error: float) -> float:
        """A slight asymmetry can tip one side over a threshold, but then only just at it.

        So the state is nudged by ten times the usual error: not at all, if the rest is exact.
        """
        rng, ours = np.random.default_rng(row), self.steps.take(np.full(NUDGES, row))
        nudge = (
            10 * usual_error * self.played.typical_step[:-2] * rng.normal(size=ours.states.shape)
        )
        nearby = (ours.states + nudge).astype(ours.observations.dtype)
        ours = self.setter.steps_from(nearby.reshape(ours.observations.shape), ours.actions, AGAIN)
        return float(np.sort(self.compare(symmetry, ours).errors)[1])

    def _in_distribution(self, symmetry: Symmetry) -> Evidence:
        """With noise, a gap is as likely as its opposite, on the whole and in each state."""
        pairs = self.compare(symmetry, self.steps.take(slice(20 * FIRST_LOOK)))
        if _trend(pairs)[0] <= self.allowed:
            pairs = self.compare(symmetry, self.steps)
        least, likely, most, column = _trend(pairs)
        if least > self.allowed:
            row = int(np.abs(pairs.gaps[:, column]).argmax())
            return self._differs(pairs, row, column, least, "On average over all states")
        for row in _outliers(pairs.gaps):
            once = self.steps.take(np.full(REPEATS, row))
            again = self.setter.steps_from(once.observations, once.actions, AGAIN)
            repeated = self.compare(symmetry, again)
            gaps = repeated.gaps
            sure = np.abs(gaps.mean(axis=0)) - STANDARD_ERRORS * gaps.std(axis=0) / REPEATS**0.5
            if min(sure.max(), MAX_ERROR) > self.allowed:
                where = f"Over {REPEATS} tries in one state"
                return self._differs(repeated, 0, int(sure.argmax()), float(sure.max()), where)
        if likely > self.allowed or most > MARGIN + self.tolerance:
            reason = f"Its noise leaves room for an error of {most:.0%} of a typical step."
            return Evidence("undecided", most, len(self.steps), reason)
        return Evidence("statistically", most, len(self.steps))

    def _differs(
        self, pairs: StepPairs, row: int, column: int, error: float, where: str
    ) -> Evidence:
        reason = (
            f"{where}, {pairs.ours.outcome_name(column)} differs from that of the image by "
            f"at least {error:.0%} of a typical step. {_transition(pairs, row)}"
        )
        return refuted(error, pairs.ours, row, pairs.expected.observations[row], reason)

    def _counterexample(self, pairs: StepPairs, errors: Floats) -> Evidence:
        """The worst transition or, since that is the plainest, one that ends on one side only."""
        failing = errors > self.allowed
        ends = failing & (pairs.ours.terminal != pairs.theirs.terminal)
        row, failures = int(np.argmax(ends if ends.any() else errors)), int(failing.sum())
        column = int(np.abs(pairs.gaps[row]).argmax())
        reason = (
            f"{_transition(pairs, row)} They differ most in "
            f"{pairs.ours.outcome_name(column)}, by {errors[row]:.1%} of a typical step. It "
            f"fails in {failures:,} of {len(errors):,} transitions."
        )
        image = pairs.expected.observations[row]
        return refuted(float(errors.max()), pairs.ours, row, image, reason)


def _transition(pairs: StepPairs, row: int) -> str:
    ours, expected, theirs, _ = pairs

    def result(own: Experience) -> str:
        ending = ", and the episode ends" if own.terminal[row] else ""
        return f"{shown(own.successors[row])}, with reward {own.rewards[row]:.4g}{ending}"

    return (
        f"Action {shown(ours.actions[row])} in {shown(ours.observations[row])} leads to a state "
        f"whose image is {result(expected)}. But action {shown(theirs.actions[row])} in the image, "
        f"{shown(theirs.observations[row])}, leads to {result(theirs)}."
    )


def _trend(pairs: StepPairs) -> tuple[float, float, float, int]:
    """Bounds on the largest mean gap, in an outcome or in its size.

    Gaps are also weighted by each coordinate, since they may cancel over the states.

    Returns:
        The least that it can be; the largest that stands out from the noise, if not surely enough
        to refute; the most that it can be; and the outcome that has the first of these.
    """
    ours, expected, theirs, scale = pairs
    in_size = (np.abs(theirs.outcomes) - np.abs(expected.outcomes)) / scale
    gaps = np.nan_to_num(np.hstack([pairs.gaps, in_size]), posinf=MAX_ERROR, neginf=-MAX_ERROR)
    inputs = np.hstack([ours.action_coordinates, ours.states])[:, :MAX_FEATURES]
    weights = np.column_stack([np.ones(len(ours)), np.sign(inputs - np.median(inputs, axis=0))])
    moved = ours.moved_in(expected)
    weights, count = weights * moved[:, None], max(moved.sum(), 1)
    means, noise = np.abs(weights.T @ gaps) / count, np.sqrt((weights**2).T @ gaps**2) / count
    # A few huge gaps can hide a trend in all the others, which shows once they are cut down.
    cut = gaps.clip(-MAX_ERROR, MAX_ERROR)
    cut_means, cut_noise = np.abs(weights.T @ cut), np.sqrt((weights**2).T @ cut**2)
    least = np.maximum(
        means - STANDARD_ERRORS * noise, (cut_means - STANDARD_ERRORS * cut_noise) / count
    ).max(axis=0)
    likely = means[means > DOUBTFUL * noise].max(initial=0)
    bounds = np.minimum([least.max(), likely], MAX_ERROR).tolist()
    most = float((means + 2 * noise).max())
    return bounds[0], bounds[1], most, int(least.argmax()) % scale.shape[1]


def _outliers(gaps: Floats) -> Ints:
    """The transitions whose gaps stand out most from the noise of their outcome."""
    sizes = np.abs(gaps)
    unusual = (sizes / (np.quantile(sizes, 0.9, axis=0) + NOISE)).max(axis=1)
    return np.argsort(-unusual)[:SUSPECTS]


def scattered_steps(setter: StateSetter, played: Experience, count: int) -> Experience:
    """Up to `count` steps: a fifth from states of play, and the rest from anywhere.

    A state of play has some of its coordinates redrawn, over their bounds if they have any. That
    may leave it inconsistent, as with a cosine and a sine, but the state one step later is real.
    """
    simulator, rng, (low, high) = setter.simulator, np.random.default_rng(0), _bounds(setter)
    states = played.states[rng.integers(len(played), size=count)]
    reach = MUJOCO_REACH if is_mujoco(simulator.env) else REACH
    distance = reach ** rng.random((count, 1)) * rng.normal(size=states.shape)
    drawn = (states + distance * played.states.std(axis=0)).clip(low, high)
    bounded = (low > -UNBOUNDED) & (high < UNBOUNDED)
    drawn[:, bounded] = rng.uniform(low[bounded], high[bounded], (count, bounded.sum()))
    redrawn = rng.random(states.shape) < rng.choice([0, 0.2, 0.5, 1, 1], (count, 1))
    starts = _as_observations(simulator, played, np.where(redrawn, drawn, states), states)
    return setter.steps_from(starts, simulator.random_actions(count, seed=1), stream=1).finite()


def unbiased_steps(setter: StateSetter, played: Experience, count: int) -> Experience:
    """Steps from states whose coordinates are all drawn alike, wherever episodes start."""
    simulator, rng, coordinates = setter.simulator, np.random.default_rng(0), setter.coordinates
    size = np.median(np.sqrt((played.states[:, coordinates] ** 2).mean(axis=0)))
    states = played.states[rng.integers(len(played), size=count)]
    drawn = rng.normal(size=states.shape) * size * rng.choice([0.3, 1], (count, 1))
    starts = _as_observations(simulator, played, drawn.clip(*_bounds(setter)), states)
    return setter.steps_from(starts, simulator.random_actions(count, seed=2), stream=2).finite()


def _bounds(setter: StateSetter) -> Floats:
    """(2, coordinates): the lowest and the highest value that the space and the joints allow."""
    box = setter.simulator.box
    bounds = np.array([box.low.ravel(), box.high.ravel()], float)
    for coordinate, limits in setter.limits.items():
        bounds[:, coordinate] = limits.clip(*bounds[:, coordinate])
    return bounds


def _as_observations(
    simulator: Simulator, played: Experience, drawn: Floats, real: Floats
) -> Array:
    """Whole numbers stay whole, and one-hot coordinates stay as they were in the `real` states."""
    whole = (played.states % 1 == 0).all(axis=0)
    drawn = np.where(whole, drawn.round(), drawn)
    drawn = np.where(_from_a_box(simulator.env.observation_space), drawn, real)
    return drawn.astype(played.observations.dtype).reshape(-1, *played.observations.shape[1:])


def _from_a_box(space: spaces.Space[Any]) -> Bools:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return np.concatenate([_from_a_box(part) for part in parts])
    return np.full(spaces.flatdim(space), isinstance(space, spaces.Box))
