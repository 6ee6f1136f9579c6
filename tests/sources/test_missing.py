"""What stands in for a missing measurement never passes for a repeat."""

import numpy as np
import pytest

from symprobe.sources.missing import balanced, completed
from symprobe.sources.population import Population


def shared_by_repeats(rows):
    """The mean product of two different rows, which for pure noise must be 0."""
    count = len(rows)
    return ((rows.sum(axis=0) ** 2 - (rows**2).sum(axis=0)) / (count * (count - 1))).mean()


@pytest.mark.parametrize(("runs_measured", "rows_per_run"), [(1, 1), (2, 1), (1, 3), (2, 3)])
def test_runs_without_a_unit_hold_none_of_its_noise(runs_measured, rows_per_run):
    states, units = 40, 400
    values = np.random.default_rng(0).normal(size=(states, 4, 1, units)).repeat(rows_per_run, 2)
    is_missing = (np.arange(4)[:, None, None] - np.arange(units)) % 4 >= runs_measured
    values = np.where(is_missing, np.nan, values)
    state, run, _ = np.indices(values.shape[:3]).reshape(3, -1)
    layers = {"noise": values.reshape(-1, units)}
    rows = completed(Population("runs", state, layers, trials=run)).layers["noise"]
    by_run = rows.reshape(values.shape).mean(axis=2)
    assert np.allclose(by_run.mean(axis=1), np.nanmean(values, axis=(1, 2)))
    assert abs(shared_by_repeats((by_run - by_run.mean(axis=0)).swapaxes(0, 1))) < 0.03


@pytest.mark.parametrize("visits", [(20, 1), (20, 1, 0, 3), (5, 5, 5)])
def test_a_brief_visit_is_no_copy_of_a_long_one(visits):
    seconds = np.repeat(np.array(visits, float)[:, None], 50_000, axis=1)
    counts = np.random.default_rng(0).poisson(5 * seconds)
    (rate,), rows = balanced(counts, seconds, np.zeros(len(visits), int))
    assert np.allclose(rows.mean(axis=0), counts.sum(axis=0) / sum(visits))
    assert abs(shared_by_repeats(rows - 5)) < 0.03 * rate.var()
