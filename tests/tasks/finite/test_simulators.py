import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from torch import nn

import symprobe
from symprobe import SymprobeError, load_task


def test_repeated_successors_and_impossible_outcomes_keep_their_expected_reward():
    for env in gym.make("CliffWalkingSlippery-v1"), gym.make("FrozenLake-v1", success_rate=1.0):
        mdp, model = load_task(env).mdp, env.unwrapped.P
        assert (mdp.probability > 0).all()
        for choice in range(mdp.n_choices):
            outcomes = model[mdp.choice_state[choice]][mdp.choice_action[choice]]
            assert mdp.expected_reward[choice] == pytest.approx(
                sum(p * r for p, _, r, _ in outcomes)
            )


def test_taxi_ends_on_a_transition_and_has_ties_and_unreachable_states():
    task, starts = load_task("Taxi-v4"), gym.make("Taxi-v4").unwrapped.initial_state_distrib
    assert task.mdp.n_states == 501
    assert starts @ task.solution.values[:500] == pytest.approx(6.33, abs=0.005)
    assert (task.solution.optimal.sum(axis=1) > 1).sum() == 200
    assert len(set(task.space.relations["policy"])) > len(task.mdp.actions)
    # A passenger who waits at the destination has arrived, so 100 states come after the end.
    assert len(task.space.states) == 400 and "No episode reaches 100 states" in task.caveats[0]
    assert task.starts.tolist() == np.flatnonzero(starts).tolist()


def test_environments_whose_table_is_not_the_whole_story_are_refused():
    class Shaped(gym.Wrapper):
        def step(self, action):
            seen, reward, *rest = self.env.step(action)
            return seen, reward - 0.1, *rest

    class Costly(FrozenLakeEnv):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, reward - 0.1, *rest

    for env, message in [
        (gym.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (Shaped(gym.make("FrozenLake-v1")), "what Shaped does"),
        (gym.wrappers.NormalizeReward(gym.make("FrozenLake-v1")), "what NormalizeReward does"),
        (Costly(), "Costly changes the step"),
    ]:
        with pytest.raises(SymprobeError, match=message):
            load_task(env)


def test_wrappers_that_change_only_the_observation_are_applied():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("CliffWalking-v1"))
    task = load_task(gym.wrappers.FlattenObservation(env))
    assert np.array_equal(task.observations[:48], np.eye(48))


def test_wrappers_that_keep_the_spaces_but_change_the_task_are_refused():
    class Elsewhere(gym.Wrapper):
        def reset(self, **options):
            self.env.reset(**options)
            self.unwrapped.s = 2
            return 2, {}

    class Late(gym.ObservationWrapper):
        last = 0

        def observation(self, observation):
            seen, self.last = self.last, observation
            return seen

    class Windy(symprobe.TaskEnv):
        def step(self, action):
            return super().step(3 - action)

    rng, wrappers, lake = np.random.default_rng(0), gym.wrappers, gym.make("FrozenLake-v1")
    noisy = wrappers.TransformObservation(
        symprobe.TaskEnv("2x2"), lambda seen: seen + rng.normal(size=seen.shape), None
    )
    for env, message in [
        (wrappers.TransformAction(lake, lambda a: 3 - a, None), "TransformAction does to a step"),
        (Elsewhere(lake), "Elsewhere does to a reset"),
        (Late(lake), "the noise or the memory"),
        (noisy, "the noise or the memory"),
        (Windy("2x2"), "Windy changes the step"),
    ]:
        with pytest.raises(SymprobeError, match=message):
            load_task(env)
    reversed_ = wrappers.TransformObservation(lake, lambda state: 15 - state, None)
    assert load_task(reversed_).observations.tolist() == list(range(15, -1, -1))


def test_numbers_need_not_start_at_0():
    env = gym.Env()
    env.observation_space, env.action_space = (gym.spaces.Discrete(n, start=1) for n in (3, 2))
    env.P = {s: {a: [(1.0, min(s + a, 3), a, s + a >= 3)] for a in (1, 2)} for s in (1, 2, 3)}
    env.P[3] = {a: [(1.0, 3, 0, True)] for a in (1, 2)}
    classes = symprobe.reduce(env, discount=0.75).classes
    assert classes[["state", "value", "optimal_actions"]].to_numpy().tolist() == [
        ["1", 2.5, "1"],
        ["2", 2.0, "2"],
    ]


EMPTY, FOUR_ROOMS = "MiniGrid-Empty-6x6-v0", "MiniGrid-FourRooms-v0"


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
