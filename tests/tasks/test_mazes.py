import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import symprobe
from symprobe import SymprobeError, TaskEnv, View, load_task, observe
from symprobe.analysis.overlap import overlap
from symprobe.tasks.finite.builtin import MAPS
from symprobe.tasks.finite.sampler import Sampler
from symprobe.tasks.finite.store import read_task, write_task
from symprobe.tasks.finite.variants import redrawn, symmetry_kept, with_actions_rotated


def test_the_generated_mazes_are_the_papers(shared_data):
    for name, file in ("labyrinth", "map.txt"), ("labyrinth-small", "map-small.txt"):
        assert MAPS[name].split() == (shared_data / "labyrinth" / file).read_text().split()


def test_classes_actions_and_distances_match_the_reference(shared_data):
    reference = pd.read_csv(shared_data / "labyrinth" / "classes.csv")
    both = symprobe.reduce("labyrinth").classes.merge(reference, on="state", validate="1:1")
    assert len(both) == 392
    assert len(both.groupby(["class", "mdp"])) == both["class"].nunique() == both.mdp.nunique()
    assert (both.optimal_actions == both.optimal_action).all()
    assert np.allclose(both.value, 0.99 ** (both.steps_to_goal - 1))


def test_the_papers_pair_counts(labyrinth):
    counts = overlap(labyrinth.space).set_index(["first", "second"]).pairs
    assert (counts["mdp", ""], counts["policy", ""], counts["mdp", "policy"]) == (1832, 22622, 840)
    assert np.isclose(labyrinth.solution.values[labyrinth.entrance], 0.99**53)


def test_the_mouse_maze_has_the_real_ones_connections(shared_data):
    cells = pd.read_csv(shared_data / "rosenberg" / "cells.csv").set_index("cell")
    names = "x" + cells.x.astype(str) + "y" + cells.y.astype(str)
    real = {frozenset((names[c], names[p])) for c, p in cells.parent_cell.items() if p in names}
    mdp = load_task("rosenberg").mdp
    ours = {
        frozenset((mdp.states[a], mdp.states[b]))
        for a, b in zip(*mdp.links.nonzero(), strict=True)
        if a != b
    }
    assert ours == real
    assert mdp.states[mdp.terminal.argmax()] == "x14y8"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#.#\n#G\n", "line 2"),
        ("...\n...", "no goal"),
        ("..G\n.x.", "'x' at character 2"),
        ("\n\n", "empty"),
    ],
)
def test_a_bad_map_is_refused_by_its_cause(text, message):
    with pytest.raises(SymprobeError, match=message):
        load_task(text)


def test_a_map_may_have_a_title_windows_line_ends_and_two_goals(tmp_path):
    (tmp_path / "m.txt").write_bytes(b"\xef\xbb\xbfMy maze, v2\r\n\r\ng.s.G\r\n")
    assert load_task(tmp_path / "m.txt").reduction.classes.tolist() == [0, 1, 2, 1, 0]


def test_pixels():
    task = load_task("#G\nS.")
    assert np.allclose(observe(task, View(agent_pixel=0.5))[1, 0], [[0, 0.299], [0.5, 1]])
    assert np.allclose(observe(task, View(subtract_background=True))[1, 0], [[0, 0], [9, 0]])


@pytest.mark.parametrize("name", ["labyrinth-small", "room-slippery", "tree"])
def test_environments_pass_gymnasiums_check(name):
    check_env(TaskEnv(name), skip_render_check=True)


def test_an_episode_times_out_or_ends_at_the_goal():
    env = TaskEnv(load_task("2x2", starts=["x0y1"]), time_limit=2)
    env.reset(seed=0)
    assert [env.step(action)[1:4] for action in (1, 1)] == [(0, False, False), (0, False, True)]
    env.reset()
    assert [env.step(action)[1:4] for action in (0, 3)] == [(0, False, False), (1, True, False)]


def test_the_sampler_draws_outcomes_at_their_probabilities():
    task = load_task("room-slippery", starts=["x3y3"])
    steps = Sampler(task, 20_000, np.random.default_rng(0)).step(np.zeros(20_000, int))
    shares = pd.Series(np.array(task.mdp.states)[steps.successor]).value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"x3y2": 0.8, "x2y3": 0.1, "x4y3": 0.1}, abs=0.01)


def test_variants_keep_or_break_the_symmetry(small):
    rotated = with_actions_rotated(small, "rotated")
    assert (rotated.solution.optimal == np.roll(small.solution.optimal, 1, axis=1)).all()
    assert symmetry_kept(small.space, rotated.space) == 1
    assert symmetry_kept(small.space, redrawn(small, "", goal=small.entrance).space) == 1
    assert symmetry_kept(small.space, redrawn(small, "", transposed=True).space) < 0.5


def test_a_stored_task_comes_back_whole(tmp_path):
    task = load_task("rosenberg", slip=0.1, discount=0.9, starts=["x0y7"])
    write_task(tmp_path / "task", task)
    again = read_task(tmp_path / "task")
    assert (again.name, again.slip, again.start_states.tolist()) == (
        "rosenberg",
        0.1,
        task.starts.tolist(),
    )
    assert np.array_equal(again.solution.values, task.solution.values)
    assert np.array_equal(observe(again), observe(task))
