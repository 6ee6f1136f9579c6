"""The battery on real paths: simulated cells that follow an animal's tracked position.

python benchmarks/battery_paths.py W_MAZE ROSENBERG [DRAWS]

Each folder has a position.csv, gzipped or not, and W_MAZE also a states.csv.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import symprobe

UNITS, BASELINE, PEAK, BIN_SECONDS = 40, 0.2, 8.0, 0.1


class Walk:
    """A path at even times, with what cells may be tuned to."""

    def __init__(self, folder):
        tracked = pd.read_csv(next(folder.glob("position.csv*"))).dropna().sort_values("time")
        bins = (tracked.time // BIN_SECONDS).astype(int)
        self.times, x, y = tracked.groupby(bins)[["time", "x", "y"]].mean().to_numpy().T
        self.position = np.column_stack([x, y])
        velocity = np.gradient(self.position, self.times, axis=0)
        self.speed = np.linalg.norm(velocity, axis=1)
        self.speed = (self.speed / np.quantile(self.speed, 0.95)).clip(max=1.5)
        self.heading = np.arctan2(velocity[:, 1], velocity[:, 0])
        self.size = np.ptp(np.quantile(x, [0.02, 0.98]))


def head_direction(walk, rng):
    preferred, sharpness = rng.uniform(0, 2 * np.pi, UNITS), rng.uniform(2, 8, UNITS)
    return np.exp(sharpness * (np.cos(walk.heading[:, None] - preferred) - 1))


def speed(walk, rng):
    rising = rng.random(UNITS) < 0.7
    return rng.random(UNITS) * np.where(rising, walk.speed[:, None], 1.5 - walk.speed[:, None])


def place(walk, rng, stretch=(1, 1)):
    moving = np.flatnonzero(walk.speed > 0.3)
    centres, widths = walk.position[rng.choice(moving, UNITS)], rng.uniform(0.05, 0.15, UNITS)
    offsets = (walk.position[:, None] - centres) / stretch / walk.size
    return np.exp(-0.5 * (offsets**2).sum(axis=2) / widths**2)


def stretched_place(walk, rng):
    return place(walk, rng, stretch=(2.5, 1))


def place_and_direction(walk, rng):
    return place(walk, rng) * head_direction(walk, rng) ** 0.3


def speed_and_direction(walk, rng):
    return walk.speed[:, None] * head_direction(walk, rng)


def place_and_speed(walk, rng):
    return place(walk, rng) * walk.speed[:, None]


def place_ahead(walk, rng):
    """Where the animal will be in half a second."""
    return np.roll(place(walk, rng), -5, axis=0)


def place_and_turning(walk, rng):
    turning = np.abs(np.angle(np.exp(1j * np.diff(walk.heading, prepend=0)))) / np.pi
    return place(walk, rng) * (0.3 + turning[:, None])


def two_fields(walk, rng):
    return np.maximum(place(walk, rng), place(walk, rng))


KINDS = (
    *(head_direction, speed, speed_and_direction, place, stretched_place, two_fields),
    *(place_and_direction, place_and_speed, place_and_turning, place_ahead),
)


def rates(name, walk, draws, **options):
    rng = np.random.default_rng(1_000)
    for kind in KINDS:
        found = []
        for _ in range(draws):
            counts = rng.poisson((BASELINE + PEAK * kind(walk, rng)) * BIN_SECONDS)
            cells = symprobe.recording(counts, walk.position, times=walk.times)
            found.append(symprobe.probe(cells, cells=False, **options).summary)
        for relation, rows in pd.concat(found).groupby("relation"):
            print(
                f"{name:10} {kind.__name__:20} {relation:7} encoded "
                f"{(rows.verdict == 'encoded').mean():4.0%}  invariant "
                f"{(rows.form == 'invariant').mean():4.0%}  effect {rows.effect.mean():5.2f}  "
                f"covers 0 {((rows.low <= 0) & (rows.high >= 0)).mean():4.0%}",
                flush=True,
            )


def main(w_maze, rosenberg, draws=100):
    w_maze, draws = Path(w_maze), int(draws)
    rates("w-maze", Walk(w_maze), draws, states=w_maze / "states.csv")
    options = {"relations": ["mdp"], "recording": {"corners": [0, 0, 14, 14]}}
    rates(
        "rosenberg", Walk(Path(rosenberg)), draws, task=symprobe.load_task("rosenberg"), **options
    )


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
