"""Tracks, routes, trials, regions, sessions, and units that were not always observed."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pynapple as nap
import pynwb
import pytest
from pynwb.behavior import Position
from pynwb.ophys import DfOverF

import symprobe
from symprobe import SymprobeError, recording

COLUMNS = ["similarity", "baseline", "effect", "low", "high"]
# A rat shuttles along a track of 20 places, whose two halves mirror each other.
TRACK = pd.DataFrame({"state": range(20), "x": np.arange(20) + 0.5})
TRACK["mirror"] = np.minimum(TRACK.state, 19 - TRACK.state)
STEP = 0.1
TIMES = np.arange(0, 900, STEP)
X = 0.01 + 19.98 * np.abs((TIMES / 9.3 + 0.4 * np.sin(TIMES / 17)) % 2 - 1)
RIGHTWARD = np.gradient(X) > 0
FOLDED = np.minimum(X, 20 - X)
# Twelve conditions, in which a stimulus appears on one of two sides.
CONDITIONS = pd.DataFrame({"shape": np.repeat(list("abcdef"), 2), "side": ["left", "right"] * 6})
CONDITIONS["state"] = CONDITIONS["shape"] + "-" + CONDITIONS.side


def spikes_of(rates, seed=0):
    counts = np.random.default_rng(seed).poisson(rates * STEP)
    return [np.repeat(TIMES, own) + 0.01 for own in counts.T]


def fields(where, units=24, baseline=0.2):
    return baseline + 8 * np.exp(-((where[:, None] - np.linspace(0, where.max(), units)) ** 2) / 2)


def probed(*sources, states=TRACK, **options):
    settings = {"shifts": 8} | options.pop("recording", {})
    return symprobe.probe(*sources, states=states, recording=settings, **options)


def maps_of(outcome):
    return outcome.rate_maps.astype({"state": int, "unit": int}).pivot_table(
        "rate", "unit", "state"
    )


def new_nwb(subject=None):
    file = pynwb.NWBFile("test", "1", datetime(2020, 1, 1, tzinfo=UTC))
    if subject:
        file.subject = pynwb.file.Subject(subject_id=subject)
    return file


def add_position(file, module="behavior", rows=slice(None)):
    position = Position()
    position.create_spatial_series("xy", X[rows], reference_frame="start", timestamps=TIMES[rows])
    file.create_processing_module(module, "tracking").add(position)


def saved(file, path):
    with pynwb.NWBHDF5IO(path, "w") as out:
        out.write(file)
    return path


def write_folder(folder, spikes, **tables):
    folder.mkdir(parents=True)
    rows = [(unit, time) for unit, train in enumerate(spikes) for time in train]
    tables["spikes"] = pd.DataFrame(rows, columns=["cluster_id", "spike_time"])
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    return folder


MIRROR_CELLS = spikes_of(fields(FOLDED))


@pytest.fixture(scope="module")
def on_track():
    return probed(recording(MIRROR_CELLS, X, times=TIMES))


def test_a_track_needs_no_y_and_its_report_has_the_answer_first(on_track, tmp_path):
    assert on_track.summary.verdict.item() == "encoded"
    flat = probed(recording(MIRROR_CELLS, np.column_stack([X, 0 * X]), times=TIMES))
    assert np.allclose(flat.summary[COLUMNS], on_track.summary[COLUMNS])
    report = on_track.save(tmp_path).read_text()
    titles = ["Similarity of states", "Single cells", "rate maps", "occupancy<", "Verdicts"]
    assert [report.index(title) for title in titles] == sorted(map(report.index, titles))
    assert " Hz" in (tmp_path / "figures" / "rate-maps-1.svg").read_text()


def test_labels_for_samples_or_intervals_stand_in_for_position(tmp_path):
    state = X.astype(int)
    starts = np.flatnonzero(np.diff(state, prepend=-1))
    edges = np.append(TIMES[starts], TIMES[-1] + STEP) - STEP / 2
    intervals = pd.DataFrame({"start": edges[:-1], "stop": edges[1:], "state": state[starts]})
    expected = maps_of(probed(recording(MIRROR_CELLS, X, times=TIMES), recording={"min_speed": 0}))
    for source in (
        recording(MIRROR_CELLS, labels=np.where(TIMES < 1, np.nan, state), times=TIMES),
        write_folder(tmp_path / "rat", MIRROR_CELLS, intervals=intervals),
    ):
        outcome = probed(source)
        assert np.allclose(maps_of(outcome), expected, rtol=0.03, atol=0.05)
        assert outcome.summary.verdict.item() == "encoded"


def two_way_states(**columns):
    """A place and a direction. Its image is as far along the other way."""
    there, back = (TRACK.assign(state=TRACK.state + first) for first in (0, 20))
    states = pd.concat([there.assign(mirror=TRACK.state), back.assign(mirror=19 - TRACK.state)])
    states["neighbours"] = [state - 1 if state % 20 else "" for state in states.state]
    return states.assign(**{name: np.repeat(pair, 20) for name, pair in columns.items()})


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"direction": ["+x", "-x"]}, {}),
        ({"direction": ["outbound", "inbound"]}, {"origin": "0"}),
        ({"next": ["19", "20"]}, {}),
        ({"previous": ["0", "19"]}, {}),
        ({"way": ["there", "back"]}, {}),
    ],
)
def test_states_in_one_place_are_told_apart(columns, options):
    spikes = [TIMES[RIGHTWARD], *MIRROR_CELLS[:3]]
    source = recording(spikes, X, times=TIMES, labels={"way": np.where(RIGHTWARD, "there", "back")})
    outcome = probed(source, states=two_way_states(**columns), recording=options, cells=False)
    rates = maps_of(outcome).loc[0]
    assert np.allclose(rates[1:19], 1 / STEP, rtol=0.02) and np.allclose(rates[21:39], 0, atol=0.2)


def test_distance_cells_are_encoded_and_directional_place_cells_are_not():
    def verdict(rates):
        source = recording(spikes_of(rates), X, times=TIMES)
        states = two_way_states(direction=["+x", "-x"])
        return probed(source, states=states, relations="mirror", cells=False).summary.verdict.item()

    assert verdict(fields(np.where(RIGHTWARD, X, 20 - X))) == "encoded"
    assert verdict(0.2 + fields(X) * (RIGHTWARD[:, None] == np.arange(24) % 2)) != "encoded"
    with pytest.raises(SymprobeError, match="share a place, and nothing tells them apart"):
        probed(recording(MIRROR_CELLS, X, times=TIMES), states=two_way_states())


def experiment(seed=0):
    """Cells that follow the shape for 0.5 s after a cue, as trials and as a table of rates."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.repeat(range(12), 10))
    trials = CONDITIONS.iloc[rows].reset_index(drop=True)
    trials["start_time"] = 2.0 * np.arange(len(rows))
    trials["cue"] = trials.start_time + rng.uniform(0.2, 0.8, len(rows))
    trials["stop_time"] = trials.start_time + 1.5
    counts = rng.poisson(rng.uniform(1, 8, (6, 15))[rows // 2])
    spikes = [
        np.repeat(trials.cue, own).to_numpy() + rng.uniform(0, 0.5, own.sum()) for own in counts.T
    ]
    spikes = [np.sort([*train, *(trials.start_time + 0.1)]) for train in spikes]
    return spikes, trials, pd.DataFrame(counts / 0.5).assign(state=trials.state, trial=trials.index)


def test_trials_from_nwb_a_folder_or_python_give_the_findings_of_their_table(tmp_path):
    spikes, trials, table = experiment()
    file = new_nwb()
    for train in spikes:
        file.add_unit(spike_times=train)
    file.trials = pynwb.epoch.TimeIntervals.from_dataframe(trials, name="trials")
    options = {"states": CONDITIONS, "conditions": True}
    expected = probed(table, **options).findings
    assert expected.verdict.tolist()[0] == "encoded"
    in_ms = trials.assign(cue=trials.cue * 1000)[["cue", "shape", "side"]]
    for source, more in (
        (saved(file, tmp_path / "a.nwb"), {}),
        (write_folder(tmp_path / "rat", spikes, trials=trials[::-1]), {}),
        (recording([1000 * train for train in spikes], trials=in_ms), {"clock_rate": 1000}),
    ):
        outcome = probed(source, recording={"event": "cue", "window": [0, 0.5], **more}, **options)
        assert np.allclose(outcome.findings[COLUMNS], expected[COLUMNS])
        assert outcome.findings.verdict.equals(expected.verdict)
    assert "from 0 to 0.5 s around the cue" in outcome.save(tmp_path / "out").read_text()


def test_trials_that_cannot_be_used_are_counted_or_refused():
    spikes, trials, _ = experiment()
    trials.loc[0, "cue"], trials.loc[1, "state"] = np.nan, "catch"
    source = recording(spikes, trials=trials, invalid=[(4, 8)])
    around = {"event": "cue", "window": [0, 0.5]}
    outcome = probed(source, states=CONDITIONS, recording=around, cells=False)
    assert "116 trials" in outcome.notes[0] and "'catch'" in outcome.notes[1]
    for changed, settings, message in (
        (trials.assign(cue=trials.cue - trials.start_time), around, "not from each trial's start"),
        (trials, around | {"event": "go"}, "Choose --recording.event"),
        (trials.drop(columns=["state", "side"]), {}, "--recording.state"),
    ):
        with pytest.raises(SymprobeError, match=message):
            probed(recording(spikes, trials=changed), states=CONDITIONS, recording=settings)


def around_cue(source, window=(0, 0.5), states=CONDITIONS):
    settings = {"event": "cue", "window": window}
    outcome = probed(source, states=states, conditions=True, recording=settings, cells=False)
    return outcome, outcome.samples.set_index("fate").samples


@pytest.mark.parametrize("as_traces", [False, True])
def test_a_window_counts_only_its_observed_part(as_traces):
    trials = experiment()[1]
    ranges = np.column_stack([trials.start_time, trials.cue + np.tile([0.2, 0.7, 0.9], 40)])
    # In each trial, a unit is steady at a rate that the state sets, and otherwise runs wild.
    rates = 100.0 * (1 + (pd.factorize(trials.state)[0][:, None] + [0, 1, 2]) % 5)
    clock = np.arange(240_000) / 1000
    trial = (clock // 2).astype(int)
    traces = np.where((clock <= ranges[trial, 1])[:, None], rates[trial], 1000)
    spikes = [clock[np.diff(own.cumsum() // 1000, prepend=0) > 0] for own in traces.T]
    activity, observed = traces if as_traces else spikes, dict.fromkeys(range(3), ranges)
    source = recording(activity, activity_times=clock, trials=trials, observed=observed)
    outcome, counts = around_cue(source, (0, 1))
    assert (counts["used"], counts["with no unit observed for most of the window"]) == (80, 40)
    found = outcome.rate_maps.pivot_table("rate", "state", "unit")
    assert np.allclose(found, pd.DataFrame(rates).groupby(trials.state).mean(), rtol=0.01)
    with pytest.raises(SymprobeError, match="no unit was observed for most of any window"):
        around_cue(source, (0.85, 1.1))


@pytest.mark.parametrize(
    ("filler", "aborted"),
    [(0, slice(0, None, 7)), (0, slice(70)), (-1, [0]), (0, [50]), (99.5, [3, 48, 90])],
)
def test_an_event_that_is_not_its_trials_is_no_time(filler, aborted):
    spikes, trials, table = experiment()
    is_aborted = trials.index.isin(trials.index[aborted])
    trials["cue"] = trials.cue.mask(is_aborted, filler)
    outcome, counts = around_cue(recording(spikes, trials=trials))
    assert counts["without a time"] == is_aborted.sum() == 120 - counts["used"]
    found = outcome.rate_maps.astype({"unit": int}).pivot_table("rate", "state", "unit")
    assert np.allclose(found, table[~is_aborted].groupby("state").mean()[found.columns])


@pytest.mark.parametrize("start", [-1.2, 0.3])
def test_an_event_may_lie_a_little_outside_every_trial(start):
    spikes, trials, _ = experiment()
    trials["start_time"] = trials.cue + start + np.linspace(0, 0.4, 120)
    trials["stop_time"] = trials.start_time + 0.5
    assert around_cue(recording(spikes, trials=trials))[1]["used"] == 120


@pytest.mark.parametrize("written", [("-1", "+1"), ("-0.50", ".5")])
def test_labels_that_are_numbers_match_however_they_are_written(written):
    spikes, trials, _ = experiment()
    sides = dict(zip(["left", "right"], written, strict=True))
    trials = trials.drop(columns="state").assign(side=trials.side.map(sides).astype(float))
    states = CONDITIONS.assign(side=CONDITIONS.side.map(sides))
    assert around_cue(recording(spikes, trials=trials), states=states)[1]["used"] == 120


@pytest.mark.parametrize("blocks", [2, 8])
def test_drift_over_blocks_of_trials_is_not_encoded(blocks):
    rng = np.random.default_rng(0)
    rows = np.concatenate(
        [rng.permutation(np.repeat(range(k % 2, 12, 2), 24 // blocks)) for k in range(blocks)]
    )
    trials = CONDITIONS.iloc[rows].assign(start=np.arange(144.0), stop=np.arange(144) + 0.9)
    traces = rng.normal(rng.normal(size=30) / 10, size=(1440, 30)).cumsum(axis=0)
    source = recording(traces, activity_times=np.arange(1440) / 10, trials=trials)
    outcome = probed(source, states=CONDITIONS, conditions=True, relations="side", cells=False)
    assert outcome.summary.verdict.item() != "encoded" and "Time is controlled" in repr(outcome)


def test_each_unit_has_its_own_observed_time(tmp_path):
    flat = [np.arange(0.02, 900, 0.1)] * 2
    is_seen = (TIMES // 50) % 4 == 0
    ranges = np.column_stack([np.arange(0, 900, 200.0), np.arange(50, 900, 200.0)])
    file = new_nwb()
    file.add_unit(spike_times=flat[0][is_seen], obs_intervals=ranges)
    file.add_unit(spike_times=flat[1][(TIMES < 300) | (TIMES > 320)], obs_intervals=[[0.0, 900.0]])
    for train in MIRROR_CELLS[:3]:
        file.add_unit(spike_times=train, obs_intervals=[[0.0, 900.0]])
    file.add_invalid_time_interval(300.0, 320.1)
    add_position(file)
    assert np.allclose(
        maps_of(probed(saved(file, tmp_path / "a.nwb"), cells=False)).loc[:1], 10, 0.01
    )


def test_rate_maps_are_pynapples_within_a_time_support():
    support = nap.IntervalSet([0, 320, 700], [300, 500, 880])
    group = nap.TsGroup(dict(enumerate(map(nap.Ts, MIRROR_CELLS))), time_support=support)
    ours = probed(recording(group, nap.Tsd(TIMES, X)), recording={"min_speed": 0}, cells=False)
    theirs = nap.compute_tuning_curves(
        group, nap.Tsd(TIMES, X), bins=20, range=(0, 20), epochs=support
    )
    assert np.allclose(maps_of(ours), theirs, rtol=0.02, atol=0.05)


def test_zones_in_which_units_were_not_observed_do_not_look_alike():
    is_seen = np.abs(FOLDED - 4) > 2
    edges = TIMES[np.flatnonzero(np.diff(is_seen, prepend=False, append=False)).clip(max=8999)]
    rates = fields(X, baseline=5)
    rates[~is_seen, ::2] = 0
    observed = dict.fromkeys(range(0, 24, 2), edges.reshape(-1, 2) - STEP / 2)
    blind, told = (
        probed(recording(spikes_of(rates), X, times=TIMES, observed=own), cells=False)
        for own in (None, observed)
    )
    assert told.summary.effect.item() < 0.03 and blind.summary.verdict.item() == "encoded"
    assert told.rate_maps.query("unit == '0' and state == '4'").rate.isna().all()


@pytest.mark.parametrize("as_traces", [False, True])
def test_units_that_appear_or_vanish_are_detected(as_traces):
    rates = fields(X, baseline=3)
    rates[TIMES > 450, :4], rates[TIMES < 450, 4:8] = 0, 0
    noisy = rates * np.random.default_rng(0).uniform(0.5, 1.5, rates.shape)
    labels = {"context": np.where(TIMES < 450, "A", "B")}
    source = recording(noisy if as_traces else spikes_of(rates), X, times=TIMES, labels=labels)
    states = two_way_states(context=["A", "B"]).drop(columns=["mirror", "neighbours"])
    blind, found = (
        probed(source, states=states, recording={"stability": own}, cells=False).summary.iloc[0]
        for own in (False, True)
    )
    assert found.units == 16 and found.similarity < 0.05 and blind.similarity > 0.1


def test_regions_are_layers_and_columns_filter_units(tmp_path):
    file = new_nwb()
    device = file.create_device("probe")
    file.add_unit_column("quality", "from sorting")
    for row, (region, trains) in enumerate(
        {"PFC": MIRROR_CELLS, "CA1": spikes_of(fields(X, 40))}.items()
    ):
        group = file.create_electrode_group(region, "shank", region, device)
        file.add_electrode(group=group, location=region)
        for number, train in enumerate(trains):
            file.add_unit(spike_times=train, electrodes=[row], quality="good" if number else "mua")
    add_position(file)
    path = saved(file, tmp_path / "a.nwb")
    outcome = probed(path, recording={"where": "quality=good"})
    found = outcome.summary.set_index("layer")
    assert found.units.to_dict() == {"CA1": 39, "PFC": 23}
    assert found.verdict["PFC"] == "encoded" != found.verdict["CA1"]
    assert outcome.contrasts.p_adjusted.item() < 0.05
    assert "egion CA1 of" in repr(outcome) and "egion PFC of" in repr(outcome)
    symmetric = outcome.cells.groupby("layer").symmetric.mean()
    assert symmetric["CA1"] == 0 and symmetric["PFC"] > 0.25
    with pytest.raises(SymprobeError, match="holds 'good', 'mua'"):
        probed(path, recording={"where": "quality=great"})


@pytest.mark.parametrize(
    ("where", "count"),
    [("snr>=3", 3), ("snr=2|3", 2), ("type!=int", 4), ("ok=true", 2), ("ok=1", 2)],
)
def test_conditions_on_units(where, count):
    units = pd.DataFrame({"snr": np.arange(6.0), "type": ["INT"] * 2 + ["pyr"] * 4})
    source = recording(MIRROR_CELLS[:6], X, times=TIMES, units=units.assign(ok=units.snr > 3))
    assert probed(source, recording={"where": where}, cells=False).summary.units.item() == count


def test_calcium_traces_and_several_runs_are_read_from_nwb(tmp_path, add_rois):
    traces = fields(FOLDED, 10) + np.random.default_rng(0).normal(size=(len(TIMES), 10))
    file = new_nwb()
    module, rois = add_rois(file, 10, "RSC")
    region = rois.create_roi_table_region("all", region=list(range(10)))
    module.add(DfOverF()).create_roi_response_series("dff", traces, "1", region, rate=1 / STEP)
    add_position(file, "run1", slice(4000))
    add_position(file, "run2", slice(4000, None))
    path = saved(file, tmp_path / "a.nwb")
    with pytest.raises(SymprobeError, match="'run1/Position/xy', 'run2/Position/xy'"):
        probed(path)
    both, expected = (
        probed(path, recording={"position": "xy"}),
        probed(recording(traces, X, times=TIMES)),
    )
    assert both.summary.layer.item() == "RSC"
    assert np.allclose(both.summary[COLUMNS], expected.summary[COLUMNS], atol=0.005)
    one = probed(path, recording={"position": "run2/Position/xy"}, cells=False)
    assert one.samples.samples.sum() == 5000


def test_the_animal_is_the_replicate(tmp_path):
    options, sources = {"states": CONDITIONS, "relations": "shape", "cells": False}, []
    for seed, animal in enumerate("aaab"):
        spikes, trials, _ = experiment(seed)
        write_folder(tmp_path / animal / str(seed), spikes, trials=trials)
        sources.append(recording(spikes, trials=trials, subject=animal))
    expected = probed(*sources, replicates=True, **options)
    assert (
        expected.findings.replicate.tolist() == ["a", "b"]
        and expected.summary.replicates.item() == 2
    )
    for folders in [tmp_path], [tmp_path / "a", tmp_path / "b"]:
        found = probed(*folders, replicates=True, **options)
        assert np.allclose(found.findings[COLUMNS], expected.findings[COLUMNS])
    write_folder(tmp_path / "a" / "copy", spikes, trials=trials)
    with pytest.raises(SymprobeError, match="the same activity"):
        probed(tmp_path, **options)


def test_milliseconds_and_metres_are_named(on_track):
    in_ms = recording([1000 * train for train in MIRROR_CELLS], X, times=1000 * TIMES)
    with pytest.raises(SymprobeError, match="clock-rate 1000"):
        probed(in_ms)
    converted = probed(in_ms, recording={"clock_rate": 1000}).summary
    assert np.allclose(converted[COLUMNS], on_track.summary[COLUMNS], atol=0.005)
    with pytest.raises(SymprobeError, match="one unit, such as pixels or metres"):
        probed(recording(MIRROR_CELLS, X / 100, times=TIMES))


def test_the_test_of_single_units_holds_its_error_rate():
    """Each state has a random rate, and related states are measured together with shared noise."""
    rng = np.random.default_rng(0)
    states = pd.DataFrame({"state": range(24), "pair": np.arange(24) // 2})
    episode = np.arange(24 * 4) // 2
    rates = np.tile(rng.normal(size=(24, 600)), (4, 1))
    rates[:, :100] = np.tile(rng.normal(size=(12, 100)).repeat(2, axis=0), (4, 1)) * 3
    table = pd.DataFrame(rates + rng.normal(size=(48, 600))[episode] * 1.5)
    table = table.assign(state=np.tile(range(24), 4), episode=episode)
    cells = symprobe.probe(table, states=states, cells=True).cells
    assert 0.01 < (cells.p[100:] < 0.05).mean() < 0.08
    assert cells.symmetric[:100].mean() > 0.9 and cells.score[:100].mean() > 0.85
