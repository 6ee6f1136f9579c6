import gymnasium as gym
import numpy as np
import pytest

import symprobe
from symprobe import SymprobeError, load_task


class Corridor(gym.Env):
    """From the middle of 2 × `half` + 1 cells, either end pays 1."""

    def __init__(self, half=3, gust=0.0, lucky=False):
        self.half, self.gust, self.lucky = half, gust, lucky
        self.observation_space = gym.spaces.Box(-half, half, (1,), np.int64)
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return np.array([self.x]), {}

    def step(self, action):
        move = 2 * action - 1
        self.x += -move if self.gust and self.np_random.random() < self.gust else move
        done = abs(self.x) == self.half
        reward = self.np_random.random() if done and self.lucky else float(done)
        return np.array([self.x]), reward, done, False, {}


def test_a_deterministic_simulator_becomes_its_exact_task():
    task = load_task(Corridor(), discount=0.5)
    values = dict(zip(task.mdp.states, task.solution.values, strict=True))
    assert values == {"0": 0.25, "-1": 0.5, "1": 0.5, "-2": 1, "2": 1, "-3": 0, "3": 0}
    assert task.observations[:, 0].tolist() == [float(state) for state in task.mdp.states]
    assert symprobe.discover(Corridor()).group == "C2"


def test_a_simulators_wrappers_are_part_of_its_task():
    doubled = gym.wrappers.TransformReward(Corridor(), lambda reward: 2 * reward)
    assert load_task(doubled).solution.values.max() == 2


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Corridor(gust=0.1), "stochastic"),
        (Corridor(half=60, lucky=True), "stochastic"),
        (Corridor(half=10**9), "over 10,000 states"),
        ("Acrobot-v1", "hardly ever recur"),
        ("Pendulum-v1", "not Discrete"),
    ],
)
def test_simulators_that_are_no_exact_task_are_refused(env, message):
    with pytest.raises(SymprobeError, match=message):
        load_task(env)
