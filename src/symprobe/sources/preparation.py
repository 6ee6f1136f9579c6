"""What happens to observations between a task and a network."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from symprobe.sources.functions.forms import each, flattened, rows_of, unflattened
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.model import ALONE, Context, Model, Player, Responses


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
    ages = np.zeros(len(observations), np.int64) if ages is None else ages
    for stage in stages:
        observations = stage(observations, ages)
    return observations


@dataclass(frozen=True, eq=False)
class Prepared(Model):
    """A model behind its stages. Whoever makes it has checked that they lead to its shape."""

    model: Model
    stages: Sequence[Stage]

    @property
    def action_space(self) -> spaces.Space[Any] | None:
        return self.model.action_space

    @property
    def acts(self) -> bool:
        return self.model.acts

    @property
    def remembers(self) -> bool:
        return self.model.remembers or any(stage.remembers for stage in self.stages)

    @property
    def takes_masks(self) -> bool:
        return self.model.takes_masks

    @property
    def output_names(self) -> Sequence[str]:
        return self.model.output_names

    @property
    def classifies(self) -> bool:
        return self.model.classifies

    def respond(self, observations: Array, context: Context = ALONE) -> Responses:
        prepared = through(self.stages, observations, context.ages)
        received = flattened(rows_of(prepared, context.rows(len(observations))))
        return self.model.respond(prepared, context)._replace(inputs=received)

    def player(self) -> Player:
        inner, age = self.model.player(), -1
        recent: deque[Array] = deque(maxlen=1 + sum(stage.reach for stage in self.stages))

        def act(observation: Array, allowed: Bools | None = None) -> Any:
            nonlocal age
            age += 1
            recent.append(observation)
            ages = np.arange(age + 1 - len(recent), age + 1)
            return inner(rows_of(through(self.stages, np.array(recent), ages), -1), allowed)

        return act

    def playing(self) -> AbstractContextManager[Any]:
        return self.model.playing()

    def untrained(self, seed: int = 0) -> "Prepared | None":
        fresh = self.model.untrained(seed)
        return replace(self, model=fresh) if fresh else None
