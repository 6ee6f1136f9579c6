"""Episodes in MuJoCo, played again with the body, its actions and its commands mirrored.

What the twin observes then shows what the mirror does to an observation, whatever that is made of.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, count
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.experience import NOISE, Experience
from symprobe.symmetry.signed import SignedPermutation, best_match
from symprobe.tasks.environments.bodies import (
    breakdowns,
    physics,
    position_limits,
    settle,
)
from symprobe.tasks.environments.simulator import Simulator, Transition, random_policy
from symprobe.tasks.environments.state_setter import Variable, numbers_of
from symprobe.tasks.robots.body import BALL, FREE
from symprobe.tasks.robots.mirror import BodyMirror

PLAYED, SCATTERED = 500, 1_000  # steps from states of play, and from states anywhere
LONGEST, LONGEST_SCATTERED, MOST_EPISODES = 60, 10, 400
REACH = 15.0  # times the spread of play. Bodies that start deeper in each other break down
FALLEN = 0.3  # the share of scattered states in which a free body lies on the ground
MOST_COMMANDS, RESPONSE_STEPS, CLOCK_STEPS = 5, 3, 150
State = tuple[Floats, Floats]  # qpos and qvel


class Take(NamedTuple):
    """An episode, with the state before each step and the numbers that its reset had drawn."""

    steps: list[Transition]
    states: list[State]
    drawn: dict[Variable, Floats]


class Image(NamedTuple):
    """How a twin differs from its episode. By default, it does not.

    Attributes:
        negated: Among the numbers that a reset draws, such as a command to turn.
        lag: The steps that it waits first, so that a gait's clock is half a cycle ahead.
    """

    mirror: BodyMirror | None = None
    actions: SignedPermutation | None = None
    negated: Sequence[tuple[Variable, int]] = ()
    lag: int = 0


@dataclass(frozen=True, eq=False)
class Twins:
    """Needs actions in a Box."""

    simulator: Simulator

    @cached_property
    def played(self) -> list[Take]:
        return list(self._takes(PLAYED, LONGEST, 0, []))

    @cached_property
    def takes(self) -> list[Take]:
        """Those of play, and then some that are put into a new state before every step."""
        states = [state for take in self.played for state in take.states]
        return [*self.played, *self._takes(SCATTERED, LONGEST_SCATTERED, MOST_EPISODES, states)]

    @cached_property
    def glimpse(self) -> list[Take]:
        """A few steps of many episodes, for a first look."""
        return list(self._takes(60, 5, 2 * MOST_EPISODES, []))

    @cached_property
    def typical_step(self) -> Floats:
        return self.paired(self.played, None)[0].typical_step

    @cached_property
    def noisy(self) -> bool:
        """Whether even a twin that is not mirrored turns out otherwise."""
        ours, theirs = self.paired(self.glimpse, Image())
        theirs = replace(theirs, observations=ours.observations)
        return bool((np.abs(ours.outcomes - theirs.outcomes) > NOISE * self.typical_step).any())

    def paired(self, takes: Sequence[Take], image: Image | None) -> tuple[Experience, Experience]:
        """The steps of these episodes and of their twins, unless the simulator broke down."""
        pairs = [
            pair
            for take in takes
            for pair in [*zip(take.steps, self._twin(take, image), strict=False)][self._lead :]
            if np.isfinite([own.outcome for own in pair]).all()
        ]
        if not pairs:
            raise SymprobeError(f"The episodes of {self.simulator.name} end too soon to compare.")
        ours, theirs = map(self.simulator.experience, zip(*pairs, strict=True))
        return ours, theirs

    def action_map(self, mirror: BodyMirror) -> SignedPermutation:
        """An action's image does to the mirrored body the image of what the action does."""
        start = self.played[0].states[0]
        middle, reach = self._action_range
        pushes = 0.5 * np.diag(reach)

        def speeds(state: State, pushes: Floats) -> Floats:
            actions = [middle, *(middle + pushes)]
            ends = np.array(
                [self._held(state, own, RESPONSE_STEPS, once=True)[1] for own in actions]
            )
            return np.asarray(ends[1:] - ends[0])

        ours = np.array([mirror.state(start[0], own)[1] for own in speeds(start, pushes)])
        theirs = [speeds(mirror.state(*start), sign * pushes) for sign in (1, -1)]
        return best_match([ours, ours], theirs).about(middle)

    def commands(self) -> Iterator[Sequence[tuple[Variable, int]]]:
        """Sets of the drawn numbers that take both signs, the empty one first."""
        signed = [
            (variable, int(index))
            for variable, values in self._drawn.items()
            for index in np.flatnonzero((values.min(axis=0) < 0) & (values.max(axis=0) > 0))
        ]
        for size in range(MOST_COMMANDS + 1):
            yield from combinations(signed[:MOST_COMMANDS], size)

    @cached_property
    def clock(self) -> tuple[Ints, int]:
        """The coordinates that run by themselves, and the steps that negate them all, or else 0."""
        start, (middle, reach) = self.played[0].states[0], self._action_range
        runs = [self._held(start, middle + x * reach, CLOCK_STEPS)[0] for x in (0.01, -0.02)]
        coordinates = clock_coordinates(*(run[self._lead :] for run in runs))
        hands = runs[0][self._lead :, coordinates]
        for lag in range(1, len(hands) // 2 if len(coordinates) else 0):
            if (
                np.abs(hands[lag:] + hands[:-lag]) <= 0.51 * np.abs(np.diff(hands, axis=0)).max()
            ).all():
                return coordinates, lag
        return coordinates, 0

    def _takes(self, steps: int, longest: int, first: int, among: list[State]) -> Iterator[Take]:
        rng, space = np.random.default_rng(first), self.simulator.env.action_space
        space.seed(first)
        spread = [np.std(own, axis=0) for own in zip(*among, strict=True)]
        for seed in range(first, first + MOST_EPISODES):
            if steps <= 0:
                return
            take = self._take(seed, longest, rng, among, spread)
            steps -= max(len(take.steps) - self._lead, 0)
            yield take

    def _take(
        self,
        seed: int,
        longest: int,
        rng: np.random.Generator,
        among: list[State],
        spread: list[Floats],
    ) -> Take:
        env, take = self.simulator.env, Take([], [], {})
        policy, strength = random_policy(env.action_space, rng), rng.choice([0.1, 1])
        middle = self._action_range[0].reshape(env.action_space.shape or ())

        def act(seen: Array) -> Array:
            data = physics(env)[1]
            state = data.qpos.copy(), data.qvel.copy()
            if not take.states:
                take.drawn.update({own: own.read() for own in self._variables()})
            elif len(take.states) <= self._lead:
                state = take.states[0]
            if among and len(take.states) >= self._lead:
                state = self._scattered(among[rng.integers(len(among))], spread, rng)
            take.states.append(state)
            self._put(state)
            return np.asarray(middle + strength * (policy(seen) - middle), env.action_space.dtype)

        take.steps.extend(self._guarded(self.simulator.rollout(act, seed, self._lead + longest)))
        return take

    def _twin(self, take: Take, image: Image | None) -> list[Transition]:
        if image is None:
            return take.steps
        env, times, drawn = self.simulator.env, count(-image.lag), self._drawn

        def act(_: Array) -> Array:
            if (time := next(times)) == -image.lag:
                env.np_random.random()  # so that noise is not replayed, and shows as such
                for variable in drawn:
                    signs = [
                        (variable, i) in image.negated for i in range(len(take.drawn[variable]))
                    ]
                    variable.write(np.where(signs, -1, 1) * take.drawn[variable])
            state, action = take.states[max(time, 0)], take.steps[max(time, 0)].action
            self._put(image.mirror.state(*state) if image.mirror else state)
            return image.actions(action) if image.actions else np.array(action)

        steps = self.simulator.rollout(act, take.steps[0].episode, image.lag + len(take.steps))
        return [*self._guarded(steps)][image.lag :]

    def _held(self, state: State, action: Floats, steps: int, once: bool = False) -> State:
        """The observations under one action, from a state or held in it, and the last `qvel`."""
        env, times = self.simulator.env, count()

        def act(_: Array) -> Array:
            if not (next(times) and once):
                self._put(state)
            return action.astype(env.action_space.dtype).reshape(env.action_space.shape or ())

        seen = [
            step.successor.ravel() for step in self._guarded(self.simulator.rollout(act, 0, steps))
        ]
        return np.array(seen, float), physics(env)[1].qvel.copy()

    def _guarded(self, steps: Iterator[Transition]) -> Iterator[Transition]:
        """Far from where it is played, a simulator may break down. The reward is NaN there."""
        with np.errstate(all="ignore"), breakdowns(self.simulator.env) as warnings:
            for step in steps:
                yield step._replace(reward=np.nan) if warnings else step
                if warnings:
                    return

    def _put(self, state: State) -> None:
        data = physics(self.simulator.env)[1]
        data.qpos[:], data.qvel[:] = state
        settle(self.simulator.env)

    def _scattered(self, state: State, spread: list[Floats], rng: np.random.Generator) -> State:
        """Joints anywhere in their range, and the body moved and turned."""
        model, (low, high) = physics(self.simulator.env)[0], position_limits(self.simulator.env)
        qpos, qvel = (
            own + REACH ** rng.random() * size * rng.normal(size=len(own)) * (rng.random() < 0.7)
            for own, size in zip(state, spread, strict=True)
        )
        redrawn = np.isfinite(low) & (rng.random(len(low)) < rng.random())
        qpos[redrawn] = rng.uniform(low[redrawn], high[redrawn])
        qpos = qpos.clip(low, high)
        for joint in np.flatnonzero(model.jnt_type <= BALL):
            start = model.jnt_qposadr[joint] + 3 * (free := model.jnt_type[joint] == FREE)
            fallen, turn = free and rng.random() < FALLEN, qpos[start : start + 4]
            if fallen:
                turn[:] = rng.normal(size=4) * rng.choice([0.1, 1], 4)
            turn /= np.linalg.norm(turn)
            if fallen:  # it is falling still, and just touches the ground
                qpos[start - 1], qvel = 0, 0.1 * state[1]
                self._put((qpos, qvel))
                qpos[start - 1] -= physics(self.simulator.env)[1].contact.dist.min(initial=0)
                qvel[model.jnt_dofadr[joint] + 2] = -3 * rng.random()
        return qpos, qvel

    @cached_property
    def _action_range(self) -> tuple[Floats, Floats]:
        """The middle, and how far it is from the ends."""
        space = self.simulator.env.action_space
        assert isinstance(space, spaces.Box)
        ends = np.array([space.low.ravel(), space.high.ravel()], float)
        ends = np.where(np.isfinite(ends).all(axis=0), ends, [[-1], [1]])
        return ends.mean(axis=0), np.ptp(ends, axis=0) / 2

    @cached_property
    def _lead(self) -> int:
        """The first steps do not count, as they still show the reset, which is not mirrored.

        A stack of frames shows it for as long as its coordinates hand their values on.
        """
        played = self.simulator.play(30, 30)
        before, after = (
            own.reshape(len(own), -1).T for own in (played.observations, played.successors)
        )
        sources = {column.tobytes(): number for number, column in enumerate(before)}
        copies = {
            number: sources[column.tobytes()]
            for number, column in enumerate(after)
            if column.tobytes() in sources and (column != before[number]).any()
        }
        lead, chain = 1, set(copies)
        while chain and lead <= len(copies):
            lead, chain = lead + 1, {copies[number] for number in chain} & set(copies)
        return lead

    def _variables(self) -> list[Variable]:
        env = self.simulator.env
        everything = [*numbers_of(env.unwrapped), Variable(physics(env)[1], "mocap_pos")]
        return [own for own in everything if np.asarray(getattr(*own)).dtype.kind == "f"]

    @cached_property
    def _drawn(self) -> dict[Variable, Floats]:
        """(episodes, numbers), for the variables that differ from one reset to another."""
        drawn = [take.drawn for take in (*self.played, *self.glimpse)]
        return {
            variable: values
            for variable, first in drawn[0].items()
            if all(len(own.get(variable, ())) == len(first) for own in drawn)
            and ((values := np.array([own[variable] for own in drawn])) != first).any()
        }


def clock_coordinates(*runs: Array) -> Ints:
    """Those that change, and alike in runs from one start under different actions."""
    steps = min(map(len, runs))
    seen = np.array([own[:steps].reshape(steps, -1) for own in runs])
    return np.flatnonzero((seen == seen[0]).all(axis=(0, 1)) & (seen[0] != seen[0, :1]).any(axis=0))
