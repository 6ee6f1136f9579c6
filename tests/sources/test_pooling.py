"""The units of several sessions as one population."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe import SymprobeError

STATES = pd.DataFrame(
    [(f"{thing}{side}", thing, side) for thing, side in product("abcdef", "lmr")],
    columns=["state", "thing", "side"],
)
NUMBERS = ["similarity", "effect", "low", "high", "ceiling"]


def session(seed, repeats=6, signal=0.5, units=3):
    rng = np.random.default_rng(seed)
    state = rng.permutation(np.tile(np.arange(18), repeats))
    values = rng.normal(size=(len(state), units)) + signal * rng.normal(size=(6, units))[state // 3]
    return pd.DataFrame(values).add_prefix("n").assign(state=STATES.state[state].to_numpy())


def pooled(*sources, **options):
    return symprobe.probe(*sources, states=STATES, conditions=True, pool_sessions=True, **options)


def test_one_file_and_many_give_one_result():
    sessions = [session(seed, 4 + seed % 4) for seed in range(8)]
    options = {"measures": ["cosine", "ccgp"]}
    many = pooled(*sessions[::-1], **options)
    one = pooled(pd.concat([own.assign(session=n) for n, own in enumerate(sessions)]), **options)
    assert np.allclose(one.summary[NUMBERS], many.summary[NUMBERS])
    thing = one.summary.iloc[0]
    assert (thing.verdict, thing.units, thing.replicates) == ("encoded", 24, 1)
    assert "24 units from 8 sessions" in one.notes[0]


def test_it_equals_simultaneous_units_however_trials_are_paired():
    sessions = [session(seed) for seed in range(5)]
    ordered = [own.sort_values("state").reset_index(drop=True) for own in sessions]
    units = np.hstack([own.drop(columns="state") for own in ordered])
    together = symprobe.probe(
        {"state": ordered[0].state, "a": units}, states=STATES, conditions=True
    )
    assert np.allclose(pooled(*sessions).summary[NUMBERS], together.summary[NUMBERS], atol=1e-4)


def test_noise_that_a_run_shares_stays_out():
    sessions = []
    for seed in range(6):
        own = session(seed, 3 + seed % 3, signal=0, units=6)
        own["run"] = own.groupby("state").cumcount()
        noise = np.random.default_rng(seed).normal(size=(5, 6, 6))
        own.iloc[:, :6] += 3 * noise[own.run, pd.factorize(own.state.str[0])[0]]
        sessions.append(own)
    found, unguarded = pooled(*sessions), pooled(*(own.drop(columns="run") for own in sessions))
    assert "encoded" not in set(found.summary.verdict)
    assert found.summary.similarity[0] < 0.3 < 0.7 < unguarded.summary.similarity[0]


def test_blocks_in_a_session_keep_their_control():
    blocked = [session(seed).sort_values("state").assign(trial=range(108)) for seed in range(3)]
    assert "time" in pooled(*blocked).summary.controls[0]


def test_animals_are_pooled_apart_only_as_replicates():
    parts = [session(n).assign(animal=n % 2, session=n, area="AB"[n // 4]) for n in range(6)]
    assert pooled(pd.concat(parts)).findings.groupby("layer").units.max().tolist() == [12, 6]
    apart = pooled(pd.concat(parts), replicates=True).summary
    assert set(apart.replicates) == {2} and apart.groupby("layer").units.max().tolist() == [6, 3]


def test_recordings_are_pooled_with_their_cells():
    recordings = []
    for own in session(0, signal=2, units=8), session(1, signal=2, units=8):
        starts = np.arange(1.0, len(own) + 1)
        trials = pd.DataFrame({"start": starts, "stop": starts + 0.5, "state": own.state})
        traces = own.drop(columns="state")
        recordings.append(symprobe.recording(traces, activity_times=starts + 0.2, trials=trials))
    found = pooled(*recordings, relations=["thing"], shuffles=100)
    assert (found.summary.units[0], found.summary.verdict[0], len(found.cells)) == (
        16,
        "encoded",
        16,
    )
    assert "pseudo-population" in found._repr_html_()


def test_a_session_counts_once():
    with pytest.raises(SymprobeError, match="same activity"):
        pooled(session(0), session(0))


def test_monkey_it_has_objects_and_positions(shared_data):
    folder = shared_data / "known" / "monkey-it"
    options = {"states": folder / "states.csv", "conditions": True, "pool_sessions": True}
    summary = symprobe.probe(folder / "sessions.csv.gz", **options).summary
    assert list(summary.verdict) == ["encoded", "encoded"]
