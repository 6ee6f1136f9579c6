"""An Atari game as the task of `probe`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import gymnasium as gym
import numpy as np

from symprobe.analysis.space import StateSpace
from symprobe.atari.ale import GAMES, STACK, AtariGame
from symprobe.atari.play import play, random_policy
from symprobe.atari.settings import Play
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.domain import Domain
from symprobe.tasks.examination import Examination, Examiner, Interface, Terms
from symprobe.tasks.model import Model
from symprobe.tasks.spaces import check_actions, check_shape

# What AtariWrapper consists of, and `WholeGames` does.
ATARI_WRAPPERS = (
    *("NoopResetEnv", "MaxAndSkipEnv", "EpisodicLifeEnv", "FireResetEnv", "WarpFrame"),
    "ClipRewardEnv",
)


@dataclass(frozen=True, eq=False)
class GameDomain(Domain, Examiner):
    """A game as something to probe on. Its states are those that each agent meets in play."""

    game: AtariGame
    settings: Play = field(default_factory=Play)
    _players: Iterator[int] = field(default_factory=count)

    @cached_property
    def space(self) -> StateSpace:
        """The states of random play."""
        one_game = replace(self.settings, games=1)
        return play(random_policy(self.game), self.game, one_game).space(self.game, "random")

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        """The mirror acts on full-size screens."""
        return [Symmetry(actions=self.game.mirrored_actions, observations=self.game.mirror)]

    @property
    def action_space(self) -> gym.spaces.Space[Any]:
        return self.game.action_space

    @property
    def examiner(self) -> Examiner:
        return self

    @cached_property
    def interface(self) -> Interface:
        shape = self.game.observation_space.shape
        noise = np.random.default_rng(0).integers(256, size=(8, *shape), dtype=np.uint8)
        name, wrappers = f"{self.game.name}NoFrameskip-v4", ("AtariWrapper", "VecFrameStack")
        return Interface(name, noise, self.action_space, wrappers=(*wrappers, *ATARI_WRAPPERS))

    def examine(self, model: Model, terms: Terms) -> Examination:
        check_shape(model.observation_space, self.interface.examples, self.game.name)
        check_actions(model.action_space, self.action_space, self.game.name)
        if model.remembers or not model.acts:
            raise SymprobeError(
                f"In {self.game.name}, an agent must choose its actions from {STACK} frames alone. "
                "One with a memory, or a network without actions, cannot be probed there."
            )
        with model.playing():
            played = play(model.actor(), self.game, self.settings)
        player = f"play-{next(self._players)}"
        return played.examination(self.game, player, model, terms.reference)

    def could_show(self, last: Array, before: Array | None, model: Model) -> bool:
        return last.dtype == np.uint8


def game_domain(name: str) -> GameDomain:
    if name not in GAMES:
        raise SymprobeError(f"The mirror of {name} is not known. Those of {listing(GAMES)} are.")
    return GameDomain(GAMES[name])
