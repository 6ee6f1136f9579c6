"""One set of measurements, laid out and saved in the ways that labs do."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file
from scipy.io import savemat

import symprobe
from symprobe import SymprobeError

COLUMNS = ["similarity", "baseline", "effect", "low", "high", "units"]
IDS = [f"s{k}" for k in range(18)]
STATES = pd.DataFrame({"state": IDS, "x": np.arange(18) % 6, "y": np.arange(18) // 6})
STATES["mirror"] = np.minimum(STATES.x, 5 - STATES.x) + 3 * STATES.y
UNITS = [f"n{k}" for k in range(12)]


def measured(seed=0):
    rng = np.random.default_rng(seed)
    tuning = rng.normal(size=(9, 12))[STATES.mirror] + 0.5 * rng.normal(size=(18, 12))
    values = (tuning + rng.normal(size=(4, 18, 12)) + rng.normal(size=(4, 1, 12))).reshape(72, 12)
    frame = pd.DataFrame(values.round(3), columns=UNITS)
    return frame.assign(state=IDS * 4, trial=np.repeat(range(4), 18))


WIDE = measured()
LONG = WIDE.melt(["state", "trial"], var_name="unit", value_name="rate")
LONG = LONG.sample(frac=1, random_state=0)
NOISE = np.random.default_rng(1).normal(size=72)


def numbers(*sources, states=STATES, **options):
    return symprobe.probe(*sources, states=states, **options).findings[COLUMNS].to_numpy(float)


@pytest.fixture(scope="module")
def expected():
    plain = symprobe.Representation(WIDE.state, {"n": WIDE[UNITS]}, trials=list(WIDE.trial))
    return numbers(plain)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (LONG, {}),
        (LONG.rename(columns={"unit": "Neuron ID", "rate": "dF/F", "trial": "Run"}), {}),
        (LONG.assign(depth=LONG.unit.str[1:].astype(int), time=3.5), {}),
        (LONG.assign(tetrode=LONG.unit.str[:2], unit=LONG.unit.str[2:].replace("", "a")), {}),
        (LONG.rename(columns={"unit": "n", "rate": "f"}), {"unit_id": "n"}),
        (LONG.rename(columns={"rate": "Hz"}).assign(response=LONG.trial % 2), {}),
        (LONG.rename(columns={"rate": "z_score"}).assign(count=LONG.unit.str.len()), {}),
        (LONG.assign(raw=1.5).rename(columns={"rate": "z"}), {"value": "z"}),
        *[
            (WIDE.rename(columns={"trial": name}), {})
            for name in ("trial_id", "Trial No.", "trialNum", "block", "episode", "run")
        ],
        (WIDE.assign(run=WIDE.trial, trial=range(72)), {}),
        (WIDE.assign(run=1), {}),
        (WIDE.assign(pos_x=50 * NOISE, t=NOISE, **{"Time (s)": 99 * NOISE}, reward=NOISE), {}),
        (WIDE.assign(action_0=NOISE, action_1=NOISE, action_2=NOISE, maze="W"), {}),
        (WIDE.assign(pupil=NOISE), {"ignore": "pup*"}),
        (WIDE.assign(pupil=NOISE), {"units": "n*"}),
        (
            WIDE.rename(columns={"state": "Stimulus", "trial": "b"}),
            {"state": "stimulus", "trial": "b"},
        ),
        ({"state": WIDE.state, "trials": WIDE.trial, "t": NOISE, "n": WIDE[UNITS]}, {}),
    ],
)
def test_every_layout_gives_the_same_findings(source, options, expected):
    assert np.allclose(numbers(source, table=options), expected)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (WIDE.assign(pupil=NOISE), "'pupil' would count as units.*--table.ignore pupil"),
        (WIDE.assign(step=WIDE.trial * 100), "'step' would count"),
        (WIDE.rename(columns=dict(zip(UNITS, ["speed", *"abcdefghijk"], strict=True))), "'speed'"),
        (LONG.assign(unit=LONG.unit.str[1:]).rename(columns={"unit": "n"}), "--table.unit-id n"),
        (LONG.rename(columns={"rate": "z"}).assign(raw=LONG.rate**2), "'z', 'raw'.*--table.value"),
        (LONG.assign(hz=LONG.rate**2), "'rate', 'hz'.*--table.value"),
        (LONG.assign(rate=LONG.trial % 2), "none that differs between both units and trials"),
        (LONG.rename(columns={"trial": "drug"}), "another 'drug'"),
        (LONG.assign(rate=LONG.rate.round()).query("rate > 0"), "--table.unlisted"),
        (WIDE.assign(session=WIDE.state.str[-1]), "--table.trial session"),
        (pd.concat([WIDE.assign(subject=s) for s in ("Rat", "rat")]), "looks like"),
        (pd.concat([WIDE.assign(subject=s) for s in "ab"]), "the same activity"),
    ],
)
def test_an_ambiguous_table_is_refused_with_what_settles_it(source, message):
    with pytest.raises(SymprobeError, match=message):
        numbers(source)


def test_days_with_their_own_units_are_sessions_by_name_or_as_advised():
    days = pd.concat(measured(day).assign(day=f"2024-03-0{day}") for day in (1, 2))
    days = days.melt(["day", "state", "trial"], var_name="unit", value_name="rate")
    expected = numbers(days)
    for name in "date", "session_date", "Date recorded":
        assert np.allclose(numbers(days.rename(columns={"day": name})), expected)
    visits = days.rename(columns={"day": "visit"})
    with pytest.raises(SymprobeError, match=r"--table.session visit .*--table.trial visit trial "):
        numbers(visits, table={"value": "rate"})
    assert np.allclose(numbers(visits, table={"session": "visit"}), expected)
    assert not np.allclose(numbers(visits, table={"trial": ["visit", "trial"]}), expected)


def test_counts_without_their_zeros_can_be_completed():
    counts = LONG.assign(rate=LONG.rate.round().clip(lower=0) + (LONG.unit == "n0"))
    assert np.allclose(
        numbers(counts[counts.rate > 0], table={"unlisted": "zero"}), numbers(counts)
    )


def test_noise_shared_within_episodes_is_not_encoded():
    rng = np.random.default_rng(0)
    states = STATES.assign(mirror=rng.permutation(18) % 3)
    episode = np.tile(states.mirror, 4) + 3 * WIDE.trial
    noise = pd.DataFrame(rng.normal(size=(72, 40)) + 2 * rng.normal(size=(12, 40))[episode])
    noise["state"] = WIDE.state
    assert symprobe.probe(noise, states=states).summary.effect.item() > 0.5
    grouped = symprobe.probe(noise.assign(episode=episode), states=states)
    assert grouped.summary.verdict.item() == "unreliable"


def write_matlab_73(path):
    with h5py.File(path, "w") as file:
        cells = [
            file.create_dataset(f"#refs#/{row}", data=np.uint16([[ord(c)] for c in state]))
            for row, state in enumerate(WIDE.state)
        ]
        file["state"] = np.array([[cell.ref for cell in cells]], h5py.ref_dtype)
        file["trial"], file["n"] = WIDE.trial.to_numpy(float)[None], WIDE[UNITS].T
        kinds = {"state": "cell", "trial": "double", "n": "double"}
        for key, kind in (kinds | {cell.name: "char" for cell in cells}).items():
            file[key].attrs["MATLAB_class"] = np.bytes_(kind)


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for key, values in arrays.items():
            file[f"session/{key}"] = values


ARRAYS = {"trial": WIDE.trial.to_numpy(), "n": np.ascontiguousarray(WIDE[UNITS])}
TEXT = WIDE.state.to_numpy(str)
WRITERS = {
    "wide.parquet": lambda path: WIDE.set_index("state").to_parquet(path),
    "long.parquet": lambda path: LONG.astype({"unit": "category"}).to_parquet(path),
    "wide.xlsx": lambda path: WIDE.to_excel(path, startrow=2),
    "cells.mat": lambda path: savemat(path, {"state": TEXT.astype(object), "fs": 30, **ARRAYS}),
    "struct.mat": lambda path: savemat(
        path, {"data": {**ARRAYS, "state": TEXT, "n": ARRAYS["n"].T}}
    ),
    "columns.mat": lambda path: savemat(path, {c: np.array(list(LONG[c])) for c in LONG}),
    "new.mat": write_matlab_73,
    "arrays.h5": lambda path: write_hdf5(path, state=list(WIDE.state), **ARRAYS),
    "records.h5": lambda path: write_hdf5(
        path, table=WIDE.to_records(index=False, column_dtypes={"state": "S4"})
    ),
    "a.safetensors": lambda path: save_file(ARRAYS, path, {"state": json.dumps(list(TEXT))}),
    "a.npz": lambda path: np.savez(path, State=TEXT, depths=np.arange(12), **ARRAYS),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_findings_and_one_message_if_damaged(name, expected, tmp_path):
    WRITERS[name](path := tmp_path / name)
    assert np.allclose(numbers(path), expected)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(SymprobeError, match=name):
        numbers(path)


def test_a_slash_in_a_layers_name_is_no_group(tmp_path):
    np.savez(path := tmp_path / "a.npz", state=TEXT, **{"encoder/fc1": ARRAYS["n"]})
    assert symprobe.probe(path, states=STATES).findings.layer.item() == "encoder/fc1"


def test_an_npz_file_that_is_damaged_inside_gets_one_message(tmp_path):
    np.savez_compressed(path := tmp_path / "a.npz", n=ARRAYS["n"], state=TEXT)
    path.write_bytes(path.read_bytes()[:70] + bytes(30) + path.read_bytes()[100:])
    with pytest.raises(SymprobeError, match="Could not read"):
        numbers(path)


def test_a_few_missing_cells_barely_matter(expected):
    gaps = np.random.default_rng(0).random((72, 12)) < 0.02
    holed = WIDE.assign(**WIDE[UNITS].mask(gaps))
    assert np.allclose(numbers(holed), expected, atol=0.03)
    assert f"lacks {gaps.sum()} of 864" in symprobe.probe(holed, states=STATES).notes[0]
    listed = holed.melt(["state", "trial"], var_name="unit").dropna()
    assert np.allclose(numbers(listed), numbers(holed))


def test_units_that_lack_the_same_states_do_not_make_those_alike():
    holed = WIDE.copy()
    holed.loc[holed.state.isin(["s0", "s5", "s6", "s11", "s12", "s17"]), UNITS[:3]] = np.nan
    assert np.allclose(numbers(holed), numbers(WIDE.drop(columns=UNITS[:3])))


def test_subjects_may_have_different_units(expected):
    other = measured(1).drop(columns="n0").rename(columns={"n1": "n77"})
    both = pd.concat([WIDE.assign(animal="a"), other.assign(animal="b")])
    assert np.allclose(numbers(both), np.vstack([expected, numbers(other)]))


def test_sessions_are_nested_within_animals():
    sessions = [measured(k).assign(rat=rat, day=k) for k, rat in enumerate("aaab")]
    together = symprobe.probe(pd.concat(sessions), states=STATES)
    assert together.findings.replicate.tolist() == ["a", "b"]
    alone = [numbers(session)[0, 2] for session in sessions]
    assert together.summary.effect.item() == pytest.approx((np.mean(alone[:3]) + alone[3]) / 2)
    assert np.allclose(numbers(*sessions, replicates=True), together.findings[COLUMNS])
    with pytest.raises(SymprobeError, match="the same activity"):
        numbers(WIDE, WIDE[::-1], replicates=True)


def test_a_column_of_regions_or_layers_makes_layers(expected):
    other = measured(1)
    stacked = pd.concat([WIDE.assign(layer="fc1"), other.assign(layer="fc2")])
    assert np.allclose(numbers(stacked), np.vstack([expected, numbers(other)]))
    regions = LONG.assign(region=np.where(LONG.unit < "n3", "CA1", "PFC"))
    outcome = symprobe.probe(regions, states=STATES, cells=True)
    assert outcome.findings.set_index("layer").units.to_dict() == {"CA1": 5, "PFC": 7}
    assert outcome.contrasts.between.item() == "regions" and len(outcome.cells) == 12


def test_na_is_no_label_and_a_second_spelling_is_named():
    labels = STATES.mirror.astype(str).where(STATES.y > 0, "")
    written = STATES.assign(mirror=labels.replace("", "NA"))
    assert np.allclose(
        numbers(WIDE, states=written), numbers(WIDE, states=STATES.assign(mirror=labels))
    )
    with pytest.raises(SymprobeError, match="line 19: the side 'left' looks like 'Left'"):
        numbers(WIDE, states=STATES.assign(side=["Left"] * 17 + ["left"]))


def test_a_column_never_replaces_a_built_in_control_or_relation(small):
    shade = np.arange(18) % 4 == 0
    named, other = (STATES.assign(**{name: shade}) for name in ("place", "zone"))
    assert np.allclose(
        numbers(WIDE, states=named, control="place"), numbers(WIDE, states=other, control="zone")
    )
    ids, rng = small.space.states, np.random.default_rng(0)
    code = rng.normal(size=(len(ids), 8))
    own = pd.DataFrame({"state": ids, "policy": rng.integers(2, size=len(ids))})
    plain, added = (
        symprobe.probe(code, task=small, states=states).findings.set_index("relation").effect
        for states in (own.rename(columns={"policy": "shade"}), own)
    )
    assert np.allclose(added, plain) and {"policy", "states.policy"} <= set(added.index)
    own[["x", "y", "value"]] = rng.normal(size=(len(ids), 3))
    controls = symprobe.probe(code, task=small, states=own).findings.controls[0].split("|")
    assert {"value", "place", "states.value", "states.xy"} <= set(controls)


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        (["rates-long.csv"], ["rates-wide.csv"], {"states": "rates-states.csv"}),
        (["episode-trial-id.csv"], ["episode-noise.csv"], {"states": "episode-states.csv"}),
        (["metadata.csv"], ["metadata-clean.csv"], {"task": "labyrinth"}),
        (
            ["labels-activations.csv", "labels-na.csv"],
            ["labels-activations.csv", "labels-empty.csv"],
            {},
        ),
    ],
)
def test_the_reference_cases_match_their_clean_forms(shared_data, one, other, shared, monkeypatch):
    monkeypatch.chdir(shared_data / "cases")
    first, second = (
        symprobe.probe(files[0], **(shared or {"states": files[1]})).findings
        for files in (one, other)
    )
    assert np.allclose(first[COLUMNS], second[COLUMNS]) and first.verdict.equals(second.verdict)
    assert "episode" not in one[0] or first.verdict.item() != "encoded"


def test_the_published_finger_patterns_are_read_with_their_runs(shared_data):
    folder = shared_data / "fingers"
    outcome = symprobe.probe(
        *sorted(folder.glob("*.gz")), states=folder / "states.csv", replicates=True, conditions=True
    )
    finger = outcome.summary.set_index("relation").loc["finger"]
    assert (finger.verdict, finger.replicates) == ("encoded", 12)


def test_masked_cells_are_missing():
    gaps = np.random.default_rng(0).random((72, 12)) < 0.02
    masked = np.ma.array(WIDE[UNITS].mask(gaps, 1e6), mask=gaps)
    arrays = {"state": WIDE.state, "trial": WIDE.trial, "n": masked}
    assert np.allclose(numbers(arrays), numbers(WIDE.assign(**WIDE[UNITS].mask(gaps))))
    source = symprobe.recording(masked, masked[:, :2], times=np.arange(72))
    assert np.array_equal(np.isnan(source.activity), gaps)
    assert np.array_equal(np.isnan(source.position), gaps[:, :2])
