import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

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
        ("home,go,end,1,0\nhome,run,end,1,0\nHOME,stay,end,1,0\n", "line 4.*looks like 'home'"),
        ("home,go,Home,1,0\n", "looks like 'home'"),
    ],
)
def test_a_bad_table_names_the_row_or_state(tmp_path, rows, message):
    with pytest.raises(SymprobeError, match=message):
        load_task(table(tmp_path, rows))


def test_done_ends_the_episode_on_that_transition_only(tmp_path):
    path = table(tmp_path, "a,go,a,1,1,true\nb,go,a,1,0,false\n", HEADER.strip() + ",done\n")
    assert load_task(path).solution.values[:2] == pytest.approx([1, 0.99])


def test_thirds_that_differ_in_the_last_digit_are_equal(tmp_path):
    assert len({p for p, *_ in gym.make("FrozenLake-v1").unwrapped.P[0][0]}) == 2
    rows = "a,go,x,0.3333333333333333,1\na,go,a,0.6666666666666667,0\n"
    rows += "b,go,x,0.33333333333333337,1\nb,go,b,0.6666666666666666,0\n"
    assert load_task(table(tmp_path, rows)).reduction.n_classes == 2
    assert load_task(gym.make("FrozenLake-v1", is_slippery=False)).reduction.n_classes == 12


@pytest.mark.parametrize("typo", ["celar", "cellra", "cellarr", "callar"])
def test_a_mistyped_state_is_named(tmp_path, typo):
    rows = f"hall,east,{typo},1,0\ncellar,dig,fed,0.5,1\ncellar,dig,hall,0.5,0\n"
    with pytest.raises(SymprobeError, match=f"line 2: the state '{typo}'.*looks like 'cellar'"):
        load_task(table(tmp_path, rows))


def test_the_mistyped_state_of_the_reference_cases_is_named(shared_data):
    with pytest.raises(SymprobeError, match=r"'celar'.*'cellar'"):
        load_task(shared_data / "cases" / "mistyped-state.csv")


def test_states_that_differ_on_purpose_pass_and_the_terminal_ones_are_listed(tmp_path):
    rows = "room_a,go,room_b,1,0\nroom1,go,room2,1,1\nstateA,go,stateB,1,1\n"
    listed = "Terminal states: 'room2', 'room_b', 'stateB'."
    assert f"{listed} If one is a typing mistake" in repr(symprobe.reduce(table(tmp_path, rows)))
    marked = symprobe.reduce(table(tmp_path, rows.replace("\n", ",1\n"), HEADER[:-1] + ",done\n"))
    assert listed in marked.notes and listed not in repr(marked)


CLASSES, COPIES = 8, 6


def copied_task():
    """Each state spreads its class's chances over the copies of the next class in its own way."""
    rng, rows = np.random.default_rng(0), []
    for kind in range(CLASSES):
        onward = rng.uniform(0.3, 0.9)
        for copy in range(COPIES):
            state = f"{kind}.{copy}x"
            rows.append((state, "go", "end", 1 - onward, kind))
            for other, share in enumerate(rng.dirichlet(np.ones(COPIES))):
                rows.append((state, "go", f"{(kind + 1) % CLASSES}.{other}x", onward * share, 0))
    return pd.DataFrame(rows, columns=["state", "action", "next_state", "probability", "reward"])


@pytest.mark.parametrize("decimals", [6, 9, 12, 17])
def test_rounded_probabilities_give_the_classes_of_the_exact_ones(decimals):
    outcome = symprobe.reduce(copied_task().round({"probability": decimals}))
    kinds = outcome.classes.state.str[0]
    assert outcome.classes["class"].nunique() == CLASSES
    assert (outcome.classes["class"].groupby(kinds).nunique() == 1).all()
    assert any("rounded" in note for note in outcome.notes) == (decimals < 17)


def test_a_real_difference_above_the_rounding_still_counts():
    table = copied_task()
    table.loc[[0, 1], "probability"] += [1e-4, -1e-4]
    outcome = symprobe.reduce(table.round({"probability": 6}))
    classes = outcome.classes.set_index("state")["class"]
    assert classes["0.0x"] != classes["0.1x"]
