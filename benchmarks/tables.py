"""Whole `probe` commands on large files, against pandas merely loading the same file.

python benchmarks/tables.py [CASE ...]
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from startup import cost

PLACES, LENGTH = 40, 400
BLOCK = 1_000_000


def write_states(folder, count, spacing):
    import pandas as pd

    rows = [(at, (at + 0.5) * spacing, min(at, count - 1 - at)) for at in range(count)]
    pd.DataFrame(rows, columns=["state", "x", "mirror"]).to_csv(folder / "states.csv", index=False)


def write_layer(folder, states, trials, units, *, is_long=False):
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    if is_long:
        trial, state, unit = np.indices((trials, states, units)).reshape(3, -1)
        rate = rng.normal(size=len(unit)).round(4)
        columns = {"state": state, "trial": trial, "unit": unit, "rate": rate}
    else:
        columns = {f"u{unit}": rng.normal(size=trials * states).round(6) for unit in range(units)}
        columns["state"] = np.tile(np.arange(states), trials)
    csv.write_csv(pa.table(columns), folder / "layer.csv")
    write_states(folder, states, 1)
    return "layer.csv", "layer.csv"


def write_recording(folder, spikes, units, seconds):
    """An animal that runs up and down a track."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    rng, blocks = np.random.default_rng(0), spikes // BLOCK
    (folder / "rat").mkdir()
    schema = pa.schema({"unit": pa.int64(), "time": pa.float64()})
    with csv.CSVWriter(folder / "rat" / "spikes.csv", schema) as writer:
        for block in range(blocks):
            times = (block + np.sort(rng.random(BLOCK))) * seconds / blocks
            writer.write(pa.table([rng.integers(units, size=BLOCK), times.round(5)], schema=schema))
    clock = np.arange(0, seconds, 1 / 30)
    path = pa.table({"time": clock, "x": LENGTH * np.abs(clock / 20 % 2 - 1)})
    csv.write_csv(path, folder / "rat" / "position.csv")
    write_states(folder, PLACES, LENGTH / PLACES)
    return "rat", "rat/spikes.csv"


CASES = {
    "wide": partial(write_layer, states=400, trials=100, units=512),
    "long": partial(write_layer, states=400, trials=125, units=100, is_long=True),
    "4000x512": partial(write_layer, states=4_000, trials=1, units=512),
    "250000x4": partial(write_layer, states=250_000, trials=1, units=4),
    "voxels": partial(write_layer, states=48, trials=6, units=15_000),
    "10M-spikes": partial(write_recording, spikes=10**7, units=200, seconds=3600),
    "100M-spikes": partial(write_recording, spikes=10**8, units=1000, seconds=7200),
}


def main(names):
    print(f"{'':12}{'file':>10}{'symprobe probe':>20}{'pandas.read_csv':>20}")
    for name in names or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            # A child's peak memory counts its parent's, so another process imports and writes.
            with ProcessPoolExecutor(1, get_context("spawn")) as writer:
                source, file = writer.submit(CASES[name], folder).result()
            costs = (
                cost(["-m", "symprobe", "probe", source, "--states", "states.csv"], folder),
                cost(["-c", f"import pandas; pandas.read_csv({file!r})"], folder),
            )
            cells = "".join(f"{own.seconds:10.1f} s{own.gigabytes:5.2f} GB" for own in costs)
            print(f"{name:12}{(folder / file).stat().st_size / 1e6:7,.0f} MB{cells}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
