"""Whole commands on small inputs, against importing the libraries that any such program needs.

python benchmarks/startup.py [THE src FOLDER OF AN EARLIER RELEASE]

Each run starts with an empty Numba cache, as the first after an install does.
"""

import os
import subprocess
import sys
import tempfile
import time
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
    """CPU time and peak memory, and by the clock the time until the first line and the last."""

    seconds: float
    gigabytes: float
    answered: float
    ended: float


def cost(arguments: Sequence[str], folder: Path, **variables: str) -> Cost:
    """Of Python with these arguments and environment variables."""
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env={**os.environ, "NUMBA_CACHE_DIR": cache, **variables},
            stdout=subprocess.PIPE,
        )
        process.stdout.readline()
        answered = time.perf_counter() - start
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        ended = time.perf_counter() - start
    assert status == 0, arguments
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, answered, ended)


def main(earlier: str = "") -> None:
    releases = {"": {}, "  earlier": {"PYTHONPATH": str(Path(earlier).resolve())}}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cost(["-c", LAYER], folder)
        floor = min(cost(["-c", LIBRARIES], folder).ended for _ in range(REPEATS))
        print(f"importing pandas, SciPy and matplotlib: {floor:.2f} s")
        print(f"{'':36}answer   whole     CPU")
        for command in "--help", "reduce labyrinth", "probe layer.csv --task labyrinth":
            arguments = ["-m", "symprobe", *command.split()]
            for name, variables in list(releases.items())[: 1 + bool(earlier)]:
                costs = [cost(arguments, folder, **variables) for _ in range(REPEATS)]
                best = Cost(*map(min, zip(*costs, strict=True)))
                times = f"{best.answered:6.2f} s{best.ended:6.2f} s{best.seconds:6.2f} s"
                print(f"{name or command:34}{times}{best.ended / floor:6.1f}×", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
