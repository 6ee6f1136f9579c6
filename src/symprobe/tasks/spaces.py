"""Whether a model was made for the task that it is probed on. One that does not say, passes."""

from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.support.errors import SymprobeError, listing


def check_shape(own: spaces.Space[Any] | None, seen: Any, task: str) -> None:
    """`seen` is an array (observations, ...), or a dict of such.

    Stable-Baselines3 moves the channels of an image first by itself, but nothing else.
    """
    if own is None:
        return
    if isinstance(own, spaces.Dict):
        if not isinstance(seen, dict) or set(seen) != set(own.keys()):
            shown = listing(seen) if isinstance(seen, dict) else "one array"
            raise SymprobeError(
                f"The agent takes a dict of {listing(own.keys())}, but {task} shows {shown}."
            )
        for key, part in own.items():
            check_shape(part, seen[key], task)
        return
    shape = seen.shape[1:]
    channels_moved = own.dtype == np.uint8 and own.shape == (*shape[-1:], *shape[:-1])
    if own.shape != shape and not channels_moved:
        raise SymprobeError(
            f"The agent takes observations of shape {own.shape}, but {task} shows {shape}. If it "
            "was trained behind wrappers, keep the zoo's config.yml beside it, or pass the live "
            "agent or the wrapped Gymnasium environment in Python."
        )


def check_actions(own: spaces.Space[Any] | None, offered: spaces.Space[Any], task: str) -> None:
    if own is None:
        return
    same = type(own) is type(offered) and spaces.flatdim(own) == spaces.flatdim(offered)
    if same and isinstance(own, spaces.Box) and isinstance(offered, spaces.Box):
        same = np.allclose(own.low, offered.low) and np.allclose(own.high, offered.high)
    if not same:
        raise SymprobeError(
            f"The agent's actions are {own}, but those of {task} are {offered}. If a wrapper "
            "changed them, pass the wrapped environment as the task in Python."
        )
