"""A new file format is one function and one entry in a registry."""

import json

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe.sources.recordings.files import RECORDING_FORMATS
from symprobe.sources.tables.array_files import ARRAY_FORMATS
from symprobe.support.tables.read import TABLE_FORMATS

STATES = pd.DataFrame({"state": range(12), "pair": np.arange(12) // 2})
TRIALS = pd.DataFrame({"start": np.arange(48), "stop": np.arange(1, 49), "state": [*range(12)] * 4})
RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.gamma(4, 2, (6, 10))[TRIALS.state // 2])
SPIKES = [np.repeat(TRIALS.start + 0.5, own).tolist() for own in COUNTS.T]


def effect(source, states=STATES):
    return symprobe.probe(source, states=states, conditions=True, cells=False).summary.effect.item()


@pytest.fixture(scope="module")
def expected():
    return pytest.approx(effect({"state": TRIALS.state, "counts": COUNTS}), abs=1e-6)


def test_a_format_of_tables_serves_activity_states_and_recordings(expected, monkeypatch, tmp_path):
    monkeypatch.setitem(TABLE_FORMATS, ".feather", lambda path, query: pd.read_feather(path))
    spikes = pd.Series(SPIKES, name="time").rename_axis("unit").explode().reset_index()
    counts = pd.DataFrame(COUNTS).add_prefix("n").assign(state=TRIALS.state)
    for name, table in {"states": STATES, "a": counts, "spikes": spikes, "trials": TRIALS}.items():
        table.to_feather(tmp_path / f"{name}.feather")
    assert effect(tmp_path / "a.feather", tmp_path / "states.feather") == expected
    assert effect(tmp_path) == expected
    (tmp_path / "a.feather").write_text("state,n0")
    with pytest.raises(symprobe.SymprobeError, match=r"Could not read .*a\.feather"):
        effect(tmp_path / "a.feather")


def test_a_format_of_arrays(expected, monkeypatch, tmp_path):
    def read(path):
        return {name: np.array(own) for name, own in json.loads(path.read_text()).items()}

    monkeypatch.setitem(ARRAY_FORMATS, ".json", read)
    arrays = {"state": TRIALS.state.tolist(), "counts": COUNTS.tolist()}
    (tmp_path / "a.json").write_text(json.dumps(arrays))
    assert effect(tmp_path / "a.json") == expected


def test_a_format_of_recordings_is_found_in_folders_too(expected, monkeypatch, tmp_path):
    def read(path, settings, dimensions):
        return symprobe.recording(json.loads(path.read_text()), trials=TRIALS)

    monkeypatch.setitem(RECORDING_FORMATS, ".trains", read)
    (tmp_path / "day1.trains").write_text(json.dumps(SPIKES))
    assert effect(tmp_path / "day1.trains") == effect(tmp_path) == expected
