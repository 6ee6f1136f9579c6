import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from torch import nn

import symprobe
from symprobe import SymprobeError, load_task
from symprobe.tasks.finite.table import transition_table

EMPTY, FOUR_ROOMS = "MiniGrid-Empty-6x6-v0", "MiniGrid-FourRooms-v0"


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


def logged(task, each, seed=0):
    """`each` steps of every action in every state."""
    rng, outcomes = np.random.default_rng(seed), transition_table(load_task(task).mdp)
    counts = outcomes.groupby(["state", "action"]).probability.transform(
        lambda chances: rng.multinomial(each, chances)
    )
    steps = outcomes.loc[outcomes.index.repeat(counts.astype(int))]
    return steps.drop(columns="probability").sample(frac=1, random_state=seed)


def partition(outcome):
    return set(outcome.classes.groupby("class").state.agg(frozenset))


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


def test_minigrid_reduces_and_keeps_its_own_observations(command):
    pytest.importorskip("minigrid")
    # 15 cells × 4 directions and the goal. The diagonal mirror pairs all of them.
    assert "61 states → 31 classes" in command("reduce", EMPTY)
    assert symprobe.discover(EMPTY).group == "C2"
    for name, seed in (FOUR_ROOMS, 3), ("MiniGrid-DoorKey-5x5-v0", 0):
        task, env = load_task(name, layout_seed=seed), gym.make(name, max_steps=10**6)
        mdp, (state,), done = task.mdp, task.starts, False
        seen, _ = env.reset(seed=seed)
        rng = np.random.default_rng(0)
        while not done:
            assert np.array_equal(task.observations[state], seen["image"])
            best = task.solution.optimal[state].argmax()
            action = best if rng.random() < 0.5 else rng.integers(7)
            seen, _, done, *_ = env.step(action)
            state = mdp.successor[mdp.choice_table[state, action]]
            assert done == mdp.terminal[state]


def test_minigrid_is_probed_from_its_id():
    pytest.importorskip("minigrid")
    network = nn.Sequential(nn.Flatten(), nn.Linear(147, 16), nn.ReLU(), nn.Linear(16, 7))
    findings = symprobe.probe(network, task=EMPTY).findings
    assert {"mdp", "policy"} <= set(findings.relation) and set(findings.states) == {60}
    with pytest.raises(SymprobeError, match="stochastic"):
        load_task("MiniGrid-Dynamic-Obstacles-5x5-v0")


def test_a_log_of_a_deterministic_task_is_that_task():
    log = logged("room-small", 3)
    assert load_task(log).tolerance.exact
    assert partition(symprobe.reduce(log)) == partition(symprobe.reduce("room-small"))


def test_the_tolerance_follows_the_counts_and_reaches_probe():
    slippery = load_task("room-small", slip=0.2)
    few, many = logged(slippery, 250), logged(slippery, 4_000)
    ratio = load_task(few).tolerance.chance / load_task(many).tolerance.chance
    assert ratio == pytest.approx(4, rel=0.2)
    exact = partition(symprobe.reduce(slippery))
    assert partition(symprobe.reduce(few)) == partition(symprobe.reduce(many)) == exact
    assert len(partition(symprobe.reduce(few, tolerance=0))) == 15
    assert symprobe.discover(few).group == "C2"

    classes = slippery.reduction.classes[slippery.live]
    code = symprobe.Representation(slippery.space.states, {"quotient": np.eye(10)[classes]})
    outcome = symprobe.probe(code, task=few)
    assert outcome.findings.set_index("relation").similarity["mdp"] == pytest.approx(1)
    assert "is therefore the tolerance" in repr(outcome)


def test_a_thin_log_says_that_it_cannot_tell():
    thin = logged(load_task("room-small", slip=0.2), 6)
    assert "the data cannot tell" in repr(symprobe.discover(thin))
    assert "Log more steps" in repr(symprobe.reduce(thin))


def test_where_a_log_breaks_off_is_not_the_end_of_an_episode():
    rows = [
        ("a", "go", "b", -1, False),
        ("b", "go", "home", 0, True),
        ("a", "stray", "c", -1, False),
    ]
    task = load_task(
        pd.DataFrame(rows, columns=["state", "action", "next_state", "reward", "done"])
    )
    assert list(task.mdp.states) == ["a", "b", "home"]


def test_a_misnamed_probability_does_not_make_a_table_a_log():
    table = transition_table(load_task("2x2", slip=0.2).mdp)
    with pytest.raises(SymprobeError, match="'prob' but no 'probability'"):
        load_task(table.rename(columns={"probability": "prob"}))
