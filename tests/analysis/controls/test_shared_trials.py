"""Noise that two states share only because they were measured together is no likeness."""

import numpy as np
import pandas as pd
import pytest

import symprobe

UNITS = 48


def rows_of(activity, run):
    return pd.DataFrame(activity).add_prefix("n").assign(state=range(len(activity)), run=run)


def finding(rows, labels):
    states = pd.DataFrame({"state": range(len(labels)), "group": [f"c{n}" for n in labels]})
    return symprobe.probe(rows, states=states, conditions=True).findings.iloc[0]


def two_runs_with_gaps(count, signal):
    """A pair shares noise within a run, and a third of the pairs are in one run only."""
    rng, labels = np.random.default_rng(0), np.arange(count) // 2
    code = rng.normal(size=(count, UNITS)) + signal * rng.normal(size=(count, UNITS))[labels]
    runs = []
    for run in range(2):
        rows = rows_of(code + 1.5 * rng.normal(size=(count, UNITS))[labels], run)
        runs.append(rows[(rng.random(count) < 0.8)[labels]])
    return pd.concat(runs), labels


@pytest.mark.parametrize("count", [300, 1_200])
def test_pairs_that_were_only_measured_together_do_not_count(count):
    found = finding(*two_runs_with_gaps(count, signal=0))
    assert found.verdict != "encoded" and found.effect < 0.1


def test_a_true_code_is_still_found_from_the_other_pairs():
    assert finding(*two_runs_with_gaps(300, signal=1.5)).verdict == "encoded"


@pytest.mark.parametrize("baseline", [1, 30])
def test_a_run_for_each_class_cannot_be_told_from_the_runs_baselines(baseline):
    rng, labels = np.random.default_rng(0), np.arange(120) // 6
    activity = rng.normal(size=(120, UNITS)) + baseline * rng.normal(size=(20, UNITS))[labels]
    assert finding(rows_of(activity, labels), labels).verdict == "unidentifiable"
    assert finding(rows_of(activity, 0), labels).verdict == "encoded"


def drifting_runs(signal, seed):
    """Two classes of eight states, each in a block of twelve runs, and a random walk over runs."""
    rng, labels = np.random.default_rng(seed), np.arange(16) // 8
    code = rng.normal(size=(16, UNITS)) + signal * rng.normal(size=(2, UNITS))[labels]
    drift = 0.5 * rng.normal(size=(24, UNITS)).cumsum(axis=0)
    runs = [rows_of(code + drift[run] + rng.normal(size=code.shape), run) for run in range(24)]
    return pd.concat(own[labels == run // 12] for run, own in enumerate(runs)), labels


def test_classes_that_were_measured_in_blocks_are_controlled_for_time():
    for seed in range(3):
        rows, labels = drifting_runs(0, seed)
        found = finding(rows.sample(frac=1, random_state=0), labels)
        assert found.similarity > 0.2 and found.verdict != "encoded"
        assert "time" in found.controls


def test_large_baselines_of_runs_that_hold_different_states_are_named():
    rng, labels = np.random.default_rng(0), np.arange(16) % 8
    code = rng.normal(size=(8, UNITS))[labels]
    runs = [rows_of(code + 30 * rng.normal(size=UNITS), run) for run in range(12)]
    rows = pd.concat(own[own.state // 8 == run % 2] for run, own in enumerate(runs))
    states = pd.DataFrame({"state": range(16), "group": [f"c{n}" for n in labels]})
    assert "Remove each run's baseline" in repr(
        symprobe.probe(rows, states=states, conditions=True)
    )
    units = rows.columns[:UNITS]
    rows[units] -= rows.groupby("run")[units].transform("mean").to_numpy()
    assert finding(rows, labels).verdict == "encoded"


def test_the_offsets_of_a_classes_own_two_runs_do_not_pass_for_it():
    labels, verdicts = np.arange(24) // 3, []
    for rng in map(np.random.default_rng, range(20)):
        code = rng.normal(size=(24, 20))
        offsets, noise = 3 * rng.normal(size=(16, 20)), 0.3 * rng.normal(size=(16, 24, 20))
        runs = [rows_of(code + offsets[run] + noise[run], run) for run in range(16)]
        verdicts.append(
            finding(pd.concat(runs[n][labels == n % 8] for n in range(16)), labels).verdict
        )
    assert verdicts.count("encoded") <= 1
