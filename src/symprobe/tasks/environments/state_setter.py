"""Learning how to put a simulator into the state behind an observation.

Nothing here knows a particular environment. Play shows which of the simulator's own numbers each
coordinate of the observation is: itself on some scale, or the cosine or sine of an angle.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from symprobe.support.arrays import Array, Floats, Ints
from symprobe.tasks.environments.bodies import is_mujoco, position_limits, settle

MAX_NUMBERS = 512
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
        kind = np.asarray(old).dtype
        new = values.reshape(np.shape(old))
        new = new if kind.kind == "f" else new.round().astype(kind)
        setattr(self.owner, self.name, new if isinstance(old, np.ndarray) else _like(old, new))


class Calibration(NamedTuple):
    """A number of the simulator, or its cosine or sine, is `slope` × a coordinate + `offset`."""

    coordinate: int
    slope: float
    offset: float

    def of(self, flat: Array) -> float:
        return self.slope * float(flat[self.coordinate]) + self.offset


@dataclass(frozen=True, eq=False)
class Setter:
    """
    Attributes:
        readings: For each variable and index in it: one reading, or those of cosine and sine.
        coordinates: All that show a number of the simulator. The others follow from these.
    """

    env: gym.Env[Any, Any]
    readings: dict[Variable, dict[int, Sequence[Calibration]]]
    coordinates: Ints

    def __call__(self, observation: Array) -> None:
        """Whatever the observation does not show, such as the place of a body, stays."""
        flat = observation.ravel()
        for variable, own in self.readings.items():
            values = variable.read()
            for index, readings in own.items():
                first, *second = (reading.of(flat) for reading in readings)
                values[index] = np.arctan2(second[0], first) if second else first
            variable.write(values)
        if is_mujoco(self.env):
            settle(self.env)

    def limits(self) -> dict[int, Floats]:
        """The lowest and the highest value of each coordinate that is a joint's position."""
        if not is_mujoco(self.env):
            return {}
        limits = position_limits(self.env)
        positions = self.readings.get(Variable(vars(self.env.unwrapped)["data"], "qpos"), {})
        return {
            reading.coordinate: np.sort((limits[:, index] - reading.offset) / reading.slope)
            for index, (reading, *others) in positions.items()
            if not others
        }


def snapshot(env: gym.Env[Any, Any]) -> dict[Variable, Floats]:
    return {variable: variable.read() for variable in _variables(env)}


def learn_setter(
    env: gym.Env[Any, Any], snapshots: Sequence[dict[Variable, Floats]], states: Floats
) -> Setter | None:
    """From the simulator's numbers, and (snapshots, coordinates): what it showed at those times."""
    readings: dict[Variable, dict[int, Sequence[Calibration]]] = {}
    used: set[int] = set()
    for variable, first in snapshots[0].items():
        if any(len(own.get(variable, ())) != len(first) for own in snapshots):
            continue
        values = np.array([own[variable] for own in snapshots])
        plain, cosines, sines = (
            _readings(f, states) for f in (values, np.cos(values), np.sin(values))
        )
        for index in range(len(first)):
            found = [plain[index]] if plain[index] else [cosines[index], sines[index]]
            if all(found):
                readings.setdefault(variable, {})[index] = [own[0] for own in found]
                used |= {reading.coordinate for own in found for reading in own}
    return Setter(env, readings, np.array(sorted(used))) if used else None


def _readings(values: Floats, states: Floats) -> list[list[Calibration]]:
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
            found[index].append(Calibration(coordinate, slopes[index], offsets[index]))
    return found


def _variables(env: gym.Env[Any, Any]) -> Iterator[Variable]:
    while isinstance(env, gym.Wrapper):
        yield from numbers_of(env)
        env = env.env
    if is_mujoco(env):
        yield from (Variable(vars(env)["data"], name) for name in ("qpos", "qvel"))
    else:
        yield from numbers_of(env)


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


def _like(old: Any, new: Array) -> Any:
    return tuple(new.tolist()) if isinstance(old, tuple) else new.tolist()
