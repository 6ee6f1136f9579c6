"""CPU time and peak memory of probing a large table of activations, and many spikes.

python benchmarks/tables.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

ROWS, UNITS, STATES = 50_000, 512, 400
SPIKES, CELLS, SECONDS = 15_000_000, 250, 3600


def write(folder):
    rng, ids = np.random.default_rng(0), np.arange(STATES)
    states = pd.DataFrame({"state": ids, "x": ids, "mirror": np.minimum(ids, STATES - 1 - ids)})
    states.to_csv(folder / "states.csv", index=False)
    states[ids % 10 == 5].assign(mirror=states.mirror // 10).to_csv(
        folder / "places.csv", index=False
    )
    units = {f"u{unit}": rng.normal(size=ROWS).round(4) for unit in range(UNITS)}
    csv.write_csv(pa.table({"state": np.arange(ROWS) % STATES, **units}), folder / "layer.csv")

    (folder / "rat").mkdir()
    times = np.sort(rng.uniform(0, SECONDS, SPIKES)).round(5)
    spikes = pa.table({"unit": rng.integers(CELLS, size=SPIKES), "time": times})
    csv.write_csv(spikes, folder / "rat" / "spikes.csv")
    clock = np.arange(0, SECONDS, 1 / 30)
    path = pa.table({"time": clock, "x": STATES * np.abs(clock / 20 % 2 - 1)})
    csv.write_csv(path, folder / "rat" / "position.csv")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run([sys.executable, __file__, scratch], check=True)
        for source, file, states in (
            ("layer.csv", "layer.csv", "states.csv"),
            ("rat", "rat/spikes.csv", "places.csv"),
        ):
            script = f"import symprobe; symprobe.probe({source!r}, states={states!r})"
            process = subprocess.Popen([sys.executable, "-c", script], cwd=folder)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(
                f"{file}, {(folder / file).stat().st_size / 1e6:.0f} MB: "
                f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1e6:.1f} GB"
            )


if __name__ == "__main__":
    # The files are written in a process of their own, whose memory the others do not inherit.
    if len(sys.argv) > 1:
        write(Path(sys.argv[1]))
    else:
        main()
