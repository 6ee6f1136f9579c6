"""Whole commands on small inputs, against importing the libraries that any such program needs.

Each run starts with an empty Numba cache, as the first after an install does.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

REPEATS = 3
LIBRARIES = "import pandas, scipy.sparse.linalg, matplotlib.figure, matplotlib.backends.backend_svg"
LAYER = """
import numpy as np, pandas as pd, symprobe
states = symprobe.load_task("labyrinth").space.states
layer = pd.DataFrame(np.random.default_rng(0).normal(size=(len(states), 64))).add_prefix("u")
layer.assign(state=states).to_csv("layer.csv", index=False)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost(arguments: Sequence[str], folder: Path) -> Cost:
    """The CPU time and peak memory of Python with these arguments."""
    with tempfile.TemporaryDirectory() as cache:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env={**os.environ, "NUMBA_CACHE_DIR": cache},
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cost(["-c", LAYER], folder)
        floor = min(cost(["-c", LIBRARIES], folder).seconds for _ in range(REPEATS))
        print(f"{'importing pandas, SciPy and matplotlib':42}{floor:5.2f} s")
        for command in "--help", "reduce labyrinth", "probe layer.csv --task labyrinth":
            arguments = ["-m", "symprobe", *command.split()]
            seconds = min(cost(arguments, folder).seconds for _ in range(REPEATS))
            print(f"{'symprobe ' + command:42}{seconds:5.2f} s{seconds / floor:6.1f}×", flush=True)


if __name__ == "__main__":
    main()
