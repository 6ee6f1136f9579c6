import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe import SymprobeError, load_task
from symprobe.analysis.geometry.similarity import overlap
from symprobe.tasks.finite.builtin import MAPS
from symprobe.tasks.finite.maze import redrawn, symmetry_kept, with_actions_rotated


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


def test_variants_keep_or_break_the_symmetry(small):
    rotated = with_actions_rotated(small, "rotated")
    assert (rotated.solution.optimal == np.roll(small.solution.optimal, 1, axis=1)).all()
    assert symmetry_kept(small.space, rotated.space) == 1
    assert symmetry_kept(small.space, redrawn(small, "", goal=small.entrance).space) == 1
    assert symmetry_kept(small.space, redrawn(small, "", transposed=True).space) < 0.5


def test_a_move_that_always_slips_has_no_outcome_ahead():
    mdp = load_task("...\n...\n..G", slip=1).mdp
    up_from_centre = mdp.transitions[[mdp.choice_table[4, 0]]]
    assert up_from_centre.indices.tolist() == [3, 5] and up_from_centre.data.tolist() == [0.5, 0.5]
