"""Large tasks, and analysis beside training."""

import threading
import time

import numpy as np
import pytest

from symprobe import SymprobeError, View, load_task, observe, train
from symprobe.agents import choosing, copies
from symprobe.runs.following import in_background
from symprobe.settings.training import AnyTraining
from symprobe.tasks.finite.pixels import scenes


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


def test_exploration_mixes_the_greedy_action_with_those_on_offer():
    count = 1000
    action, draws = np.full(count, 2), (np.arange(count) + 0.5) / count
    on_offer = np.array([[0.5, 0, 0.5, 0]]).cumsum(axis=1)
    choosing.draw(on_offer, np.zeros(count, int), 0.2, draws, action)
    assert np.bincount(action, minlength=4).tolist() == [100, 0, 900, 0]


def finish(run, name):
    (run / "jobs" / name).mkdir(parents=True)
    (run / "jobs" / name / "done.json").write_text("{}")


def test_a_job_is_analysed_while_others_run_and_their_failure_reaches_the_analysis(tmp_path):
    analysed = threading.Event()

    def run_jobs(observer):
        finish(tmp_path, "first")
        assert analysed.wait(30)
        raise SymprobeError("the second failed")

    with (
        pytest.raises(SymprobeError, match="second failed"),
        in_background(tmp_path, run_jobs, None) as ready,
    ):
        assert ready("first")
        analysed.set()
        ready("second")


def test_interrupting_the_analysis_stops_the_jobs(tmp_path):
    def run_jobs(observer):
        for _ in range(3000):
            observer(0, 1, {})
            time.sleep(0.01)
        finish(tmp_path, "only")

    with pytest.raises(KeyboardInterrupt), in_background(tmp_path, run_jobs, None):
        raise KeyboardInterrupt
    assert not (tmp_path / "jobs").exists()
