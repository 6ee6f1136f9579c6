"""A Gymnasium environment whose observations are arrays, and the ways to play it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, islice
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.experience import Experience
from symprobe.symmetry.generator import SignedPermutation, Symmetry
from symprobe.tasks.environments.instances import Env, env_name, is_numeric
from symprobe.tasks.environments.rollout import LONGEST, Transition, rollout
from symprobe.tasks.model import Policy

Act: TypeAlias = Callable[[Array], Any]  # from one observation to an action
Player: TypeAlias = Callable[[Sequence[int]], Policy]  # from the seeds of a batch of episodes

HOLDS = (1, 1, 4, 20)  # how long an episode of random play keeps an action, on average
MAX_NUMBERS = 20_000_000  # in the observations of one stretch of play
LANES, LANE_TEST_STEPS = 10, 20  # episodes that are played side by side
DRAWN_AT_ONCE = 500  # random actions


@dataclass(frozen=True, eq=False)
class Simulator:
    """Observations that are not a Box's are flattened.

    Attributes:
        normalisers: The wrappers that were taken off `env`, through which an agent sees it.
        another: Makes a further environment like it. Without it, episodes are played in turn.
    """

    env: Env
    normalisers: Sequence[gym.ObservationWrapper[Any, Any, Any]] = ()
    another: Callable[[], Env] | None = None

    def __post_init__(self) -> None:
        seen, actions = self.env.observation_space, self.env.action_space
        if not is_numeric(seen) or actions.shape is None:
            raise SymprobeError(
                f"{self.name} must have observations made of numbers, and one array or number as "
                f"its action, not {seen} and {actions}. Pass it in a wrapper that does."
            )

    @property
    def name(self) -> str:
        return env_name(self.env)

    @cached_property
    def structure(self) -> spaces.Space[Any] | None:
        """The space of the observations, if they have to be flattened."""
        space = self.env.observation_space
        return None if isinstance(space, spaces.Box) else space

    @cached_property
    def box(self) -> spaces.Box:
        """The space of the observations, as arrays."""
        space = self.env.observation_space
        box = space if self.structure is None else spaces.flatten_space(space)
        assert isinstance(box, spaces.Box)
        return box

    def pack(self, seen: Any) -> Array:
        return np.array(seen if self.structure is None else spaces.flatten(self.structure, seen))

    def unpack(self, row: Array) -> Any:
        return row.copy() if self.structure is None else spaces.unflatten(self.structure, row)

    def shown(self, rows: Array) -> Array:
        """What an agent sees of these observations."""
        for wrapper in self.normalisers:
            rows = np.array([wrapper.observation(row) for row in rows])
        return rows

    def on_rows(self, symmetry: Symmetry) -> Symmetry:
        """A symmetry of the environment's own observations, such as dicts, as one of arrays."""
        own = symmetry.observations
        if own is None or self.structure is None or isinstance(own, SignedPermutation | _OnRows):
            return symmetry
        return replace(symmetry, observations=_OnRows(self, own))

    def affordable(self, steps: int) -> int:
        return min(steps, MAX_NUMBERS // self.box.low.size)

    def episode(self, act: Act, seed: int, longest: int = LONGEST) -> Iterator[Transition]:
        """One episode in `env` itself, which `act` may look into or change between the steps."""
        return rollout([self.env], lambda seen, _: [act(seen[0])], [seed], longest, pack=self.pack)

    def episodes(
        self, player: Player, seeds: Iterable[int], longest: int = LONGEST, *, masked: bool = False
    ) -> Iterator[list[Transition]]:
        """In the order of the seeds, of which there need be no end."""
        seeds, lanes = iter(seeds), self._lanes
        while batch := list(islice(seeds, LANES if len(lanes) > 1 else 1)):
            while self.another and len(lanes) < len(batch):
                lanes.append(self.another())
            envs, policy = lanes[: len(batch)], player(batch)
            steps = list(rollout(envs, policy, batch, longest, masked=masked, pack=self.pack))
            played = [[step for step in steps if step.episode == seed] for seed in batch]
            if len(batch) > 1 and not self._repeats_alone(max(played, key=len)):
                del lanes[1:]
                seeds = chain(batch, seeds)
            else:
                yield from played

    def random_steps(self, longest: int = LONGEST) -> Iterator[Transition]:
        """Random play without end, in episodes of at most `longest` steps."""
        policies = zip(self.random_policies(0), count(), strict=False)
        return chain.from_iterable(self.episode(act, seed, longest) for act, seed in policies)

    def random_policies(self, seed: int) -> Iterator[Act]:
        """One for each episode. Holding an action takes play much further than fresh draws do."""
        rng = np.random.default_rng(seed)
        batches = (self.random_actions(DRAWN_AT_ONCE, int(rng.integers(2**31))) for _ in count())
        actions = chain.from_iterable(batches)

        def holding(chance: float) -> Act:
            action = next(actions)

            def act(_: Array) -> Any:
                nonlocal action
                return (action := next(actions)) if rng.random() < chance else action

            return act

        return (holding(1 / HOLDS[rng.integers(len(HOLDS))]) for _ in count())

    def random_actions(self, number: int, seed: int) -> Array:
        space = batch_space(self.env.action_space, number)
        space.seed(seed)
        return np.asarray(space.sample(), self.env.action_space.dtype)

    def experience(self, steps: Iterable[Transition], most: int | None = None) -> Experience:
        """Of all the steps, or of at `most` so many as can be afforded."""
        taken = islice(steps, most and self.affordable(most))
        before, actions, after, rewards, ends, seeds, _ = map(np.array, zip(*taken, strict=True))
        return Experience(before, actions, after, rewards, ends, seeds, self.env.action_space)

    def _repeats_alone(self, episode: Sequence[Transition]) -> bool:
        """A state that environments share may show only late, as a fuel tank or a last reward."""
        actions = (step.action for step in episode)
        again = self.episode(lambda _: next(actions), episode[0].episode or 0, len(episode))
        return [step.outcome.tobytes() for step in again] == [s.outcome.tobytes() for s in episode]

    @cached_property
    def _lanes(self) -> list[Env]:
        """`env`, and a second one if they can play side by side. They may share a global state."""
        actions = self.random_actions(LANE_TEST_STEPS, seed=0)

        def outcomes(envs: list[Env], seeds: list[int]) -> set[tuple[int | None, bytes]]:
            script = ([action] * len(envs) for action in actions.copy())
            steps = rollout(envs, lambda *_: next(script), seeds, len(actions), pack=self.pack)
            return {(step.episode, step.outcome.tobytes()) for step in steps}

        if self.another:
            in_turn = outcomes([self.env], [0]) | outcomes([self.env], [1])
            with suppress(Exception):  # a second one may fail in any way, as on a port in use
                if outcomes(both := [self.env, self.another()], [0, 1]) == in_turn:
                    return both
        return [self.env]


@dataclass(frozen=True, eq=False)
class _OnRows:
    simulator: Simulator
    own: Callable[[Any], Any]

    def __call__(self, row: Array) -> Array:
        return self.simulator.pack(self.own(self.simulator.unpack(row)))
