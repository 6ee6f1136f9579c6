"""Rows go by position only where nothing beside them says otherwise."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from symprobe import SymprobeError
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.read import read_source
from symprobe.support.tables import read_table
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


def test_a_dash_is_a_class_only_beside_another_sign():
    def labels(*cells):
        return read_table(pd.DataFrame({"cue": cells}), []).labels("cue", allow_empty=True)

    assert labels("+", "-", "none") == ["+", "-", "none"]
    with pytest.raises(SymprobeError, match="line 3: the cue '-' could be a class"):
        labels("left", "-", "-")


def test_a_header_without_the_name_of_its_index_is_quoted(tmp_path):
    CODE.rename_axis(None).to_csv(path := tmp_path / "a.csv")
    with pytest.raises(SymprobeError, match=r"Found: '\(no name\)', '0', '1'"):
        read(path)
