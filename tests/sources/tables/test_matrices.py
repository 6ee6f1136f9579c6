"""A matrix of states against states gives the findings of the activity behind it."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import symprobe
from symprobe import SymprobeError

IDS = ["mouse", "Cell", "x", "time", "block", "day", *(f"thing {n}" for n in range(12))]
STATES = pd.DataFrame({"state": IDS, "kind": np.arange(18) % 6})
LOWER = np.tri(18, dtype=bool)


def code(seed=0, units=60):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(18, units)) + rng.normal(size=(6, units))[STATES.kind]


def framed(matrix):
    return pd.DataFrame(matrix, IDS, IDS).rename_axis("state")


def probe(*sources, **options):
    return symprobe.probe(*sources, states=STATES, conditions=True, **options)


def numbers(*sources, **options):
    return probe(*sources, **options).summary[["similarity", "effect"]].to_numpy()


SQUARED = framed(cdist(code(), code(), "sqeuclidean")) / 200  # in the range of 1 − r


@pytest.mark.parametrize(
    "matrix",
    [
        SQUARED,
        SQUARED.iloc[::-1],
        SQUARED.where(LOWER),
        SQUARED.where(LOWER.T, 0),
        SQUARED.to_numpy(),
        {"it": SQUARED},
    ],
)
def test_squared_distances_in_any_layout(matrix):
    assert np.allclose(numbers(matrix), numbers(code()), atol=1e-3)


def test_a_file_says_how_it_was_read(tmp_path):
    SQUARED.to_csv(tmp_path / "it.csv", sep=";", decimal=",")
    found = probe(tmp_path / "it.csv", cells=True)
    assert found.summary.effect[0] == pytest.approx(numbers(code())[0, 1], abs=1e-3)
    assert "read as squared distances" in found.notes[0] and "cells" not in found.tables


def test_plain_distances_and_correlations():
    assert np.allclose(numbers(SQUARED**0.5, table={"matrix": "plain"}), numbers(code()), atol=1e-3)
    few = code(units=8)
    assert np.allclose(numbers(framed(cdist(few, few))), numbers(few), atol=1e-3)
    scored = (code().T - code().mean(axis=1)) / code().std(axis=1)
    for matrix in np.corrcoef(code()), 1 - np.corrcoef(code()):
        assert np.allclose(numbers(framed(matrix)), numbers(scored.T), atol=1e-3)


def test_correlations_without_names_or_without_negative_ones():
    positive, mixed = np.corrcoef(code() + 3 * code(1)[0]), np.corrcoef(code())
    assert positive.min() > 0
    with pytest.raises(SymprobeError, match="matrix similarity"):
        probe(framed(positive))
    assert np.allclose(numbers(mixed), numbers(1 - mixed), atol=1e-3)


@pytest.mark.parametrize(
    ("points", "matrix", "meaning"),
    [
        (code(), cdist(code(), code()), "plain"),
        (code(units=8), cdist(code(units=8), code(units=8)).round(2), "plain"),
        (code(), cdist(code(), code()) / 20, "plain"),
        (code(), code() @ code().T, "similarity"),
    ],
)
def test_a_matrix_that_can_be_read_in_two_ways_is_not_guessed(points, matrix, meaning):
    with pytest.raises(SymprobeError, match=f"--table.matrix {meaning}"):
        probe(framed(matrix))
    found = numbers(framed(matrix), table={"matrix": meaning})
    assert np.allclose(found, numbers(points), atol=5e-3)


def test_coarse_rounding_does_not_make_plain_distances_squared():
    with pytest.raises(SymprobeError, match="plain distances or squared"):
        probe(framed(cdist(code(units=8), code(units=8)) / 30).round(2))


def test_a_matrix_has_no_trials_to_decode():
    with pytest.raises(SymprobeError, match="CCGP decodes single trials"):
        probe(SQUARED, measures=["cosine", "ccgp"])


def test_one_strong_axis_is_no_loud_unit():
    points = code() + 5 * np.outer(STATES.kind, np.ones(60))
    assert probe(framed(cdist(points, points, "sqeuclidean"))).summary.loud_share[0] == 0


def test_what_is_no_whole_matrix_is_refused():
    holed, uneven = SQUARED.copy(), SQUARED * (1 + LOWER)
    holed.iloc[0, 2] = holed.iloc[2, 0] = np.nan
    with pytest.raises(SymprobeError, match="does not compare 'mouse' with 'x'"):
        probe(holed)
    with pytest.raises(SymprobeError, match="halves differ"):
        probe(uneven)
    assert np.allclose(numbers(uneven, table={"matrix": "squared"}), numbers(SQUARED), atol=1e-3)
    with pytest.raises(SymprobeError, match="a row and a column for each state"):
        probe(code(), table={"matrix": "plain"})
    with pytest.raises(SymprobeError, match="a row and a column for each state"):
        probe(SQUARED.iloc[6:, 6:-1])
    stacked = pd.concat({1: SQUARED, 2: 2 * SQUARED}, names=["run"]).reset_index()
    with pytest.raises(SymprobeError, match="Average the matrices of runs"):
        probe(stacked)
    sessions = stacked.rename(columns={"run": "session"})
    assert np.allclose(numbers(sessions), numbers(SQUARED), atol=1e-3)


def test_rsatoolbox_gives_what_its_activity_does():
    rsa = pytest.importorskip("rsatoolbox")
    sets = [rsa.data.Dataset(code(n), {"subj": n}, {"stimulus": IDS}) for n in range(3)]
    expected = numbers(*map(code, range(3)), replicates=True)
    assert np.allclose(numbers(*sets, replicates=True), expected, atol=1e-3)
    rdms = rsa.rdm.calc_rdm(sets, "euclidean", "stimulus")
    assert np.allclose(numbers(rdms), expected, atol=1e-3)
    rdms.rdm_descriptors = {"index": [0, 1, 2], "model": ["a", "b", "c"]}
    assert list(probe(rdms).summary.layer) == ["a", "b", "c"]
    assert np.allclose(numbers(rdms[1]), numbers(code(1)), atol=1e-3)
    with pytest.raises(SymprobeError, match="which descriptor"):
        probe(rsa.data.Dataset(code(), obs_descriptors={"name": list("ab" * 9)}))


def test_a_temporal_dataset_is_a_time_course():
    rsa = pytest.importorskip("rsatoolbox")
    values = np.random.default_rng(1).normal(size=(18, 60, 3))
    values[..., 1] += 3 * code()
    data = rsa.data.TemporalDataset(values, None, {"state": IDS}, None, {"time": [0, 0.1, 0.2]})
    assert probe(data).onsets[["onset", "end"]].to_numpy().tolist() == [[0.1, 0.2]]


def test_animacy_in_human_it(shared_data):
    folder = shared_data / "known" / "human-it"
    matrix, options = (
        pd.read_csv(folder / "rdm.csv", index_col=0),
        {"states": folder / "states.csv"},
    )
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    variances, modes = np.linalg.eigh(-centring @ matrix.to_numpy() @ centring)
    points = {"state": matrix.index, "it": modes * np.sqrt(variances.clip(0))}
    found, expected = (
        symprobe.probe(own, conditions=True, **options).summary.iloc[0]
        for own in (folder / "rdm.csv", points)
    )
    assert (found.relation, found.verdict) == ("animacy", "encoded")
    assert found.effect == pytest.approx(expected.effect, abs=1e-3)
