"""How play leans to one side under a policy, its mirror images and their average."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from symprobe.support.arrays import Floats
from symprobe.symmetry.elements import Elements
from symprobe.tasks.environments.simulator import Player, Simulator

POLICY, REPAIR, REMOVED = "policy", "repair", "removed"


class Play(NamedTuple):
    """A row for each episode: its return, and the mean and the SD of its observations."""

    returns: Floats
    means: Floats
    spreads: Floats


def play(simulator: Simulator, player: Player, episodes: int) -> Play:
    rows = []
    for seed in range(episodes):
        steps = list(simulator.rollout(player(), seed))
        seen = np.array([step.successor.ravel() for step in steps], float)
        rows.append((sum(step.reward for step in steps), seen.mean(axis=0), seen.std(axis=0)))
    return Play(*map(np.array, zip(*rows, strict=True)))


def score_table(plays: Mapping[str, Play]) -> pd.DataFrame:
    """Each player's mean return, and the change from policy to repair in the same episodes."""
    returns = {name: own.returns for name, own in plays.items()}
    returns["change"] = returns[REPAIR] - returns[POLICY]
    table = _estimates(np.column_stack([*returns.values()])).rename(columns={"mean": "score"})
    return pd.concat([pd.DataFrame({"player": [*returns]}), table.drop(columns="p")], axis=1)


def bias_table(
    plays: Mapping[str, Play], elements: Elements, generators: Sequence[int], names: Sequence[str]
) -> pd.DataFrame:
    """Half the difference between the mean observation and its image, which is 0 in even play.

    For a coordinate that is negated, that is its mean. `removed` is the policy's less the repair's.

    Args:
        generators: Their places among the elements.
    """
    tables, spread = [], plays[POLICY].spreads.mean(axis=0)
    for number, element in enumerate(generators, 1):
        source, own = elements.source[element], np.arange(len(spread))
        negated = (source == own) & (elements.sign[element] < 0)
        shown = np.flatnonzero((negated | (source > own)) & (spread > 0)).tolist()
        called = [names[i] for i in shown]
        odd = {name: (p.means - elements.image(element, p.means)) / 2 for name, p in plays.items()}
        for player, values in (odd | {REMOVED: odd[POLICY] - odd[REPAIR]}).items():
            head = {
                "generator": number,
                "coordinate": shown,
                "other": source[shown],
                "name": called,
                "player": player,
            }
            rest = _estimates(values[:, shown]).assign(sd=spread[shown])
            tables.append(pd.concat([pd.DataFrame(head), rest], axis=1))
    return pd.concat(tables, ignore_index=True)


def _estimates(values: Floats) -> pd.DataFrame:
    """For each column of (episodes, columns): the mean, its 95% interval, and Student's p."""
    mean, freedom = values.mean(axis=0), len(values) - 1
    error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    margin, p = stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -np.abs(mean) / (error + 1e-12))
    return pd.DataFrame({"mean": mean, "low": mean - margin, "high": mean + margin, "p": p})
