"""The same rates on codes and tasks that the method was not designed on.

python benchmarks/battery_unseen.py [--draws N] [--csv FILE] [TASK ...]
"""

import numpy as np
import pandas as pd
from battery import TASKS, main, simulation_of, task_rates
from scipy.spatial.distance import cdist

import symprobe
from symprobe.analysis.battery import draws
from symprobe.analysis.battery.codes import Code
from symprobe.analysis.layout import path_distances, spacing_of
from symprobe.tasks.states import read_states


def maze(*rows, slip=0.0):
    return lambda: symprobe.load_task("\n".join(rows), slip=slip).space


def scattered_disc():
    """Points that lie on no lattice, each related to its image under a half turn."""
    rng = np.random.default_rng(0)
    half = np.sqrt(rng.random(90)) * np.exp(1j * rng.uniform(0, np.pi, 90))
    points = 50 * np.concatenate([half, -half])
    columns = {"x": points.real, "y": points.imag, "turn": np.arange(180) % 90}
    return read_states(pd.DataFrame({"state": range(180), **columns}))


FIRST_TASKS = {
    "hall with two goals": maze(*["." * 17] * 3, "..G" + "." * 11 + "G..", *["." * 17] * 3),
    "cross": maze(
        *["#####...#####"] * 5, "." * 13, "......G......", "." * 13, *["#####...#####"] * 5
    ),
    "scattered disc": scattered_disc,
}


def first_codes(space):
    place = (space.place - space.place.min(axis=0)) / spacing_of(space.place)
    x, y = place.T[:2]
    distances = cdist(place, place)

    def stripes(rng, units):
        angle, period = rng.uniform(0, np.pi), rng.uniform(2, 10)
        along = (x * np.cos(angle) + y * np.sin(angle))[:, None]
        return np.cos(2 * np.pi * along / period + rng.uniform(0, 7, units)).clip(0)

    def tiles(rng, units):
        cells = np.floor((place[:, None, :2] + rng.uniform(0, 4, (8, 2))) / 4).astype(int)
        return sum(draws.label_code(own @ [1, 1000], rng, units) for own in cells.swapaxes(0, 1))

    def polar(rng, units):
        offset = place[:, :2] - rng.uniform(0, place[:, :2].max(axis=0))
        radius, angle = np.hypot(*offset.T)[:, None], np.arctan2(*offset.T)[:, None]
        ring = np.exp(-((radius - rng.uniform(0, radius.max(), units)) ** 2) / 8)
        return ring * np.exp(np.cos(angle - rng.uniform(0, 7, units)))

    def fields_of_all_sizes(rng, units):
        widths, peaks = rng.lognormal(0.7, 0.7, units), rng.lognormal(0, 1.5, units)
        return peaks * np.exp(-0.5 * (draws.landmarks(distances, rng, units) / widths) ** 2)

    def fields_near_one_spot(rng, units):
        chance = np.exp(-distances[rng.integers(len(place))] / 3)
        centres = rng.choice(len(place), units, p=chance / chance.sum())
        return np.exp(-(distances[:, centres] ** 2) / 8)

    def several_fields(rng, units):
        return sum(draws.fields(distances, 1.5, rng, units) for _ in range(3))

    def binary_digits(rng, units):
        digits = np.rint(place[:, :2, None]).astype(int) >> np.arange(6) & 1
        return draws.rectified(digits.reshape(len(place), -1).astype(float), rng, units)

    def deep_tanh(rng, units):
        layer = draws.unit_power(place)
        for _ in range(4):
            layer = np.tanh(1.5 * draws.mixed(layer, rng, units) / np.sqrt(layer.shape[1]))
        return layer

    def winners(rng, units):
        layer = draws.fields(distances, 3, rng, units)
        return (layer >= np.sort(layer, axis=1)[:, [-5]]).astype(float)

    def voronoi_zones(rng, units):
        return draws.label_code(draws.landmarks(distances, rng, 6).argmin(axis=1), rng, units)

    def one_axis(rng, units):
        return draws.fields(np.abs(x[:, None] - x), 1.5, rng, units)

    kinds = [stripes, tiles, polar, fields_of_all_sizes, fields_near_one_spot, several_fields]
    kinds += [binary_digits, deep_tanh, winners, voronoi_zones, one_axis]
    if space.links is not None:
        linked = (path_distances(space) == 1) + np.eye(len(place))
        walk = linked / linked.sum(axis=1, keepdims=True)
        successors = np.linalg.inv(np.eye(len(place)) - 0.95 * walk)

        def successor_representation(rng, units):
            return draws.mixed(successors, rng, units)

        def graph_network(rng, units):
            layer = np.column_stack([linked.sum(axis=1) - 3, rng.normal(size=len(place))])
            for _ in range(3):
                layer = draws.rectified(walk @ layer, rng, units)
            return layer

        kinds += [successor_representation, graph_network]
    return kinds


ROUNDS = [(FIRST_TASKS, first_codes)]
NEW_TASKS = {name: make for tasks, _ in ROUNDS for name, make in tasks.items()}
OLD_TASKS = {
    name: TASKS[name] for name in ("room", "four-rooms", "rosenberg", "12×12 states table")
}


def rates_of(named, count):
    """New tasks get the standing battery too."""
    name, space = named
    kinds = [kind for _, codes in ROUNDS for kind in codes(space)]
    codes = [Code(kind.__name__.replace("_", " "), "unseen", kind) for kind in kinds]
    rates = simulation_of(space, count).rates(codes)
    return pd.concat([rates, task_rates(space, count)]) if name in NEW_TASKS else rates


if __name__ == "__main__":
    tasks = NEW_TASKS | OLD_TASKS
    main({name: lambda name=name: (name, tasks[name]()) for name in tasks}, rates_of)
