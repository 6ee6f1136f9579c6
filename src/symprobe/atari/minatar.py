"""The 10×10 games of MinAtar (Young and Tian 2019), and their mirrors."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from minatar.gym import register_envs

from symprobe.atari.gym_games import GymGame
from symprobe.support.arrays import Array


class Reflection(NamedTuple):
    """Left and right change places in the top `rows`, and so do the channels `swapped`."""

    rows: int = 10
    swapped: tuple[str, ...] = ()


# Freeway is missing: its chicken walks in column 4 of 0 to 9, which a flip moves.
REFLECTIONS = {
    "asterix": Reflection(),
    "breakout": Reflection(),
    "seaquest": Reflection(rows=9),  # the last row holds the gauges
    # Approximate: of two columns of aliens equally near the cannon, the left one fires.
    "space_invaders": Reflection(swapped=("alien_left", "alien_right")),
}


class MinAtarGame(GymGame):
    """One channel for each kind of object, with the player in the first."""

    def __init__(self, name: str, env: gym.Env[Any, Any]):
        super().__init__(name, env)
        inner: Any = env.unwrapped
        rules = inner.game.env
        if reflection := REFLECTIONS.get(inner.game.env_name):
            self.rows = reflection.rows
            self.swapped = [rules.channels[channel] for channel in reflection.swapped]
            moves = [rules.action_map[action] for action in inner.action_set]
            opposite = {"l": "r", "r": "l"}
            self.mirrored_actions = tuple(moves.index(opposite.get(move, move)) for move in moves)

    def _has_channels_last(self, seen: gym.spaces.Box) -> bool:
        return True

    def mirror(self, screens: Array) -> Array:
        """Reflect frames (..., channels, 10, 10)."""
        mirrored = screens.copy()
        mirrored[..., : self.rows, :] = np.flip(screens[..., : self.rows, :], -1)
        mirrored[..., self.swapped, :, :] = mirrored[..., self.swapped[::-1], :, :]
        return mirrored


def register() -> None:
    if "MinAtar/Breakout-v1" not in gym.registry:
        register_envs()
