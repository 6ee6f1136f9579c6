"""How play leans to one side under a policy, its mirror images and their average."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from symprobe.support.arrays import Floats
from symprobe.symmetry.group import Elements
from symprobe.tasks.environments.play import Episodes
from symprobe.tasks.model import episode_spans

POLICY, REPAIR, REMOVED = "policy", "repair", "removed"


def score_table(plays: Mapping[str, Episodes]) -> pd.DataFrame:
    """Each player's mean return, and the change from policy to repair in the same episodes."""
    returns = {name: own.returns for name, own in plays.items()}
    returns["change"] = returns[REPAIR] - returns[POLICY]
    table = _estimates(np.column_stack([*returns.values()])).rename(columns={"mean": "score"})
    return pd.concat([pd.DataFrame({"player": [*returns]}), table.drop(columns="p")], axis=1)


def bias_table(
    plays: Mapping[str, Episodes],
    elements: Elements,
    generators: Sequence[int],
    names: Sequence[str],
) -> pd.DataFrame:
    """Half the difference between the mean observation and its image, which is 0 in even play.

    For a coordinate that is negated, that is its mean. `removed` is the policy's less the repair's.

    Args:
        generators: Their places among the elements.
    """
    means = {name: _by_episode(own, np.mean) for name, own in plays.items()}
    tables, spread = [], _by_episode(plays[POLICY], np.std).mean(axis=0)
    for number, element in enumerate(generators, 1):
        source, own = elements.source[element], np.arange(len(spread))
        negated = (source == own) & (elements.sign[element] < 0)
        shown = np.flatnonzero((negated | (source > own)) & (spread > 0)).tolist()
        head = pd.DataFrame({"generator": number, "coordinate": shown, "other": source[shown]})
        head["name"] = [names[i] for i in shown]
        odd = {name: (own - elements.image(element, own)) / 2 for name, own in means.items()}
        for player, values in (odd | {REMOVED: odd[POLICY] - odd[REPAIR]}).items():
            rest = _estimates(values[:, shown]).assign(sd=spread[shown])
            tables.append(head.assign(player=player).join(rest))
    return pd.concat(tables, ignore_index=True)


def _by_episode(played: Episodes, statistic: Callable[..., Floats]) -> Floats:
    """(episodes, coordinates)"""
    seen = played.observations.reshape(len(played.ages), -1).astype(float)
    return np.array([statistic(seen[span], axis=0) for span in episode_spans(played.ages)])


def _estimates(values: Floats) -> pd.DataFrame:
    """For each column of (episodes, columns): the mean, its 95% interval, and Student's p."""
    mean, freedom = values.mean(axis=0), len(values) - 1
    error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    margin, p = stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -np.abs(mean) / (error + 1e-12))
    return pd.DataFrame({"mean": mean, "low": mean - margin, "high": mean + margin, "p": p})
