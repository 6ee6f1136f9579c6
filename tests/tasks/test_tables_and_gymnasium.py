import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import symprobe
from symprobe import SymprobeError, load_task

HEADER = "state,action,next_state,probability,reward\n"


def table(tmp_path, rows, header=HEADER):
    (tmp_path / "task.csv").write_text(header + rows)
    return tmp_path / "task.csv"


def test_a_hand_worked_table(tmp_path):
    rows = (
        "a,go,end,0.5,2\na,go,a,0.5,0\nb,run,end,0.5,2\nb,run,a,0.5,0\nc,go,a,1,0\nc,quit,end,1,1\n"
    )
    classes = symprobe.reduce(table(tmp_path, rows), discount=0.5).classes.set_index("state")
    assert classes.value.tolist() == pytest.approx([4 / 3, 4 / 3, 1])
    assert classes.optimal_actions.tolist() == ["go", "run", "quit"]
    assert classes["class"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,go,b,0.7,0\n", "State 'a', action 'go'.*sum to 0.7"),
        ("a,go,b,1,0\nb,go,c,NaN,0\n", "line 3"),
        ("a,go,b,-1,0\na,go,c,2,0\n", "line 2.*negative"),
        ("home,go,home,1,0\nHOME,stay,home,1,0\n", "line 3.*never entered"),
        ("home,go,Home,1,0\n", "looks like 'home'"),
    ],
)
def test_a_bad_table_names_the_row_or_state(tmp_path, rows, message):
    with pytest.raises(SymprobeError, match=message):
        load_task(table(tmp_path, rows))


def test_done_ends_the_episode_on_that_transition_only(tmp_path):
    path = table(tmp_path, "a,go,a,1,1,true\nb,go,a,1,0,false\n", HEADER.strip() + ",done\n")
    assert load_task(path).solution.values[:2] == pytest.approx([1, 0.99])


def test_dense_and_sparse_arrays_are_the_same_task():
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(5), (5, 2)), rng.normal(size=(5, 2))
    dense = load_task((moves, rewards))
    listed = load_task(([sparse.csr_array(moves[:, a]) for a in range(2)], rewards))
    assert np.allclose(dense.solution.values, listed.solution.values)


def test_repeated_successors_and_impossible_outcomes_keep_their_expected_reward():
    for env in gym.make("CliffWalkingSlippery-v1"), gym.make("FrozenLake-v1", success_rate=1.0):
        mdp, model = load_task(env).mdp, env.unwrapped.P
        assert (mdp.probability > 0).all()
        for choice in range(mdp.n_choices):
            outcomes = model[mdp.choice_state[choice]][mdp.choice_action[choice]]
            assert mdp.expected_reward[choice] == pytest.approx(
                sum(p * r for p, _, r, _ in outcomes)
            )


def test_thirds_that_differ_in_the_last_digit_are_equal(tmp_path):
    assert len({p for p, *_ in gym.make("FrozenLake-v1").unwrapped.P[0][0]}) == 2
    rows = "a,go,x,0.3333333333333333,1\na,go,a,0.6666666666666667,0\n"
    rows += "b,go,x,0.33333333333333337,1\nb,go,b,0.6666666666666666,0\n"
    assert load_task(table(tmp_path, rows)).reduction.n_classes == 2
    assert load_task(gym.make("FrozenLake-v1", is_slippery=False)).reduction.n_classes == 12


def test_taxi_ends_on_a_transition_and_has_ties_and_unreachable_states():
    task, starts = load_task("Taxi-v4"), gym.make("Taxi-v4").unwrapped.initial_state_distrib
    assert task.mdp.n_states == 501
    assert starts @ task.solution.values[:500] == pytest.approx(6.33, abs=0.005)
    assert (task.solution.optimal.sum(axis=1) > 1).sum() == 200
    assert len(set(task.space.relations["policy"])) > len(task.mdp.actions)
    assert len(task.space.states) == 500 > np.count_nonzero(starts)


def test_environments_whose_table_is_not_the_whole_story_are_refused():
    with pytest.raises(SymprobeError, match="fickle"):
        load_task(gym.make("Taxi-v4", fickle_passenger=True))
    with pytest.raises(SymprobeError, match="no finite transition table"):
        load_task("Acrobot-v1")
