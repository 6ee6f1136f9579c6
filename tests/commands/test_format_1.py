"""What release 0.1.0 stored opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symprobe

STORED = Path(__file__).parents[1] / "format-1"
# A section of each report that draws on what is particular to its kind.
SECTIONS = {
    "cartpole": "Pairs by layer",
    "causal": "Learning on the targets",
    "check": "How decoy codes score",
    "labyrinth": "Emergence",
    "llm": "A prompt",
    "objective": "Learners against relations",
    "pong": "A frame and its mirror",
    "probe": "Verdicts",
    "probe-agent": "Pairs by layer",
    "probe-recording": "Agent against brain",
    "quotient": "Learning curves",
    "reduce": "The quotient",
    "train": "Learned policies and values",
    "transfer": "Symmetry against gain",
}


def copied(name, tmp_path):
    return Path(shutil.copytree(STORED / name, tmp_path / name))


@pytest.mark.parametrize("name", SECTIONS)
def test_every_table_comes_back_and_the_report_is_drawn(name, tmp_path):
    outcome = symprobe.redraw(copied(name, tmp_path))
    assert SECTIONS[name] in (tmp_path / name / "report.html").read_text()
    for path in (STORED / name).glob("*.csv"):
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


@pytest.mark.parametrize("name", ["train", "labyrinth"])
def test_its_agents_give_the_similarities_that_they_gave(name):
    stored = pd.read_csv(STORED / name / "findings.csv")
    again = symprobe.probe(STORED / name).findings
    again["source"] = again.source.str.split("/").str[-1].replace("train", "dqn")
    both = stored.merge(again, on=["source", "step", "layer", "relation"], validate="1:1")
    assert len(both) == len(stored)
    assert np.allclose(both.similarity_x, both.similarity_y, atol=1e-4, equal_nan=True)


def test_an_unfinished_study_is_drawn_and_then_finished(tmp_path):
    folder = copied("quotient", tmp_path)
    whole = pd.read_csv(folder / "training.csv")
    (folder / "details.safetensors").unlink()
    shutil.rmtree(folder / "jobs" / "base")
    assert "have not finished: 'base'" in repr(symprobe.redraw(folder))
    outcome = symprobe.study("quotient", folder, seeds=2, task="room-small", episodes=20)
    assert outcome.training.step.tolist() == whole.step.tolist()
    assert json.loads((folder / "run.json").read_text())["format"] == 2
