"""The same place in two contexts."""

import numpy as np
import pandas as pd
import pytest

import symprobe

PLACES = np.arange(25)
STATES = pd.concat(
    pd.DataFrame({"state": [f"{c}{x}" for x in PLACES], "x": PLACES, "spot": PLACES, "context": c})
    for c in "AB"
)


def fields(x, rng):
    return np.exp(-0.5 * ((x[:, None] - rng.uniform(-2, 26, 40)) / rng.uniform(0.7, 3, 40)) ** 2)


def finding(source, states=STATES):
    return symprobe.probe(source, states=states, relations=["spot"], cells=False).summary.iloc[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_stable", [True, False])
def test_cells_along_a_track(seed, is_stable):
    rng, times = np.random.default_rng(seed), np.arange(0, 600, 0.1)
    x = 12 + 12.4 * np.sin(np.cumsum(rng.uniform(0.01, 0.06, len(times))))
    first, in_first = fields(x, rng), times < 300
    rates = np.where(in_first[:, None], first, first if is_stable else fields(x, rng))
    spikes = [np.repeat(times, rng.poisson(0.02 + own)) for own in rates.T]
    labels = {"context": np.where(in_first, "A", "B")}
    found = finding(symprobe.recording(spikes, x, times=times, labels=labels))
    assert (found.verdict == "encoded") == is_stable
    assert found.effect > 0.7 if is_stable else found.effect < 0.15
    controls = set(found.controls.split("|"))
    assert {"remapping", "speed", "heading"} <= controls and "place" not in controls


def test_the_share_is_that_of_the_cells_that_keep_their_fields():
    rng = np.random.default_rng(0)
    first, second = (np.hstack([fields(PLACES, rng) for _ in range(6)]) for _ in "AB")
    second[:, :120] = first[:, :120]
    assert finding(np.vstack([first, second])).effect == pytest.approx(0.5, abs=0.1)


def test_without_a_column_of_contexts_place_stays_a_control():
    maps = np.tile(fields(PLACES, np.random.default_rng(0)), (2, 1))
    assert finding(maps, STATES.drop(columns="context")).verdict == "unidentifiable"
