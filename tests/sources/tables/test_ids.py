"""Rows go by position only where nothing beside them says otherwise."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import symprobe
from symprobe import SymprobeError
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.read import read_source
from symprobe.tasks.states import StatesTable

RNG = np.random.default_rng(0)
STATES = pd.DataFrame({"state": range(1, 13), "pair": np.arange(12) // 2})
CODE = pd.DataFrame(RNG.normal(size=(12, 5)), pd.Index(STATES.state, name="stimulus"))
MIXED = CODE.iloc[RNG.permutation(12)]


def read(source, states=STATES):
    (found,) = read_source(source, "x", StatesTable(states), ProbeSettings())[0].representations
    return found


@pytest.mark.parametrize(
    "source",
    [
        MIXED,
        {"fc1": MIXED},
        {"fc1": CODE},
        {"fc1": pd.Series(list(MIXED.to_numpy()), MIXED.index)},
        xr.DataArray(MIXED),
        xr.DataArray(MIXED).T,
    ],
)
def test_numbers_are_ids_under_any_name(source):
    found = read(source)
    (layer,) = found.layers.values()
    assert np.array_equal(layer, CODE.loc[list(map(int, found.states))])


def test_a_header_without_the_name_of_its_index_is_quoted(tmp_path):
    CODE.rename_axis(None).to_csv(path := tmp_path / "a.csv")
    with pytest.raises(SymprobeError, match=r"Found: '\(no name\)', '0', '1'"):
        read(path)


PLAIN, ORDER = pd.DataFrame(RNG.normal(size=(12, 5))), RNG.permutation(12)
SHUFFLED = pd.DataFrame({"state": range(12), "pair": np.arange(12) // 2}).iloc[ORDER]


@pytest.mark.parametrize(
    "source",
    [
        {"fc1": PLAIN},
        {"fc1": PLAIN.rename_axis("stimulus")},
        xr.DataArray(PLAIN.rename_axis("stimulus")),
        {"labels": np.arange(12).astype(str), "fc1": PLAIN.to_numpy()},
        {"stimulus": np.arange(12), "fc1": PLAIN.to_numpy()},
    ],
)
def test_possible_ids_in_another_order_are_refused(source):
    with pytest.raises(SymprobeError, match="could hold the states"):
        symprobe.probe(source, states=SHUFFLED, conditions=True)


def test_an_array_needs_the_order_of_a_transition_table():
    names = list("lkjihgfedcba")
    table = pd.DataFrame({"state": names, "action": "go", "next_state": [*names[1:], "z"]})
    with pytest.raises(SymprobeError, match="--order table"):
        symprobe.probe(PLAIN.to_numpy(), task=table.assign(probability=1, reward=1))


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
    expected = symprobe.linear_cka(PLAIN.to_numpy(), np.tanh(PLAIN.to_numpy()))
    found = symprobe.linear_cka(named(PLAIN), named(np.tanh(PLAIN).iloc[ORDER]))
    assert found == pytest.approx(expected)
    with pytest.raises(SymprobeError, match="missing or left over"):
        symprobe.linear_cka(named(PLAIN.iloc[1:]), named(PLAIN.iloc[:-1]))


def test_pandas_brings_its_units_and_times_to_a_recording():
    trials = pd.DataFrame({"start": [0], "stop": [1], "state": ["a"]})
    trains = pd.Series({7: np.array([0.1, 0.2]), 3: np.array([0.5])})
    assert symprobe.recording(trains, trials=trials).spikes["3"].tolist() == [0.5]
    traces = PLAIN.set_axis(pd.Index(np.arange(12) / 4, name="time"))
    found = symprobe.recording(traces, np.arange(12), times=np.arange(12))
    assert found.activity_times[-1] == 2.75
