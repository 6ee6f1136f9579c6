import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe import SymprobeError

IDS = ["10", "2", "1", "01", "NA", *map(str, range(20, 45))]
STATES = pd.DataFrame(
    {"state": IDS, "group": np.arange(30) % 6, "x": np.arange(30), "y": np.arange(30) % 7}
)
CODE = np.random.default_rng(0).normal(size=(30, 8)).round(4)
FRAME = pd.DataFrame(CODE).add_prefix("u").assign(state=IDS)
CLEAN = FRAME.to_csv(index=False)


def numbers(*sources, **options):
    findings = symprobe.probe(*sources, states=STATES, **options).findings
    return findings[["similarity", "baseline", "effect", "low", "high"]].to_numpy()


@pytest.mark.parametrize(
    "text",
    [
        FRAME.sample(frac=1, random_state=0).to_csv(index=False),
        FRAME.to_csv(),
        FRAME.reset_index(names="n").to_csv(index=False),
        FRAME.assign(Trial=np.arange(30), time=np.arange(30) * 0.7).to_csv(index=False),
        FRAME.to_csv(index=False, sep="\t"),
        FRAME.to_csv(index=False, sep=";", decimal=","),
        FRAME.to_csv(index=False, decimal=","),
        "\ufeff" + CLEAN.replace("state", " State ").replace("\n", "\r\n"),
        "Activations by state,,\n\n" + CLEAN.replace("\n", "\n,,,\n", 3),
    ],
    ids=[
        "shuffled",
        "index",
        "named index",
        "trial",
        "tabs",
        "semicolons",
        "quoted commas",
        "windows",
        "title",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_findings(text, tmp_path):
    (tmp_path / "layer.csv").write_bytes(text.encode())
    assert np.allclose(numbers(tmp_path / "layer.csv"), numbers(CODE))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.replace("NA", "nowhere"), "'nowhere'"),
        (FRAME.rename(columns={"u1": "U0"}), "more than one column named 'u0'"),
        (FRAME.assign(u3=FRAME.u3.astype(str).mask(FRAME.index == 4, "?")), "line 6: 'u3' is '?'"),
        (FRAME.assign(remark=["good", "bad"] * 15), "'remark' would count as units"),
        (FRAME.drop(columns="state"), "needs a header with 'state'"),
        (FRAME[["state"]].assign(u=3), "constant"),
    ],
)
def test_a_faulty_table_is_refused_by_its_cause(frame, message, tmp_path):
    frame.to_csv(tmp_path / "layer.csv", index=False)
    with pytest.raises(SymprobeError, match=message):
        numbers(tmp_path / "layer.csv")


def test_a_read_only_array_is_left_alone():
    frozen = CODE.copy()
    frozen.flags.writeable = False
    assert np.array_equal(numbers(frozen), numbers(CODE)) and np.array_equal(frozen, CODE)


def test_sources_that_miss_different_states_are_joined_on_ids():
    outcome = symprobe.probe(FRAME[2:], FRAME[:-1], states=STATES, names=["a", "b"])
    assert "a lacks 2 of 30 states" in repr(outcome) and "'10', '2'" in repr(outcome)
    assert "b lacks 1 of 30 states" in repr(outcome)
    assert outcome.findings.similarity[0] == pytest.approx(
        symprobe.probe(CODE[2:], states=STATES[2:]).findings.similarity[0]
    )
    assert len(outcome.contrasts) == 1


def test_small_integers_do_not_overflow():
    counts = np.random.default_rng(0).integers(240, 256, (30, 8))
    assert np.allclose(numbers(counts.astype(np.uint8)), numbers(counts.astype(float)))


def test_identical_float32_rows_are_constant():
    rows = np.tile(np.random.default_rng(0).random(8, np.float32), (30, 1))
    rows[::2] = np.nextafter(rows[::2], 2)
    outcome = symprobe.probe({"flat": rows, "real": CODE}, states=STATES)
    assert outcome.findings.verdict[0] == "unidentifiable" and "'flat'" in outcome.notes[0]


def test_dead_units_change_nothing():
    assert np.allclose(numbers(np.hstack([CODE, 0 * CODE])), numbers(CODE))


def test_an_unknown_layer_lists_the_valid_ones():
    with pytest.raises(SymprobeError, match=r"no layer 'fc3'.*'fc1', 'fc2'"):
        numbers({"fc1": CODE, "fc2": CODE}, layers=["fc3"])


def test_npz_files_are_read_but_never_unpickled(tmp_path):
    np.savez(tmp_path / "good.npz", state=IDS[::-1], fc=CODE[::-1])
    assert np.allclose(numbers(tmp_path / "good.npz"), numbers(CODE))
    np.savez(tmp_path / "bad.npz", state=np.array(IDS, object), fc=CODE)
    with pytest.raises(SymprobeError, match="never loaded"):
        numbers(tmp_path / "bad.npz")


def test_subjects_are_replicates():
    both = pd.concat([FRAME.assign(subject="rat 1"), FRAME.assign(subject="rat 2", u0=0)])
    assert symprobe.probe(both, states=STATES).findings.replicate.tolist() == ["rat 1", "rat 2"]


def test_analysing_arrays_does_not_import_torch():
    script = "import sys, numpy, symprobe; symprobe.probe(numpy.eye(15), task='room-small')"
    subprocess.run(
        [sys.executable, "-c", script + "; assert 'torch' not in sys.modules"], check=True
    )


def test_a_unit_that_outweighs_the_others_is_named():
    assert "'u8' holds" in symprobe.probe(FRAME.assign(u8=100 * FRAME.u0), states=STATES).notes[0]


def test_no_layer_or_source_is_dropped_for_its_name():
    outcome = symprobe.probe({"x": CODE, 0: CODE, "input": CODE}, states=STATES)
    assert outcome.findings.layer.tolist() == ["x", "0", "input"]
    lone = symprobe.Representation(range(20, 45), {"input": CODE[5:]}, step=0)
    assert "input of a" in repr(symprobe.probe(lone, lone, states=STATES, names=["a", "b"]))
    with pytest.raises(SymprobeError, match="none of the chosen layers"):
        numbers({"a": CODE}, {"b": CODE}, layers=["a"])


def test_an_array_may_have_a_row_for_each_of_an_environments_states():
    code = np.random.default_rng(0).normal(size=(48, 8))
    named = symprobe.probe({"state": range(48), "a": code}, task="CliffWalking-v1").findings
    plain = symprobe.probe(code, task="CliffWalking-v1").findings
    assert np.allclose(plain.similarity, named.similarity, equal_nan=True)
