"""How an animal moves in each state, as controls: cells for speed or heading know no symmetry."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Floats, Ints

HARMONICS = 4
SPEED_BUMPS = 8


def with_movement(space: StateSpace, state: Ints, velocity: Floats, seconds: Floats) -> StateSpace:
    """From each sample that is used: its state's row, its (samples, 1 or 2) velocity, its time."""
    shape = len(space.states), len(state)
    time_in = sparse.csr_array((seconds, (state, np.arange(len(state)))), shape)
    occupancy = time_in.sum(axis=1).clip(1e-12)[:, None]

    def by_state(*features: Floats) -> Floats:
        return np.asarray(time_in @ np.column_stack(features) / occupancy)

    speed = np.linalg.norm(velocity, axis=1)
    across = velocity[:, 1] if velocity.shape[1] > 1 else np.zeros(len(speed))
    heading = np.arctan2(across, velocity[:, 0])
    rank = pd.Series(speed).rank(pct=True).to_numpy()
    bumps = np.exp(-0.5 * ((rank[:, None] - np.linspace(0, 1, SPEED_BUMPS)) * SPEED_BUMPS) ** 2)
    profiles = {
        "speed": [by_state(speed), by_state(rank), by_state(bumps)],
        "heading": [
            by_state(np.cos(k * heading), np.sin(k * heading)) for k in range(1, HARMONICS + 1)
        ],
    }
    return replace(space, profiles={**space.profiles, **profiles})
