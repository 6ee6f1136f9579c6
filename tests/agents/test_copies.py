"""Tasks too large to hold in full."""

import numpy as np
import pytest

from symprobe import SymprobeError, View, load_task, observe, train
from symprobe.agents import copies
from symprobe.settings.training import AnyTraining
from symprobe.tasks.finite.observations import scenes


def room(side):
    return load_task("G" + "." * (side - 1) + "\n" + ("." * side + "\n") * (side - 1))


@pytest.mark.parametrize("algorithm", ["dqn", "ppo-separate"])
def test_layers_too_large_to_hold_are_left_out_and_the_others_stay(algorithm, monkeypatch):
    task, agent = room(6), AnyTraining().agent(algorithm, 0)
    whole = copies.Copies(task, agent).untrained(3)
    monkeypatch.setattr(copies, "MAX_EARLY_NUMBERS", 100)
    late = copies.Copies(task, agent).untrained(3)
    assert list(late) == [name for name in whole if "conv" not in name]
    for name, layer in late.items():
        assert layer == pytest.approx(whole[name], abs=1e-5)


def test_a_maze_too_large_to_draw_in_full_can_be_drawn_in_part():
    task = room(100)
    with pytest.raises(SymprobeError, match="over the limit"):
        observe(task)
    (image,) = scenes(task, View(agent_pixel=7)).dense(np.array([205]))
    assert np.argwhere(image == 7).tolist() == [[0, 2, 5]]


def test_a_network_that_would_not_fit_is_refused_at_once(tmp_path):
    with pytest.raises(SymprobeError, match=r"58,982,400 weights.*--view\.stride"):
        train("dqn", room(120), tmp_path / "run", view={"stride": 1})
    assert not (tmp_path / "run").exists()
