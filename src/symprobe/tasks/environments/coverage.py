"""States from all over an environment's observation space, far beyond where play goes."""

from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.support.types import Array, Bools, Floats
from symprobe.symmetry.experience import Experience
from symprobe.tasks.environments.bodies import is_mujoco
from symprobe.tasks.environments.setting import Setter
from symprobe.tasks.environments.simulator import Simulator

# How many times the spread of play an unbounded coordinate is moved, at most. Bodies that start
# deep inside each other make MuJoCo unstable.
REACH, MUJOCO_REACH = 100.0, 15.0
UNBOUNDED = 1e30  # some spaces give the largest float32 in place of infinity


def scattered_steps(simulator: Simulator, played: Experience, count: int) -> Experience:
    """Up to `count` steps: a fifth from states of play, and the rest from anywhere.

    A state of play has some of its coordinates redrawn, over their bounds if they have any. That
    may leave it inconsistent, as with a cosine and a sine, but the state one step later is real.
    """
    rng, (low, high) = np.random.default_rng(0), _bounds(simulator)
    states = played.states[rng.integers(len(played), size=count)]
    reach = MUJOCO_REACH if is_mujoco(simulator.env) else REACH
    distance = reach ** rng.random((count, 1)) * rng.normal(size=states.shape)
    drawn = (states + distance * played.states.std(axis=0)).clip(low, high)
    bounded = (low > -UNBOUNDED) & (high < UNBOUNDED)
    drawn[:, bounded] = rng.uniform(low[bounded], high[bounded], (count, bounded.sum()))
    redrawn = rng.random(states.shape) < rng.choice([0, 0.2, 0.5, 1, 1], (count, 1))
    starts = _as_observations(simulator, played, np.where(redrawn, drawn, states), states)
    return simulator.steps_from(starts, simulator.random_actions(count, seed=1), stream=1).finite()


def unbiased_steps(simulator: Simulator, played: Experience, count: int) -> Experience:
    """Steps from states whose coordinates are all drawn alike, wherever episodes start."""
    assert simulator.control
    rng, coordinates = np.random.default_rng(0), simulator.control.coordinates
    size = np.median(np.sqrt((played.states[:, coordinates] ** 2).mean(axis=0)))
    states = played.states[rng.integers(len(played), size=count)]
    drawn = rng.normal(size=states.shape) * size * rng.choice([0.3, 1], (count, 1))
    starts = _as_observations(simulator, played, drawn.clip(*_bounds(simulator)), states)
    return simulator.steps_from(starts, simulator.random_actions(count, seed=2), stream=2).finite()


def _bounds(simulator: Simulator) -> tuple[Floats, Floats]:
    assert simulator.control
    low, high = simulator.box.low.ravel().astype(float), simulator.box.high.ravel().astype(float)
    if isinstance(setter := simulator.control.put, Setter):
        for coordinate, (least, most) in setter.limits().items():
            low[coordinate] = max(low[coordinate], least)
            high[coordinate] = min(high[coordinate], most)
    return low, high


def _as_observations(
    simulator: Simulator, played: Experience, drawn: Floats, real: Floats
) -> Array:
    """Whole numbers stay whole, and one-hot coordinates stay as they were in the `real` states."""
    whole = (played.states % 1 == 0).all(axis=0)
    drawn = np.where(whole, drawn.round(), drawn)
    drawn = np.where(_from_a_box(simulator.env.observation_space), drawn, real)
    return drawn.astype(played.observations.dtype).reshape(-1, *played.observations.shape[1:])


def _from_a_box(space: spaces.Space[Any]) -> Bools:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return np.concatenate([_from_a_box(part) for part in parts])
    return np.full(spaces.flatdim(space), isinstance(space, spaces.Box))
