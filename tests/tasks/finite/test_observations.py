import numpy as np
import pytest

import symprobe
from symprobe import SymprobeError, View, load_task, observe


def test_pixels():
    task = load_task("#G\nS.")
    assert np.allclose(observe(task, View(agent_pixel=0.5))[1, 0], [[0, 0.299], [0.5, 1]])
    assert np.allclose(observe(task, View(subtract_background=True))[1, 0], [[0, 0], [9, 0]])


def test_public_functions_take_a_tasks_name_or_say_what_they_take():
    assert symprobe.observe("2x2").shape == (4, 1, 2, 2)
    with pytest.raises(SymprobeError, match=r"load_task\(task\).mdp"):
        symprobe.solve("2x2")
