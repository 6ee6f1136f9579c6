"""Whole commands against another release: their time and their peak memory, in one run.

python benchmarks/speed.py OTHER_SRC [CASE ...]

OTHER_SRC is the other release's src folder, as `git worktree add ../old TAG` gives it.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import symprobe

OURS = Path(__file__).resolve().parents[1] / "src"
NETWORK = """
import numpy, symprobe, torch
from torch import nn
torch.manual_seed(0)
task = symprobe.load_task("labyrinth")
shape = symprobe.observe(task).shape[1:]

def perceptron(depth):
    hidden = [layer for _ in range(depth) for layer in (nn.Linear(64, 64), nn.Tanh())]
    for layer in hidden[::2]:  # or the signal dies out on its way
        nn.init.orthogonal_(layer.weight, 1.2)
    return nn.Sequential(nn.Flatten(), nn.Linear(numpy.prod(shape), 64), *hidden, nn.Linear(64, 4))

def convolution():
    body = nn.Sequential(nn.Conv2d(1, 128, 3, padding=1), nn.ReLU(), nn.Flatten())
    return nn.Sequential(body, nn.Linear(128 * numpy.prod(shape), 4))

outcome = symprobe.probe({}, task=task)
print(outcome)
outcome.save("out")
"""


def network(source):
    return lambda folder: ["-c", NETWORK.replace("{}", source)]


def table(side, units):
    """A table of noise on a built-in maze, or on a square room of this side."""

    def arguments(folder):
        name = side
        if isinstance(side, int):
            rows = [["#", *"." * side, "#"] for _ in range(side)]
            rows[0][1], rows[side // 2][side // 2 + 1] = "S", "G"
            wall, name = "#" * (side + 2), str(folder / "room.txt")
            Path(name).write_text("\n".join([wall, *map("".join, rows), wall]))
        states = symprobe.load_task(name).space.states
        noise = np.random.default_rng(0).normal(size=(len(states), units)).round(4)
        frame = pd.DataFrame(noise, pd.Index(states, name="state")).add_prefix("n")
        frame.to_csv(folder / "table.csv")
        return ["-m", "symprobe", "probe", str(folder / "table.csv"), "--task", name]

    return arguments


CASES = {
    "small-table": (table("labyrinth", 64), "1.5×"),
    "100-layers": (network("perceptron(50)"), "5×"),
    "50-checkpoints": (network("{100 * n: perceptron(2) for n in range(1, 51)}"), "5×"),
    "convolution": (network("convolution()"), "1 GB"),
    "250000-states": (table(501, 4), "1 GB"),
    "4000-states": (table(63, 512), "1×"),
    "main-job": (lambda folder: ["-m", "symprobe", "study", "labyrinth"], "1.5×"),
}


def cost(source, arguments, folder):
    """Seconds on the clock and on the processors, and the largest process's gigabytes."""
    folder.mkdir()
    environment, start = {**os.environ, "PYTHONPATH": str(source)}, time.perf_counter()
    with (folder / "log").open("w") as log:
        child = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main(other, *names):
    for name in names or CASES:
        prepare, target = CASES[name]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            arguments = prepare(folder)
            theirs = cost(Path(other).resolve(), arguments, folder / "theirs")
            ours = cost(OURS, arguments, folder / "ours")
        sides = ("{:.1f} s ({:.1f} CPU), {:.2f} GB".format(*side) for side in (theirs, ours))
        print(
            f"{name}: {' → '.join(sides)}; {theirs[0] / ours[0]:.1f}× (target: {target})",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
