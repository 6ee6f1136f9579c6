"""The ways in which a large recording is read and counted, tried on a small one."""

import numpy as np
import pandas as pd
import pytest

import symprobe

STATES = pd.DataFrame(
    {"state": range(8), "x": np.arange(8) + 0.5, "mirror": [0, 1, 2, 3, 3, 2, 1, 0]}
)
RATES = {"a": 10, "b": 40, "c": 25}


@pytest.mark.parametrize("max_dense", [0, np.inf])
def test_regular_spikes_in_any_order_give_their_rates_while_observed(
    max_dense, tmp_path, monkeypatch
):
    monkeypatch.setattr("symprobe.sources.recordings.rates.MAX_DENSE", max_dense)
    monkeypatch.setattr("symprobe.sources.recordings.files.BLOCK_ROWS", 5_000)
    trains = {unit: np.arange(0.003, 600, 1 / rate) for unit, rate in RATES.items()}
    trains["b"] = np.append(trains["b"], np.linspace(301, 599, 5_000))  # after it was lost
    spikes = pd.concat(pd.DataFrame({"unit": unit, "time": own}) for unit, own in trains.items())
    spikes = spikes[~spikes.time.between(400, 480)]  # the recording pauses
    spikes.sample(frac=1, random_state=0).to_csv(tmp_path / "spikes.csv", index=False)
    times = np.arange(0, 600, 0.037)
    path = pd.DataFrame({"time": times, "x": 8 * np.abs(times / 7.317 % 2 - 1)})  # out of step
    path.to_csv(tmp_path / "position.csv", index=False)
    (tmp_path / "observed.csv").write_text("unit,start,stop\nb,0,300\n")

    outcome = symprobe.probe(tmp_path, states=STATES, recording={"shifts": 5})
    maps, samples = outcome.rate_maps, outcome.samples.set_index("fate").samples
    assert len(maps) == 24 and np.allclose(maps.rate, maps.unit.map(RATES), rtol=0.03)
    assert samples["while no activity was recorded"] == pytest.approx(80 / 0.037, abs=3)
