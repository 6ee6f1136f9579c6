"""What releases 0.1.0 and 0.2.0 stored opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symprobe

TESTS = Path(__file__).parents[1]
# A section of each report that draws on what is particular to its kind.
SECTIONS = {
    "cartpole": "Pairs by layer",
    "causal": "Learning on the targets",
    "check": "How decoy codes score",
    "discover": "Their tests",
    "geometry": "Predicted against measured",
    "labyrinth": "Emergence",
    "llm": "A prompt",
    "objective": "Learners against relations",
    "pong": "A frame and its mirror",
    "probe": "Verdicts",
    "probe-agent": "Pairs by layer",
    "probe-recording": "path and occupancy",
    "quotient": "Learning curves",
    "reduce": "The quotient",
    "train": "Learned policies and values",
    "transfer": "Symmetry against gain",
}


FOLDERS = sorted(str(path.parent.relative_to(TESTS)) for path in TESTS.glob("format-*/*/run.json"))


def copied(name, tmp_path):
    return Path(shutil.copytree(TESTS / name, tmp_path / name))


@pytest.mark.parametrize("name", FOLDERS)
def test_every_table_comes_back_and_the_report_is_drawn(name, tmp_path):
    outcome = symprobe.redraw(copied(name, tmp_path))
    report = (tmp_path / name / "report.html").read_text()
    assert SECTIONS[Path(name).name] in report
    has_effects = bool(outcome.tables.keys() & {"findings", "power"})
    assert ("not shares of variance" in repr(outcome)) == has_effects
    assert "% of its variance" not in report and "% of the variance" not in report
    for path in (TESTS / name).glob("*.csv"):
        stored, read = pd.read_csv(path), outcome.tables[path.stem]
        for column in stored:
            if stored[column].isna().all():
                assert column in read
            elif pd.api.types.is_float_dtype(stored[column]):
                assert np.allclose(read[column], stored[column], equal_nan=True)
            else:
                assert (
                    read[column].astype(str).tolist()
                    == stored[column].fillna("").astype(str).tolist()
                )


@pytest.mark.parametrize("name", ["format-1/train", "format-1/labyrinth", "format-2/train"])
def test_its_agents_give_the_similarities_that_they_gave(name):
    stored = pd.read_csv(TESTS / name / "findings.csv")
    again = symprobe.probe(TESTS / name).findings
    again["source"] = again.source.str.split("/").str[-1].replace("train", "dqn")
    both = stored.merge(again, on=["source", "step", "layer", "relation"], validate="1:1")
    assert len(both) == len(stored)
    assert np.allclose(both.similarity_x, both.similarity_y, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize("version", [1, 2])
def test_an_unfinished_study_is_drawn_and_then_finished(version, tmp_path):
    folder = copied(f"format-{version}/quotient", tmp_path)
    whole = pd.read_csv(folder / "training.csv")
    (folder / "details.safetensors").unlink()
    shutil.rmtree(folder / "jobs" / "base")
    assert "have not finished: 'base'" in repr(symprobe.redraw(folder))
    outcome = symprobe.study("quotient", folder, seeds=2, task="room-small", episodes=20)
    assert outcome.training.step.tolist() == whole.step.tolist()
    assert json.loads((folder / "run.json").read_text())["format"] == 3
