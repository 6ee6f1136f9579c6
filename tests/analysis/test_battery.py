"""The battery, small and seeded. benchmarks/battery.py has the rates over many draws."""

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe.analysis.battery.codes import symmetric_codes
from symprobe.analysis.battery.simulation import Simulation
from symprobe.settings.analysis import AnalysisSettings
from symprobe.tasks.environments.environment import cartpole
from symprobe.tasks.states import read_states


def mirrored_grid():
    y, x = np.indices((12, 12)).reshape(2, -1)
    mirror = np.minimum(x, 11 - x) * 12 + y
    return read_states(pd.DataFrame({"state": range(144), "x": x, "y": y, "mirror": mirror}))


SPACES = {
    name: lambda name=name: symprobe.load_task(name).space
    for name in ("room", "room-slippery", "four-rooms", "rosenberg", "labyrinth-small")
} | {
    "states table": mirrored_grid,
    "CartPole": lambda: cartpole(80).space,
    "Pendulum": lambda: (
        symprobe.Mirror(
            "Pendulum-v1", lambda seen: seen * [1, -1, -1], np.negative, states=80
        ).space
    ),
}


@pytest.fixture(scope="module", params=SPACES)
def simulation(request):
    space = SPACES[request.param]()
    relations = tuple(name for name in space.relations if name not in ("value", "depth"))
    return Simulation(space, AnalysisSettings(relations=relations), units=128, draws=3)


def test_no_blind_code_passes_and_coarser_ones_are_called_so(simulation):
    rates = simulation.rates(simulation.decoys.values())
    blind, coarser = (rates[rates.mark == mark] for mark in ("blind", "coarser"))
    assert blind.decoy.nunique() >= 14
    assert blind[(blind.found > 0) | (blind.invariant > 0)].decoy.tolist() == []
    assert blind.covered.mean() >= 0.95
    assert coarser[(coarser.coarser < 1) & (coarser.told_apart > 0)].decoy.tolist() == []


def test_invariant_codes_are_found_however_smooth_or_loud(simulation):
    relation = simulation.space.tested[0]
    rates = simulation.rates(symmetric_codes(simulation.space, relation).values())
    rates = rates[rates.relation == relation.name]
    assert len(rates) >= 5
    assert rates[(rates.found < 1) | (rates.invariant < 1)].decoy.tolist() == []


def test_a_planted_effect_is_found(simulation):
    assert simulation.power(simulation.space.tested[0].name, 0.4) == 1
