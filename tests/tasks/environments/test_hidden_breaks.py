"""Mirrors that fail only rarely or late in an episode, beside one that holds."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe import Symmetry

MIRROR_X = Symmetry(observations=lambda s: s * [-1, 1], actions={1: 2, 2: 1})
MIRROR_Y = Symmetry(observations=lambda s: s * [1, -1], actions={3: 4, 4: 3})


class Field(gym.Env):
    """A walk that is paid for staying near 0. Each `flaw` breaks the mirror in x, but not in y."""

    MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]) / 20

    def __init__(self, flaw=None, length=50, own_chance=False):
        self.flaw, self.length = flaw, length
        self.chance = np.random.default_rng(0) if own_chance else None
        self.observation_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.action_space = gym.spaces.Discrete(4, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.age = self.np_random.uniform(-0.3, 0.3, 2), 0
        return self.place.astype(np.float32), {}

    def step(self, action):
        self.place, self.age = (self.place + self.MOVES[action - 1]).clip(-1, 1), self.age + 1
        x, last = self.place[0], self.age == self.length
        lucky = (self.chance or self.np_random).random() < 0.02 and x > 0
        bonus = {"prize": 10 * lucky, "last step": 10 * x * last, "late": x * (self.age >= 20)}
        ends = {"death": lucky, "late wall": x > 0 and self.age > 30}
        reward = bonus.get(self.flaw, 0) - self.place @ self.place
        return self.place.astype(np.float32), reward, bool(ends.get(self.flaw)), last, {}


def logged(env, steps):
    rows, (seen, _) = [], env.reset(seed=0)
    for action in np.random.default_rng(1).integers(1, 5, steps):
        after, reward, done, timed_out, _ = env.step(action)
        rows.append((*seen, *after, action, reward, done))
        seen = env.reset()[0] if done or timed_out else after
    return pd.DataFrame(rows, columns=["x", "y", "next_x", "next_y", "action", "reward", "done"])


def verdicts(task):
    return [
        symprobe.discover(task, generators=[own]).tests.holds[0] for own in (MIRROR_X, MIRROR_Y)
    ]


@pytest.mark.parametrize("flaw", ["prize", "death"])
def test_a_rare_event_on_one_side_breaks_the_mirror(flaw):
    assert verdicts(Field(flaw)) == ["no", "statistically"]
    assert verdicts(logged(Field(flaw), 20_000)) == ["no", "statistically"]


def test_a_bound_covers_a_gap_that_the_log_is_too_short_to_show():
    log = logged(Field("prize"), 2_000)
    gap = 0.02 * 10 / log.reward.std()
    test = symprobe.discover(log, generators=[MIRROR_X]).tests.iloc[0]
    assert test.holds == "undecided" and test.error > gap


@pytest.mark.parametrize(
    ("flaw", "length"), [("late", 50), ("late wall", 50), ("last step", 50), ("last step", 300)]
)
def test_what_depends_on_a_hidden_clock_breaks_the_mirror(flaw, length):
    found = symprobe.discover(Field(flaw, length), generators=[MIRROR_X, MIRROR_Y])
    assert found.tests.holds[0] == "statistically" and found.group == "C2"
    assert found.tests.holds[1] == "no" or (length > 50 and found.tests.holds[1] == "undecided")
    assert found.tests.actions[0] == "3 ↔ 4"


@pytest.mark.parametrize(
    ("env", "settable"),
    [
        (Field(), True),
        (gym.wrappers.TimeLimit(Field(), 30), True),
        (Field("prize", own_chance=True), True),
        (Field("last step", own_chance=True), False),
    ],
)
def test_time_limits_and_chance_are_not_taken_for_a_hidden_state(env, settable):
    assert bool(symprobe.Environment(env).verifier.setter) == settable


class Line(gym.Env):
    """Its 150th and last step pays the place that it ends in."""

    observation_space, action_space = gym.spaces.Box(-3, 3, (1,), np.int64), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place = self.age = 0
        return np.array([0]), {}

    def step(self, action):
        self.place, self.age = min(max(self.place + 2 * action - 1, -3), 3), self.age + 1
        last = self.age == 150
        return np.array([self.place]), float(self.place * last), False, last, {}


def test_a_grid_with_a_hidden_clock_is_not_taken_for_a_table():
    with pytest.raises(symprobe.SymprobeError, match="hides part of its state"):
        symprobe.load_task(Line())


def test_actions_are_printed_by_their_own_numbers():
    found = symprobe.discover(logged(Field(), 8_000))
    assert "Action: swap 3 ↔ 4" in str(found)
    assert found.symmetries.query("kind == 'action'")["from"].tolist()[:2] == ["3", "4"]
