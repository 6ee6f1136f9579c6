"""What a domain needs of an agent, whatever it is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array, Bools, Floats, Ints

Policy: TypeAlias = Callable[[Array, Bools | None], Any]
"""From the next observation in each of some episodes, and any masks, to an action for each."""


class Context(NamedTuple):
    """What surrounds a run of observations. Without any of it, each one stands alone.

    Attributes:
        ages: (observations,). The steps since the episode began. Episodes follow one another.
        read: The observations whose responses are wanted. The others are only their history.
        allowed: (observations, actions). Which actions are on offer.
        layers: False if only the actions and values are wanted, which may be quicker.
    """

    ages: Ints | None = None
    read: Ints | None = None
    allowed: Bools | None = None
    layers: bool = True

    def rows(self, count: int) -> Ints:
        return np.arange(count) if self.read is None else self.read


ALONE = Context()


class Responses(NamedTuple):
    """One row for each observation that is read.

    Attributes:
        layers: Each (rows, ...), in the order of the network.
        actions: (rows, ...). The greedy ones.
        values: (rows,). The agent's own estimates.
        inputs: (rows, ...). What reached the network, if not the observations themselves.
        outputs: The names of the layers that are outputs.
        deciding: The names of those that the actions are read from, or that are fed the actions.
        widths: For each layer that is only points with its geometry, how many of its units vary.
    """

    layers: dict[str, Array]
    actions: Array | None = None
    values: Floats | None = None
    inputs: Array | None = None
    outputs: tuple[str, ...] = ()
    deciding: tuple[str, ...] = ()
    widths: Mapping[str, int] = {}


class Model(ABC):
    """Observations, in episodes, to layers, actions and values.

    Attributes:
        observation_space: What it was made to see, where it says so.
        action_space: What it was made to do, likewise.
        acts: Whether it chooses actions, and so can play.
        remembers: Whether its responses depend on the episode so far.
        takes_masks: Whether it must be told which actions are on offer.
        output_names: Of the coordinates of its actions, or of its classes, where it says so.
        classifies: Whether it says that its outputs are scores of classes.
        recorded_score: Its mean return at the end of its training, where it has kept that.
        notes: What a reader must know about how it was read.
    """

    observation_space: spaces.Space[Any] | None = None
    action_space: spaces.Space[Any] | None = None
    acts = True
    remembers = False
    takes_masks = False
    output_names: Sequence[str] = ()
    classifies = False
    recorded_score: float | None = None
    notes: Sequence[str] = ()

    @abstractmethod
    def respond(self, observations: Array, context: Context = ALONE) -> Responses: ...

    @abstractmethod
    def actor(self) -> Policy:
        """Its greedy policy, for one batch of new episodes."""

    def playing(self) -> AbstractContextManager[Any]:
        """Around its episodes: what its actor would do at every step is then done only once."""
        return nullcontext()

    @abstractmethod
    def untrained(self, seed: int = 0) -> "Model | None":
        """The same network with new weights, if it can be made."""


def as_actions(outputs: Array, space: spaces.Space[Any]) -> Array:
    """A row of outputs is clipped to a Box, and one with a score for each action gives the best."""
    flat = outputs.reshape(len(outputs), -1)
    if isinstance(space, spaces.Box):
        return np.asarray(flat.reshape(-1, *space.shape).clip(space.low, space.high))
    if isinstance(space, spaces.Discrete) and flat.shape[1] > 1:
        return np.asarray(flat.argmax(axis=1) + space.start)
    return flat.reshape(-1, *space.shape or ()).astype(np.int64)


def episode_spans(ages: Ints) -> Iterator[range]:
    """The rows of each episode.

    >>> list(episode_spans(np.array([0, 1, 2, 0])))
    [range(0, 3), range(3, 4)]
    """
    starts = np.flatnonzero(ages == 0).tolist()
    return map(range, starts, [*starts[1:], len(ages)])
