"""Layers that know only what was ruled out, and verdicts that must not say more than they know."""

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe.analysis.simulation.draws import label_code
from symprobe.tasks.finite.builtin import tree_task

RNG = np.random.default_rng


def finding(source, relation="group", **options):
    return symprobe.probe(source, **options).summary.set_index("relation").loc[relation]


def table(count, **columns):
    return pd.DataFrame({"state": range(count), **columns})


def trials(code, runs, noise, offset=0, kept=1):
    rng, frames = RNG(5), []
    for run in range(runs):
        rows = code + noise * rng.normal(size=code.shape) + offset * rng.normal(size=code.shape[1])
        frame = pd.DataFrame(rows).add_prefix("n").assign(state=range(len(code)), run=run)
        frames.append(frame.sample(frac=kept, random_state=run))
    return pd.concat(frames)


@pytest.mark.parametrize("labels", [6, 12])
def test_any_function_of_a_label_is_controlled_for_however_many_there_are(labels):
    own = RNG(0).integers(labels, size=150)
    layer = np.exp(-((own[:, None] - RNG(1).uniform(0, labels, 60)) ** 2) / 8)
    thirds = own * 3 // labels
    mostly = np.where(RNG(2).random(150) < 0.8, thirds, RNG(3).integers(3, size=150))
    states = table(150, item=[f"item {n}" for n in own])
    options = {"control": ["item"], "conditions": True}
    assert finding(layer, states=states.assign(group=thirds), **options).verdict == "unidentifiable"
    found = finding(layer, states=states.assign(group=mostly), **options)
    assert found.raw_effect > 0.4
    assert (found.verdict, found.confound) == ("confounded", "item")


def test_two_numbers_are_controlled_for_together():
    points = RNG(0).uniform(size=(250, 2))
    group = (points * 10).astype(int) @ [10, 1]
    states = table(250, u=points[:, 0], v=1000 * points[:, 1], group=group)
    fields = np.exp(-((points[:, None] - RNG(1).uniform(size=(200, 2))) ** 2).sum(axis=2) / 0.01)
    options = {"states": states, "control": ["u", "v"], "conditions": True}
    assert finding(fields, **options)[["verdict", "confound"]].tolist() == ["confounded", "u × v"]
    assert finding(label_code(group, RNG(2), 100), **options).verdict == "encoded"


def test_a_column_named_row_counts_unless_it_only_numbers_the_rows():
    row = np.arange(60) // 6
    group = np.where(RNG(0).random(60) < 0.8, row, RNG(1).integers(10, size=60))
    states = table(60, row=row, index=np.arange(60), group=group)
    found = symprobe.probe(label_code(row, RNG(2), 80), states=states, conditions=True).summary
    assert found.relation.tolist() == ["row", "group"]
    assert found.effect.tolist() == pytest.approx([1, 0], abs=0.15)


@pytest.mark.parametrize("mean", [False, True])
def test_noise_pooled_over_neighbours_is_no_code_for_siblings(mean):
    parent = (np.arange(127) - 1) // 2
    states = table(127, neighbours=["", *map(str, parent[1:])], group=[f"p{p}" for p in parent])
    pooling = np.eye(127)
    pooling[np.arange(1, 127), parent[1:]] = pooling[parent[1:], np.arange(1, 127)] = 1
    if mean:
        pooling /= pooling.sum(axis=1, keepdims=True)
    found = finding(pooling @ pooling @ RNG(0).normal(size=(127, 400)), states=states)
    assert found.raw_effect > 0.4
    assert found.verdict == "confounded"


def test_one_large_class_does_not_make_a_layer_invariant():
    states = table(300, group=[f"pair {n // 2}" if n < 100 else "other" for n in range(300)])
    layer = RNG(0).normal(size=(300, 40))
    layer[100:] = layer[100]
    found = finding(layer, states=states, conditions=True)
    assert found.coincidence > 0.9
    assert found.form == "partial"


def test_action_values_are_coarser_than_a_deep_trees_classes():
    task = tree_task(9)
    values = task.space.profiles["action values"][0] @ RNG(0).normal(size=(4, 50))
    found = finding(values, "mdp", task=task, relations=["mdp"], panel_size=250)
    assert (found.verdict, found.form) == ("confounded", "coarser")


def test_noise_across_panels_is_not_taken_for_merging():
    group = np.arange(1000) // 2
    measured = trials(label_code(group, RNG(0), 40), runs=4, noise=1.5)
    found = finding(measured, states=table(1000, group=group), conditions=True, panel_size=100)
    assert found.separation < 0.9
    assert found.form == "partial"


def test_a_perfect_code_under_loud_noise_is_never_absent():
    group = np.arange(300) // 2
    measured = trials(label_code(group, RNG(0), 200), runs=3, noise=9)
    assert finding(measured, states=table(300, group=group), conditions=True).verdict in (
        "encoded",
        "inconclusive",
    )


def test_a_control_can_be_dropped_and_the_answer_says_so():
    points = RNG(0).uniform(size=120)
    states = table(120, u=points, group=[f"g{int(8 * u)}" for u in points])
    layer = np.exp(-((points[:, None] - RNG(1).uniform(size=80)) ** 2) / 0.02)
    options = {"states": states, "control": ["u"], "conditions": True}
    assert finding(layer, **options).verdict == "confounded"
    outcome = symprobe.probe(layer, without=["u"], **options)
    assert outcome.summary[["verdict", "controls"]].values.tolist() == [["encoded", ""]]
    assert "not controlled for u" in repr(outcome)
    with pytest.raises(symprobe.SymprobeError, match="no control 'v' to drop"):
        symprobe.probe(layer, without=["v"], **options)


def test_a_coarser_label_is_tested_over_the_finer_classes():
    kinds = np.arange(96) // 6
    states = table(96, kind=[f"k{n}" for n in kinds], group=[f"g{n % 2}" for n in kinds])
    finer = label_code(kinds, RNG(0), 60) + RNG(1).normal(size=(96, 60))
    both = finer + label_code(kinds % 2, RNG(2), 60)
    assert finding(finer, states=states, conditions=True).verdict != "encoded"
    found = finding(both, states=states, conditions=True)
    assert found.verdict == "encoded" and found.effect == pytest.approx(0.2, abs=0.08)


def test_a_share_does_not_depend_on_how_often_the_code_was_measured():
    group = np.arange(80) // 2
    code = label_code(group, RNG(0), 100) + RNG(1).normal(size=(80, 100))
    sources = [trials(code, runs, noise=3) for runs in (20, 4)]
    outcome = symprobe.probe(*sources, states=table(80, group=group), conditions=True)
    assert outcome.summary.effect.tolist() == pytest.approx([0.5, 0.5], abs=0.08)
    assert outcome.contrasts.p.item() > 0.05


def test_a_code_for_having_a_label_at_all_is_not_a_code_for_the_labels():
    is_labelled = np.arange(40) < 20
    states = table(40, group=[f"g{n // 2}" if n < 20 else "" for n in range(40)])
    layer = label_code(is_labelled * 1, RNG(0), 30) + 0.5 * RNG(1).normal(size=(40, 30))
    found = finding(layer, states=states, conditions=True)
    assert (found.verdict, found.confound) == ("confounded", "no group")
    pairs = label_code(np.where(is_labelled, np.arange(40) // 2, -1), RNG(2), 30)
    assert finding(layer + pairs, states=states, conditions=True).verdict == "encoded"


def test_one_outlier_does_not_defeat_a_control():
    rng, group = RNG(0), np.arange(40) // 4
    u = np.append(rng.normal(size=10)[group[1:]] + 0.3 * rng.normal(size=39), 999)
    layers = {str(n): np.exp(-2 * (u[:, None] - rng.choice(u[:-1], 30)) ** 2) for n in range(5)}
    states = table(40, u=u, group=np.roll(group, -1))
    found = symprobe.probe(layers, states=states, control=["u"], conditions=True).summary
    assert found.similarity.min() > 0.3 and "encoded" not in set(found.verdict)


def test_a_smooth_code_is_still_found_without_the_control_for_place():
    x, y = np.indices((10, 8)).reshape(2, -1)
    folded = np.column_stack([np.minimum(x, 9 - x), y])
    layer = np.exp(-((folded[:, None] - RNG(0).uniform(0, [4, 7], (30, 2))) ** 2).sum(axis=2) / 8)
    found = finding(layer, states=table(80, x=x, y=y, group=folded @ [8, 1]), without=["place"])
    assert found.verdict == "encoded" and found.effect > 0.8


def test_a_code_is_not_thrown_out_for_being_loud():
    rng, small = RNG(0), np.arange(40) >= 37
    layer = label_code(small * 1, rng, 30) + 0.1 * rng.normal(size=(40, 30))
    assert finding(layer, states=table(40, group=small * 1), conditions=True).verdict == "encoded"
    group = np.arange(40) // 4
    layer = np.hstack([label_code(group, rng, 2), 0.1 * rng.normal(size=(40, 18))])
    assert finding(layer, states=table(40, group=group), conditions=True).verdict == "inconclusive"
