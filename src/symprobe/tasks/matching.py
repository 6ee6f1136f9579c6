"""Whether a model was made for the task that it is probed on. One that does not say, passes."""

from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array


def check_shape(own: spaces.Space[Any] | None, seen: Array, task: str) -> None:
    """Stable-Baselines3 moves the channels of an image first by itself, but nothing else."""
    if own is None:
        return
    shape = seen.shape[1:]
    channels_moved = own.dtype == np.uint8 and own.shape == (*shape[-1:], *shape[:-1])
    if own.shape != shape and not channels_moved:
        raise SymprobeError(
            f"The agent takes observations of shape {own.shape}, but {task} shows {shape}."
        )


def check_actions(own: spaces.Space[Any] | None, offered: spaces.Space[Any], task: str) -> None:
    if own is None:
        return
    if type(own) is not type(offered) or spaces.flatdim(own) != spaces.flatdim(offered):
        raise SymprobeError(f"The agent's actions are {own}, but those of {task} are {offered}.")
