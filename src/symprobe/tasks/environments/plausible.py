"""Whether an agent's last observations can have come straight from an environment."""

import numpy as np
from scipy.spatial.distance import cdist

from symprobe.support.arrays import Array, Floats
from symprobe.tasks.environments.rollouts import Episode, Game, joined

STEPS, RESETS = 2_000, 300
NEIGHBOURS = 200
SLACK = 2.0
EXPLORATION = (0.0, 0.3, 1.0)


def could_follow(game: Game, before: Array, last: Array) -> bool:
    """Whether each of `last` can begin an episode, or be one step from its row of `before`.

    A normalised observation is much further from its original than a step takes it.
    """
    episodes: list[Episode] = []
    while sum(len(episode.observations) for episode in episodes) < STEPS or len(episodes) < 3:
        episodes.append(game.episode(len(episodes), EXPLORATION[len(episodes) % 3]))
    rows, ages = joined(episodes)
    rows, before, last = (part.reshape(len(part), -1) for part in (rows, before, last))
    scale = rows.std(axis=0) + 1e-6
    onward = np.flatnonzero(ages[1:] > 0)
    origins, steps = rows[onward] / scale, np.abs(rows[onward + 1] - rows[onward]) / scale
    for origin, end in zip(before / scale, last / scale, strict=True):
        nearest = np.argsort(np.linalg.norm(origins - origin, axis=1))[:NEIGHBOURS]
        # One coordinate in ten may jump, as contacts do.
        jumps = np.abs(end - origin) > SLACK * steps[nearest].max(axis=0) + 1e-3
        if jumps.sum() > np.ceil(len(jumps) / 10 - 0.5) and not _is_start(game, end, scale):
            return False
    return True


def _is_start(game: Game, observation: Floats, scale: Floats) -> bool:
    simulator = game.simulator
    starts = [simulator.pack(simulator.env.reset(seed=seed)[0]) for seed in range(RESETS)]
    points = np.reshape(starts, (RESETS, -1)) / scale
    gaps = np.sort(cdist(points, points), axis=1)[:, 1]
    return bool(cdist(observation[None], points).min() <= 1.25 * gaps.max() + 1e-3)
