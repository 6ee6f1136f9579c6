"""Three Atari games, their mirrors, and the standard 84×84 view of them."""

from dataclasses import dataclass
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.wrappers import FrameStackObservation, RecordEpisodeStatistics, TransformObservation
from stable_baselines3.common import atari_wrappers as wrappers

from symprobe.atari.game import Game
from symprobe.support.arrays import Array

SIZE, STACK = 84, 4


@dataclass(eq=False)
class AtariGame(Game):
    """Its mirror flips the playing field and leaves the score alone.

    Attributes:
        field: Rows and columns of the 210×160 screen.
        reference_scores: As in DeepMind's DQN Zoo.
    """

    is_atari = True
    name: str
    rom: str
    field: tuple[slice, slice]
    flipped_axis: int
    mirrored_actions: tuple[int, ...]
    reference_scores: tuple[float, float]

    def __post_init__(self) -> None:
        self.n_actions, self.stack = len(self.mirrored_actions), STACK
        self.frame = gym.spaces.Box(0, 255, (1, SIZE, SIZE), np.uint8)

    def vector_env(self, count: int, threads: int) -> AtariVectorEnv:
        return AtariVectorEnv(
            self.rom,
            count,
            num_threads=min(threads, count),
            autoreset_mode="SameStep",
            stack_num=1,
            reward_clipping=False,
        )

    def make(self) -> "WholeGames":
        return WholeGames(f"{self.name}NoFrameskip-v4")

    def mirror(self, screens: Array) -> Array:
        """Reflect full-size grey screens (..., 210, 160).

        Shrinking must come after: the field's edges fall between the pixels of a small frame.
        """
        mirrored = screens.copy()
        mirrored[..., *self.field] = np.flip(screens[..., *self.field], self.flipped_axis)
        return mirrored

    def observe(self, screens: Array) -> Array:
        return shrink(screens)

    def picture(self, screens: Array) -> Array:
        return screens[:, -1]


class WholeGames(gym.Wrapper[Any, Any, Any, Any]):
    """The last four full-size grey screens, through Stable-Baselines3's own wrappers.

    Those end an episode with each life. Here the game goes on, as it does in their evaluations.
    """

    def __init__(self, name: str) -> None:
        self._scores: RecordEpisodeStatistics[Any, Any] = RecordEpisodeStatistics(gym.make(name))
        skipping = wrappers.MaxAndSkipEnv(wrappers.NoopResetEnv(self._scores))
        self._lives = wrappers.EpisodicLifeEnv(skipping)
        grey: gym.Env[Any, Any] = TransformObservation(
            wrappers.FireResetEnv(self._lives),
            lambda screen: cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY),
            gym.spaces.Box(0, 255, (210, 160), np.uint8),
        )
        super().__init__(FrameStackObservation(grey, STACK, padding_type="zero"))

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        before = self._scores.episode_returns
        screens, _, ended, timed_out, info = self.env.step(action)
        if ended and not self._lives.was_real_done:
            (screens, info), ended = self.env.reset(), False
        return screens, self._scores.episode_returns - before, ended, timed_out, info


# The actions are NOOP, FIRE, RIGHT, LEFT, RIGHTFIRE, LEFTFIRE. In Pong, RIGHT is up.
GAMES = {
    game.name: game
    for game in (
        AtariGame("Pong", "pong", np.s_[34:194, 0:160], -2, (0, 1, 3, 2, 5, 4), (-20.7, 14.6)),
        AtariGame("Breakout", "breakout", np.s_[32:210, 8:152], -1, (0, 1, 3, 2), (1.7, 30.5)),
        # Approximate: this is the shields' axis. The ship's and the aliens' lie a little right.
        AtariGame(
            "SpaceInvaders",
            "space_invaders",
            np.s_[20:195, 0:156],
            -1,
            (0, 1, 3, 2, 5, 4),
            (148.0, 1668.7),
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
