"""A wide layer as points, against the layer itself."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import pdist
from torch import nn

import symprobe
from symprobe.analysis.geometry.gram import Geometry, loud_units
from symprobe.sources import wide

FIRST = np.arange(3)


def condensed(layer):
    gathered, rest = wide.WideLayer(len(layer), layer[FIRST]), np.arange(len(FIRST), len(layer))
    for rows in FIRST, *np.array_split(np.random.default_rng(1).permutation(rest), 7):
        gathered[rows] = layer[rows]
    return gathered.condensed()


@pytest.mark.parametrize("density", [0.01, 1])
@pytest.mark.parametrize("loud", [0, 2])
def test_distances_units_and_outliers_are_those_of_the_layer(density, loud):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 3000))
    layer = np.float32(5 + signal * (rng.random(signal.shape) < density))
    layer[:, :loud] = 1000 * rng.normal(size=(60, loud))
    layer[:, -100:] = 7
    layer[FIRST] = layer[0]  # as episodes begin alike, and say nothing of what follows
    points, varying = condensed(layer)
    assert points.shape == (60, 63) and varying == (np.ptp(layer, axis=0) > 1e-4).sum()
    assert np.allclose(pdist(points), pdist(layer), rtol=1e-5)
    (ours, share), (_, expected) = (loud_units(Geometry(own)) for own in (points, layer))
    assert len(ours) == loud and share == pytest.approx(expected)


def test_a_constant_layer_stays_constant_and_a_broken_one_is_refused():
    layer = np.ones((20, 500), np.float32)
    layer[::2] += 1e-7
    points, varying = condensed(layer)
    assert varying == 0 and not points.any()
    layer[13, 4] = np.nan
    with pytest.raises(symprobe.SymprobeError, match="NaN or infinite in the states '13'"):
        symprobe.Representation(list(range(20)), {"wide": condensed(layer)[0]})


def test_the_findings_are_those_of_the_whole_layer(monkeypatch, small):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU())

    def findings(**options):
        found = symprobe.probe(network, task=small, layers=["1"], **options).findings
        return found[["units", "similarity", "effect", "low", "high", "verdict", "learned"]]

    whole, correlated = findings(), findings(measures=["correlation"])
    monkeypatch.setattr(wide, "LEAST_NUMBERS", 0)
    pd.testing.assert_frame_equal(findings(), whole, atol=1e-3)
    pd.testing.assert_frame_equal(findings(measures=["correlation"]), correlated)


@pytest.mark.parametrize("density", [0.01, 1])
def test_an_offset_hides_no_unit_in_double_precision(density):
    rng = np.random.default_rng(0)
    layer = rng.normal(size=(60, 3000)) * (rng.random((60, 3000)) < density)
    points, varying = condensed(layer + 1e9)
    assert varying == Geometry(layer + 1e9).n_units > 0.99 * np.count_nonzero(np.ptp(layer, axis=0))
    assert np.allclose(pdist(points), pdist(layer), rtol=1e-5)


def test_a_test_of_remapping_gets_the_units_whose_mean_map_it_removes(monkeypatch):
    task = symprobe.load_task("MiniGrid-Empty-6x6-v0")
    task = replace(task, place=task.place.round())  # a state is drawn beside its cell's centre
    spot = pd.Series([f"{x}/{y}" for x, y in task.space.place])
    heading = spot.groupby(spot).cumcount().map("h{}".format)
    states = pd.DataFrame({"state": task.space.states, "spot": spot, "heading": heading})
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(147, 1000), nn.ReLU())

    def findings():
        found = symprobe.probe(network, task=task, states=states, relations=["spot"]).findings
        assert "remapping" in found.controls.iloc[0]
        return found[["units", "similarity", "effect"]]

    whole = findings()
    monkeypatch.setattr(wide, "LEAST_NUMBERS", 0)
    pd.testing.assert_frame_equal(findings(), whole, atol=1e-3)
