"""Whatever carries ids is matched by them, and a header or a sheet means what it shows."""

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from scipy import sparse
from scipy.io import savemat
from scipy.spatial.distance import cdist

import symprobe
from symprobe import SymprobeError
from symprobe.settings.base import override
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.read import read_source
from symprobe.tasks.states import StatesTable, read_states

RNG = np.random.default_rng(0)
IDS = [f"s{k}" for k in range(12)]
STATES = pd.DataFrame({"state": IDS, "pair": np.arange(12) // 2, "colour": np.arange(12) // 4})
CODE = pd.DataFrame(RNG.normal(size=(12, 5)).round(3), pd.Index(IDS, name="state"))
MIXED, OTHER = CODE.iloc[RNG.permutation(12)], CODE.iloc[RNG.permutation(12)]
CUBE = xr.DataArray(MIXED.to_numpy(), {"state": list(MIXED.index)}, ("state", "unit"))


def read(source, states=STATES, **table):
    settings = override(ProbeSettings(), {"table": table})
    (found,) = read_source(source, "x", StatesTable(states), settings)[0].representations
    return found


@pytest.mark.parametrize(
    "source",
    [
        {"fc1": MIXED},
        {"fc1": MIXED.rename_axis(None), "fc2": OTHER.rename_axis("Condition")},
        {"fc1": MIXED.T},
        {"state": list(OTHER.index), "fc1": MIXED, "fc2": OTHER.to_numpy()},
        {"state": MIXED.index.to_series().reset_index(drop=True), "fc1": MIXED.to_numpy()},
        {"state": pd.Series(IDS), "fc1": CODE.reset_index(drop=True).iloc[::-1]},
        {"fc1": MIXED.add_prefix("h").assign(reward=1.5).reset_index(), "fc2": OTHER},
        {"fc1": dict(zip(MIXED.index, MIXED.to_numpy(), strict=True))},
        dict(zip(MIXED.index, MIXED.to_numpy(), strict=True)),
        MIXED.rename_axis(None),
        MIXED.add_prefix("h").to_records(),
        pa.Table.from_pandas(MIXED.add_prefix("h").reset_index()),
        MIXED.rename_axis(columns="unit").stack(),
        CUBE,
        CUBE.T,
        CUBE.rename(state="condition"),
        CUBE.swap_dims(state="row"),
        CUBE.expand_dims(layer=["fc1", "fc2"]),
        xr.Dataset({"fc1": CUBE, "fc2": CUBE.T}),
        {"state": IDS, "fc1": sparse.csr_array(CODE.to_numpy())},
    ],
)
def test_rows_go_by_their_ids_in_every_container(source):
    found = read(source)
    assert sorted(found.states) == sorted(IDS)
    for layer in found.layers.values():
        assert np.array_equal(layer, CODE.loc[found.states])


def test_repeated_states_are_matched_with_their_runs():
    runs = pd.concat({1: CODE, 2: -CODE}, names=["run"])
    cube = xr.DataArray(np.stack([CODE, -CODE], 2), {"state": IDS}, ("state", "unit", "run"))
    found = read({"a": runs, "b": runs.iloc[::-1], "c": cube.assign_coords(run=[1, 2])})
    assert found.trials == ["1"] * 12 + ["2"] * 12
    assert all(np.array_equal(layer, runs) for layer in found.layers.values())
    with pytest.raises(SymprobeError, match="ids repeat"):
        read({"a": runs.droplevel(0), "b": runs.droplevel(0).iloc[::-1]})


def test_numbered_states_are_ids_unless_they_could_be_row_numbers():
    states, numbered = STATES.assign(state=range(12)), CODE.reset_index(drop=True).iloc[::-1]
    found = read({"fc1": numbered}, states)
    assert np.array_equal(found.layers["fc1"], CODE.iloc[list(map(int, found.states))])
    assert len(read(dict.fromkeys(range(8), CODE.to_numpy()), states).layers) == 8
    with pytest.raises(SymprobeError, match="rename_axis"):
        read({"state": range(12), "fc1": numbered}, states)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"fc1": MIXED, "fc2": CODE.to_numpy()}, "Name 'fc2'"),
        ({"fc1": MIXED, "fc2": CODE.iloc[1:]}, "'s0' are missing"),
    ],
)
def test_layers_that_cannot_be_matched_are_refused(source, message):
    with pytest.raises(SymprobeError, match=message):
        read(source)


def test_a_tasks_observations_and_arrays_go_by_their_ids():
    names = list(symprobe.load_task("2x2").mdp.states)
    seen = pd.Series([0.0, 1, 2, 3], names).iloc[::-1]
    for given in seen, seen.to_frame(), seen.rename_axis("state").to_xarray():
        task = symprobe.load_task("2x2", observations=given)
        assert symprobe.observe(task).ravel().tolist() == [0, 1, 2, 3]
    stay = pd.DataFrame(np.eye(2), ["a", "b"], ["a", "b"])
    leave = pd.DataFrame([[1, 0], [1, 0]], ["b", "a"], ["b", "a"])
    rewards = pd.DataFrame({"leave": [0, 3], "stay": [0, 1]}, ["b", "a"])
    task = symprobe.array_task([stay, leave], rewards, actions=["stay", "leave"], discount=0.5)
    assert task.solution.values.tolist() == [3, 0]
    with pytest.raises(SymprobeError, match="actions="):
        symprobe.array_task([stay, leave], rewards)


REGIONS = pd.concat({"M1": CODE, "PPC": -CODE}, axis=1, names=["region", "unit"])
RUNS = pd.concat({1: REGIONS, 2: 2 * REGIONS}, names=["run"])
FLAT = RUNS.rename_axis(columns=[None, None]).reset_index()


def by_hand(path):
    top = ",,M1,,,,,PPC,,,,\n"
    path.write_text("A title\n" + top + RUNS.droplevel(0, axis=1).to_csv())


HEADERS = {
    "index.csv": RUNS.to_csv,
    "index.xlsx": RUNS.to_excel,
    "index.pq": RUNS.to_parquet,
    "unnamed.csv": RUNS.rename_axis(columns=[None, None]).to_csv,
    "columns.csv": lambda path: FLAT.to_csv(path, index=False, sep=";", decimal=","),
    "numbered.csv": RUNS.reset_index().to_csv,
    "numbered.xlsx": RUNS.reset_index().to_excel,
    "three.csv": pd.concat({"rate": RUNS}, axis=1, names=["layer"]).to_csv,
    "by-hand.csv": by_hand,
}


@pytest.mark.parametrize("name", [*HEADERS, "frame"])
def test_a_header_of_several_rows_names_regions_and_units(name, tmp_path):
    if name in HEADERS:
        HEADERS[name](tmp_path / name)
    found = read(tmp_path / name if name in HEADERS else FLAT)
    assert [layer.removeprefix("rate/") for layer in found.layers] == ["M1", "PPC"]
    assert found.states == IDS * 2 and found.trials == ["1"] * 12 + ["2"] * 12
    assert np.array_equal(np.hstack(list(found.layers.values())), RUNS)


@pytest.mark.parametrize("write", ["to_csv", "to_excel"])
def test_such_a_header_may_stand_over_the_states_alone(write, tmp_path):
    getattr(REGIONS, write)(path := tmp_path / ("a.csv" if write == "to_csv" else "a.xlsx"))
    assert np.array_equal(read(path).layers["PPC"], -CODE)


def test_ids_that_are_no_states_never_go_by_position():
    misspelt = MIXED.rename(index=str.upper).rename_axis("condition")
    assert read({"fc1": misspelt}).states == list(misspelt.index)


def test_merged_cells_that_cannot_be_read_are_refused(tmp_path):
    gaps = STATES.assign(colour=np.where(STATES.index % 4, "", "c" + STATES.colour.astype(str)))
    with pytest.raises(SymprobeError, match="cells were merged"):
        read_states(gaps, ["colour"])


@pytest.mark.parametrize("name", ["states.csv", "states.xlsx", "states.parquet"])
def test_a_states_table_needs_more_than_its_ids(name, tmp_path):
    write = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[name.split(".")[1]]
    getattr(STATES[["state"]], write)(tmp_path / name, index=False)
    with pytest.raises(SymprobeError, match="only the column 'state'"):
        read_states(tmp_path / name)


def test_matlabs_sparse_layers_are_read_and_its_strings_named(tmp_path):
    matrix = sparse.csc_array(CODE.clip(0).to_numpy())
    savemat(old := tmp_path / "old.mat", {"state": np.arange(12), "act": matrix})
    with h5py.File(new := tmp_path / "new.mat", "w") as file:
        file["state"] = np.arange(12.0)[None]
        file["state"].attrs["MATLAB_class"] = "double"
        for part, entries in zip(("data", "ir", "jc"), ("data", "indices", "indptr"), strict=True):
            file[f"act/{part}"] = getattr(matrix, entries)
        file["act"].attrs.update(MATLAB_class="double", MATLAB_sparse=12)
    for path in old, new:
        found = read(path, STATES.assign(state=range(12)))
        assert np.array_equal(found.layers["act"], CODE.clip(0))
    content = bytearray(old.read_bytes())
    content[144] = 17  # the class of the first variable, which is now that of an object
    old.write_bytes(content)
    with pytest.raises(SymprobeError, match="cellstr"):
        read(old)


DISTANCES = pd.DataFrame(cdist(CODE, CODE), CODE.index, IDS)


def test_square_layers_are_activity():
    assert np.array_equal(read(DISTANCES, units="*").layers["x"], DISTANCES)
    for layer in np.eye(12), np.exp(-DISTANCES).to_numpy(), np.eye(12, k=1):
        assert np.array_equal(read(layer).layers["x"], layer)


def test_bins_are_a_time_course_or_else_layers_or_repeats():
    wide = pd.concat({-50: 0 * CODE, 50: CODE}, names=["time"]).add_prefix("n").reset_index()
    long = wide.melt(["state", "time"], var_name="unit").assign(trial=1)
    for course in wide, long, long.rename(columns={"time": "Time (ms)"}):
        column = course.columns[course.columns.str.contains("ime")][0]
        assert np.array_equal(read(course).course.layers_at(1)["x"], CODE)
        assert np.array_equal(read(course, layer=column).layers["50"], CODE)
        assert len(read(course, ignore=column).layers) == 1


@pytest.mark.parametrize(
    ("file", "given", "reader"),
    [
        ("bold.nii.gz", "bold.nii.gz", "nilearn"),
        ("sorted/spike_times.npy", "sorted", "read_phy"),
        ("suite2p/plane0/iscell.npy", "suite2p", "Suite2pSegmentationExtractor"),
        ("m1DLC_resnet50_mazeJan1shuffle1_5000.h5", None, "DeepLabCutInterface"),
    ],
)
def test_the_files_of_other_tools_get_the_lines_that_read_them(file, given, reader, tmp_path):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_bytes(b"\x93\xff")
    with pytest.raises(SymprobeError, match=reader):
        read(tmp_path / (given or file))
