import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe import Execution, SymprobeError
from symprobe.runs.folder import locked
from symprobe.support.files import write_text

FORMAT_1 = Path(__file__).parents[1] / "format-1" / "train"
STUDY = [
    "study",
    "labyrinth",
    "--task",
    "room-small",
    "--seeds",
    "2",
    "--budget",
    "0.03",
    "--checkpoints",
    "2",
]


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "stored"))


def contents(folder):
    return {p: p.read_bytes() for p in Path(folder).rglob("*") if p.is_file() and p.name != ".lock"}


def test_a_study_killed_at_random_moments_ends_with_the_same_findings(command):
    command(*STUDY, "--out", "whole")
    rng = np.random.default_rng(0)
    for stop, marks in (
        (signal.SIGKILL, "jobs/*/step-0*"),
        (signal.SIGINT, "jobs/*/done.json"),
        (signal.SIGKILL, "findings.csv"),
    ):
        process = subprocess.Popen(
            [sys.executable, "-m", "symprobe", *STUDY, "--out", "cut"],
            # A shell's background jobs ignore Ctrl-C, and so would their children.
            preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and not list(Path("cut").glob(marks)):
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.3))
        process.send_signal(stop)
        assert process.wait() != 0
    kept = {path: path.stat().st_mtime_ns for path in Path("cut").glob("jobs/*/agent.safetensors")}
    command(*STUDY, "--out", "cut")
    assert kept and all(path.stat().st_mtime_ns == then for path, then in kept.items())
    for name in "findings.csv", "training.csv":
        assert Path("cut", name).read_text() == Path("whole", name).read_text()


def test_a_folder_with_other_contents_or_settings_is_left_alone(command, stored):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    before = contents(".")
    assert "other files" in command("reduce", "2x2", "--out", "mine", status=2)
    assert "results of 'train'" in command("reduce", "2x2", "--out", stored, status=2)
    assert "seed was 0, now 1" in command(
        "train", "dqn", "room-small", "--seed", 1, "--out", stored, status=2
    )
    assert contents(".") == before


def test_a_second_command_on_one_folder_is_turned_away(command):
    with locked(Path("busy")):
        assert "Another symprobe command" in command(*STUDY, "--out", "busy", status=2)
    assert not contents("busy")


def test_a_full_disk_keeps_what_was_there(tmp_path, monkeypatch):
    write_text(tmp_path / "a.csv", "old")

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SymprobeError, match="No space left"):
        write_text(tmp_path / "a.csv", "new")
    assert contents(tmp_path) == {tmp_path / "a.csv": b"old"}


def test_a_truncated_checkpoint_is_named(command, stored):
    weights = max(stored.glob("jobs/*/step-*"))
    weights.write_bytes(weights.read_bytes()[:1000])
    assert f"{weights.name} is missing or damaged" in command("probe", stored, status=2)


def test_a_newer_format_asks_for_an_upgrade(command, stored):
    manifest = json.loads((stored / "run.json").read_text())
    (stored / "run.json").write_text(json.dumps(manifest | {"format": 99}))
    before = contents(stored)
    for words in ["report"], ["probe"], ["reduce", "2x2", "--out"]:
        assert "Upgrade symprobe" in command(*words, stored, status=2)
    assert contents(stored) == before


def test_oversized_inputs_are_refused(command):
    Path("wide.txt").write_text("G" + "." * 5_000_000)
    assert "over the limit" in command("reduce", "wide.txt", status=2)
    Path("long.txt").write_text("G" + "." * 100_000)
    assert "training takes up to 100,000" in command("train", "dqn", "long.txt", status=2)


def test_a_run_folder_keeps_its_task_under_a_states_table_and_its_competence_to_itself(stored):
    labels = pd.DataFrame({"state": ["x0y0", "x3y3"], "corner": "yes"})
    relations = set(symprobe.probe(stored, states=labels).findings.relation)
    assert relations == {"mdp", "policy", "value", "corner"}
    assert "optimal_share" not in symprobe.probe(stored, task="room-small", slip=0.9).findings
    with pytest.raises(SymprobeError, match="--slip applies only"):
        symprobe.probe(stored, slip=0.3)


def test_a_taken_folder_is_refused_before_the_analysis(command, monkeypatch):
    Path("out").mkdir()
    Path("out/.DS_Store").write_text("")
    Path("map.txt").write_text("...\n.G.")
    for _ in range(2):
        command("reduce", "map.txt", "--out", "out")
    before = contents("out")
    monkeypatch.setattr(symprobe, "reduce", lambda *_, **__: pytest.fail("it was analysed"))
    assert "other inputs" in command("reduce", "map.txt", "--slip", 0.1, "--out", "out", status=2)
    assert "other files" in command("reduce", "map.txt", "--out", ".", status=2)
    assert "is a file" in command("reduce", "map.txt", "--out", "map.txt/out", status=2)
    Path("map.txt").write_text("...\nG..")
    assert "other inputs" in command("reduce", "map.txt", "--out", "out", status=2)
    assert contents("out") == before


def test_more_seeds_are_added_to_a_finished_study(command):
    study = ["study", "objective", "--task", "room-small", "--budget", 0.01, "--algorithms", "dqn"]
    study += ["--rewards", "plain", "--workers", 1]
    command(*study, "--seeds", 1, "--out", "run")
    kept = {path: path.stat().st_mtime_ns for path in Path("run").glob("jobs/*/*.safetensors")}
    assert "2 jobs, 1 to run" in command(*study, "--seeds", 2, "--out", "run", "--dry-run")
    command(*study, "--seeds", 2, "--out", "run")
    assert kept and all(path.stat().st_mtime_ns == then for path, then in kept.items())
    assert set(pd.read_csv("run/findings.csv").replicate) == {0, 1}
    for dry in [], ["--dry-run"]:
        assert "seeds was 2, now 1" in command(*study, "--seeds", 1, "--out", "run", *dry, status=2)


def test_a_job_that_covers_all_seeds_runs_again_for_more(tmp_path):
    options = {"task": "room-small", "episodes": 10, "execution": Execution(workers=1)}
    symprobe.study("quotient", tmp_path, seeds=2, **options)
    assert (
        symprobe.study("quotient", tmp_path, seeds=3, **options).training.replicate.nunique() == 3
    )


def test_a_table_saved_again_with_semicolons_is_named(command, stored):
    summary = pd.read_csv(stored / "summary.csv")
    for separator in ";,":
        summary.to_csv(stored / "summary.csv", sep=separator, decimal=",", index=False)
        assert "summary.csv is no longer as" in command("report", stored, status=2)


def test_settings_that_an_earlier_release_did_not_have_count_as_what_it_did(tmp_path):
    folder = Path(shutil.copytree(FORMAT_1.with_name("labyrinth"), tmp_path / "old"))
    stored = json.loads((folder / "run.json").read_text())["settings"]
    with pytest.raises(SymprobeError, match=r"reward_noise was 0\.0, now 0\.1"):
        symprobe.study("labyrinth", folder, **stored, reward_noise=0.1)
