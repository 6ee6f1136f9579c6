"""What an agent saw in training is known or asked for, and never assumed."""

import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeObservation, RescaleObservation, TransformObservation
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3 import A2C, DQN, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

from symprobe import Environment, SymprobeError


def unbounded(dtype):
    """CartPole in other units, with a space that says nothing about them."""
    space = gym.spaces.Box(-np.inf, np.inf, (4,), dtype)
    return TransformObservation(gym.make("CartPole-v1"), lambda s: (s + 30).astype(dtype), space)


def test_wrappers_in_other_processes_are_read_or_refused(pole, model_of):
    def agent_behind(wrap):
        env = SubprocVecEnv([lambda: wrap(gym.make("CartPole-v1"))], start_method="fork")
        return A2C("MlpPolicy", env, seed=0).learn(50), env

    agent, env = agent_behind(lambda env: TimeFeatureWrapper(NormalizeObservation(env), 500, True))
    (moments,), seen = env.get_attr("obs_rms"), pole.observations
    own = np.column_stack([(seen - moments.mean) / np.sqrt(moments.var), np.ones(len(seen))])
    assert np.allclose(model_of(agent, pole).respond(seen).inputs, own, rtol=1e-3)
    env.close()
    with pytest.raises(SymprobeError, match="are closed"):
        model_of(agent, pole)
    agent, env = agent_behind(lambda env: TransformObservation(env, np.negative, None))
    with pytest.raises(SymprobeError, match="behind a TransformObservation"):
        model_of(agent, pole)
    env.close()


@pytest.mark.parametrize(
    "make",
    [lambda: gym.make("CartPole-v1"), lambda: unbounded(np.float64), lambda: unbounded(np.float32)],
)
def test_a_file_from_behind_normalize_observation_needs_its_statistics(make, tmp_path, model_of):
    task, env, path = Environment(make(), ()), NormalizeObservation(make()), tmp_path / "a.zip"
    A2C("MlpPolicy", make(), seed=0).learn(50).save(path)
    assert model_of(path, task).respond(task.observations).inputs is None
    A2C("MlpPolicy", env, seed=0).learn(50).save(path)
    with pytest.raises(SymprobeError, match=r"NormalizeObservation.*--normalisation"):
        model_of(path, task)
    moments = {"mean": env.obs_rms.mean.tolist(), "var": env.obs_rms.var.tolist(), "clip": 1e9}
    (stated := tmp_path / "n.json").write_text(json.dumps(moments))
    env.update_running_mean, seen = False, task.observations
    inputs = model_of(path, task, str(stated)).respond(seen).inputs
    assert np.allclose(inputs, env.observation(seen), atol=1e-3)


def test_a_file_from_behind_another_scale_is_refused(tmp_path, model_of):
    env = RescaleObservation(gym.make("Pendulum-v1"), np.float32(0), np.float32(1))
    A2C("MlpPolicy", env, seed=0).learn(5).save(path := tmp_path / "a.zip")
    with pytest.raises(SymprobeError, match="does not seem to show"):
        model_of(path, Environment("Pendulum-v1", ()))


@pytest.mark.parametrize(("kind", "name"), [(DQN, "CartPole-v1"), (SAC, "Pendulum-v1")])
def test_an_agent_that_has_forgotten_its_observations_is_asked_about(
    kind, name, tmp_path, model_of
):
    env, task = VecNormalize(make_vec_env(name)), Environment(name, ())
    kind("MlpPolicy", env, buffer_size=99, seed=0).learn(40).save(tmp_path / "a.zip")
    agent = kind.load(tmp_path / "a.zip", env=gym.make(name))
    agent.save(tmp_path / "again.zip")
    for source in agent, tmp_path / "again.zip":
        with pytest.raises(SymprobeError, match="--normalisation none"):
            model_of(source, task)
        assert model_of(source, task, "none").respond(task.observations).inputs is None


def test_statistics_of_another_time_are_used_only_when_named(pole, tmp_path, model_of):
    env = VecNormalize(make_vec_env("CartPole-v1"))
    agent = DQN("MlpPolicy", env, buffer_size=99, seed=0).learn(40)
    agent.save(tmp_path / "dqn.zip")
    agent.save(tmp_path / "dqn_40_steps.zip")
    env.obs_rms.mean += 1
    env.save(statistics := tmp_path / "vecnormalize.pkl")
    for name, doubt in ("dqn.zip", "last saw"), ("dqn_40_steps.zip", "change during training"):
        with pytest.raises(SymprobeError, match=doubt):
            model_of(tmp_path / name, pole)
        assert model_of(tmp_path / name, pole, str(statistics)).stages[0].origin == str(statistics)


def test_a_task_must_have_the_keywords_of_training(tmp_path, model_of):
    A2C("MlpPolicy", "Pendulum-v1", seed=0).save(path := tmp_path / "a.zip")
    (tmp_path / "args.yml").write_text("env_kwargs: {g: 3.0}")
    with pytest.raises(SymprobeError, match="'g': 3"):
        model_of(path, Environment("Pendulum-v1", ()))
    assert model_of(path, Environment(gym.make("Pendulum-v1", g=3.0), ())).acts


def test_an_agents_own_predict_must_choose_as_its_policy_does(pole, model_of):
    class Contrary(A2C):
        flips = False

        def predict(self, *arguments, **keywords):
            actions, memory = super().predict(*arguments, **keywords)
            return (1 - actions if self.flips else actions), memory

    agent = Contrary("MlpPolicy", "CartPole-v1")
    assert model_of(agent, pole).acts
    agent.flips = True
    with pytest.raises(SymprobeError, match="chooses other actions than its policy"):
        model_of(agent, pole)
