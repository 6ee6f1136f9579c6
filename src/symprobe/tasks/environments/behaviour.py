"""Whether an agent's policy and value have the symmetries of its environment."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from symprobe.support.types import Array, Floats
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.environments.simulator import Player, Simulator
from symprobe.tasks.environments.through import through
from symprobe.tasks.model import Responses

if TYPE_CHECKING:
    from symprobe.tasks.environments.environment import Environment

EPISODES, LONGEST = 3, 5_000
AMONG_ITS_OWN = 0.95  # the share of its own states that lie as near to another as an image must


def behaviour_table(
    environment: "Environment",
    stages: Mapping[str, Responses],
    player: Player | None = None,
    scores: Sequence[float] = (),
) -> pd.DataFrame:
    """A row per generator and stage. It is empty if there is no generator, or nothing to compare.

    Args:
        stages: The responses to `environment.observations`, by `untrained` and `trained`.
        player: Plays as the trained agent does.
        scores: Its returns in the episodes with the seeds 0, 1 and so on.
    """
    seen, rows = environment.observations, []
    maps = next((relation.maps for relation in environment.space.tested), ())
    own = np.arange(len(seen) // environment.group.order)
    for number, (symmetry, image) in enumerate(zip(environment.symmetries, maps, strict=False), 1):
        for stage, responses in stages.items():
            actions, values = responses.actions, responses.values
            row: dict[str, object] = {"generator": number, "stage": stage}
            if actions is not None:
                row["policy"] = _agreement(symmetry.map_actions(actions[own]), actions[image[own]])
            if values is not None:
                row["value"] = _agreement(values[own].astype(float), values[image[own]])
            if stage == "trained" and player and scores:
                row |= _scores(environment.simulator, symmetry, player, scores[:EPISODES])
                row["images_visited"] = _visited(seen[own], seen[image[own]])
            rows.append(row)
    table = pd.DataFrame(rows)
    return table if {"policy", "value"} & set(table) else pd.DataFrame()


def _agreement(expected: Array, found: Array) -> float:
    """The share of discrete actions that agree. For numbers: 1 if equal, and 0 if unrelated."""
    expected, found = expected.reshape(len(expected), -1), found.reshape(len(found), -1)
    if expected.dtype.kind != "f":
        return float((expected == found).all(axis=1).mean())
    spread = np.concatenate([expected, found]).var(axis=0).sum()
    return float(1 - ((expected - found) ** 2).sum(axis=1).mean() / (2 * spread)) if spread else 1.0


def _scores(
    simulator: Simulator, symmetry: Symmetry, player: Player, scores: Sequence[float]
) -> dict[str, float]:
    """From the same starts, so that a symmetric policy gets the same in a deterministic task."""
    mapped, total = through(simulator, symmetry, player), 0.0
    for seed in range(len(scores)):
        act, (seen, _) = mapped(), simulator.env.reset(seed=seed)
        for _ in range(LONGEST):
            seen, reward, terminal, timed_out, _ = simulator.env.step(act(seen))
            total += float(reward)
            if terminal or timed_out:
                break
    return {"score": float(np.mean(scores)), "mapped_score": total / len(scores)}


def _visited(states: Array, images: Array) -> float:
    """The share of the images that lie among the states."""
    both: Floats = np.array([states, images], float).reshape(2, len(states), -1)
    ours, theirs = both / both.std(axis=(0, 1)).clip(1e-12)
    among, across = cdist(ours, ours), cdist(theirs, ours)
    np.fill_diagonal(among, np.inf)
    return float((across.min(axis=1) <= np.quantile(among.min(axis=1), AMONG_ITS_OWN)).mean())
