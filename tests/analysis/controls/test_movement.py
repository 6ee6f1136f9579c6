"""Cells for speed and heading along a path whose two halves the animal runs alike."""

import numpy as np
import pandas as pd
import pytest

import symprobe

# Out along the middle of a W, and up and down either side. Both sides are run at their own speeds.
SPOTS = [(x, 0) for x in range(11)] + [(x, y) for x in (0, 5, 10) for y in range(1, 11)]
STATES = pd.DataFrame(SPOTS, columns=["x", "y"]).reset_index(names="state")
STATES["mirror"] = [f"{abs(x - 5)}/{y}" for x, y in SPOTS]
STATES["neighbours"] = [SPOTS.index((x, y - 1) if y else (max(x - 1, 0), 0)) for x, y in SPOTS]


def walk(rng):
    trips = [[(5, 10), (5, 0), (x, 0), (x, 10), (x, 0), (5, 0)] for x in rng.choice([0, 10], 40)]
    corners = np.concatenate(trips).astype(float)
    arrivals = np.append(0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1)))
    fine = np.arange(0, arrivals[-1], 0.01)
    x, y = (np.interp(fine, arrivals, column) for column in corners.T)
    speed = 3 + 2 * np.sin(y * 0.9 + abs(x - 5))
    clock = np.cumsum(0.01 / speed)
    times = np.arange(0, clock[-1], 0.1)
    return times, np.column_stack([np.interp(times, clock, column) for column in (x, y)])


@pytest.mark.parametrize(
    ("kind", "encoded"), [("speed", False), ("heading", False), ("mirror", True)]
)
def test_only_mirror_cells_are_encoded(kind, encoded):
    rng = np.random.default_rng(0)
    times, position = walk(rng)
    dx, dy = np.gradient(position, times, axis=0).T
    folded = np.column_stack([abs(position[:, 0] - 5), position[:, 1]])
    centres = folded[rng.integers(len(times), size=40)]
    tuning = {
        "speed": np.exp(-((np.hypot(dx, dy)[:, None] - rng.uniform(1, 5, 40)) ** 2)),
        "heading": np.exp(4 * np.cos(np.arctan2(dy, dx)[:, None] - rng.uniform(0, 7, 40)) - 4),
        "mirror": np.exp(-((folded[:, None] - centres) ** 2).sum(axis=2) / 3),
    }
    cells = symprobe.recording(rng.poisson(0.02 + tuning[kind]), position, times=times)
    row = symprobe.probe(cells, states=STATES).summary.iloc[0]
    assert row.similarity > 0.3
    assert (row.verdict == "encoded") == encoded
