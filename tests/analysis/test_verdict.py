import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from threadpoolctl import threadpool_info, threadpool_limits

import symprobe
from symprobe import Representation, load_task
from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.repeats import RepeatedGeometry, Repeats
from symprobe.analysis.model.estimate import Estimate, Statistic, Variance, pool
from symprobe.analysis.simulation.codes import decoys
from symprobe.analysis.simulation.draws import label_code, unit_power
from symprobe.analysis.verdict import verdict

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


@pytest.mark.parametrize(
    ("interval", "p", "likeness", "options", "word"),
    [
        ((0.3, 0.6), 0.001, 0.5, {}, "encoded"),
        ((0.03, 0.08), 0.001, 0.0, {}, "encoded"),
        ((0.3, 0.6), 0.001, 0.5, {"controlled": False}, "uncontrolled"),
        ((0.3, 0.6), 0.001, 0.5, {"reliable": False}, "unreliable"),
        ((0.3, 0.6), 0.06, 0.5, {}, "inconclusive"),
        ((0.01, 0.2), 0.001, 0.5, {}, "inconclusive"),
        ((0.0, 0.1), 0.9, 0.0, {}, "inconclusive"),
        ((0.0, 0.03), 0.9, 0.9, {}, "confounded"),
        ((0.005, 0.03), 1e-9, 0.9, {}, "confounded"),
        ((0.0, 0.03), 0.9, 0.01, {}, "absent"),
        ((0.0, 0.03), 0.9, -0.8, {}, "absent"),
        (None, np.nan, 0.9, {}, "unidentifiable"),
    ],
)
def test_the_rule(interval, p, likeness, options, word):
    assert verdict(interval, p, likeness, **options) == word


def crossed_design(units):
    """Twelve things in eight spots. Half is the thing, a fifth the spot, and the rest neither."""
    rng, (thing, spot) = RNG(0), np.indices((12, 8)).reshape(2, -1)
    states = pd.DataFrame({"state": range(96), "thing": thing, "spot": spot}).astype(str)
    parts = [label_code(labels, rng, units) for labels in (thing, spot, np.arange(96))]
    scaled = [
        np.sqrt(share) * unit_power(x) for share, x in zip((0.5, 0.2, 0.3), parts, strict=True)
    ]
    return sum(scaled), states


def test_the_shares_are_those_that_were_mixed_and_sum_to_one():
    layer, states = crossed_design(300)
    outcome = symprobe.probe(layer, states=states, conditions=True)
    assert outcome.shares.part.tolist() == ["thing", "spot", "rest"]
    assert outcome.shares.share.tolist() == pytest.approx([0.5, 0.2, 0.3], abs=0.02)
    assert outcome.shares.share.sum() == pytest.approx(1)
    assert outcome.summary.effect.tolist() == pytest.approx(outcome.shares.share[:2].tolist())
    assert outcome.plots[0] == "shares" and "(50% of its variance)" in repr(outcome)


def test_the_shares_agree_with_pcmpy():
    pcm = pytest.importorskip("PcmPy")
    layer, states = crossed_design(40)
    state, run = np.tile(range(96), 3), np.repeat(range(3), 96)
    rows = layer[state] / layer.std() + RNG(1).normal(size=(288, 40))
    kernels = np.array([own[:, None] == own for own in states.to_numpy(str).T[[1, 2, 0]]], float)
    data = pcm.dataset.Dataset(rows, obs_descriptors={"cond_vec": state, "part_vec": run})
    model = pcm.model.ComponentModel("all", kernels)
    theta = pcm.inference.fit_model_individ([data], model, fixed_effect="block", verbose=False)[1]
    variances = np.exp(theta[0][:3, 0]) * [11 / 12, 7 / 8, 95 / 96]  # about the mean
    found = Representation(state, {"v": rows}, trials=run.astype(str))
    shares = symprobe.probe(found, states=states, conditions=True).shares.share
    assert shares.tolist() == pytest.approx(variances / variances.sum(), abs=0.01)


@pytest.mark.parametrize(
    ("task", "code"), [("room-slippery", "value, narrow tuning"), ("four-rooms", "value × walls")]
)
def test_no_code_for_value_is_encoded_whatever_its_form(task, code):
    task = load_task(task)
    layers = {str(seed): decoys(task.space)[code].draw(RNG(seed), 100) for seed in range(3)}
    found = symprobe.probe(layers, task=task, relations=["mdp"]).summary
    assert set(found.verdict) == {"confounded"}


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
        return Estimate(effect, 0, 0, Statistic(9, Variance(1, 100), ["a"], np.zeros(1), 10))

    pooled = pool([precise(effect) for effect in (0.3, 0.4, 0.5, 0.6, 0.7)])
    assert (pooled.below, pooled.above) == pytest.approx((0.196, 0.196), abs=0.001)  # Student's t
    assert pool([precise(0.4), precise(0.7)]).below == pytest.approx(0.15)  # not below the lower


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
    assert "A sample of 100 (seed 0)" in " ".join(outcome.notes)


def test_the_fit_has_one_thread_and_the_caller_keeps_its_own(monkeypatch):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, solve = set(), np.linalg.solve
    monkeypatch.setattr(np.linalg, "solve", lambda *args: seen.add(min(counts())) or solve(*args))
    layer, states = crossed_design(10)
    with threadpool_limits(2, "blas"):
        before = counts()
        symprobe.probe(layer, states=states, conditions=True)
        assert seen == {1} and counts() == before
