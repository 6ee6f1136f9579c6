"""What training, play and the transfer study need of a game."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from gymnasium import spaces

from symprobe.support.arrays import Array, Bools, Floats

Act: TypeAlias = Callable[[Array], Any]


class Step(NamedTuple):
    """One step of all copies of a game. Those that ended have already restarted.

    Attributes:
        frames: (copies, channels, ...).
        rewards: What the learner gets, as `points` are what the score counts.
        last_frames: Valid for the copies that restarted: the frame that each ended on.
    """

    frames: Array
    points: Floats
    rewards: Floats
    game_over: Bools
    timed_out: Bools
    life_lost: Bools
    last_frames: Array


class Copies(ABC):
    """Copies of a game, played side by side."""

    @abstractmethod
    def reset(self, seeds: Array) -> Array:
        """The first frames."""

    @abstractmethod
    def step(self, actions: Array) -> Step: ...

    @abstractmethod
    def close(self) -> None: ...


class Game(ABC):
    """A screen is what the mirror acts on. An observation is what the network gets of it.

    Attributes:
        frame: The space of one frame, with its channels first.
        stack: The frames in an observation.
        mirrored_actions: The action that does in the mirror what each action does in the
            original, or None where no mirror is known.
        reference_scores: Those of random and of human play, where they are published.
    """

    name: str
    n_actions: int
    frame: spaces.Box
    stack: int
    mirrored_actions: tuple[int, ...] | None
    reference_scores: tuple[float, float] | None

    @abstractmethod
    def copies(self, count: int, threads: int) -> Copies: ...

    @abstractmethod
    def screens(self, act: Act, games: int, scores: list[float]) -> Iterator[Any]:
        """The screens behind each observation in play. Each finished game adds to `scores`."""

    @abstractmethod
    def mirror(self, screens: Array) -> Array: ...

    @abstractmethod
    def observe(self, screens: Array) -> Array: ...

    @abstractmethod
    def picture(self, screens: Array) -> Array:
        """(states, height, width) grey levels from 0 to 255, for the report."""

    @property
    def is_atari(self) -> bool:
        return self.stack > 1

    @property
    def observation_space(self) -> spaces.Box:
        bounds = self.frame.low, self.frame.high
        low, high = (bound.repeat(self.stack, axis=0) for bound in bounds)
        return spaces.Box(low, high, dtype=low.dtype.type)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.n_actions)
