"""Putting a simulator into the state behind an observation.

Nothing here knows a particular environment. Play shows which of the simulator's own numbers each
coordinate of the observation is: itself on some scale, or the cosine or sine of an angle.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from symprobe.support.arrays import Array, Floats, Ints
from symprobe.symmetry.experience import NOISE, Experience
from symprobe.symmetry.generator import ROUNDING
from symprobe.tasks.environments.instances import Env, wrappers_of
from symprobe.tasks.environments.physics import guarded, is_mujoco, physics, position_limits, settle
from symprobe.tasks.environments.rollout import LONGEST, Transition
from symprobe.tasks.environments.simulator import Act, Simulator

SetState: TypeAlias = Callable[[Env, Any], None]

MAX_NUMBERS = 512  # in one variable
MAX_COORDINATES = 1_024  # of an observation whose state is to be found
TRIAL_STEPS, TRIAL_EPISODE = 400, 20
REPLAYED_STEPS, REPLAYED_BODY_STEPS = 3_000, 1_000  # after which no further episode is begun
STANDARD_ERRORS = 6.0
STREAM = 1_000_000  # seeds
FLOAT32 = float(np.finfo(np.float32).eps)


class Variable(NamedTuple):
    """An attribute of an environment, of one of its wrappers or of MuJoCo's data."""

    owner: Any
    name: str

    def read(self) -> Floats:
        return np.array(getattr(self.owner, self.name), float).ravel()

    def write(self, values: Floats) -> None:
        """In the shape and the type that it has."""
        old = getattr(self.owner, self.name)
        like = np.asarray(old)
        new: Any = values.reshape(like.shape)
        new = new if like.dtype.kind == "f" else new.round().astype(like.dtype)
        if not isinstance(old, np.ndarray):
            new = tuple(new.tolist()) if isinstance(old, tuple) else new.tolist()
        setattr(self.owner, self.name, new)


class Calibration(NamedTuple):
    """A number of the simulator, or its cosine or sine, is `slope` × a coordinate + `offset`."""

    coordinate: int
    slope: float
    offset: float


# For each variable and index in it: its calibration, or those of its cosine and its sine.
Calibrations: TypeAlias = dict[Variable, dict[int, Sequence[Calibration]]]


@dataclass(frozen=True, eq=False)
class StateSetter:
    """Made by `state_setter`.

    Attributes:
        put: Sets the state from an observation, of which it reads only the `coordinates`.
        limits: The lowest and the highest value of each coordinate that is a joint's position.
    """

    simulator: Simulator
    put: Callable[[Array], None]
    coordinates: Ints
    limits: dict[int, Floats]
    stochastic: bool = False

    def step(self, observation: Array, action: Any, seed: Any, chance: Any = None) -> Transition:
        """`chance` is the state to give the environment's random generator."""
        env = self.simulator.env
        env.reset(seed=seed)
        self.put(observation)
        if chance:
            env.np_random.bit_generator.state = chance
        seen, reward, terminal, *_ = env.step(action)
        after = self.simulator.pack(seen)
        return Transition(observation, action, after, float(reward), bool(terminal), seed)

    def steps_from(self, observations: Array, actions: Array, stream: int) -> Experience:
        """Each step has a seed of its own, and no two streams share any: noise is independent."""
        seeds = range(stream * STREAM, stream * STREAM + len(actions))
        steps = map(self.step, observations, actions, seeds)
        return self.simulator.experience(guarded(self.simulator.env, steps, go_on=True))


def state_setter(simulator: Simulator, set_state: SetState | None) -> StateSetter | None:
    """The user's, or one that is learned. It is trusted only if it replays real transitions."""
    env, steps, snapshots = simulator.env, [], []
    for step in islice(simulator.random_steps(TRIAL_EPISODE), TRIAL_STEPS):
        steps.append(step)
        snapshots.append({variable: variable.read() for variable in _variables(env)})
    played = simulator.experience(steps)
    shown = played.successors.reshape(len(played), -1).astype(float)
    varying = np.flatnonzero(np.ptp(shown, axis=0))
    if set_state:
        setter = StateSetter(
            simulator, lambda row: set_state(env, simulator.unpack(row)), varying, {}
        )
    elif shown.shape[1] <= MAX_COORDINATES and (learned := _learned(simulator, snapshots, shown)):
        setter = learned
    else:
        return None
    once, again = (setter.steps_from(played.observations, played.actions, n) for n in (1, 2))
    typical = played.typical_step
    noise, missed = (np.abs(once.outcomes - own.outcomes) / typical for own in (again, played))
    # The lower quartile passes over states that the observation clips.
    usual_noise, usual_miss = (np.quantile(e[:, :-2].max(axis=1), 0.25) for e in (noise, missed))
    stochastic = bool(noise.max() > NOISE)
    # Coordinates that were not set, such as earlier frames, would pass for noise.
    unset = np.setdiff1d(varying, setter.coordinates)
    if usual_miss > 2 * usual_noise + NOISE or (stochastic and len(unset)):
        return None
    return replace(setter, stochastic=stochastic) if _replays_episodes(setter, typical) else None


def _replays_episodes(setter: StateSetter, typical_step: Floats) -> bool:
    """Whether each step of whole episodes comes out the same from a state that was set.

    A set state is always stepped just after a reset. That says little if rewards, endings or
    dynamics also depend on what the observation does not show, such as a count of the steps.
    A time limit is no outcome of a step, and is not compared.
    """
    simulator, steps, chances = setter.simulator, list[Transition](), []
    has_body = is_mujoco(simulator.env)

    def act(policy: Act, seen: Array) -> Any:
        # Bodies show clipped speeds, and places from before the last substep. Setting the state
        # here too makes those alike, and leaves all that the observation does not show.
        if has_body:
            setter.put(seen)
        chances.append(simulator.env.np_random.bit_generator.state)
        return policy(seen)

    for seed, policy in enumerate(simulator.random_policies(0)):
        steps += simulator.episode(partial(act, policy), seed, simulator.affordable(LONGEST))
        if len(steps) >= simulator.affordable(REPLAYED_BODY_STEPS if has_body else REPLAYED_STEPS):
            break

    def replayed() -> Floats:
        both = zip(steps, chances, strict=True)
        again = (setter.step(own.observation, own.action, own.episode, c) for own, c in both)
        return simulator.experience(again).outcomes

    real, once = simulator.experience(steps), replayed()
    sizes = np.abs(np.column_stack([real.successors.reshape(len(real), -1), real.outcomes[:, -2:]]))
    missed = (np.abs(once - real.outcomes) - ROUNDING * sizes) / typical_step
    if not (missed > NOISE).any():
        return True
    # Chance from elsewhere than `np_random` is not replayed, so two replays differ too.
    noise = np.abs(once - replayed()) / typical_step
    excess = missed - noise
    usual = excess.mean(axis=0) - STANDARD_ERRORS * excess.std(axis=0) / np.sqrt(len(excess))
    largest = missed.max(axis=0) - 2 * noise.max(axis=0)
    return bool(max(usual.max(), largest.max()) <= NOISE)


def _learned(
    simulator: Simulator, snapshots: Sequence[dict[Variable, Floats]], states: Floats
) -> StateSetter | None:
    """From the simulator's numbers, and (snapshots, coordinates): what it showed at those times."""
    env, calibrations, used = simulator.env, Calibrations(), set[int]()
    for variable, values in stacked(snapshots).items():
        plain, cosines, sines = (
            _calibrations(own, states) for own in (values, np.cos(values), np.sin(values))
        )
        for index in range(values.shape[1]):
            found = [plain[index]] if plain[index] else [cosines[index], sines[index]]
            if all(found):
                calibrations.setdefault(variable, {})[index] = [own[0] for own in found]
                used |= {calibration.coordinate for own in found for calibration in own}
    has_body, limits = is_mujoco(env), {}

    def put(observation: Array) -> None:
        """Whatever the observation does not show, such as the place of a body, stays."""
        flat = observation.ravel().tolist()
        for variable, own in calibrations.items():
            values = variable.read()
            for index, found in own.items():
                numbers = [slope * flat[coordinate] + offset for coordinate, slope, offset in found]
                values[index] = math.atan2(*numbers[::-1]) if len(found) > 1 else numbers[0]
            variable.write(values)
        if has_body:
            settle(env)

    if has_body:
        ends, positions = position_limits(env), Variable(physics(env)[1], "qpos")
        limits = {
            own.coordinate: np.sort((ends[:, index] - own.offset) / own.slope)
            for index, (own, *is_angle) in calibrations.get(positions, {}).items()
            if not is_angle
        }
    return StateSetter(simulator, put, np.array(sorted(used)), limits) if used else None


def stacked(snapshots: Sequence[dict[Variable, Floats]]) -> dict[Variable, Floats]:
    """(snapshots, numbers), for each variable that keeps its size."""
    return {
        variable: np.array([own[variable] for own in snapshots])
        for variable, first in snapshots[0].items()
        if all(len(own.get(variable, ())) == len(first) for own in snapshots)
    }


def _calibrations(values: Floats, states: Floats) -> list[list[Calibration]]:
    """For each column of `values`, the coordinates of which it is a linear function."""
    found: list[list[Calibration]] = [[] for _ in values.T]
    for coordinate, shown in enumerate(states.T):
        # An observation may be clipped, so its extremes are left out if enough else remains.
        rows = (shown > shown.min()) & (shown < shown.max())
        if len(np.unique(shown[rows])) < 5:
            rows = np.ones(len(shown), bool)
        x, y = shown[rows], values[rows]
        if not np.ptp(x):
            continue
        slopes = (x - x.mean()) @ (y - y.mean(axis=0)) / (len(x) * x.var())
        offsets = y.mean(axis=0) - slopes * x.mean()
        missed = (y - np.outer(x, slopes) - offsets).std(axis=0)
        rounding = 10 * FLOAT32 * np.abs(x).max() * np.abs(slopes)
        for index in np.flatnonzero((missed < rounding) & (np.ptp(y, axis=0) > 0)):
            found[index].append(
                Calibration(coordinate, float(slopes[index]), float(offsets[index]))
            )
    return found


def _variables(env: Env) -> Iterator[Variable]:
    for wrapper in reversed(wrappers_of(env)):
        yield from numbers_of(wrapper)
    if is_mujoco(env):
        yield from (Variable(physics(env)[1], name) for name in ("qpos", "qvel"))
    else:
        yield from numbers_of(env.unwrapped)


def numbers_of(owner: object) -> Iterator[Variable]:
    for name, value in vars(owner).items():
        items = value if isinstance(value, list | tuple) else [value]
        if all(isinstance(item, int | float | np.number) for item in items):
            size = len(items)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            size = value.size
        else:
            continue
        if 0 < size <= MAX_NUMBERS:
            yield Variable(owner, name)
