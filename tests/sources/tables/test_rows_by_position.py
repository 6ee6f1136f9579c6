"""What could name the rows, or time them, is never passed over."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import symprobe
from symprobe import SymprobeError

RNG = np.random.default_rng(0)
CODE, ORDER = pd.DataFrame(RNG.normal(size=(12, 5))), RNG.permutation(12)
STATES = pd.DataFrame({"state": range(12), "pair": np.arange(12) // 2}).iloc[ORDER]


@pytest.mark.parametrize(
    "source",
    [
        {"fc1": CODE},
        {"fc1": CODE.rename_axis("stimulus")},
        xr.DataArray(CODE.rename_axis("stimulus")),
        {"labels": np.arange(12).astype(str), "fc1": CODE.to_numpy()},
        {"stimulus": np.arange(12), "fc1": CODE.to_numpy()},
    ],
)
def test_possible_ids_in_another_order_are_refused(source):
    with pytest.raises(SymprobeError, match="could hold the states"):
        symprobe.probe(source, states=STATES, conditions=True)


def test_an_array_needs_the_order_of_a_transition_table():
    names = list("lkjihgfedcba")
    table = pd.DataFrame({"state": names, "action": "go", "next_state": [*names[1:], "z"]})
    with pytest.raises(SymprobeError, match="--order table"):
        symprobe.probe(CODE.to_numpy(), task=table.assign(probability=1, reward=1))


@pytest.mark.parametrize(
    "named",
    [
        lambda frame: frame,
        lambda frame: frame.rename(index="s{}".format),
        lambda frame: frame.rename_axis("stimulus"),
        lambda frame: frame.rename_axis("state").reset_index(),
        xr.DataArray,
    ],
)
def test_cka_matches_rows_by_their_ids(named):
    expected = symprobe.linear_cka(CODE.to_numpy(), np.tanh(CODE.to_numpy()))
    found = symprobe.linear_cka(named(CODE), named(np.tanh(CODE).iloc[ORDER]))
    assert found == pytest.approx(expected)
    with pytest.raises(SymprobeError, match="missing or left over"):
        symprobe.linear_cka(named(CODE.iloc[1:]), named(CODE.iloc[:-1]))


def test_pandas_brings_its_units_and_times_to_a_recording():
    trials = pd.DataFrame({"start": [0], "stop": [1], "state": ["a"]})
    trains = pd.Series({7: np.array([0.1, 0.2]), 3: np.array([0.5])})
    assert symprobe.recording(trains, trials=trials).spikes["3"].tolist() == [0.5]
    traces = CODE.set_axis(pd.Index(np.arange(12) / 4, name="time"))
    found = symprobe.recording(traces, np.arange(12), times=np.arange(12))
    assert found.activity_times[-1] == 2.75
