"""A zip does not say that it had a frame stack. The advice of its refusal must work."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from symprobe import Environment, SymprobeError
from symprobe.tasks.model import Context


@pytest.mark.parametrize("normalised", [None, "frames", "stacks"])
def test_the_advice_for_a_stacked_agent_gives_it_what_it_saw(normalised, pole, tmp_path, model_of):
    plain = make_vec_env("CartPole-v1", seed=0)
    env = VecFrameStack(VecNormalize(plain) if normalised == "frames" else plain, 3)
    env = VecNormalize(env) if normalised == "stacks" else env
    agent = PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, seed=0).learn(32)
    agent.save(path := tmp_path / "agent.zip")
    if normaliser := agent.get_vec_normalize_env():
        normaliser.save(tmp_path / "vecnormalize.pkl")
        normaliser.training = False
    env.seed(0)
    stacks = np.array([env.reset()[0].copy(), *(env.step([1])[0][0].copy() for _ in range(4))])

    def received(task, game):
        seen = np.array([game.reset(seed=0)[0], *(game.step(1)[0] for _ in range(4))])
        inputs = model_of(path, task).respond(seen, Context(ages=np.arange(5))).inputs
        return seen if inputs is None else inputs

    with pytest.raises(SymprobeError, match=r"`frame_stack: 3` in .*config.yml.*FrameStackObs"):
        model_of(path, pole)
    if normalised != "frames":
        stacked = FrameStackObservation(gym.make("CartPole-v1"), 3, padding_type="zero")
        wrapped = FlattenObservation(stacked)
        assert np.allclose(received(Environment(wrapped, []), wrapped), stacks, atol=1e-5)
    (tmp_path / "config.yml").write_text("frame_stack: 3")
    assert np.allclose(received(pole, gym.make("CartPole-v1")), stacks, atol=1e-5)
