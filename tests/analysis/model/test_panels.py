"""Many states: sums over classes are exact, and panels agree with the test of all pairs."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import symprobe
from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.repeats import LargeRepeatedGeometry, RepeatedGeometry, Repeats
from symprobe.analysis.model.panels import deal
from symprobe.analysis.relation import Classes
from symprobe.analysis.simulation import draws
from symprobe.analysis.simulation.codes import SMOOTH, decoys, symmetric_codes
from symprobe.tasks.finite.builtin import room_map

RNG = np.random.default_rng


@pytest.fixture(scope="module")
def room():
    return symprobe.load_task(room_map(23))


def mirrored_grid(side):
    y, x = np.indices((side, side)).reshape(2, -1)
    mirror = np.minimum(x, side - 1 - x) * side + y
    return pd.DataFrame({"state": range(side**2), "x": x, "y": y, "mirror": mirror})


def test_every_state_is_in_one_panel_with_its_class_and_some_neighbours():
    space = symprobe.load_task(room_map(61)).space
    panels = deal(space, 200, seed=0)
    assert np.array_equal(np.sort(np.concatenate(panels)), np.arange(len(space.states)))
    assert 100 < min(map(len, panels)) <= max(map(len, panels)) < 300
    panel = pd.Series(np.repeat(range(len(panels)), list(map(len, panels))), np.concatenate(panels))
    assert panel.sort_index().groupby(space.relations["mdp"]).nunique().max() == 1
    with_neighbour = [(squareform(pdist(space.place[rows])) == 1).any(axis=1) for rows in panels]
    assert np.concatenate(with_neighbour).mean() > 0.8  # by chance, a fifth


def test_what_describes_a_layer_is_that_of_all_pairs(room):
    labels = room.space.relations["policy"]
    code = draws.label_code(labels, RNG(0), 12) + RNG(1).normal(size=(len(labels), 12)) + 5
    found = symprobe.probe(code, task=room, relations=["policy"]).summary.iloc[0]
    same = pdist(labels[:, None]) == 0
    cosines, squared = 1 - pdist(code - code.mean(axis=0), "cosine"), pdist(code, "sqeuclidean")
    means = pd.DataFrame(code).groupby(room.space.relations["value"]).transform("mean")
    assert found.states == 528
    assert found.similarity == pytest.approx(cosines[same].mean())
    assert found.baseline == pytest.approx(cosines.mean())
    assert found.coincidence == pytest.approx(1 - squared[same].mean() / squared[~same].mean())
    assert found.between_values == pytest.approx(means.var(ddof=0).sum() / code.var(axis=0).sum())


def test_a_sparse_layer_sums_as_a_dense_one_does():
    layer = np.where(RNG(0).random((60, 400)) < 0.02, RNG(1).normal(size=(60, 400)), 0.0) + 3
    labels, weights = RNG(2).integers(7, size=60), RNG(3).random(60)
    centred = layer - layer.mean(axis=0)
    gram = centred @ centred.T / (centred**2).sum(axis=1).mean()
    related = squareform(pdist(labels[:, None]) == 0)
    assert Geometry(layer).pair_sum(Classes(labels), weights) == pytest.approx(
        weights @ (gram * related) @ weights
    )
    assert np.allclose(Geometry(layer).products(np.array([4, 9])), gram[[4, 9]])


def test_panels_give_the_effects_and_verdicts_of_all_pairs(room):
    blind, mdp = decoys(room.space), room.space.relation("mdp")
    codes = [blind["place fields, width 3"], blind["value, broad tuning"], blind["grid cells"]]
    codes.append(symmetric_codes(room.space, mdp, 0.5)[SMOOTH])
    layers = {code.name: code.draw(RNG(0), 100) for code in codes}
    layers["classes"] = draws.label_code(mdp.labels, RNG(0), 100)
    dealt, whole = (
        symprobe.probe(layers, task=room, relations=["mdp"], panel_size=size).summary
        for size in (200, 1_000)
    )
    assert not np.allclose(dealt.effect, whole.effect)
    assert np.allclose(dealt.effect, whole.effect, atol=0.15)
    assert dealt.form.tolist() == whole.form.tolist()
    assert whole.form.tolist() == ["none", "coarser", "none", "partial", "invariant"]
    assert dealt.verdict.tolist() == whole.verdict.tolist()


def test_classes_that_are_merged_across_panels_are_not_invariant():
    states = mirrored_grid(36)
    classes = np.unique(states.mirror, return_inverse=True)[1]
    two_by_two = RNG(0).permutation(classes.max() + 1)[classes] // 2
    layers = {
        "merged": draws.label_code(two_by_two, RNG(1), 20),
        "apart": draws.label_code(classes, RNG(1), 20),
    }
    found = symprobe.probe(layers, states=states, panel_size=100).summary
    assert found.form.tolist() == ["coarser", "invariant"]
    assert found.separation.tolist() == [0, 1]


@pytest.mark.parametrize("trials", ["one each", "one per pass"])
def test_sums_over_many_repeated_states_are_those_of_their_gram_matrix(trials):
    state, passes = np.tile(np.arange(40), 3), np.repeat(np.arange(3), 40)
    rows = RNG(0).normal(size=(40, 30))[state] + RNG(1).normal(size=(120, 30))
    rows += 2 * RNG(2).normal(size=(3, 30))[passes]
    repeats = Repeats(state, None if trials == "one each" else list(map(str, passes)))
    large, exact = LargeRepeatedGeometry(rows, repeats), RepeatedGeometry(rows, repeats)
    classes, ones = Classes(np.arange(40) % 8), np.ones(40)
    assert large.pair_sum(classes, ones) == pytest.approx(exact.pair_sum(classes, ones))
    assert large.squares.mean() == pytest.approx(exact.squares.mean())


def test_the_order_of_the_rows_changes_nothing():
    states = mirrored_grid(20)
    layer = RNG(0).normal(size=(400, 30)) + 0.4 * draws.label_code(
        states.mirror.to_numpy(), RNG(1), 30
    )
    found = symprobe.Representation(states.state, {"fc": layer})
    first, second = (
        symprobe.probe(found, states=own).summary[["effect", "low", "high", "p"]].to_numpy()
        for own in (states, states.sample(frac=1, random_state=0))
    )
    assert first == pytest.approx(second, abs=2e-3)
