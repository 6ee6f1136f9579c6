"""A format's own columns count."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pynapple as nap
import pynwb
import pytest
from pynwb.ophys import Fluorescence

from symprobe import recording
from symprobe.settings.data import RecordingSettings
from symprobe.sources.recordings.files import read_folder
from symprobe.sources.recordings.nwb import read_nwb
from symprobe.sources.recordings.trials import trial_windows
from symprobe.sources.recordings.units import chosen_units

WINDOWS = np.array([[1.0, 2], [4, 5], [7, 8]])
TRIALS = pd.DataFrame(WINDOWS, columns=["start_time", "stop_time"]).assign(state=list("abc"))
SPIKES = [np.arange(0.5, 9, step) for step in (0.3, 0.4, 0.5)]
DEFAULTS = RecordingSettings()


def nwb(trials=TRIALS):
    file = pynwb.NWBFile("test", "1", datetime(2020, 1, 1, tzinfo=UTC))
    file.trials = pynwb.epoch.TimeIntervals.from_dataframe(trials, name="trials")
    return file


@pytest.fixture
def reread(tmp_path):
    def read(file, **settings):
        if not (path := tmp_path / "a.nwb").exists():
            with pynwb.NWBHDF5IO(path, "w") as out:
                out.write(file)
        return read_nwb(path, RecordingSettings(**settings), 0)

    return read


@pytest.mark.parametrize("column", ["start", "Stop", "end", "onset"])
def test_the_schemas_start_and_stop_outrank_columns_named_like_them(column, reread, tmp_path):
    trials = TRIALS.assign(**{column: [1.5, 4.5, 7.5]})
    file = nwb(trials)
    file.add_unit(spike_times=SPIKES[0])
    trials.to_csv(tmp_path / "trials.csv")
    pd.DataFrame({"unit": 0, "time": SPIKES[0]}).to_parquet(tmp_path / "spikes.pq")
    for found in reread(file), read_folder(tmp_path), recording(SPIKES, trials=trials):
        assert np.array_equal(trial_windows(found.trials, DEFAULTS), WINDOWS)
        around = RecordingSettings(event=column, window=(0, 1))
        assert np.array_equal(trial_windows(found.trials, around), WINDOWS + 0.5)


def test_pynapples_start_and_end_outrank_its_metadata():
    trials = nap.IntervalSet(*WINDOWS.T, metadata={"stop": [9, 9, 9]})
    found = recording(SPIKES, trials=trials).trials
    assert np.array_equal(trial_windows(found, DEFAULTS), WINDOWS)


def test_rejected_rois_are_left_out_unless_asked_for(reread, add_rois):
    file = nwb()
    module, rois = add_rois(file, 3, "V1")
    rois.add_column("iscell", "suite2p's", np.array([[1, 0.9], [0, 0.2], [1, 0.6]]))
    region = rois.create_roi_table_region("all", region=[0, 1, 2])
    module.add(Fluorescence()).create_roi_response_series("F", np.eye(9, 3), "1", region, rate=1.0)
    found = reread(file)
    for where, units in ((), "02"), ("iscell=1", "02"), ("iscell>=0", "012"):
        assert chosen_units(found, RecordingSettings(where=where))[0].units == list(units)
    assert chosen_units(found, RecordingSettings(where="iscell_probability>0.8"))[0].units == ["0"]
    assert "iscell is 0: '1'" in chosen_units(found, DEFAULTS)[0].notes[0]


def test_units_in_a_module_with_noise_and_tags(reread):
    file, units = nwb(), pynwb.misc.Units(name="sorted")
    units.add_column("quality", "Phy's")
    units.add_column("tags", "tags", index=True)
    tags = [["fast", "tagged"], ["tagged"], ["fast"]]
    for train, quality, own in zip(SPIKES, ["good", "noise", "mua"], tags, strict=True):
        units.add_unit(spike_times=train, quality=quality, tags=own)
    file.create_processing_module("ecephys", "sorting").add(units)
    for (start, stop), own in zip(WINDOWS, [["run", "a"], ["b"], ["sleep"]], strict=True):
        file.add_epoch(start, stop, own)
    found = reread(file, intervals="epochs")
    assert np.array_equal(chosen_units(found, DEFAULTS)[0].spikes["2"], SPIKES[2])
    assert chosen_units(found, RecordingSettings(where="tags=tagged"))[0].units == ["0"]
    assert found.intervals.matched("tags", "ab").tolist() == ["a", "b", "sleep"]


def test_a_table_of_units_and_a_position_go_by_their_names():
    info = pd.DataFrame({"cluster_id": [2, 0, 1], "group": ["noise", "good", "good"]})
    position = pd.DataFrame({"y": [5, 6], "X": [1, 2]})
    for units in info, info.set_index("cluster_id").rename_axis(None):
        found = recording(SPIKES, position, times=[0, 1], units=units)
        assert chosen_units(found, DEFAULTS)[0].units == ["0", "1"]
        assert found.position.tolist() == [[1, 5], [2, 6]]
