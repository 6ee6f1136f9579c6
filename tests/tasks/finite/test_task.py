import subprocess
import sys

import numpy as np

from symprobe import load_task, observe
from symprobe.tasks.finite.task import read_task, write_task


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


def test_a_small_task_is_reduced_and_probed_without_the_slow_imports():
    script = (
        "import sys, numpy, symprobe; symprobe.reduce('labyrinth'); "
        "symprobe.probe(numpy.random.default_rng(0).normal(size=(393, 8)), task='labyrinth'); "
        "print(*{'numba', 'torch', 'scipy.stats', 'h5py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
