"""What a domain needs of an agent, whatever it is made of."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from gymnasium import spaces

from symprobe.support.types import Array, Bools, Floats


class Responses(NamedTuple):
    """One row per observation.

    Attributes:
        layers: Each (observations, ...), in the order of the network.
        actions: (observations, ...). The greedy ones.
        values: (observations,). The agent's own estimates.
        inputs: (observations, ...). What reached the network, if not the observations themselves.
        outputs: The names of the layers that are outputs.
        deciding: The names of those that the actions are read from.
    """

    layers: dict[str, Array]
    actions: Array | None = None
    values: Floats | None = None
    inputs: Array | None = None
    outputs: tuple[str, ...] = ()
    deciding: tuple[str, ...] = ()


class Model(Protocol):
    """Observations, in episodes, to layers, actions and values."""

    @property
    def observation_space(self) -> spaces.Space[Any] | None:
        """What it was made to see, where it says so."""

    @property
    def action_space(self) -> spaces.Space[Any] | None:
        """What it was made to do, where it says so."""

    def respond(self, observations: Array, starts: Bools | None = None) -> Responses:
        """`starts` marks the rows that begin an episode. Without it, every row stands alone."""

    def player(self) -> Callable[[Array], Any]:
        """For one new episode: a function from each observation in turn to the greedy action."""

    def untrained(self, seed: int = 0) -> "Model | None":
        """The same network with fresh weights, if it can be made."""
