import numpy as np
import pytest

import symprobe
from symprobe.analysis.controls import path


@pytest.mark.parametrize("task", ["four-rooms", "labyrinth"])
def test_landmarks_come_close_to_the_long_ways_and_never_exceed_them(task, monkeypatch):
    space = symprobe.load_task(task).space
    rows = np.arange(len(space.states))
    exact = path.PathControl(space).steps(rows, rows)
    monkeypatch.setattr(path, "MOST_SEARCHED", 10)
    monkeypatch.setattr(path, "SEARCHED_STEPS", 5)
    bounded = path.PathControl(space).steps(rows, rows)
    assert (bounded[exact <= 6] == exact[exact <= 6]).all() and (bounded <= exact).all()
    assert bounded.sum() > 0.9 * exact.sum()
