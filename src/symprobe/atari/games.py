"""Three Atari games, their mirrors, and the standard 84×84 view of them."""

from dataclasses import dataclass

import cv2
import numpy as np
from ale_py.vector_env import AtariVectorEnv

from symprobe.support.types import Array
from symprobe.symmetry.generator import Symmetry

SIZE, STACK = 84, 4


@dataclass(frozen=True)
class Game:
    """A game and its reflection, which flips the playing field and leaves the score alone."""

    name: str
    rom: str
    field: tuple[slice, slice]
    """Rows and columns of the 210×160 screen."""
    flipped_axis: int
    mirrored_actions: tuple[int, ...]
    """The action that does in the mirror what each action does in the original."""
    random_score: float
    human_score: float
    """The usual reference scores, as in DeepMind's DQN Zoo."""

    @property
    def n_actions(self) -> int:
        return len(self.mirrored_actions)

    @property
    def symmetry(self) -> Symmetry:
        """It acts on full-size screens."""
        return Symmetry(actions=self.mirrored_actions, observations=self.mirror)

    def mirror(self, screens: Array) -> Array:
        """Reflect full-size grey screens (..., 210, 160).

        Shrinking must come after: the field's edges fall between the pixels of a small frame.
        """
        mirrored = screens.copy()
        mirrored[..., *self.field] = np.flip(screens[..., *self.field], self.flipped_axis)
        return mirrored


# The actions are NOOP, FIRE, RIGHT, LEFT, RIGHTFIRE, LEFTFIRE. In Pong, RIGHT is up.
GAMES = {
    game.name: game
    for game in (
        Game("Pong", "pong", np.s_[34:194, 0:160], -2, (0, 1, 3, 2, 5, 4), -20.7, 14.6),
        Game("Breakout", "breakout", np.s_[32:210, 8:152], -1, (0, 1, 3, 2), 1.7, 30.5),
        # Approximate: this is the shields' axis. The ship's and the aliens' lie a little right.
        Game(
            "SpaceInvaders",
            "space_invaders",
            np.s_[20:195, 0:156],
            -1,
            (0, 1, 3, 2, 5, 4),
            148.0,
            1668.7,
        ),
    )
}


def shrink(screens: Array) -> Array:
    """Resize grey screens (..., 210, 160) to frames (..., 84, 84) by averaging areas."""
    frames = [
        cv2.resize(screen, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
        for screen in screens.reshape(-1, *screens.shape[-2:])
    ]
    return np.reshape(frames, (*screens.shape[:-2], SIZE, SIZE))


def emulator(game: Game, copies: int, *, threads: int = 1) -> AtariVectorEnv:
    """Native games that give single frames and true points, and restart at game over."""
    return AtariVectorEnv(
        game.rom,
        copies,
        num_threads=min(threads, copies),
        autoreset_mode="SameStep",
        stack_num=1,
        reward_clipping=False,
    )
