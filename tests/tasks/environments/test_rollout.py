"""Episodes side by side are those that would have been played in turn."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest

from symprobe import Environment
from symprobe.tasks.environments.play import Episodes, play


class OneWorld(gym.Env):
    """All its instances move the same point, as clients of one simulator do."""

    observation_space = action_space = gym.spaces.Box(-99, 99, (1,), np.float64)
    world: ClassVar = {}

    def reset(self, *, seed=None, options=None):
        self.world.update(place=np.array([float(seed)]), steps=0)
        return self.world["place"], {}

    def step(self, action):
        self.world.update(place=self.world["place"] + action, steps=self.world["steps"] + 1)
        return self.world["place"], self.world["place"][0], False, self.world["steps"] == 3, {}


def leaning(batches):
    def policy(x, memory):
        batches.append(len(x))
        lean = x[:, 2] + (0 if memory is None else memory / 2)
        return {"lean": lean[:, None], "actions": (lean > 0).astype(int)}, lean

    return policy


def test_episodes_of_uneven_lengths_each_keep_their_memory(model_of):
    env, expected = gym.make("CartPole-v1"), []
    for seed in range(13):
        (seen, _), memory, over = env.reset(seed=seed), None, False
        while not over:
            expected.append(seen)
            outputs, memory = leaning([])(seen[None], memory)
            seen, _, over, *_ = env.step(outputs["actions"][0])
    task, batches = Environment(env, ()), []
    played = Episodes.of(play(task.simulator, model_of(leaning(batches), task), range(13)))
    assert np.array_equal(played.observations, expected) and np.ptp(played.returns) > 0
    assert len(batches) < len(expected) / 4


def test_exploration_does_not_depend_on_the_batch(model_of):
    tasks = Environment("CartPole-v1", ()), Environment(lambda: gym.make("CartPole-v1"), ())
    together, in_turn = (
        Episodes.of(play(task.simulator, model_of(leaning([]), task), range(4), lambda _: 0.5))
        for task in tasks
    )
    assert np.array_equal(together.observations, in_turn.observations)


class OneTank(gym.Env):
    """It pays while there is fuel, and all instances draw on one tank."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))
    fuel = 0

    def reset(self, *, seed=None, options=None):
        OneTank.fuel, self.steps = 100, 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        OneTank.fuel, self.steps = OneTank.fuel - 1, self.steps + 1
        return np.zeros(1, np.float32), float(OneTank.fuel > 0), False, self.steps == 60, {}


def test_a_shared_state_that_shows_late_changes_no_score(model_of):
    task = Environment(OneTank(), ())
    model = model_of(lambda x: {"actions": x, "hidden": x}, task)
    assert list(Episodes.of(play(task.simulator, model, range(12))).returns) == [60] * 12


def test_environments_that_share_their_state_take_turns(model_of):
    task = Environment(OneWorld(), ())
    model = model_of(lambda x: {"actions": x * 0 + 1, "hidden": x}, task)
    assert Episodes.of(play(task.simulator, model, range(3))).returns == pytest.approx([6, 9, 12])
