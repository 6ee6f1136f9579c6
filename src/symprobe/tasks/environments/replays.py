"""Episodes in MuJoCo, played again with the body, its actions and its commands mirrored.

What the replay observes shows what the mirror does to an observation, whatever that is made of.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, count
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.experience import NOISE, Experience
from symprobe.symmetry.generator import SignedPermutation, best_match
from symprobe.tasks.environments.physics import guarded, physics, position_limits, settle
from symprobe.tasks.environments.rollout import Transition
from symprobe.tasks.environments.simulator import Act, Simulator
from symprobe.tasks.environments.state_setting import Variable, numbers_of, stacked
from symprobe.tasks.robots.body import BALL, FREE
from symprobe.tasks.robots.mirror import BodyMirror

PLAYED, SCATTERED = 500, 1_000  # steps from states of play, and from states anywhere
LONGEST, LONGEST_SCATTERED, MOST_EPISODES = 60, 10, 400
REACH = 15.0  # times the spread of play. Bodies that start deeper in each other break down
FALLEN = 0.3  # the share of scattered states in which a free body lies on the ground
MOST_COMMANDS, RESPONSE_STEPS, CLOCK_STEPS = 5, 3, 150
State = tuple[Floats, Floats]  # qpos and qvel


class Episode(NamedTuple):
    """Its steps, the state before each, and the numbers that its reset had drawn."""

    seed: int
    steps: list[Transition]
    states: list[State]
    drawn: dict[Variable, Floats]


class Mirroring(NamedTuple):
    """How a replay differs from its episode. By default, it does not.

    Attributes:
        negated: Among the numbers that a reset draws, such as a command to turn.
        lag: The steps that it waits first, so that a gait's clock is half a cycle ahead.
    """

    mirror: BodyMirror | None = None
    actions: SignedPermutation | None = None
    negated: Sequence[tuple[Variable, int]] = ()
    lag: int = 0


@dataclass(frozen=True, eq=False)
class Replayer:
    """Records episodes of random play, and replays them. Needs actions in a Box."""

    simulator: Simulator

    @cached_property
    def episodes(self) -> list[Episode]:
        """Those of play, and then some that are put into a new state before every step."""
        states = [state for episode in self._played for state in episode.states]
        return [*self._played, *self._recorded(SCATTERED, LONGEST_SCATTERED, MOST_EPISODES, states)]

    @cached_property
    def glimpse(self) -> list[Episode]:
        """A few steps of many episodes, for a first look."""
        return list(self._recorded(60, 5, 2 * MOST_EPISODES, []))

    @cached_property
    def played(self) -> Experience:
        """The steps of plain play, which say what a typical one is."""
        return self.steps_of(self._played)

    @cached_property
    def noisy(self) -> bool:
        """Whether even a replay that is not mirrored turns out otherwise."""
        ours, theirs = self.paired(self.glimpse, Mirroring())
        gaps = ours.outcomes - replace(theirs, observations=ours.observations).outcomes
        return bool((np.abs(gaps) > NOISE * self.played.typical_step).any())

    def steps_of(self, episodes: Sequence[Episode]) -> Experience:
        return self._compared((own.steps, own.steps) for own in episodes)[0]

    def paired(self, episodes: Sequence[Episode], how: Mirroring) -> tuple[Experience, Experience]:
        """The steps of these episodes, and those of their replays."""
        return self._compared((own.steps, self._replay(own, how)) for own in episodes)

    def _compared(
        self, runs: Iterable[Sequence[list[Transition]]]
    ) -> tuple[Experience, Experience]:
        """Step by step, unless the simulator broke down."""
        pairs = [
            pair
            for both in runs
            for pair in [*zip(*both, strict=False)][self._lead :]
            if all(np.isfinite(step.successor.sum() + step.reward) for step in pair)
        ]
        if not pairs:
            raise SymprobeError(f"The episodes of {self.simulator.name} end too soon to compare.")
        ours, theirs = map(self.simulator.experience, zip(*pairs, strict=True))
        return ours, theirs

    def action_map(self, mirror: BodyMirror) -> SignedPermutation:
        """An action's image does to the mirrored body the image of what the action does."""
        start = self._played[0].states[0]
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
        start, (middle, reach) = self._played[0].states[0], self._action_range
        runs = [self._held(start, middle + x * reach, CLOCK_STEPS)[0] for x in (0.01, -0.02)]
        coordinates = clock_coordinates(*(run[self._lead :] for run in runs))
        hands = runs[0][self._lead :, coordinates]
        for lag in range(1, len(hands) // 2 if len(coordinates) else 0):
            if (
                np.abs(hands[lag:] + hands[:-lag]) <= 0.51 * np.abs(np.diff(hands, axis=0)).max()
            ).all():
                return coordinates, lag
        return coordinates, 0

    @cached_property
    def _played(self) -> list[Episode]:
        return list(self._recorded(PLAYED, LONGEST, 0, []))

    def _recorded(
        self, steps: int, longest: int, first: int, among: list[State]
    ) -> Iterator[Episode]:
        """Episodes that have this many steps. Each step starts near one of the states `among`."""
        env, rng, lead = self.simulator.env, np.random.default_rng(first), self._lead
        spread = [np.std(own, axis=0) for own in zip(*among, strict=True)]
        middle = self._action_range[0].reshape(env.action_space.shape or ())

        def act(episode: Episode, policy: Act, strength: float, seen: Array) -> Array:
            data, age = physics(env)[1], len(episode.states)
            state = episode.states[0] if 0 < age <= lead else (data.qpos.copy(), data.qvel.copy())
            if age == 0:
                episode.drawn.update({own: own.read() for own in self._variables()})
            if among and age >= lead:
                state = self._scattered(among[rng.integers(len(among))], spread, rng)
            episode.states.append(state)
            self._put(state)
            return np.asarray(middle + strength * (policy(seen) - middle), env.action_space.dtype)

        policies = self.simulator.random_policies(first)
        for seed, policy in zip(range(first, first + MOST_EPISODES), policies, strict=False):
            episode = Episode(seed, [], [], {})
            recorder = partial(act, episode, policy, rng.choice([0.1, 1]))
            episode.steps.extend(self._steps(recorder, seed, lead + longest))
            yield episode
            if (steps := steps - max(len(episode.steps) - lead, 0)) <= 0:
                return

    def _replay(self, episode: Episode, how: Mirroring) -> list[Transition]:
        times, drawn = count(-how.lag), self._drawn

        def act(_: Array) -> Array:
            if (time := next(times)) == -how.lag:
                self.simulator.env.np_random.random()  # so that noise is not replayed, and shows
                for variable in drawn:
                    values = episode.drawn[variable]
                    is_negated = [(variable, i) in how.negated for i in range(len(values))]
                    variable.write(np.where(is_negated, -values, values))
            state, action = episode.states[max(time, 0)], episode.steps[max(time, 0)].action
            self._put(how.mirror.state(*state) if how.mirror else state)
            return how.actions(action) if how.actions else np.array(action)

        return self._steps(act, episode.seed, how.lag + len(episode.steps))[how.lag :]

    def _held(self, state: State, action: Floats, steps: int, once: bool = False) -> State:
        """The observations under one action, from a state or held in it, and the last `qvel`."""
        env, times = self.simulator.env, count()

        def act(_: Array) -> Array:
            if not (next(times) and once):
                self._put(state)
            return action.astype(env.action_space.dtype).reshape(env.action_space.shape or ())

        seen = [step.successor.ravel() for step in self._steps(act, 0, steps)]
        return np.array(seen, float), physics(env)[1].qvel.copy()

    def _steps(self, act: Act, seed: int, longest: int) -> list[Transition]:
        return guarded(self.simulator.env, self.simulator.episode(act, seed, longest), go_on=False)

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
        played = self.simulator.experience(self.simulator.random_steps(30), 30)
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
        drawn = stacked([episode.drawn for episode in (*self._played, *self.glimpse)])
        return {variable: own for variable, own in drawn.items() if (own != own[0]).any()}


def clock_coordinates(*runs: Array) -> Ints:
    """Those that change, and alike in runs from one start under different actions."""
    steps = min(map(len, runs))
    seen = np.array([own[:steps].reshape(steps, -1) for own in runs])
    return np.flatnonzero((seen == seen[0]).all(axis=(0, 1)) & (seen[0] != seen[0, :1]).any(axis=0))
