"""What training, play and the transfer study need of a game."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium as gym
from gymnasium import spaces

from symprobe.atari.settings import STOCK_GREYS, Algorithm, Greys, PolicyGradient, QLearning
from symprobe.support.arrays import Array


class Game(ABC):
    """A screen is what the mirror acts on. An observation is what the network gets of it.

    Attributes:
        is_atari: Whether it runs in the emulator, and so gets NatureCNN and clipped rewards.
        frame: The space of one frame, with its channels first.
        stack: The frames in an observation.
        mirrored_actions: The action that does in the mirror what each action does in the
            original, or None where no mirror is known.
        reference_scores: Those of random and of human play, where they are published.
    """

    is_atari: ClassVar[bool] = False
    name: str
    n_actions: int
    frame: spaces.Box
    stack: int
    mirrored_actions: tuple[int, ...] | None
    reference_scores: tuple[float, float] | None

    @abstractmethod
    def vector_env(self, count: int, threads: int) -> gym.vector.VectorEnv[Any, Any, Any]:
        """Copies to train in, which show single frames and restart within the step that ends them.

        Their `info` has the `final_obs` of those that did, and any `lives`.
        """

    @abstractmethod
    def make(self) -> gym.Env[Any, Any]:
        """One copy to play in. It shows screens, and an episode is a whole game."""

    @abstractmethod
    def mirror(self, screens: Array) -> Array: ...

    @abstractmethod
    def observe(self, screens: Array) -> Array: ...

    @abstractmethod
    def picture(self, screens: Array) -> Array:
        """(states, height, width) grey levels from 0 to 255, for the report."""

    @property
    def observation_space(self) -> spaces.Box:
        bounds = self.frame.low, self.frame.high
        low, high = (bound.repeat(self.stack, axis=0) for bound in bounds)
        return spaces.Box(low, high, dtype=low.dtype.type)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.n_actions)


@dataclass(frozen=True)
class GameTraining:
    """One agent's training, which ends when either budget is spent."""

    algorithm: Algorithm
    game: Game
    learner: QLearning | PolicyGradient
    steps: int
    cpu_minutes: float | None = None
    seed: int = 0
    rotated: bool = False
    snapshot_step: int | None = None
    checkpoint_minutes: float = 5.0
    greys: Greys = STOCK_GREYS
