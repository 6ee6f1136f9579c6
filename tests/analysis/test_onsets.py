"""Time courses: every way to give one, and the stretches that are found in it."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import symprobe
from symprobe import SymprobeError
from symprobe.runs.outcome import Outcome

STATES = pd.DataFrame(
    [(f"{thing}{side}", thing, side) for thing, side in product("abcdef", "lmr")],
    columns=["state", "thing", "side"],
)
IDS, THING, SIDE = np.tile(STATES.state, 6), np.arange(108) // 3 % 6, np.arange(108) % 3
TIMES = np.arange(-2, 6) * 50


def activity(seed=0, units=20):
    """(trials, bins, units). The thing is coded from 50 to 150, and the side from 200 on."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(len(IDS), len(TIMES), units))
    values[:, 3:5] += rng.normal(size=(6, 1, units))[THING]
    values[:, 6:] += rng.normal(size=(3, 1, units))[SIDE]
    return values


def probe(*sources, **options):
    return symprobe.probe(*sources, **{"states": STATES, "conditions": True, **options})


def spans(outcome):
    return outcome.onsets[["relation", "onset", "end"]].to_numpy().tolist()


def long_table(values):
    index = pd.MultiIndex.from_product(map(range, values.shape), names=["trial", "bin", "unit"])
    table = pd.DataFrame({"rate": values.ravel()}, index).reset_index()
    return table.assign(state=IDS[table.trial], time=TIMES[table.bin])


@pytest.fixture(scope="module")
def planted():
    return probe({"state": IDS, "time": TIMES, "it": activity()})


def test_planted_stretches_are_found_told_drawn_and_stored(planted, tmp_path):
    assert spans(planted) == [["thing", 50, 150], ["side", 200, 300]]
    assert "“thing” is encoded from 50 to 150 (" in str(planted)
    assert "“side” is encoded from 200 on (" in str(planted)
    thing = planted.time_course.query("relation == 'thing'").set_index("time").effect
    assert thing[[50, 100]].min() > 0.8 and thing[[200, 250]].max() < 0.1
    assert any(name.startswith("time_course") for name in planted.plots)
    planted.save(tmp_path)
    assert spans(Outcome.read(tmp_path)) == spans(planted)


def test_every_form_gives_the_same_course(planted, tmp_path):
    values, table = activity(), long_table(activity())
    np.savez(tmp_path / "it.npz", state=IDS.astype(str), time=TIMES, it=values)
    wide = table.pivot(index=["trial", "state", "time"], columns="unit", values="rate")
    coordinates = {"state": ("trial", IDS), "time": TIMES}
    forms = [
        table.sample(frac=1, random_state=0),
        wide.add_prefix("n").reset_index(),
        tmp_path / "it.npz",
        {"state": IDS, "time": TIMES[::-1], "it": values[:, ::-1].transpose(0, 2, 1)},
        xr.DataArray(values, coordinates, ["trial", "time", "unit"]).T,
    ]
    for form in forms:
        found = probe(form).time_course
        assert np.allclose(found.effect, planted.time_course.effect, atol=1e-3, equal_nan=True)


def test_the_verdict_is_that_of_the_mean_over_bins(planted):
    mean = probe({"state": IDS, "it": activity().mean(axis=1)})
    assert np.allclose(planted.summary.effect, mean.summary.effect, atol=1e-4)
    assert "onsets" not in mean.tables


def test_bins_with_gaps_and_sessions_that_are_pooled():
    tables = [long_table(activity(seed, 8)).sample(frac=0.95, random_state=0) for seed in (1, 2)]
    for pooling in "replicates", "pool_sessions":
        found = probe(*tables, **{pooling: True})
        assert spans(found) == [["thing", 50, 150], ["side", 200, 300]]
        with pytest.raises(SymprobeError, match="time bins"):
            probe(tables[0], tables[1].query("time > 0"), **{pooling: True})


def test_noise_has_no_stretch():
    times, stretches = np.arange(12), 0
    for seed in range(6):
        noise = np.random.default_rng(seed).normal(size=(len(STATES), 12, 30))
        stretches += len(probe({"state": STATES.state, "time": times, "it": noise}).onsets)
    assert stretches == 0


def test_states_with_a_layout_are_corrected_over_the_bins():
    rng, x = np.random.default_rng(0), np.arange(40)
    states = pd.DataFrame({"state": x, "x": x, "mirror": np.minimum(x, 39 - x)})
    values = rng.normal(size=(40, 5, 60))
    values[:, 2] += 2 * rng.normal(size=(20, 60))[states.mirror]
    found = probe({"state": x, "time": np.arange(5), "a": values}, states=states, conditions=False)
    assert spans(found) == [["mirror", 2, 3]]
    assert found.onsets.p[0] == pytest.approx(5 * found.time_course.p[2])


@pytest.mark.parametrize("as_traces", [False, True])
def test_bins_around_an_event_are_the_counts_in_them(as_traces):
    counts = np.random.default_rng(0).poisson(np.exp(activity() / 2 + 1))
    cues = 1.0 + 2 * np.arange(len(IDS))
    middles = (cues[:, None] + TIMES / 1000 + 0.025).ravel()
    flat, trials = counts.reshape(len(middles), -1), pd.DataFrame({"cue": cues, "state": IDS})
    if as_traces:
        source = symprobe.recording(flat, activity_times=middles, trials=trials)
    else:
        source = symprobe.recording([np.repeat(middles, own) for own in flat.T], trials=trials)
    options = {"event": "cue", "window": (-0.1, 0.3), "bin": 0.05}
    found = probe(source, recording=options, cells=False)
    counted = probe({"state": IDS, "time": TIMES, "it": counts})
    assert spans(found) == [["thing", 0.05, 0.15], ["side", 0.2, 0.3]]
    assert np.allclose(found.time_course.ceiling, counted.time_course.ceiling)


def test_what_is_no_time_course_is_refused():
    with pytest.raises(SymprobeError, match="just one axis"):
        probe({"state": IDS, "time": TIMES, "it": activity(units=len(TIMES))})
    with pytest.raises(SymprobeError, match="a time of its own"):
        probe({"state": IDS, "time": TIMES.clip(0), "it": activity()})
    with pytest.raises(SymprobeError, match=r"--table.layer bin"):
        probe(
            long_table(activity())
            .drop(columns="time")
            .assign(bin=lambda t: t.bin.map("b{}".format))
        )
    with pytest.raises(SymprobeError, match="holds 0 bins"):
        probe(IDS, recording={"window": (0, 0.5), "bin": 50})


def test_objects_appear_in_monkey_it_after_the_stimulus(shared_data):
    folder = shared_data / "known" / "monkey-it"
    onsets = probe(folder / "bins.parquet", states=folder / "states.csv").onsets
    (onset,) = onsets.onset[onsets.relation == "object"]
    assert 50 <= onset <= 150 and onsets.onset.min() > 0
