import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe import SymprobeError


@pytest.mark.parametrize(
    ("name", "needs", "observation", "action", "holds"),
    [
        ("Acrobot-v1", "gymnasium", "negate 1, 3, 4, 5", "swap 0 ↔ 2", "exactly"),
        ("LunarLander-v3", "Box2D", "negate 0, 2, 4, 5; swap 6 ↔ 7", "swap 1 ↔ 3", "statistically"),
        ("InvertedPendulum-v5", "mujoco", "negate 0, 1, 2, 3", "negate 0", "approximately"),
    ],
)
def test_gymnasiums_tasks_have_their_known_mirrors(name, needs, observation, action, holds):
    pytest.importorskip(needs)
    found = symprobe.discover(name)
    tests = found.tests[found.tests.generator != ""]
    assert found.group == "C2"
    assert tests[["states", "actions", "holds"]].to_numpy().tolist() == [
        [observation, action, holds]
    ]


ANT_LEGS = "5 ↔ −11, 6 ↔ 12, 7 ↔ −9, 8 ↔ 10, 19 ↔ −25, 20 ↔ 26, 21 ↔ −23, 22 ↔ 24"


def test_the_contact_forces_of_ant_follow_its_legs(tmp_path, monkeypatch, capfd):
    pytest.importorskip("mujoco")
    monkeypatch.chdir(tmp_path)
    (mirror,) = symprobe.discover("Ant-v5").generators
    assert str(mirror.observations).startswith("negate 2, 4, 14, 16, 18") and ANT_LEGS in str(
        mirror.observations
    )
    # On the first foot, torque and force: a reflection in y negates the torque's x and z.
    assert mirror.observations.to[45:51].tolist() == list(range(99, 105))
    assert mirror.observations.sign[45:51].tolist() == [-1, 1, -1, 1, -1, 1]
    assert not list(tmp_path.iterdir()) and not "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("group", "options", "expected"),
    [
        ("C4", {}, "C4"),
        ("D4", {"hidden": True}, "D4"),
        ("S3", {"noise": 0.3}, "S3"),
        ("C2", {"start": 1.0}, "C2"),
        ("C4", {"broken": "dynamics"}, "trivial"),
        ("D4", {"broken": "far"}, "C2"),
        ("S3", {"broken": "reward", "hidden": True, "noise": 0.3}, "C2"),
    ],
)
def test_planted_groups_are_found_and_broken_generators_dropped(planted, group, options, expected):
    env = planted(group, seed=5, **options)
    found = symprobe.discover(env)
    assert found.group == expected and all(map(env.has, found.generators))
    if "broken" in options:
        assert all(np.allclose(own.observations(env.bias), env.bias) for own in found.generators)


def pole_log(steps, right=0.5):
    env, rng, rows = gym.make("CartPole-v1"), np.random.default_rng(0), []
    seen, _ = env.reset(seed=0)
    for _ in range(steps):
        action = int(rng.random() < right)
        after, reward, done, *_ = env.step(action)
        rows.append((*seen, action, *after, reward, done))
        seen = env.reset()[0] if done else after
    names = ["x", "speed", "angle", "spin"]
    return pd.DataFrame(
        rows, columns=[*names, "action", *(f"next_{n}" for n in names), "reward", "done"]
    )


@pytest.mark.parametrize("right", [0.5, 0.6])
def test_a_log_shows_its_mirror_even_from_a_lopsided_policy(right):
    (mirror,) = symprobe.discover(pole_log(8_000, right)).generators
    assert (str(mirror.observations), str(mirror.actions)) == ("negate 0, 1, 2, 3", "swap 0 ↔ 1")


@pytest.mark.parametrize(("steps", "right"), [(300, 0.5), (4_000, 1.0)])
def test_a_log_that_is_short_or_lacks_the_images_cannot_tell(steps, right):
    found = symprobe.discover(pole_log(steps, right))
    assert "the data cannot tell" in repr(found) and found.symmetries.empty


def test_swaps_that_hardly_matter_are_not_taken_for_symmetries():
    """The dealer's card changes the odds of Blackjack by less than its noise."""
    swap = np.arange(45)
    swap[[39, 40, 41]] = 40, 41, 39
    table = pd.DataFrame({"kind": "observation", "from": range(45), "to": swap})
    with pytest.raises(SymprobeError, match="Play cannot tell"):
        symprobe.verify("Blackjack-v1", generators=table)


class Chain(gym.Env):
    """Each coordinate is weakly pulled by the next. With a `clock`, two more only tell the time."""

    action_space = gym.spaces.Box(0, 1, (1,), np.float64)

    def __init__(self, size, clock=False, goal=0.0):
        self.size, self.clock, self.goal = size, clock, goal
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size + 2 * clock,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.phase = self.np_random.normal(size=self.size), self.np_random.uniform(0, 7)
        return self._seen(), {}

    def step(self, action):
        self.state = 0.9 * self.state + 0.05 * np.append(self.state[1:], 2 * action - 1)
        self.phase += 0.3
        return self._seen(), -np.sum((self.state - self.goal) ** 2), False, False, {}

    def _seen(self):
        return np.append(self.state, [np.cos(self.phase), np.sin(self.phase)] * self.clock)


def test_many_weakly_coupled_coordinates_are_all_negated_and_actions_about_their_middle(
    monkeypatch,
):
    # Each shift along the chain must be ruled out at once, and not only at the chain's end.
    monkeypatch.setattr("symprobe.symmetry.search.MAX_BRANCHES", 200)
    found = symprobe.discover(gym.wrappers.TimeLimit(Chain(40), 50))
    (mirror,) = found.generators
    assert (mirror.observations(np.ones(40)) == -1).all() and found.facts["complete"]
    assert mirror.map_actions(np.array([[0.25], [1.0]])).tolist() == [[0.75], [0.0]]


@pytest.mark.parametrize(("goal", "maps"), [(0, ["negate 0, 1"]), (1, [])])
def test_a_shift_of_a_clock_is_no_symmetry_worth_reporting(goal, maps):
    found = symprobe.discover(gym.wrappers.TimeLimit(Chain(2, True, goal), 50))
    assert [str(own.observations) for own in found.generators] == maps
    assert "[2, 3] run by themselves" in repr(found)
