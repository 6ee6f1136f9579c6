"""What a domain needs of an agent, whatever it is made of."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol, TypeAlias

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
        notes: What a reader must know about how the model was read.
    """

    layers: dict[str, Array]
    actions: Array | None = None
    values: Floats | None = None
    inputs: Array | None = None
    outputs: tuple[str, ...] = ()
    deciding: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Player(Protocol):
    def __call__(self, observation: Array, allowed: Bools | None = None, /) -> Any:
        """The greedy action for the episode's next observation."""


class Model(Protocol):
    """Observations, in episodes, to layers, actions and values."""

    @property
    def observation_space(self) -> spaces.Space[Any] | None:
        """What it was made to see, where it says so."""
        return None

    @property
    def action_space(self) -> spaces.Space[Any] | None:
        """What it was made to do, where it says so."""
        return None

    @property
    def acts(self) -> bool:
        """Whether it chooses actions, and so can play."""
        return True

    @property
    def remembers(self) -> bool:
        """Whether its responses depend on the episode so far."""
        return False

    @property
    def takes_masks(self) -> bool:
        """Whether it must be told which actions are on offer."""
        return False

    @property
    def output_names(self) -> Sequence[str]:
        """Of the coordinates of its actions, or of its classes, where it says so."""
        return ()

    @property
    def classifies(self) -> bool:
        """Whether it says that its outputs are scores of classes."""
        return False

    def respond(self, observations: Array, context: Context = ALONE) -> Responses: ...

    def player(self) -> Player:
        """For one new episode."""

    def actor(self) -> Policy:
        """Its greedy policy, for one batch of new episodes."""
        players: list[Player] = []

        def act(seen: Array, allowed: Bools | None) -> Array:
            players.extend(self.player() for _ in seen[len(players) :])
            masks = [None] * len(seen) if allowed is None else allowed
            return np.array([own(*given) for own, *given in zip(players, seen, masks, strict=True)])

        return act

    def playing(self) -> AbstractContextManager[Any]:
        """Around an episode: what its player would do at every step is then done only once."""
        return nullcontext()

    def untrained(self, seed: int = 0) -> "Model | None":
        """The same network with fresh weights, if it can be made."""


def episode_spans(ages: Ints) -> Iterator[range]:
    """The rows of each episode.

    >>> list(episode_spans(np.array([0, 1, 2, 0])))
    [range(0, 3), range(3, 4)]
    """
    starts = np.flatnonzero(ages == 0).tolist()
    return map(range, starts, [*starts[1:], len(ages)])
