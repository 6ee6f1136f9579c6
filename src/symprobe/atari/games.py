"""Three Atari games, their mirrors, and the standard 84×84 view of them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from stable_baselines3.common import atari_wrappers as wrappers
from stable_baselines3.common.monitor import Monitor

from symprobe.atari.game import Act, Copies, Game, Step
from symprobe.support.arrays import Array
from symprobe.symmetry.generator import Symmetry

SIZE, STACK = 84, 4


@dataclass(eq=False)
class AtariGame(Game):
    """Its mirror flips the playing field and leaves the score alone.

    Attributes:
        field: Rows and columns of the 210×160 screen.
        reference_scores: As in DeepMind's DQN Zoo.
    """

    name: str
    rom: str
    field: tuple[slice, slice]
    flipped_axis: int
    mirrored_actions: tuple[int, ...]
    reference_scores: tuple[float, float]

    def __post_init__(self) -> None:
        self.n_actions, self.stack = len(self.mirrored_actions), STACK
        self.frame = gym.spaces.Box(0, 255, (1, SIZE, SIZE), np.uint8)

    @property
    def symmetry(self) -> Symmetry:
        """It acts on full-size screens."""
        return Symmetry(actions=self.mirrored_actions, observations=self.mirror)

    def copies(self, count: int, threads: int) -> "Emulators":
        native = AtariVectorEnv(
            self.rom,
            count,
            num_threads=min(threads, count),
            autoreset_mode="SameStep",
            stack_num=1,
            reward_clipping=False,
        )
        return Emulators(native)

    def screens(self, act: Act, games: int, scores: list[float]) -> Iterator[deque[Array]]:
        """The last four full-size grey screens, through Stable-Baselines3's own wrappers."""
        whole: Any = Monitor(gym.make(f"{self.name}NoFrameskip-v4"))
        env: Any = wrappers.MaxAndSkipEnv(wrappers.NoopResetEnv(whole))
        env = wrappers.FireResetEnv(wrappers.EpisodicLifeEnv(env))
        screen, _ = env.reset(seed=0)
        while len(scores) < games:
            screens = deque([np.zeros(screen.shape[:2], np.uint8)] * STACK, STACK)
            frames, ended = deque(shrink(np.array(screens)), STACK), False
            while not ended:
                screens.append(cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY))
                frames.append(shrink(screens[-1]))
                yield screens
                screen, _, terminal, timed_out, _ = env.step(act(np.array(frames)))
                ended = terminal or timed_out
            scores[:] = whole.get_episode_rewards()
            screen, _ = env.reset()
        env.close()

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


class Emulators(Copies):
    """ale-py's native vector environment, with single frames and clipped rewards."""

    def __init__(self, native: AtariVectorEnv):
        self.native = native

    def reset(self, seeds: Array) -> Array:
        frames, info = self.native.reset(seed=seeds)
        self.lives = info["lives"]
        return np.asarray(frames)

    def step(self, actions: Array) -> Step:
        frames, points, game_over, timed_out, info = self.native.step(actions)
        life_lost, self.lives = info["lives"] < self.lives, info["lives"]
        last_frames = info.get("final_obs", frames)
        return Step(frames, points, np.sign(points), game_over, timed_out, life_lost, last_frames)

    def close(self) -> None:
        self.native.close()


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
