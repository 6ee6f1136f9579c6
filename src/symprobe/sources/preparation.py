"""What happens to observations between a task and a network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from symprobe.sources.functions.arrays import count_of, each, unflattened
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError


class Stage(Protocol):
    @property
    def reach(self) -> int:
        """How many earlier observations it needs."""
        return 0

    @property
    def remembers(self) -> bool:
        return self.reach > 0

    def __call__(self, observations: Any, ages: Ints) -> Any:
        """An array (steps, ...) or a dict of such, with the steps since each episode began."""


@dataclass(frozen=True, eq=False)
class Unflatten(Stage):
    space: spaces.Space[Any]

    def __call__(self, observations: Any, ages: Ints) -> Any:
        return unflattened(self.space, observations)


@dataclass(frozen=True, eq=False)
class Select(Stage):
    """The task's coordinate for each of the network's. At −1, the network always saw zero."""

    sources: Ints

    def __call__(self, observations: Any, ages: Ints) -> Any:
        return np.where(self.sources >= 0, observations[:, self.sources], 0)


@dataclass(frozen=True, eq=False)
class TimeFeature(Stage):
    """The share of the episode that remains, as sb3-contrib's TimeFeatureWrapper appends it."""

    horizon: int
    constant: bool = False

    @property
    def remembers(self) -> bool:
        return not self.constant

    def __call__(self, observations: Any, ages: Ints) -> Any:
        if isinstance(observations, dict):
            return observations | {"observation": self(observations["observation"], ages)}
        left = np.ones(len(ages)) if self.constant else 1 - ages / self.horizon
        return np.column_stack([observations, left.astype(observations.dtype)])


@dataclass(frozen=True, eq=False)
class FrameStack(Stage):
    """As VecFrameStack: the oldest first, with zeros before the episode, and along the channels."""

    frames: int
    channels_first: bool | None = None

    @property
    def reach(self) -> int:
        return self.frames - 1

    def __call__(self, observations: Any, ages: Ints) -> Any:
        return each(partial(self._stacked, ages=ages), observations)

    def _stacked(self, observations: Array, ages: Ints) -> Array:
        frames = [np.roll(observations, lag, axis=0) for lag in range(self.frames)]
        for lag, frame in enumerate(frames):
            frame[ages < lag] = 0
        first = self.channels_first
        if first is None:
            image = observations.dtype == np.uint8 and observations.ndim == 4
            first = image and np.argmin(observations.shape[1:]) == 0
        return np.concatenate(frames[::-1], axis=1 if first else -1)


@dataclass(frozen=True, eq=False)
class Normalise(Stage):
    """VecNormalize's statistics: (mean, variance) for each key, or under None for an array."""

    moments: Mapping[str | None, tuple[Floats, Floats]]
    clip: float = 10.0
    epsilon: float = 1e-8
    origin: str = "its VecNormalize"

    def __call__(self, observations: Any, ages: Ints) -> Any:
        if not isinstance(observations, dict):
            return self._scores(observations, None)
        return observations | {
            key: self._scores(observations.get(key), key) for key in self.moments
        }

    def _scores(self, observations: Any, key: str | None) -> Floats:
        shape = np.shape(observations)[1:]
        if key not in self.moments or self.moments[key][0].size != np.prod(shape):
            sizes = ", ".join(str(mean.shape) for mean, _ in self.moments.values())
            raise SymprobeError(
                f"The statistics in {self.origin} are for observations of shape {sizes}, but the "
                f"task's have {shape}. Check that both belong to this agent."
            )
        mean, variance = (moment.reshape(shape) for moment in self.moments[key])
        scores = (observations - mean) / np.sqrt(variance + self.epsilon)
        return np.asarray(scores.clip(-self.clip, self.clip), np.float32)


def through(stages: Sequence[Stage], observations: Array, ages: Ints | None = None) -> Any:
    """Without `ages`, each observation begins an episode."""
    ages = np.zeros(count_of(observations), np.int64) if ages is None else ages
    for stage in stages:
        observations = stage(observations, ages)
    return observations
