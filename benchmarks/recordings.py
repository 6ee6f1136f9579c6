"""How often simulated cells along a real W-maze path are called encoded, or symmetric.

python benchmarks/recordings.py FOLDER [DRAWS [CASE ...]]

FOLDER has position.csv, spikes.csv and states.csv. Only its path and its states are used.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import symprobe
from symprobe.settings.data import RecordingSettings
from symprobe.sources.recordings.files import read_folder
from symprobe.sources.recordings.track import follow
from symprobe.tasks.states import read_states

UNITS, BASELINE = 25, 0.1
EVERY = 6  # of the 60 samples a second, which keeps a draw cheap
ARMS = ("left", "centre", "right")
ROUTES = [("centre", "left"), ("left", "centre"), ("centre", "right"), ("right", "centre")]


class Maze:
    """The real path, and cells on it. Fields are 15 to 40 pixels wide, and peak at 2 to 15 Hz."""

    def __init__(self, folder):
        self.states = pd.read_csv(folder / "states.csv")
        self.centres = self.states[["x", "y"]].to_numpy(float)
        track = follow(read_folder(folder), read_states(self.states), RecordingSettings())
        # The runs, without the long rest between them, in which the tracker is stuck.
        is_busy = np.bincount(track.passes, track.used) > 0
        kept = np.flatnonzero(is_busy[track.passes])[::EVERY]
        self.times, self.position = track.times[kept], track.position[kept]
        self.velocity = track.velocity[kept]
        self.step = np.median(np.diff(self.times))
        self.course = np.linspace(-0.5, 0.5, len(kept))

        # Cells follow the wells before and after. symprobe is told only of arms.
        well = pd.Series(None, range(len(kept)), object)
        for arm in ARMS:
            centre = self.centres[(self.states.state == f"{arm}10").argmax()]
            well[np.linalg.norm(self.position - centre, axis=1) < 30] = arm
        self.origin, self.goal = well.ffill().to_numpy(), well.bfill().to_numpy()
        self.routes = self._route_states()

    def _route_states(self):
        """Each place once for every route through it: 104 states, which mirror in pairs."""
        rows = []
        for origin, goal in ROUTES:
            side = origin if goal == "centre" else goal
            base = range(5, -1, -1) if side == "left" else range(5, 11)
            way = [f"centre{k}" for k in range(10, 0, -1)] + [f"base{k}" for k in base]
            way += [f"{side}{k}" for k in range(1, 11)]
            ids = [f"{place} {origin}-{goal}" for place in way]
            for step, place in enumerate(way):
                arm = place.rstrip("0123456789")
                neighbour, mirror = ids[step - 1] if step else "", f"{step} {side == goal}"
                rows.append((place, ids[step], neighbour, arm, origin, goal, mirror))
        columns = ["place", "state", "neighbours", "arm", "previous", "next", "mirror"]
        table = pd.DataFrame(rows, columns=columns)
        return table.join(self.states.set_index("state")[["x", "y"]], "place").drop(columns="place")

    def field(self, rng, mirrored=False, drifts=False):
        """Drift scales a unit by up to e either way, and moves its field by 20 pixels or so."""
        centre = rng.choice(self.centres) + rng.normal(0, 8, 2)
        where, gain = self.position, 1.0
        if drifts:
            where = where + np.outer(self.course, rng.normal(0, 20, 2))
            gain = np.exp(np.sin(2 * np.pi * (self.course * rng.uniform(0.5, 4) + rng.random())))
        across = np.abs(where[:, 0] - centre[0])
        if mirrored:
            image = self.centres[:, 0].min() + self.centres[:, 0].max() - centre[0]
            across = np.minimum(across, np.abs(where[:, 0] - image))
        squares = across**2 + (where[:, 1] - centre[1]) ** 2
        return gain * rng.uniform(2, 15) * np.exp(-squares / (2 * rng.uniform(15, 40) ** 2))

    def spikes(self, fields, rng):
        rates = (BASELINE + field for field in fields)
        return [np.repeat(self.times, rng.poisson(rate * self.step)) for rate in rates]

    def probe(self, spikes, states=None, relation="mirror", **more):
        source = symprobe.recording(spikes, self.position, times=self.times, **more)
        states = self.states if states is None else states
        return symprobe.probe(source, states=states, relations=[relation])

    def stays(self, marked):
        """The (start, stop) of each stretch of marked samples."""
        first, after = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).T
        return np.column_stack([self.times[first], self.times[after - 1]]) + self.step * np.array(
            [-0.5, 0.5]
        )


def fields(maze, rng, mirrored=0.0, drifts=False):
    own = [maze.field(rng, unit < mirrored * UNITS, drifts) for unit in range(UNITS)]
    return maze.probe(maze.spikes(own, rng))


def untuned(maze, rng):
    rates = rng.uniform(0.5, 5, (UNITS, 1)) * np.ones(len(maze.times))
    return maze.probe(maze.spikes(rates, rng))


def two_fields(maze, rng):
    return maze.probe(maze.spikes([maze.field(rng) + maze.field(rng) for _ in range(UNITS)], rng))


def movement(maze, rng):
    """Half are tuned to heading, and half to speed."""
    heading, speed = np.arctan2(*maze.velocity.T), np.linalg.norm(maze.velocity, axis=1)
    own = [8 * np.exp(3 * (np.cos(heading - a) - 1)) for a in rng.uniform(0, 7, UNITS // 2)]
    own += [slope * speed.clip(max=200) for slope in rng.uniform(0.02, 0.1, UNITS - len(own))]
    return maze.probe(maze.spikes(own, rng))


def trajectories(maze, rng, mirrored=False, one_route=False):
    """Each cell fires only on the way out or only on the way back, or on one of the four routes."""
    own = []
    for _ in range(UNITS):
        origin, goal = ROUTES[rng.integers(len(ROUTES))]
        on_route = (maze.origin == origin) & (maze.goal == goal)
        same_way = (maze.origin == "centre") == (origin == "centre")
        own.append(maze.field(rng, mirrored) * (on_route if one_route else same_way))
    return maze.probe(maze.spikes(own, rng), maze.routes)


def lost_anytime(maze, rng, mirrored=False):
    """Half of the cells appear or vanish at a time of their own, and nothing says so."""
    own = [maze.field(rng, mirrored) + rng.uniform(0, 4) for _ in range(UNITS)]
    for unit in range(UNITS // 2):
        is_gone = rng.choice([-1, 1]) * maze.course > rng.uniform(-0.2, 0.3)
        own[unit][is_gone] = -BASELINE
    return maze.probe(maze.spikes(own, rng))


def lost(maze, rng, stability=True, fades=False):
    """Each place is a state in each of two contexts, run one after the other. Cells ignore them.

    From a fifth to a half of the cells are lost at about the change, and nothing says so. Or
    else the gain of every cell drifts by up to e either way.
    """
    own = [maze.field(rng) + rng.uniform(0, 4) for _ in range(UNITS)]
    if fades:
        own = [rate * np.exp(rng.uniform(-2, 2) * maze.course) for rate in own]
    spikes = maze.spikes(own, rng)
    for unit in range(0 if fades else rng.integers(UNITS // 5, UNITS // 2 + 1)):
        end = np.quantile(maze.times, rng.uniform(0.45, 0.55))
        spikes[unit] = spikes[unit][spikes[unit] < end]
    plain = maze.states[["state", "x", "y"]]
    states = pd.concat([plain.assign(state=plain.state + c, context=c) for c in "AB"])
    source = symprobe.recording(
        spikes,
        maze.position,
        times=maze.times,
        labels={"context": np.where(maze.course < 0, "A", "B")},
    )
    return symprobe.probe(source, states=states, recording={"stability": stability})


def contexts(maze, rng, stable=1.0, blocks=2, rescales=False, moving=0.0):
    """The relation is the same place in two contexts. Cells that are not `stable` move their field.

    If it `rescales`, their peak rates change. A share of `moving` cells follow speed or heading.
    """
    in_first = np.floor((maze.course + 0.5) * blocks * 0.9999) % 2 == 0
    heading, speed = np.arctan2(*maze.velocity.T), np.linalg.norm(maze.velocity, axis=1)
    own = []
    for unit in range(UNITS):
        first = maze.field(rng)
        second = first if unit < stable * UNITS else maze.field(rng)
        own.append(np.where(in_first, first, second * rng.uniform(0.3, 2) if rescales else second))
    for unit in range(int(moving * UNITS)):
        tuned = 8 * np.exp(3 * (np.cos(heading - rng.uniform(0, 7)) - 1))
        own[unit] = tuned if unit % 2 else rng.uniform(0.02, 0.1) * speed.clip(max=200)
    plain = maze.states[["state", "x", "y"]].assign(spot=maze.states.state)
    states = pd.concat([plain.assign(state=plain.state + c, context=c) for c in "AB"])
    labels = {"context": np.where(in_first, "A", "B")}
    return maze.probe(maze.spikes(own, rng), states, "spot", labels=labels)


def blanked(maze, rng, declared=True):
    """From a third to all of the cells go unrecorded in two zones that mirror each other."""
    x, y = maze.position.T
    middle = rng.uniform(220, 360)
    is_blank = (np.abs(x - np.median(maze.centres[:, 0])) > 70) & (np.abs(y - middle) < 50)
    own, count = [maze.field(rng) for _ in range(UNITS)], rng.integers(UNITS // 3, UNITS + 1)
    own[:count] = [np.where(is_blank, -BASELINE, field + 2) for field in own[:count]]
    observed = dict.fromkeys(range(count), maze.stays(~is_blank)) if declared else None
    return maze.probe(maze.spikes(own, rng), observed=observed)


def regions(maze, rng):
    names = ["15 mirror"] * 15 + ["150 place"] * 150
    own = [maze.field(rng, mirrored="mirror" in name) for name in names]
    return maze.probe(maze.spikes(own, rng), units=pd.DataFrame({"region": names}))


CASES = {
    "place": fields,
    "place-drifting": partial(fields, drifts=True),
    "mirror": partial(fields, mirrored=1),
    "half-mirror-drifting": partial(fields, mirrored=0.5, drifts=True),
    "untuned": untuned,
    "two-fields": two_fields,
    "movement": movement,
    "trajectory-mirror": partial(trajectories, mirrored=True),
    "trajectory-place": trajectories,
    "route-place": partial(trajectories, one_route=True),
    "place-lost": lost_anytime,
    "mirror-lost": partial(lost_anytime, mirrored=True),
    "lost": lost,
    "lost-unguarded": partial(lost, stability=False),
    "fading": partial(lost, fades=True),
    "stable": contexts,
    "stable-alternating": partial(contexts, blocks=8),
    "stable-rescaled": partial(contexts, rescales=True),
    "half-remapped": partial(contexts, stable=0.5),
    "remapped": partial(contexts, stable=0),
    "remapped-alternating": partial(contexts, stable=0, blocks=8),
    "remapped-moving": partial(contexts, stable=0, moving=0.4),
    "blanked": blanked,
    "blanked-undeclared": partial(blanked, declared=False),
    "regions": regions,
}


def main(folder, draws=100, *chosen):
    maze = Maze(Path(folder))
    print("case, layer: encoded, mean effect | units p < 0.05, symmetric, draws with any symmetric")
    for name in chosen or CASES:
        outcomes = [CASES[name](maze, np.random.default_rng(draw)) for draw in range(int(draws))]
        rows, cells, contrasts = (
            pd.concat([outcome.tables[table] for outcome in outcomes], keys=range(len(outcomes)))
            for table in ("summary", "cells", "contrasts")
        )
        for layer, own in rows.groupby("layer"):
            units = cells[cells.layer == layer]
            print(
                f"{name + ', ' + layer:32}{(own.verdict == 'encoded').mean():5.0%}"
                f"{own.effect.mean():6.2f} |{(units.p < 0.05).mean():7.1%}"
                f"{units.symmetric.mean():7.1%}{units.symmetric.groupby(level=0).any().mean():5.0%}"
                f"   {own.verdict.value_counts().to_dict()}",
                flush=True,
            )
        if len(contrasts):
            print(
                f"{name}: the contrast is significant in {(contrasts.p_adjusted < 0.05).mean():.0%}"
            )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
