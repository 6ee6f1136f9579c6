import numpy as np
import pytest

import symprobe
from symprobe.atari.ale import GAMES
from symprobe.atari.play import Played, load_agent
from symprobe.atari.settings import FINAL
from symprobe.runs.jobs import job_folder, run_job
from symprobe.studies.games import played_source
from symprobe.studies.pong import recipe
from symprobe.studies.registry import study_settings

TINY = {
    "steps": 16,
    "dqn": {"environments": 1, "learning_starts": 10, "buffer_size": 16},
    "ppo": {"environments": 1, "rollout": 16, "batch_size": 16, "n_epochs": 1},
}


def test_each_agent_is_also_labelled_with_the_other_learners_actions(tmp_path):
    settings, game = study_settings("pong", TINY), GAMES["Pong"]
    seen = np.random.default_rng(0).integers(2, size=(40, 4, 6, 6), dtype=np.uint8) * 255
    seen = seen.repeat(14, axis=2).repeat(14, axis=3)
    players, actions = list(recipe.players(settings, game)), {}
    for player in players:
        assert run_job(player.job, tmp_path, "cpu") is None
        Played(seen, np.zeros(0), np.zeros(1)).write(job_folder(tmp_path, player.play))
        agent = load_agent(job_folder(tmp_path, player.job.name) / FINAL, game)
        actions[player.source] = agent.respond(seen).actions.astype(str).tolist()
    assert actions["dqn"] != actions["ppo"]

    for player, others in zip(players, ["ppo", "dqn"], strict=True):
        other, jobs = recipe._other(player, players), tmp_path / "jobs"
        own = player.weights(jobs), jobs / player.play, player.source, player.replicate
        source = recipe._labelled_by(other, played_source(game, *own, other.weights(jobs))[0])
        policy = next(one for one in source.space.tested if one.name == "policy")
        assert [policy.label_names[label] for label in policy.labels] == actions[others]
        assert not policy.defined_by
        assert {one.condition for one in source.representations} == {f"{others}'s actions"}


def test_an_agent_is_paired_within_its_seed_or_with_none():
    players = list(recipe.players(study_settings("pong", {"seeds": 2}), GAMES["Pong"]))
    others = [recipe._other(player, players[:3]) for player in players[:3]]
    assert [other and other.job.name for other in others] == ["train-ppo-0", None, "train-dqn-0"]


@pytest.mark.parametrize(("algorithm", "idle"), [("dqn", "8,000"), ("ppo", "1,023")])
def test_a_budget_that_ends_before_the_first_update_is_refused(algorithm, idle, tmp_path):
    with pytest.raises(symprobe.SymprobeError, match=f"no update in its first {idle} steps"):
        symprobe.study("pong", tmp_path, algorithms=[algorithm], steps=1_000)
