import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import symprobe
from symprobe import Representation, load_task
from symprobe.analysis.battery.codes import decoys
from symprobe.analysis.battery.draws import label_code
from symprobe.analysis.estimate import Estimate, Variance, pool
from symprobe.analysis.geometry import Geometry
from symprobe.analysis.layout import displacement_levels
from symprobe.analysis.pairs import FixedEffects, Pairs
from symprobe.analysis.regression import Fit, Regressors, Stratified
from symprobe.analysis.repeats import RepeatedGeometry, Repeats

RNG = np.random.default_rng


def rows(*sources, **options):
    return symprobe.probe(*sources, **options).summary.set_index("relation")


@pytest.mark.parametrize(
    ("name", "similarities", "verdicts"),
    [
        ("dqn", (0.865900, 0.099507, 0.032365), ("confounded", "value")),
        ("ppo", (0.100466, 0.693462, 0.002286), None),
    ],
)
def test_the_papers_measure_on_the_reference_agents(
    shared_data, labyrinth, name, similarities, verdicts
):
    found = rows(shared_data / "labyrinth" / f"{name}-fc2.csv", task=labyrinth)
    measured = found.similarity["mdp"], found.similarity["policy"], found.baseline["mdp"]
    assert measured == pytest.approx(similarities, abs=1e-6)
    if verdicts:
        assert (found.verdict["mdp"], found.confound["mdp"]) == verdicts
        shares = found.loc["mdp", ["between_values", "between_classes", "within_classes"]]
        assert shares.tolist() == pytest.approx([0.94, 0.02, 0.04], abs=0.01)
    else:
        assert found.verdict["policy"] == "encoded"


def test_the_effect_is_the_coefficient_of_an_explicit_regression():
    rng, n = RNG(0), 18
    labels, value, code = rng.integers(5, size=n), rng.integers(3, size=n), rng.normal(size=(n, 7))
    states = pd.DataFrame({"state": range(n), "own": labels, "value": value})
    first, second = np.triu_indices(n, 1)
    blocks = pd.get_dummies(
        3 * np.maximum(value[first], value[second]) + np.minimum(value[first], value[second])
    )
    columns = np.column_stack(
        [labels[first] == labels[second], blocks, np.eye(n)[first] + np.eye(n)[second]]
    )
    centred = code - code.mean(axis=0)
    products = (centred[first] * centred[second]).sum(axis=1) / (centred**2).sum(axis=1).mean()
    expected = np.linalg.lstsq(columns.astype(float), products, rcond=None)[0][0]
    assert rows(code, states=states).effect["own"] == pytest.approx(expected)


def test_terms_for_displacement_give_the_coefficient_of_an_explicit_regression():
    rng, pairs = RNG(0), Pairs(30)
    place, value = np.indices((6, 5)).reshape(2, -1).T.astype(float), rng.integers(3, size=30)
    related, outcome = pairs.related(rng.integers(9, size=30)), rng.normal(size=len(pairs))
    levels = displacement_levels(place, pairs.first, pairs.second, [related])
    offsets = place[pairs.second] - place[pairs.first]  # in this order, the sign is settled
    assert (
        len(set(levels))
        == len(np.unique(offsets, axis=0))
        == len(set(zip(levels, *offsets.T, strict=True)))
    )

    regressors = Regressors(pairs, [related], levels)
    model = Stratified(regressors, FixedEffects(pairs, value))
    moments = model.moments(outcome[:, None], regressors.project(outcome[:, None]))
    found = Fit(model, [0, *regressors.level_columns]).coefficients(moments.products)[0, 0]
    states = np.eye(30)[pairs.first] + np.eye(30)[pairs.second]
    dummies = [pd.get_dummies(kind) for kind in (levels, pairs.blocks(value))]
    columns = np.column_stack([related, *dummies, states]).astype(float)
    assert found == pytest.approx(np.linalg.lstsq(columns, outcome, rcond=None)[0][0])


def test_a_value_code_scores_high_and_is_blamed_on_value(labyrinth):
    found = rows(
        decoys(labyrinth.space)["value, narrow tuning"].draw(RNG(0), 100), task=labyrinth
    ).loc["mdp"]
    assert found.similarity > 0.9
    assert (found.verdict, found.confound) == ("confounded", "value")
    assert (found.form, found.follows) == ("coarser", "value")


def test_nothing_is_encoded_while_the_layout_is_unknown(labyrinth):
    space = labyrinth.space
    labels = pd.DataFrame({"state": space.states, "group": space.relations["mdp"]})
    cells = label_code(space.relations["mdp"], RNG(0), 200)
    outcome = symprobe.probe(cells, states=labels)
    assert outcome.summary.verdict.tolist() == ["uncontrolled"]
    assert "Supply a task" in repr(outcome)
    valued = labels.assign(value=np.arange(len(labels)) % 2)
    assert symprobe.probe(cells, states=valued).summary.verdict.tolist() == ["uncontrolled"]


def test_a_task_without_equivalent_states_is_unidentifiable():
    task = load_task("FrozenLake8x8-v1")
    assert (
        rows(RNG(0).normal(size=(len(task.live), 20)), task=task).verdict["mdp"] == "unidentifiable"
    )


def test_a_users_control_removes_what_it_explains():
    group = np.arange(120) // 3
    speed = RNG(0).normal(size=40)[group] + RNG(1).normal(0, 0.1, 120)
    states = pd.DataFrame({"state": range(120), "group": group, "Speed": speed})
    states[["x", "y"]] = RNG(2).random((120, 2))
    cells = np.exp(-((speed[:, None] - RNG(3).normal(size=80)) ** 2))
    assert rows(cells, states=states.drop(columns="Speed")).verdict["group"] == "encoded"
    found = rows(cells, states=states, control=["Speed"]).loc["group"]
    assert (found.verdict, found.confound) == ("confounded", "speed")


def test_replicates_are_pooled_and_sources_contrasted(small):
    policy = small.space.relations["policy"]
    sources = [
        Representation(
            small.space.states,
            {
                "fc": RNG(seed).normal(size=(88, 60))
                + weight * label_code(policy, RNG(9 + seed), 60)
            },
            name,
            replicate=str(seed),
        )
        for name, weight in (("strong", 1), ("none", 0))
        for seed in range(3)
    ]
    outcome = symprobe.probe(*sources, task=small)
    single, pooled = (
        t[(t.source == "strong") & (t.relation == "policy")]
        for t in (outcome.findings, outcome.summary)
    )
    assert pooled.effect.item() == pytest.approx(single.effect.mean())
    assert (pooled.replicates.item(), pooled.verdict.item()) == (3, "encoded")
    family = outcome.findings.query("source == 'strong' and replicate == '0'")
    assert family.p_adjusted.min() == pytest.approx(4 * family.p.min(), abs=0)  # four relations
    assert outcome.contrasts.query("p_adjusted < 0.05").relation.tolist() == ["policy"]


def test_replicates_that_disagree_widen_the_interval():
    def precise(effect):
        return Estimate(effect, ["a"], np.zeros(1), 10, Variance(1e-6, 100))

    low, high = pool([precise(0.1), precise(0.5), precise(0.9)]).interval()
    assert (low, high) == pytest.approx((0.5 - 0.994, 0.5 + 0.994), abs=0.015)  # Student's t


def test_noise_shared_within_a_trial_does_not_make_states_alike():
    rng, state = RNG(0), np.tile(np.arange(6), 30)
    trial = np.arange(180) // 2  # states 0 and 1 always share a trial, as do 2 and 3
    signal = rng.normal(size=(6, 3000))
    noisy = signal[state] + 5 * rng.normal(size=(90, 3000))[trial]
    naive = Geometry(noisy.reshape(30, 6, -1).mean(axis=0))
    assert naive.cosine[0, 1] - naive.cosine[0, 2] > 0.5
    code = RepeatedGeometry(noisy, Repeats(state, list(map(str, trial))))
    assert code.cosine[0, 1] == pytest.approx(code.cosine[0, 2], abs=0.05)


def test_further_measures_agree_with_scipy(small):
    code = RNG(0).normal(size=(88, 9)) + np.arange(9)
    found = symprobe.probe(
        code, task=small, measures=["correlation", "euclidean"], relations=["mdp"]
    ).summary
    same = pdist(small.space.relations["mdp"][:, None]) == 0
    scale = np.sqrt(code.var(axis=0).sum())
    expected = 1 - pdist(code, "correlation")[same].mean(), pdist(code)[same].mean() / scale
    assert tuple(found.similarity) == pytest.approx(expected)
    rdms = symprobe.to_rdms(code, task=small)
    assert np.allclose(
        rdms.get_matrices()[0], squareform(pdist(code - code.mean(axis=0), "cosine"))
    )
    assert list(rdms.pattern_descriptors["state"]) == list(small.space.states)


def test_cka_ignores_scale_and_rotation():
    code = RNG(0).normal(size=(50, 8))
    rotation = np.linalg.qr(RNG(1).normal(size=(8, 8)))[0]
    assert symprobe.linear_cka(code, 7 * code @ rotation) == pytest.approx(1)
    wide = RNG(2).normal(size=(2, 50, 2000))
    assert abs(symprobe.linear_cka(*wide)) < 0.1


def test_information_and_equivariance_are_held_out():
    states = pd.DataFrame(
        {"state": range(200), "quarter": np.arange(200) % 4, "pair": np.arange(200) % 100}
    )
    half = RNG(0).normal(size=(100, 10))
    layers = {
        "classes": label_code(states.quarter.to_numpy(), RNG(1), 30),
        "negated": np.vstack([half, -half]),
        "noise": RNG(2).normal(size=(200, 80)),
    }
    found = symprobe.probe(layers, states=states, measures=["information", "equivariance"]).summary
    score = found.set_index(["layer", "relation", "measure"]).similarity
    assert score["classes", "quarter", "information"] == pytest.approx(2, abs=0.05)
    assert score["noise", "quarter", "information"] < 0.05
    assert score["negated", "pair", "equivariance"] > 0.99
    assert score["noise", "pair", "equivariance"] < 0.05


def test_too_many_states_are_sampled_with_a_note(labyrinth):
    outcome = symprobe.probe(RNG(0).normal(size=(392, 5)), task=labyrinth, max_states=100)
    assert set(outcome.findings.states) == {100}
    assert "A sample of 100 (seed 0)" in repr(outcome)
