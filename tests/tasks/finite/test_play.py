import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

from symprobe import TaskEnv, load_task
from symprobe.tasks.finite.play import Sampler


@pytest.mark.parametrize("name", ["labyrinth-small", "room-slippery", "tree"])
def test_environments_pass_gymnasiums_check(name):
    check_env(TaskEnv(name), skip_render_check=True)


def test_an_episode_times_out_or_ends_at_the_goal():
    env = TaskEnv(load_task("2x2", starts=["x0y1"]), time_limit=2)
    env.reset(seed=0)
    assert [env.step(action)[1:4] for action in (1, 1)] == [(0, False, False), (0, False, True)]
    env.reset()
    assert [env.step(action)[1:4] for action in (0, 3)] == [(0, False, False), (1, True, False)]


def test_the_sampler_draws_outcomes_at_their_probabilities():
    task = load_task("room-slippery", starts=["x3y3"])
    steps = Sampler(task, 20_000, np.random.default_rng(0)).step(np.zeros(20_000, int))
    shares = pd.Series(np.array(task.mdp.states)[steps.successor]).value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"x3y2": 0.8, "x2y3": 0.1, "x4y3": 0.1}, abs=0.01)
