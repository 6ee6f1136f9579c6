import importlib.util
from pathlib import Path

import numpy as np
import pytest

import symprobe
from symprobe import Symmetry, SymprobeError, load_task
from symprobe.mdp.reduction import reduce_mdp
from symprobe.symmetry.finite import orbits
from symprobe.tasks.finite.builtin import room_map

DIAGONAL = Symmetry(
    {"x0y0": "x1y1", "x1y1": "x0y0"}, {"up": "right", "right": "up", "down": "left", "left": "down"}
)


def test_the_2x2_world_under_each_notion():
    mdp = load_task("2x2").mdp
    assert reduce_mdp(mdp).n_classes == 3
    assert reduce_mdp(mdp, keep_actions=True).n_classes == 4
    assert orbits(mdp, [DIAGONAL]).classes.tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize(
    ("task", "classes"),
    [
        ("labyrinth", 142),
        ("labyrinth-small", 54),
        ("rosenberg", 59),
        ("FrozenLake-v1", 12),
        ("FrozenLake8x8-v1", 54),
        ("CliffWalking-v1", 49),
        ("Taxi-v4", 469),
        pytest.param(room_map(301), 11_476, id="room"),
        pytest.param("G".center(10_001, ".") + "\n", 5_001, id="corridor"),
        pytest.param(symprobe.tree_task(17), 153, id="tree"),
    ],
)
def test_class_counts_are_storms(task, classes):
    assert load_task(task).reduction.n_classes == classes


def test_storm_agrees_on_stochastic_tasks():
    path = Path(__file__).parents[2] / "benchmarks" / "reduction.py"
    peer = importlib.util.module_from_spec(
        spec := importlib.util.spec_from_file_location("p", path)
    )
    spec.loader.exec_module(peer)
    for task in (
        load_task("room-slippery"),
        load_task("labyrinth-small", slip=0.5),
        load_task("Taxi-v4"),
    ):
        assert task.reduction.n_classes == peer.storm_reducer(task.mdp)().nr_states


def test_a_false_partition_or_symmetry_gets_a_counterexample():
    assert symprobe.verify("2x2", {"x0y0": "a", "x1y1": "a"}) is None
    assert symprobe.verify("2x2", DIAGONAL) is None
    fault = symprobe.verify("2x2", {"x0y0": "a", "x0y1": "a"})
    assert {fault.state, fault.other} == {"x0y0", "x0y1"}
    assert symprobe.verify("2x2", {"x0y0": 1, "x1y1": 1}, notion="bisimulation") is not None
    assert "not a symmetry" in str(symprobe.verify("2x2", Symmetry(DIAGONAL.states)))
    with pytest.raises(SymprobeError, match="Generator 1"):
        symprobe.reduce("2x2", generators=[Symmetry(DIAGONAL.states)])


def test_the_rooms_orbits_are_those_of_the_square():
    def moved(rule):
        return lambda state: "x{}y{}".format(*rule(*map(int, state[1:].split("y"))))

    flip = Symmetry(moved(lambda x, y: (14 - x, y)), {"left": "right", "right": "left"})
    swap = Symmetry(
        moved(lambda x, y: (y, x)), {"up": "left", "left": "up", "down": "right", "right": "down"}
    )
    assert symprobe.reduce("room", generators=[flip]).reduction.n_classes == 8 * 15
    assert symprobe.reduce("room", generators=[flip, swap]).reduction.n_classes == 8 * 9 // 2


def test_values_lift_to_states_and_actions(small):
    reduction = small.reduction
    solution = symprobe.solve(reduction.quotient)
    assert np.allclose(reduction.lift_values(solution.values), small.solution.values)
    q = reduction.quotient.by_action(reduction.quotient.backup(solution.values), missing=np.nan)
    exact = small.mdp.by_action(small.mdp.backup(small.solution.values), missing=np.nan)
    assert np.allclose(reduction.lift_values(q), exact, equal_nan=True)


def test_values_far_down_a_corridor_still_choose_the_right_action():
    task = load_task("G" + "." * 3_000 + "\n", discount=0.5)
    assert task.solution.values[:4].tolist() == [0, 1, 0.5, 0.25]
    assert (task.solution.optimal[1:] == [False, False, True, False]).all()
