"""What studies make of their seeds: the table of training curves, and intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symprobe.support.arrays import Floats

RESAMPLES = 4_000
TRAINING_COLUMNS = ("source", "task", "condition", "replicate", "step", "return", "optimal_share")


def training_table(curves: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """training.csv, whose standard columns stay empty where a study has nothing for them."""
    table = pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()
    return table.reindex(columns=list(dict.fromkeys([*TRAINING_COLUMNS, *table.columns])))


def interquartile_mean(values: Floats, axis: int = -1) -> Any:
    """The mean of the middle half (Agarwal et al. 2021).

    >>> float(interquartile_mean(np.array([-100, 1, 3, 100.0])))
    2.0
    """
    count = values.shape[axis]
    return np.sort(values, axis).take(range(count // 4, count - count // 4), axis).mean(axis)


def bootstrap(
    strata: Sequence[Any], statistic: Callable[..., Any] = np.mean
) -> tuple[float, float, float]:
    """The statistic of all values and its 95% percentile interval, resampling in each stratum.

    Single values have no spread to resample, and get no interval.
    """
    rng, groups = np.random.default_rng(0), [np.asarray(group, float) for group in strata]
    estimate = float(statistic(np.concatenate(groups), axis=0))
    if max(map(len, groups)) < 2:
        return estimate, np.nan, np.nan
    draws = np.hstack([rng.choice(group, (RESAMPLES, len(group))) for group in groups])
    low, high = np.quantile(statistic(draws, axis=1), (0.025, 0.975))
    return estimate, float(low), float(high)
