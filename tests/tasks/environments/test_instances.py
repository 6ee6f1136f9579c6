"""An environment as samples plus a way to play, and on a copy."""

import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from stable_baselines3.common.monitor import Monitor

import symprobe
from symprobe import Environment, Mirror, Symmetry, SymprobeError
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent import examine, load_agent
from symprobe.tasks.environments.instances import make_env


def examined(agent, task, episodes):
    loaded = load_agent(agent, "agent", task.examiner, None)
    return examine(loaded, "agent", task.examiner, ProbeSettings(episodes=episodes))


def played(env, steps):
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(steps):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    return env


def test_normalisation_is_frozen_and_hides_no_symmetry(tmp_path):
    pole = Monitor(gym.make("CartPole-v1"), str(tmp_path / "log"))
    normaliser = wrappers.NormalizeObservation(pole)
    clipped = wrappers.TransformObservation(normaliser, lambda x: x.clip(-99, 99), None)
    env = played(wrappers.NormalizeReward(clipped), 200)
    statistics, log = normaliser.obs_rms, (tmp_path / "log.monitor.csv").read_text()
    before = statistics.count, env.unwrapped.state.copy(), env.np_random.bit_generator.state

    def balance(x):
        """Symmetric only if it is shown normalised observations."""
        raw = x * np.sqrt(statistics.var) + statistics.mean
        return {"raw": raw, "actions": (raw @ [0.1, 0.5, 10, 2] > 0).astype(int)}

    task = Environment(env)
    found = examined(balance, task, episodes=1)
    assert str(task.symmetries[0].observations) == "negate 0, 1, 2, 3"
    assert found.tables["equivariance"].changed.item() == 0
    states, images = np.split(found.responses.layers["raw"], 2)
    assert np.allclose(states, -images, atol=1e-4)
    np.testing.assert_equal(
        before, (statistics.count, env.unwrapped.state, env.np_random.bit_generator.state)
    )
    assert normaliser.update_running_mean and (tmp_path / "log.monitor.csv").read_text() == log


def test_frames_may_be_stacked_after_the_normalisation():
    env = wrappers.FrameStackObservation(wrappers.NormalizeObservation(gym.make("CartPole-v1")), 2)
    simulator = Environment(played(env, 100)).simulator
    first = next(simulator.episode(lambda _: 1, seed=3))
    env.env.update_running_mean = False
    env.reset(seed=3)
    assert np.array_equal(first.observation[0], gym.make("CartPole-v1").reset(seed=3)[0])
    assert np.array_equal(simulator.shown(first.successor[None])[0], env.step(1)[0])


@pytest.mark.parametrize("name", ["InvertedPendulum-v5", "LunarLander-v3"])
def test_a_copy_has_the_changes_made_since_it_was_built(name):
    env = played(gym.make(name), 3)
    if name.startswith("Lunar"):
        env.unwrapped.gravity = -3.0
    else:
        env.unwrapped.model.body_mass[-1] *= 5

    def after_a_push(own):
        own.reset(seed=1)
        return own.step(np.ones(own.action_space.shape, own.action_space.dtype)[()])[0]

    copied = after_a_push(make_env(env))
    assert np.array_equal(copied, after_a_push(env))
    assert not np.allclose(copied, after_a_push(gym.make(name)))


def test_an_environment_that_cannot_be_copied_is_made_anew():
    def locked():
        env = gym.make("CartPole-v1")
        env.unwrapped.lock = threading.Lock()
        return env

    with pytest.raises(SymprobeError, match="lambda"):
        symprobe.discover(locked())
    assert Mirror(locked, np.negative, [1, 0]).caveats() == []
    with pytest.raises(SymprobeError, match=r"envs\[0\]"):
        symprobe.discover(gym.make_vec("CartPole-v1", 2))


def test_residuals_come_from_greedy_play_alone():
    class Settling(gym.Env):
        """It rests at one of three places unless it is pushed."""

        observation_space = action_space = gym.spaces.Box(-9, 9, (1,))

        def reset(self, seed=None, options=None):
            self.x, self.steps = np.float32([seed % 3 - 1]), 0
            return self.x.copy(), {}

        def step(self, action):
            self.x, self.steps = np.float32(self.x + action.round() / 10), self.steps + 1
            return self.x.copy(), 0.0, False, self.steps == 20, {}

    task = Environment(Settling(), [Symmetry(observations=np.negative, actions=np.negative)])
    found = examined(lambda x: {"actions": 0.1 * np.tanh(x) + 0.01 * x**2}, task, episodes=3)
    assert found.tables["residuals"].offset.item() == pytest.approx(0.02 * 2 / 3, rel=1e-4)
    assert found.tables["equivariance"].samples.item() == 60
    assert any("random actions. Its score and residuals were not" in note for note in found.notes)
