from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from scipy import stats

import symprobe
from symprobe.api.study import plan
from symprobe.runs.jobs import finished_folder, run_job
from symprobe.settings.base import flatten
from symprobe.studies.registry import study_settings
from symprobe.studies.transfer import recipe, tables
from symprobe.studies.transfer.answers import answers
from symprobe.studies.transfer.page import page
from symprobe.support.errors import SymprobeError

TINY = {
    "preset": "small",
    "seeds": 1,
    "steps": 256,
    "source_steps": 256,
    "play": {"games": 3, "states": 20},
}


def planned(tmp_path, **changes):
    return plan("transfer", study_settings("transfer", {"preset": "small", **changes}), tmp_path)


def studied(tmp_path, **changes):
    """The outcome and its page, without the cost of a worker process or of drawing."""
    settings = study_settings("transfer", TINY | changes)
    jobs = recipe.jobs(settings)
    with pytest.MonkeyPatch.context() as patch:
        for game in settings.games:  # a worker knows nothing of what was registered here
            patch.delitem(gymnasium.registry, game)
        assert [run_job(job, tmp_path, "cpu") for job in jobs] == [None] * len(jobs)
    outcome = recipe.outcome(settings, partial(finished_folder, tmp_path))
    return outcome, page(replace(outcome, facts={**outcome.facts, "settings": flatten(settings)}))


def test_the_small_preset_has_the_papers_design_seed_after_seed(tmp_path):
    jobs = planned(tmp_path).job
    kinds = jobs.str.partition("-")[0]
    assert kinds.value_counts().to_dict() == {"grid": 135, "rotated": 60, "probe": 45, "random": 3}
    assert jobs[kinds != "random"].str[-1].is_monotonic_increasing


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"games": ["CartPole-v1", "Acrobot-v1"]}, r"CartPole-v1 has \(4,\)"),
        ({"games": ["CartPole-v1", "Pendulum-v1"]}, "Discrete actions"),
        ({"games": ["CartPole-v1", "FrozenLake-v1"]}, "Box of vectors or images"),
        ({"games": ["CartPole-v1", "Pong"]}, "all Atari's"),
        ({"games": ["CartPole-v1", "Nothing-v0"]}, "could not make Nothing-v0"),
        ({"full_seeds": 1, "full_sources": "zoo"}, "--full-sources baselines"),
        ({"preset": "tiny"}, "one of .quick., .small."),
    ],
)
def test_games_that_cannot_be_compared_are_refused(tmp_path, changes, message):
    with pytest.raises(SymprobeError, match=message):
        planned(tmp_path, **changes)


def test_minatar(tmp_path):
    games = ["MinAtar/SpaceInvaders-v1", "MinAtar/Breakout-v1"]
    learner = {"learning_starts": 32, "environments": 2}
    options = {"algorithms": ["qrdqn"], "games": games, "qrdqn": learner}
    outcome, report = studied(tmp_path, **options)
    assert outcome.gains.variant.tolist() == ["grid", "grid", "rotated", "rotated"]
    assert set(outcome.findings.layer) == {"input", "conv1", "fc1", "q"}
    assert set(outcome.tables["sources"].origin) == set(games)
    assert report.title.endswith("in MinAtar?") and "not far above random play" in report.answer[0]


def test_games_that_the_user_registered_in_this_process(tmp_path):
    def long_pole():
        env = CartPoleEnv()
        env.length = 1.0
        return gymnasium.wrappers.TransformReward(env, lambda reward: 3 * reward)

    gymnasium.register("lab/LongPole-v0", long_pole, max_episode_steps=12)
    learner = {"rollout": 128, "batch_size": 128, "environments": 2}
    options = {"algorithms": ["ppo"], "games": ["CartPole-v1", "lab/LongPole-v0"], "ppo": learner}
    outcome, report = studied(tmp_path, **options)
    baselines = outcome.tables["baselines"].set_index("task")
    assert baselines.random["lab/LongPole-v0"] == pytest.approx(3 * 12, abs=1)
    assert set(outcome.findings.relation) == {"policy"}
    assert report.title.endswith("in these games?")


def finals(seeds):
    """In both games random play scores 1 and each baseline 5, so a point is a quarter of a gain."""
    extra = {"dqn": np.array([2.0, 3, 4]), "ppo": np.array([0.0, -1, 1])}
    runs = [
        ("A", "", "grid", 0),
        ("B", "", "grid", 0),
        ("B", "A", "grid", 1),
        ("A", "B", "grid", 1),
    ]
    runs += [("B", "A-rotated", "rotated", 0.5)]
    return pd.DataFrame(
        {
            "source": source,
            "task": task,
            "game": task,
            "origin": origin,
            "condition": f"from {origin}" if origin else "scratch",
            "replicate": str(seed),
            "variant": variant,
            "score": 5 + share * extra[source][seed],
            "life_return": 0.0,
            "random": 1.0,
            "spread": 2.0,
            "human": np.nan,
        }
        for source in extra
        for seed in range(seeds)
        for task, origin, variant, share in runs
    )


def test_gains_and_their_comparisons_worked_by_hand():
    gains = tables.gains_table(finals(3))
    found = {
        "baselines": tables.baselines_table(finals(3)),
        "overall": tables.overall_table(gains),
        "comparisons": tables.comparisons_table(gains, ("A", "B")),
    }
    assert set(found["baselines"].times_random) == {5}
    rows = found["comparisons"].set_index(["comparison", "source"])
    ahead = stats.ttest_rel([0.5, 0.75, 1], [0, -0.25, 0.25]).confidence_interval()
    assert rows.loc["against ppo", "dqn"].tolist() == pytest.approx([3, 0.75, *ahead])
    assert rows.difference["rotated source", "dqn"] == pytest.approx(-0.375)
    assert answers(found) == [
        "Starting from another game's encoder helps dqn (a gain of +0.75), and makes no clear "
        "difference to ppo (a gain of +0.00).",
        "dqn transfers better than ppo.",
        "Turning the source game by 90° does not clearly change the gain.",
    ]


def test_an_unfinished_seed_is_left_out_and_one_seed_decides_nothing():
    gains = tables.gains_table(finals(2))
    unfinished = (gains.replicate == "1") & (gains.task == "A")
    overall = tables.overall_table(gains[~unfinished])
    assert overall[overall.variant == "grid"].gain.tolist() == [0.5, 0]
    assert "One seed cannot tell" in answers({"overall": overall})[0]


def test_a_difference_between_learners_is_no_correlation_within_them():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([["dqn", "ppo"], list("ABC"), range(5)])
    sources = index.to_frame(index=False, name=["source", "origin", "replicate"])
    for column in "similarity", "effect", "gain":
        sources[column] = (sources.source == "dqn") + rng.normal(0, 0.1, len(sources))
    rows = tables.correlations_table(sources).set_index(["symmetry", "among"]).loc["effect"]
    assert rows.low["all sources"] > 0.8
    assert rows.low["one learner and game"] < 0 < rows.high["one learner and game"]


@pytest.mark.parametrize("shift", [-20, 0, 100])
def test_weak_baselines_are_named_however_the_rewards_are_shifted(shift):
    scores = finals(3).query("source == 'dqn'")
    scores = scores.assign(random=np.where(scores.task == "A", 4.5, 1) + shift)
    scores = scores.assign(score=scores.score + shift)
    gains = tables.gains_table(scores)
    found = {"baselines": tables.baselines_table(scores), "overall": tables.overall_table(gains)}
    headline, warning = answers(found)
    assert "a seed of dqn in A is not far above random play" in warning
    assert headline.startswith("Starting from another game's encoder helps dqn (")


def test_a_game_that_nobody_learned_is_said_to_be_left_out():
    scores = finals(3)
    gains = tables.gains_table(scores.assign(random=np.where(scores.task == "A", 9, 1)))
    found = {"gains": gains, "overall": tables.overall_table(gains)}
    assert answers(found)[-1].startswith("Transfers to A are left out")


def test_runs_that_end_before_the_first_update_are_refused(tmp_path):
    with pytest.raises(symprobe.SymprobeError, match="dqn makes no update in its first 2,048"):
        symprobe.study("transfer", out=tmp_path, preset="small", steps=2048, source_steps=2048)
