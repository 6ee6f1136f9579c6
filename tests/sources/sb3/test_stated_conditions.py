"""A task or a wrapper that only looks like the one of training is not taken for it."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.wrappers import NormalizeObservation
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import symprobe
from symprobe import Environment, SymprobeError


def normalised():
    return NormalizeObservation(gym.make("CartPole-v1"))


def test_a_tasks_normaliser_must_be_that_of_training(tmp_path, model_of):
    env, played, restored = normalised(), normalised(), normalised()
    agent = A2C("MlpPolicy", env, seed=0).learn(50)
    agent.save(path := tmp_path / "a.zip")
    played.reset(seed=0)
    restored.obs_rms.mean, restored.obs_rms.var = env.obs_rms.mean, env.obs_rms.var
    for source in agent, path:
        for other in normalised(), played:
            with pytest.raises(SymprobeError, match="far longer than the task's"):
                model_of(source, Environment(other, ()))
        assert model_of(source, Environment(played, ()), "none").acts
        assert all(model_of(source, Environment(own, ())).acts for own in (env, restored))
    with pytest.raises(SymprobeError, match="far longer than its environment's"):
        model_of(A2C.load(path, env=normalised()), Environment("CartPole-v1", ()))

    plain = A2C("MlpPolicy", "CartPole-v1", seed=0).learn(5)
    plain.save(path)
    for source in plain, path:
        with pytest.raises(SymprobeError, match="Pass the task without it"):
            model_of(source, Environment(env, ()))


def test_a_new_vecnormalize_is_refused(pole, tmp_path, model_of):
    env = VecNormalize(make_vec_env("CartPole-v1"))
    A2C("MlpPolicy", env, seed=0).learn(50).save(path := tmp_path / "a.zip")
    assert model_of(A2C.load(path, env=env), pole).acts
    with pytest.raises(SymprobeError, match="far longer than VecNormalize"):
        model_of(A2C.load(path, env=VecNormalize(make_vec_env("CartPole-v1"))), pole)


@pytest.mark.parametrize(
    ("name", "keywords"), [("FrozenLake-v1", {"is_slippery": False}), ("Pendulum-v1", {"g": 3.0})]
)
def test_a_task_must_have_a_live_agents_keywords(name, keywords, model_of):
    agent = A2C("MlpPolicy", make_vec_env(name, env_kwargs=keywords), seed=0).learn(5)
    task = symprobe.load_task if "Lake" in name else lambda env: Environment(env, ())
    with pytest.raises(SymprobeError, match=f"made with {{'{next(iter(keywords))}'"):
        model_of(agent, task(name))
    assert model_of(agent, task(gym.make(name, **keywords))).acts


def test_masks_that_a_task_does_not_give_are_asked_for(examined):
    agent = MaskablePPO("MlpPolicy", "FrozenLake-v1", seed=0)
    task = gym.make("FrozenLake-v1", is_slippery=False)
    with pytest.raises(SymprobeError, match=r"--masks.*--no-masks"):
        examined(agent, task)
    assert examined(agent, task, masks=True).responses.actions[0] in (1, 2)  # down or right


def test_an_agent_with_its_outputs_in_another_order_gets_no_wrong_score(examined):
    task = symprobe.load_task("room-small")
    task = symprobe.load_task(task, observations=np.eye(task.mdp.n_states))
    best = task.solution.optimal.astype(float)
    right = examined(lambda x: {"h": x, "actions": (x @ best).argmax(1)}, task)
    turned = examined(lambda x: {"h": x, "actions": 3 - (x @ best).argmax(1)}, task)
    assert right.competence == {"optimal_share": 1} and np.isnan(turned.competence["optimal_share"])
    assert "not scored" in turned.notes[-1]


def test_an_array_of_observations_needs_the_order_of_a_table():
    rows = [("start", "go", "middle", 1, 0), ("middle", "go", "end", 1, 1)]
    table = pd.DataFrame(rows, columns=["state", "action", "next_state", "probability", "reward"])
    with pytest.raises(SymprobeError, match="--order table"):
        symprobe.load_task(table, observations=np.arange(3))
    task = symprobe.load_task(table, observations=np.arange(3), order="table")
    assert task.observations[task.mdp.states.index("start")] == 0
