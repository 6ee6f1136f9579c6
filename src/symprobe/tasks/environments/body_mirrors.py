"""The mirrors of a MuJoCo environment: proposed by its model, and tested on replays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from gymnasium import spaces

from symprobe.symmetry.evidence import Evidence, Tested
from symprobe.symmetry.experience import NOISE, Experience, refuted
from symprobe.symmetry.generator import (
    ROUNDING,
    ActionPermutation,
    SignedPermutation,
    Symmetry,
    best_match,
)
from symprobe.tasks.environments.physics import is_mujoco, physics
from symprobe.tasks.environments.replays import Mirroring, Replayer
from symprobe.tasks.environments.simulator import Simulator
from symprobe.tasks.environments.state_setting import MAX_COORDINATES
from symprobe.tasks.environments.stepping import StepPairs
from symprobe.tasks.robots.audit import asymmetries, difference
from symprobe.tasks.robots.body import Body
from symprobe.tasks.robots.mirror import BodyMirror, mirrors

NEARLY = 5  # times the tolerance: the mean error of a mirror that the body's own flaws spoil
HOPELESS = 0.25  # a mean error of the reward that ends the test at the first look
GROSS, RARE = 0.5, 0.02  # such flaws change a reward or an ending that much only that rarely
CAUSES = 3
ELSEWHERE = "The body is symmetric, so the cause is in the controller, the task or the world."


def has_body(simulator: Simulator) -> bool:
    """Whether its mirrors can be taken from a model."""
    env = simulator.env
    fits = isinstance(env.action_space, spaces.Box) and simulator.box.low.size <= MAX_COORDINATES
    return fits and is_mujoco(env) and physics(env)[0].njnt > 0


@dataclass(frozen=True, eq=False)
class MirrorTest:
    """One mirror of the body, as a candidate for a symmetry of its environment."""

    replayer: Replayer
    mirror: BodyMirror
    tolerance: float
    _pairs: dict[int, tuple[Experience, Experience]] = field(default_factory=dict)

    @cached_property
    def measured(self) -> Tested:
        """With the map of observations that its replays show."""
        tested = []
        for lag in self._lags:
            ours, theirs = self._paired(lag)
            actions = ActionPermutation(ours.action_space, self._actions)
            symmetry = Symmetry(observations=_observation_map(ours, theirs), actions=actions)
            tested.append((symmetry, self._judged(symmetry, lag)))
            if tested[-1][1].accepted:
                return tested[-1]
        return min(tested, key=lambda own: round(own[1].error, 1))

    def test(self, claim: Symmetry) -> Evidence | None:
        """None if noise hides the answer, or the claim does something else to the actions."""
        actions = self.replayer.simulator.random_actions(20, seed=0)
        if self.replayer.noisy or not np.allclose(
            claim.map_actions(actions), self._actions.of_rows(actions), atol=1e-4
        ):
            return None
        failed = []
        for lag in self._lags:
            if (evidence := self._judged(claim, lag)).accepted:
                return evidence
            failed.append(evidence)
        return min(failed, key=lambda own: own.error)

    @cached_property
    def _actions(self) -> SignedPermutation:
        return self.replayer.action_map(self.mirror)

    @property
    def _lags(self) -> Sequence[int]:
        """Limbs that change places also change their turns in a gait, unless the task objects."""
        lag = self.replayer.clock[1] if self.mirror.swapped else 0
        return [lag, 0] if lag else [0]

    def _paired(self, lag: int) -> tuple[Experience, Experience]:
        """With the commands negated that best keep the rewards. If none do, only a first look."""
        if lag not in self._pairs:
            replayer, misses = self.replayer, dict[float, Mirroring]()
            typical_reward = replayer.played.typical_step[-2]
            for negated in replayer.commands():
                image = Mirroring(self.mirror, self._actions, negated, lag)
                ours, theirs = replayer.paired(replayer.glimpse, image)
                miss = np.abs(ours.rewards - theirs.rewards).mean() / typical_reward
                if miss < min(misses, default=np.inf) / 2:
                    misses[miss] = image
                if miss <= NOISE:
                    break
            is_hopeless = min(misses) > HOPELESS and not replayer.noisy
            episodes = replayer.glimpse if is_hopeless else replayer.episodes
            self._pairs[lag] = replayer.paired(episodes, misses[min(misses)])
        return self._pairs[lag]

    def _judged(self, symmetry: Symmetry, lag: int) -> Evidence:
        ours, theirs = self._paired(lag)
        expected = ours.image(symmetry)
        theirs = replace(theirs, observations=expected.observations)
        sizes = np.fmax(np.abs(expected.outcomes), np.abs(theirs.outcomes))
        sizes[:, -2] = (sizes[:, -2] - abs(np.median(ours.rewards))).clip(0)
        played = self.replayer.played
        typical = np.maximum(played.typical_step, played.image(symmetry).typical_step)
        gaps = np.abs(StepPairs(ours, expected, theirs, np.maximum(typical, sizes)).gaps)
        if lag:  # half a cycle need not be a whole number of steps
            hands = self.replayer.clock[0]
            gaps[:, hands] *= gaps[:, hands] > 0.75
        if (worst := float(gaps.max())) <= max(self.tolerance, NOISE):
            if worst <= NOISE:
                return Evidence("exactly", worst, len(gaps))
            reason = f"Mirrored episodes differ by up to {worst:.1%} of a typical step. "
            return Evidence("approximately", worst, len(gaps), reason + (self._causes or ELSEWHERE))
        column, gross = int(gaps.mean(axis=0).argmax()), gaps > GROSS
        usual = float(gaps[:, column].mean())
        reason = (
            f"Between mirrored episodes, {ours.outcome_name(column)} differs most, by "
            f"{usual:.1%} of a typical step on average. Something differs by over half a step in "
            f"{gross.any(axis=1).mean():.1%} of the steps. {self._causes or ELSEWHERE}"
        )
        if self._causes:
            nearly = usual <= NEARLY * self.tolerance and gross[:, -2:].mean(axis=0).max() <= RARE
        else:
            nearly = usual <= self.tolerance and gross.any(axis=1).mean() <= RARE
        if nearly:
            return Evidence("approximately", usual, len(gaps), reason)
        row = int(gaps[:, column].argmax())
        return refuted(usual, ours, row, expected.observations[row], reason)

    @cached_property
    def _causes(self) -> str:
        causes = [*map(difference, asymmetries(self.mirror).head(CAUSES).itertuples())]
        return f"The body's two sides differ in {'; in '.join(causes)}." if causes else ""


def mirror_tests(replayer: Replayer, tolerance: float) -> list[MirrorTest]:
    """Those of the body that keep gravity and move a joint."""
    model, _ = physics(replayer.simulator.env)
    gravity, speeds = model.opt.gravity, np.arange(1.0, model.nv + 1)
    return [
        MirrorTest(replayer, mirror, tolerance)
        for mirror in mirrors(Body(model, range(model.njnt)))
        if abs(mirror.plane.normal @ gravity) <= NOISE * np.linalg.norm(gravity)
        and not np.allclose(mirror.state(model.qpos0, speeds)[1], speeds)
    ]


def _observation_map(ours: Experience, theirs: Experience) -> SignedPermutation:
    """A mirror undoes itself, so each replay also stands in for the other."""
    seen = [own.successors.reshape(len(own), -1).astype(float) for own in (ours, theirs)]
    one, other = np.vstack(seen).T, np.vstack(seen[::-1]).T
    centre = np.median(one, axis=1, keepdims=True)
    first, second = np.arcsinh(one - centre), np.arcsinh(other - centre)  # tames collisions
    found = best_match([first, -first], [second, second])
    rest = other[found.to] - found.sign[:, None] * one
    offset = np.median(rest, axis=1)
    # Flaws of the body leave an offset too, but a small or an unsteady one.
    least = np.maximum(10 * np.median(np.abs(rest.T - offset), axis=0), 0.03 * one.std(axis=1))
    return replace(found, offset=np.where(np.abs(offset) > least + ROUNDING, offset, 0))
