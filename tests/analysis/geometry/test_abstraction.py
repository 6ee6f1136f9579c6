"""CCGP and the parallelism score, against geometry and against scikit-learn."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import symprobe

SQUARE = pd.DataFrame({"state": list("pqrs"), "a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})


def trials(centres, repeats, seed=0):
    rows = np.tile(centres, (repeats, 1))
    return rows + np.random.default_rng(seed).normal(size=rows.shape)


def probe(rows, states=SQUARE):
    source = {"state": np.resize(states.state, len(rows)), "units": rows}
    return symprobe.probe(source, states=states, conditions=True, measures=["ccgp", "parallelism"])


def scores(*given):
    return probe(*given).summary.set_index(["relation", "measure"])


def test_a_rectangle_generalises_as_its_sides_allow():
    centres = np.pad(SQUARE[["a", "b"]].to_numpy() * [2.0, 1.0], ((0, 0), (0, 8)))
    found = scores(trials(centres, 1000))
    assert found.similarity["a", "ccgp"] == pytest.approx(norm.cdf(1), abs=0.02)
    assert found.similarity["b", "ccgp"] == pytest.approx(norm.cdf(0.5), abs=0.02)
    assert found.baseline["a", "ccgp"] == pytest.approx(0.5, abs=0.04)
    assert (found.similarity > found.null_high).all()


def test_parallelism_is_the_cosine_between_coding_vectors():
    turned = np.array([[0, 0, 0], [0, 0, 5], [1, 0, 0], [np.cos(1), np.sin(1), 5]])
    assert scores(turned).similarity["a", "parallelism"] == pytest.approx(np.cos(1))


def test_random_geometries_stay_within_their_null():
    beyond = 0
    for seed in range(10):
        found = scores(trials(np.random.default_rng(seed).normal(size=(4, 30)), 20, 99 + seed))
        beyond += (found.similarity > found.null_high).xs("ccgp", level=1).sum()
    assert beyond <= 3


def test_many_classes_agree_with_a_plain_decoder():
    linear = pytest.importorskip("sklearn.linear_model")
    rng, pairs = np.random.default_rng(1), list(product(range(5), range(3)))
    states = pd.DataFrame(pairs, columns=["thing", "side"]).assign(state=range(15))
    centres = rng.normal(0, 0.5, (5, 20))[states.thing] + rng.normal(0, 0.3, (15, 20))
    rows, thing, side = trials(centres, 60, 2), np.tile(states.thing, 60), np.tile(states.side, 60)
    decoder = linear.LogisticRegression()
    plain = [
        decoder.fit(rows[side != n], thing[side != n]).score(rows[side == n], thing[side == n])
        for n in range(3)
    ]
    found = probe(rows, states)
    assert found.summary.similarity[0] == pytest.approx(np.mean(plain), abs=0.04)
    assert f"CCGP {found.summary.similarity[0]:.2f} (null 0.2" in str(found)


def test_without_contexts_one_state_of_each_class_is_held_out():
    states = pd.DataFrame({"state": range(12), "pair": np.arange(12) // 2})
    found = scores(trials(np.repeat(9 * np.eye(6, 200), 2, axis=0), 3), states).similarity
    assert found["pair", "ccgp"] == 1 and np.isnan(found["pair", "parallelism"])
