from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pynapple as nap
import pynwb
import pytest
from pynwb.behavior import Position

import symprobe
from symprobe import SymprobeError, recording
from symprobe.sources.recordings.files import read_folder

# A rat shuttles along a track of 20 states, whose two halves mirror each other.
STATES = pd.DataFrame({"state": range(20), "x": np.arange(20) + 0.5, "y": 0})
STATES["mirror"] = np.minimum(STATES.state, 19 - STATES.state)
STATES["neighbours"] = (STATES.state + 1).clip(upper=19)
TIMES = np.arange(0, 900, 0.05)
X = 0.01 + 19.98 * np.abs((TIMES / 9.3 + 0.4 * np.sin(TIMES / 17)) % 2 - 1)
PATH = np.column_stack([X, 0 * X])
COLUMNS = ["similarity", "baseline", "effect", "low", "high"]


def cells(mirrored=False, seed=0, units=30):
    rng = np.random.default_rng(seed)
    where, centres = (
        (np.minimum(X, 20 - X), rng.uniform(0, 10, units))
        if mirrored
        else (X, rng.uniform(0, 20, units))
    )
    rates = 0.2 + 8 * np.exp(-((where[:, None] - centres) ** 2) / 2)
    return {
        unit: np.repeat(TIMES, rng.poisson(rates[:, unit] * 0.05)) + 0.01 for unit in range(units)
    }


def probed(activity, path=PATH, clock=TIMES, **settings):
    return symprobe.probe(recording(activity, path, times=clock), states=STATES, recording=settings)


def write_nwb(path, source):
    file = pynwb.NWBFile("test", "1", datetime(2020, 1, 1, tzinfo=UTC))
    for train in (source.spikes or {}).values():
        file.add_unit(spike_times=train)
    position = Position()
    position.create_spatial_series(
        "head", source.position, reference_frame="camera", timestamps=source.times
    )
    file.create_processing_module("behavior", "tracking").add(position)
    with pynwb.NWBHDF5IO(path, "w") as out:
        out.write(file)
    return path


def test_mirror_cells_are_encoded_and_place_cells_are_not():
    for seed in range(3):
        assert probed(cells(True, seed)).summary.verdict.item() == "encoded"
        assert probed(cells(False, seed)).summary.verdict.item() != "encoded"


def test_rate_maps_are_pynapples_tuning_curves():
    spikes = nap.TsGroup({unit: nap.Ts(train) for unit, train in cells().items()})
    outcome = symprobe.probe(
        recording(spikes, nap.TsdFrame(TIMES, PATH)), states=STATES, recording={"min_speed": 0}
    )
    ours = outcome.rate_maps.astype({"state": int, "unit": int}).pivot_table(
        "rate", "unit", "state"
    )
    theirs = nap.compute_tuning_curves(spikes, nap.Tsd(TIMES, X), bins=20, range=(0, 20))
    assert np.allclose(ours, theirs, rtol=0.01, atol=0.03)


def test_binned_activity_works_and_no_unit_can_dominate():
    traces = np.exp(-((np.minimum(X, 20 - X)[:, None] - np.linspace(0, 10, 20)) ** 2))
    traces += np.random.default_rng(0).normal(size=traces.shape)
    plain, loud = probed(traces), probed(traces * [1e4, *[1] * 19] + 50)
    assert plain.summary.verdict.item() == "encoded"
    assert np.allclose(plain.summary[COLUMNS], loud.summary[COLUMNS])
    slower = symprobe.probe(
        recording(nap.TsdFrame(TIMES[::2], traces[::2]), PATH, times=TIMES), states=STATES
    )
    assert slower.summary.verdict.item() == "encoded"


def test_bad_samples_are_left_out_and_counted():
    path = PATH.copy()
    path[1000:1100], path[2000:2400], path[5000:5200, 1] = np.nan, path[2000], 9
    order = np.r_[1, 0, 2 : len(TIMES), 7000]
    outcome = probed(cells(), path[order], TIMES[order])
    counts = outcome.samples.set_index("fate").samples
    assert counts.sum() == len(order)
    assert (
        counts["without a position"],
        counts["at a repeated time"],
        counts["beside a tracking gap"],
    ) == (100, 1, 2)
    assert counts["off the maze"] == pytest.approx(200, abs=5) and counts["immobile"] >= 390


def test_positions_on_another_scale_are_refused_unless_that_is_allowed():
    with pytest.raises(SymprobeError, match=r"3\d% of the moving samples.*max-off-maze 1"):
        probed(cells(units=5), PATH * 1.6, check_fit=False)
    allowed = probed(cells(units=5), PATH * 1.6, check_fit=False, max_off_maze=1)
    counts = allowed.samples.set_index("fate").samples
    assert counts["off the maze"] == pytest.approx((X * 1.6 > 20.5).sum(), rel=0.05)
    narrow = probed(cells(units=5), max_distance=0.2).samples.set_index("fate").samples
    assert narrow["off the maze"] > narrow["used"]


def test_an_unvisited_state_is_missing_and_a_silent_one_is_zero():
    spikes = cells() | {"left": TIMES[X < 3]}
    outcome = probed(spikes, PATH.clip(max=17.9), check_fit=False)
    assert "lacks 2 of 20 states" in repr(outcome)
    rates = outcome.rate_maps.query("unit == 'left'").set_index("state").rate
    assert rates["10"] == 0 and "19" not in rates


def test_times_and_directions_select_samples():
    def used(**settings):
        return probed(cells(units=5), **settings).samples.set_index("fate").samples["used"]

    everything = used()
    assert used(times=[0, 150, 600, 900]) == pytest.approx(everything / 2, rel=0.02)
    assert used(direction="+x") + used(direction="-x") == everything
    assert used(direction="outbound", origin="0") == pytest.approx(used(direction="+x"), rel=0.08)


def test_a_maze_is_placed_in_the_camera_by_its_corners():
    corridor = symprobe.load_task("." * 19 + "G\n")
    turned = np.column_stack([50 + 0 * X, 100 + 10 * X])
    source = recording(cells(), turned, times=TIMES)
    outcome = symprobe.probe(
        source, task=corridor, recording={"corners": [50, 105, 50, 295, 50, 295]}
    )
    own = probed(cells()).rate_maps.set_index(["unit", "state"]).rate
    assert outcome.rate_maps.set_index(["unit", "state"]).rate["0", "x7y0"] == pytest.approx(
        own["0", "7"]
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"clock": TIMES + 5000}, "clocks do not overlap"),
        ({"clock": TIMES * 1000}, "clocks do not overlap"),
        ({"path": PATH * 30 + 200}, "miss the maze"),
        ({"path": PATH * np.nan}, "no position"),
    ],
)
def test_a_recording_that_does_not_fit_is_refused_by_its_cause(changes, message):
    with pytest.raises(SymprobeError, match=message):
        probed(cells(units=5), **changes)


def test_agents_are_compared_with_the_brain_on_shared_states(tmp_path):
    folded = np.exp(-((STATES.mirror.to_numpy()[:, None] - np.arange(10)) ** 2) / 2)
    layers = {
        "state": STATES.state[:18],
        "folded": folded[:18],
        "one-hot": np.eye(20)[:18] + STATES.x.to_numpy()[:18, None] / 50,
    }
    outcome = symprobe.probe(recording(cells(True), PATH, times=TIMES), layers, states=STATES)
    table = outcome.agreement.set_index("layer")
    assert set(table.states) == {18} and table.ceiling.min() > 0.9
    assert table.beyond_place["folded"] > 0.7 > 0.3 > table.beyond_place["one-hot"]
    assert "Agent against brain" in outcome.save(tmp_path).read_text()


def test_the_real_recording_gives_the_same_findings_from_nwb(shared_data, tmp_path):
    folder = shared_data / "w-maze"
    nwb = write_nwb(tmp_path / "rat.nwb", read_folder(folder))
    first, second = (symprobe.probe(s, states=folder / "states.csv").summary for s in (folder, nwb))
    assert (first.relation.item(), first.units.item(), first.states.item()) == ("mirror", 21, 41)
    assert (first.similarity.item(), first.verdict.item()) == (
        pytest.approx(0.14, abs=0.005),
        "inconclusive",
    )
    assert np.allclose(first[COLUMNS], second[COLUMNS]) and first.verdict.equals(second.verdict)


def test_an_nwb_file_without_position(shared_data):
    with pytest.raises(SymprobeError, match="has no position"):
        symprobe.probe(shared_data / "nwb" / "A8604-211122.nwb", states=STATES)


def test_an_nwb_file_without_units(tmp_path):
    source = recording(cells(units=2), PATH, times=TIMES)
    silent = replace(source, spikes=None, activity=PATH, activity_times=TIMES)
    with pytest.raises(SymprobeError, match="no units"):
        symprobe.probe(write_nwb(tmp_path / "a.nwb", silent), states=STATES)


def test_a_pause_in_the_activity_is_not_filled_in():
    on = (TIMES < 200) | (TIMES > 700)
    traces = np.exp(-((X[:, None] - np.arange(20)) ** 2))
    binned = recording(traces[on], PATH, times=TIMES, activity_times=TIMES[on])
    spikes = {unit: train[(train < 200) | (train > 700)] for unit, train in cells().items()}
    for source in binned, recording(list(spikes.values()), PATH, times=TIMES):
        counts = symprobe.probe(source, states=STATES).samples.set_index("fate").samples
        assert counts["while no activity was recorded"] == pytest.approx((~on).sum(), abs=20)


def test_drift_common_to_all_states_leaves_the_baseline_near_zero():
    rng = np.random.default_rng(0)
    traces = (
        rng.normal(size=(len(TIMES), 20)) + rng.normal(size=(30, 20))[(TIMES // 30).astype(int)]
    )
    row = probed(traces).summary.iloc[0]
    assert abs(row.baseline) < 0.2 and row.verdict != "encoded"
