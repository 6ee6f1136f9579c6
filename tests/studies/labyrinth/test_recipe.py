"""The paper's headline, from agents that are trained here."""

from functools import partial

import pytest

from symprobe.runs.jobs import finished_folder, run_job
from symprobe.settings.training import SOLVED
from symprobe.studies.labyrinth import recipe
from symprobe.studies.registry import study_settings


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Without the cost of worker processes or of drawing."""
    small = {"task": "labyrinth-small", "seeds": 1, "budget": 0.4, "checkpoints": 1}
    settings, run = study_settings("labyrinth", small), tmp_path_factory.mktemp("run")
    assert [run_job(job, run, "cpu") for job in recipe.jobs(settings)] == [None, None]
    return recipe.outcome(settings, partial(finished_folder, run))


@pytest.fixture(scope="module")
def last_layer(outcome):
    rows = outcome.findings.query("stage == 'trained' and layer == 'fc2'")
    return rows.set_index(["source", "relation"])


def test_both_learners_solve_the_maze(outcome):
    assert (outcome.training.groupby("source").optimal_share.last() >= SOLVED).tolist() == [1, 1]


def test_dqn_makes_equivalent_states_alike_and_ppo_those_with_the_same_action(last_layer):
    alike = last_layer.similarity
    assert alike["dqn", "mdp"] > 0.6 and alike["dqn", "policy"] < 0.3
    assert alike["ppo", "policy"] > 0.5 and alike["ppo", "mdp"] < 0.3


def test_only_ppos_pattern_survives_the_controls(last_layer):
    assert last_layer.verdict["ppo", "policy"] == "encoded"
    assert last_layer.effect["ppo", "policy"] > 0.5
    assert last_layer.verdict["dqn", "mdp"] == "confounded"
    assert last_layer.effect["dqn", "mdp"] < 0.1
