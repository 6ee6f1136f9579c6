"""A Gymnasium environment: playing it, and stepping it from a chosen state."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from itertools import count, islice
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.types import Array, Ints
from symprobe.symmetry.experience import NOISE, Experience
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.signed import SignedPermutation
from symprobe.tasks.environments.bodies import breakdowns
from symprobe.tasks.environments.replaying import random_policy, replays_episodes
from symprobe.tasks.environments.setting import Setter, learn_setter, snapshot

Env: TypeAlias = gym.Env[Any, Any]
SetState: TypeAlias = Callable[[Env, Any], None]
Player: TypeAlias = Callable[[], Callable[[Any], Any]]  # makes the policy for one episode

MINIGRID, IN_MODULE = "MiniGrid-", re.compile(r"[\w.]{2,}:[\w/-]+-v\d+")
MAX_NUMBERS = 20_000_000  # in the observations of one stretch of play
MAX_COORDINATES = 1_024  # of an observation whose state is to be found
TRIAL_STEPS, TRIAL_EPISODE = 400, 20
STREAM = 1_000_000  # seeds


class Step(NamedTuple):
    observation: Array
    reward: float
    terminal: bool


class Control(NamedTuple):
    """A way to set the state, which reads only these `coordinates` of an observation."""

    put: Callable[[Array], None]
    coordinates: Ints
    stochastic: bool = False


def is_env_id(name: object) -> bool:
    """Also `module:Name-v0`, which is how Gymnasium names one that a module registers."""
    if not isinstance(name, str):
        return False
    return name in gym.registry or name.startswith(MINIGRID) or bool(IN_MODULE.fullmatch(name))


def make_env(env: str | Env) -> Env:
    if isinstance(env, str) and env.startswith(MINIGRID):
        require("minigrid")
        import_module("minigrid")
    try:
        return gym.make(env) if isinstance(env, str) else env
    except (gym.error.Error, ImportError) as error:
        raise SymprobeError(f"Gymnasium could not make {env}: {error}") from error


def is_numeric(space: spaces.Space[Any]) -> bool:
    try:
        return space.is_np_flattenable
    except NotImplementedError:  # a space of the environment's own, such as MiniGrid's missions
        return False


def env_name(env: Env) -> str:
    return env.spec.id if env.spec else type(env.unwrapped).__name__


@dataclass(frozen=True, eq=False)
class Simulator:
    """Its observations are always arrays: those that are not a Box's are flattened."""

    env: Env
    set_state: SetState | None = None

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
    def box(self) -> spaces.Box:
        """The space of the observations, as arrays."""
        space = self.env.observation_space
        box = space if isinstance(space, spaces.Box) else spaces.flatten_space(space)
        assert isinstance(box, spaces.Box)
        return box

    def pack(self, observation: Any) -> Array:
        space = self.env.observation_space
        return np.array(observation if space is self.box else spaces.flatten(space, observation))

    def unpack(self, row: Array) -> Any:
        space = self.env.observation_space
        return row.copy() if space is self.box else spaces.unflatten(space, row)

    def on_rows(self, symmetry: Symmetry) -> Symmetry:
        """A symmetry of the environment's own observations, such as dicts, as one of arrays."""
        own = symmetry.observations
        if own is None or isinstance(own, SignedPermutation | _OnRows):
            return symmetry
        return replace(symmetry, observations=_OnRows(self, own))

    def affordable(self, steps: int) -> int:
        return min(steps, MAX_NUMBERS // self.box.low.size)

    def play(self, steps: int, longest: int, player: Player | None = None) -> Experience:
        """Episodes of at most `longest` steps, by default of random play."""
        return self._experience(list(islice(self._steps(longest, player), self.affordable(steps))))

    @property
    def settable(self) -> bool:
        return self.control is not None

    def step(self, observation: Array, action: Any, seed: int = 0) -> Step:
        """What an action does in the state behind an observation. Needs `settable`."""
        assert self.control
        return self._step(self.control, observation, action, seed)

    def steps_from(self, observations: Array, actions: Array, stream: int) -> Experience:
        """One step from each observation. Needs `settable`.

        Each step has a seed of its own, and no two streams share any, so all noise is independent.
        """
        assert self.control
        return self._steps_from(self.control, observations, actions, stream)

    def random_actions(self, number: int, seed: int) -> Array:
        self.env.action_space.seed(seed)
        return np.array([self.env.action_space.sample() for _ in range(number)])

    @cached_property
    def control(self) -> Control | None:
        """It is trusted only if setting the states of real episodes replays their transitions."""
        steps, snapshots = [], []
        for step in islice(self._steps(TRIAL_EPISODE), TRIAL_STEPS):
            steps.append(step)
            snapshots.append(snapshot(self.env))
        played = self._experience(steps)
        shown = played.successors.reshape(len(played), -1).astype(float)
        varying = np.flatnonzero(np.ptp(shown, axis=0))
        setter: Setter | None
        if set_state := self.set_state:
            control = Control(lambda row: set_state(self.env, self.unpack(row)), varying)
        elif shown.shape[1] <= MAX_COORDINATES and (
            setter := learn_setter(self.env, snapshots, shown)
        ):
            control = Control(setter, setter.coordinates)
        else:
            return None
        once, again = (
            self._steps_from(control, played.observations, played.actions, stream).outcomes
            for stream in (1, 2)
        )
        typical = played.typical_step
        noise, missed = (np.abs(once - other) / typical for other in (again, played.outcomes))
        # The lower quartile passes over states that the observation clips.
        usual_noise, usual_miss = (
            np.quantile(e[:, :-2].max(axis=1), 0.25) for e in (noise, missed)
        )
        stochastic = bool(noise.max() > NOISE)
        # Coordinates that were not set, such as earlier frames, would pass for noise.
        unset = np.setdiff1d(varying, control.coordinates)
        if usual_miss > 2 * usual_noise + NOISE or (stochastic and len(unset)):
            return None
        if not replays_episodes(self, control.put, typical):
            return None
        return control._replace(stochastic=stochastic)

    def _step(self, control: Control, observation: Array, action: Any, seed: int) -> Step:
        self.env.reset(seed=seed)
        control.put(observation)
        seen, reward, terminal, *_ = self.env.step(action)
        return Step(self.pack(seen), float(reward), bool(terminal))

    def _steps_from(
        self, control: Control, observations: Array, actions: Array, stream: int
    ) -> Experience:
        trials = enumerate(zip(observations, actions, strict=True), stream * STREAM)
        steps = []
        # Far from where it is played, a simulator may break down. The reward is NaN there.
        with np.errstate(all="ignore"), breakdowns(self.env) as warnings:
            for seed, (observation, action) in trials:
                step = self._step(control, observation, action, seed)
                if warnings:
                    step = step._replace(reward=np.nan)
                    warnings.clear()
                steps.append((observation, action, *step, seed))
        return self._experience(steps)

    def _steps(self, longest: int, player: Player | None = None) -> Iterator[tuple[Any, ...]]:
        env, rng = self.env, np.random.default_rng(0)
        env.action_space.seed(0)
        for episode in count():
            seen, _ = env.reset(seed=episode)
            act = player() if player else random_policy(env.action_space, rng)
            for _ in range(longest):
                before, action = self.pack(seen), act(seen)
                seen, reward, terminal, timed_out, _ = env.step(action)
                yield before, action, self.pack(seen), float(reward), bool(terminal), episode
                if terminal or timed_out:
                    break

    def _experience(self, steps: list[tuple[Any, ...]]) -> Experience:
        before, actions, after, rewards, ends, episodes = map(np.array, zip(*steps, strict=True))
        return Experience(before, actions, after, rewards, ends, episodes, self.env.action_space)


@dataclass(frozen=True, eq=False)
class _OnRows:
    simulator: Simulator
    own: Callable[[Any], Any]

    def __call__(self, row: Array) -> Array:
        return self.simulator.pack(self.own(self.simulator.unpack(row)))
