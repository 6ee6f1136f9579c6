import pandas as pd
import pytest

from symprobe import load_task

COLUMNS = ["state", "action", "next_state", "probability", "reward"]


def corridor(length, cost=-1.0, slip=0.0, goals=(0,), first=1):
    rows = [
        (state, action, min(state + sign * step, first + length - 1 + len(goals) - 1), chance, cost)
        for state in range(first, first + length)
        for action, step in (("left", -1), ("right", 1))
        for sign, chance in ((1, 1 - slip), (-1, slip))
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.mark.parametrize(("cost", "slip"), [(-1, 0), (-0.04, 0.1), (-7, 1 / 3)])
def test_far_from_the_goal_a_step_cost_still_has_one_best_way(cost, slip):
    task = load_task(corridor(600, cost, slip), discount=0.9)
    assert task.solution.optimal[task.live].tolist() == [[True, False]] * 600
    assert len(set(task.space.relations["value"])) == 600


def test_true_ties_remain_and_each_region_has_its_own_cost():
    both_ends = corridor(801, goals=(0, 802))
    table = pd.concat([both_ends, corridor(500, -0.3, first=1001)])
    optimal = (task := load_task(table, discount=0.9)).solution.optimal[task.live]
    assert optimal[:, 0].tolist() == [True] * 401 + [False] * 400 + [True] * 500
    assert optimal[:, 1].tolist() == [False] * 400 + [True] * 401 + [False] * 500
