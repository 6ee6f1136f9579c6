"""The battery, small and seeded. benchmarks/battery.py has the rates over many draws."""

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe.analysis.simulation.battery import Simulation, rates
from symprobe.analysis.simulation.codes import symmetric_codes
from symprobe.settings.analysis import AnalysisSettings
from symprobe.tasks.environments.environment import cartpole
from symprobe.tasks.states import read_states


def mirrored_grid():
    y, x = np.indices((12, 12)).reshape(2, -1)
    mirror = np.minimum(x, 11 - x) * 12 + y
    return read_states(pd.DataFrame({"state": range(144), "x": x, "y": y, "mirror": mirror}))


SPACES = {
    name: lambda name=name: symprobe.load_task(name).space
    for name in ("room-slippery", "four-rooms", "rosenberg", "labyrinth-small")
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
    return Simulation(space, AnalysisSettings(relations=relations), units=128)


def test_blind_codes_and_codes_for_value_are_mostly_ruled_out(simulation):
    found = rates(simulation.table(simulation.decoys.values(), 1)).query("mark != 'partly'")
    assert found.decoy.nunique() >= 14
    assert found.found.sum() <= 1  # the rate is under 1%, and here are up to 80
    assert found.ruled_out.mean() > 0.5 and found.effect.mean() < 0.04
    assert not found.found[found.decoy.str.startswith("value")].any()


def test_symmetric_codes_are_found_and_measured_however_smooth_or_loud(simulation):
    relation = simulation.space.tested[0]
    found = rates(simulation.table(symmetric_codes(simulation.space, relation, 0.5).values(), 1))
    found = found[found.relation == relation.name]
    assert len(found) >= 10
    assert found.found.mean() > 0.85 and found.covered.mean() > 0.75
    assert (found.effect - 0.5).abs().mean() < 0.1
