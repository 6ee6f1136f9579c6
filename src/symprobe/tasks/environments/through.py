"""Playing through a symmetry."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.orbits import MAX_ORDER
from symprobe.tasks.environments.simulator import Player, Simulator


def through(simulator: Simulator, symmetry: Symmetry, player: Player) -> Player:
    """The policy g⁻¹·π(g·s): the agent sees the image, and its action is mapped back."""
    period = _action_period(simulator, symmetry)

    def mapped_player() -> Callable[[Any], Any]:
        act = player()

        def mapped(seen: Any) -> Any:
            image = symmetry.map_observations(simulator.pack(seen)[None])[0]
            action = np.asarray(act(simulator.unpack(image)))[None]
            for _ in range(period - 1):
                action = symmetry.map_actions(action)
            return action[0]

        return mapped

    return mapped_player


def _action_period(simulator: Simulator, symmetry: Symmetry) -> int:
    """How often the map of the actions must be applied to undo itself."""
    actions = images = simulator.random_actions(100, seed=0)
    for period in range(1, MAX_ORDER):
        images = symmetry.map_actions(images)
        if np.allclose(images, actions, atol=1e-4):
            return period
    return MAX_ORDER
