"""The prediction from a learner's outputs, and the study that tests it."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import symprobe
from symprobe import SymprobeError
from symprobe.analysis.geometry.outputs import exact_predictions, following
from symprobe.analysis.representation import Representation
from symprobe.settings.analysis import AnalysisSettings
from symprobe.studies.geometry.errors import errors, with_rival
from symprobe.tasks.finite.task import ACTION_VALUES


def by_hand(vectors, labels):
    cosines = 1 - pdist(vectors - vectors.mean(axis=0), "cosine")
    return cosines[pdist(labels[:, None]) == 0].mean()


def test_the_exact_prediction_is_the_measure_on_the_fixed_point_of_advantage_learning(small):
    mdp, q = small.mdp, np.zeros((small.mdp.n_states, 4))
    for _ in range(1000):
        values = q.max(axis=1)
        q = mdp.by_action(mdp.backup(values), missing=0.0) - 0.9 * (values[:, None] - q)
    table = exact_predictions(small.space.profiles[ACTION_VALUES][0], small.space)
    found = table[table.advantage_learning == 0.9].set_index("relation").predicted
    for relation in "mdp", "policy":
        expected = by_hand(q[small.live], small.space.relations[relation])
        assert found[relation] == pytest.approx(expected, abs=1e-4)


def test_each_layer_is_set_against_each_head_at_the_last_checkpoint(small):
    rng, space = np.random.default_rng(0), small.space
    actor, critic = rng.normal(size=(len(space.states), 4)), space.value[:, None]
    rotated = actor @ np.linalg.qr(rng.normal(size=(9, 4)))[0].T
    layers = {"a": 7 * rotated, "b": critic * [1, -2], "actor": actor, "critic": critic}
    noise = {name: rng.normal(size=(len(actor), 50)) for name in layers}
    heads = {"outputs": ["actor", "critic"]}
    last = Representation(space.states, layers, step=9, fresh=lambda seed: noise, **heads)
    earlier = Representation(space.states, noise, step=1, **heads)
    table = following([last, earlier], space, AnalysisSettings())
    rows = table[table.relation == "policy"].set_index(["layer", "outputs"])
    assert rows.cka["a", "actor"] == pytest.approx(1) == rows.cka["b", "critic"]
    assert max(rows.cka["a", "critic"], rows.cka["b", "actor"], *rows.untrained_cka) < 0.25
    expected = by_hand(np.hstack([actor, critic]), space.relations["policy"])
    assert rows.predicted["b", "actor + critic"] == pytest.approx(expected)
    assert following([last.select(["a", "actor"])], space, AnalysisSettings()).empty


def test_the_rival_predicts_the_plain_learners_mean_in_the_same_task():
    shared = {"source": "dqn", "layer": "fc2", "relation": "mdp", "option": "advantage_learning"}
    table = pd.DataFrame(
        {
            "task": ["room", "room", "room", "labyrinth-small"],
            "setting": [0, 0, 0.9, 0],
            "similarity": [0.8, 0.6, 0.2, 0.0],
            "predicted": [0.7, 0.7, 0.6, 0.0],
            "optimal_share": [1, 1, 0.5, 1],
            "predicted_from": "exact solution",
            **shared,
        }
    )
    room, small = errors(with_rival(table)).itertuples()
    assert room.held_out and not small.held_out and np.isnan(small.objective_error)
    found = room.error, room.solved_error, room.outputs_error, room.objective_error
    assert found == pytest.approx((0.2, 0.1, 0.4, 0.5))


def test_wider_gaps_make_dqn_group_states_by_action(tmp_path):
    options = {"algorithms": ["dqn"], "others": False, "seeds": 1, "budget": 0.15}
    sweep = {"advantage_learning": [0.98]}
    outcome = symprobe.study("geometry", tmp_path, tasks=["room-small"], sweep=sweep, **options)
    rows = outcome.predictions.query("relation == 'policy'").set_index("setting")
    assert rows.optimal_share.min() == 1
    assert rows.similarity[0.98] > rows.similarity[0] + 0.2
    assert rows.own_outputs[0.98] == pytest.approx(rows.predicted[0.98], abs=0.1)
    assert "the objective alone" in repr(outcome)


def test_every_learner_reaches_the_report(tmp_path):
    tiny = {"tasks": ["room-small"], "seeds": 1, "budget": 0.001}
    outcome = symprobe.study("geometry", tmp_path, **tiny)
    kinds = outcome.errors.set_index(["source", "layer"]).predicted_from
    assert list(kinds[kinds == "exact solution"].index) == [
        ("dqn", "fc2"),
        ("sarsa", "fc2"),
        ("sac", "critic.fc2"),
    ]
    assert len(kinds) == 7 and "not solved the task" in repr(outcome)
    assert repr(symprobe.Outcome.read(tmp_path)) == repr(outcome)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"dqn": {"advantage_learning": 0.5}}, "sweep.advantage_learning"),
        ({"sweep": {"advantage_learning": [1.0]}}, "at most 0.999"),
        ({"ppo": {"head_layer": True}}, "last hidden layer"),
        ({"tasks": []}, "no agent to train"),
    ],
)
def test_settings_that_would_spoil_the_sweep_are_refused(changes, words, tmp_path):
    with pytest.raises(SymprobeError, match=words):
        symprobe.study("geometry", tmp_path / "run", **changes)
    assert not (tmp_path / "run").exists()


def test_check_predicts_that_wider_gaps_swap_the_two_relations():
    outcome = symprobe.check("labyrinth-small", draws=1)
    table = outcome.prediction.pivot_table("predicted", "advantage_learning", "relation")
    assert table.mdp[0] > table.policy[0] and table.mdp[0.98] < table.policy[0.98]
    assert "What a value learner should show" in outcome._repr_html_()


def test_check_predicts_from_every_state_though_it_simulates_on_a_sample(small, monkeypatch):
    monkeypatch.setattr(import_module("symprobe.api.check"), "MAX_STATES", 40)
    table = symprobe.check(small, draws=1).prediction.set_index(["advantage_learning", "relation"])
    expected = by_hand(small.space.profiles[ACTION_VALUES][0], small.space.relations["policy"])
    assert table.predicted[0, "policy"] == pytest.approx(expected)


def test_probe_sets_an_agents_layers_against_its_outputs(tmp_path):
    symprobe.train("ppo", "room-small", tmp_path, budget=0.02, checkpoints=1)
    outcome = symprobe.probe(tmp_path)
    rows = outcome.outputs.query("layer == 'fc2' and outputs == 'actor'")
    assert rows.cka.min() > 0.8 > rows.untrained_cka.max()
    assert "Layers against outputs" in outcome._repr_html_()
