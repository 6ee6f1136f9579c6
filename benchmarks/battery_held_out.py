"""Tasks and codes for battery.py that had no part in the method's design."""

from functools import partial

import numpy as np
import pandas as pd
from battery_codes import maze
from scipy.spatial.distance import cdist

from symprobe.analysis.controls.place import spacing_of
from symprobe.analysis.simulation import draws
from symprobe.analysis.simulation.codes import Code
from symprobe.tasks.states import read_states


def table(x, y, labels):
    return read_states(pd.DataFrame({"state": range(len(x)), "x": x, "y": y, "image": labels}))


def pinwheel():
    """A square under quarter turns alone."""
    y, x = np.indices((12, 12)).reshape(2, -1)
    turns = np.array([(x, y), (11 - y, x), (11 - x, 11 - y), (y, 11 - x)])
    return table(x, y, (turns[:, 0] * 12 + turns[:, 1]).min(axis=0))


def tilted_ellipse():
    """Scattered points, mirrored in an axis that is not one of the camera's."""
    rng = np.random.default_rng(7)
    half = np.sqrt(rng.random(70)) * np.exp(1j * rng.uniform(0.05, np.pi - 0.05, 70))
    half = 12 * half.real + 7j * half.imag
    points = np.concatenate([half, half.conj()]) * np.exp(0.5j)
    return table(points.real, points.imag, np.arange(140) % 70)


def glide():
    """A band whose second half is its first, shifted and flipped."""
    y, x = np.indices((7, 18)).reshape(2, -1)
    return table(x, y, np.where(x < 9, y, 6 - y) * 9 + x % 9)


HELD_OUT_TASKS = {
    "pinwheel": pinwheel,
    "tilted ellipse": tilted_ellipse,
    "glide": glide,
    "H": maze(*["...#######..."] * 4, "." * 13, "......G......", *["...#######..."] * 5),
    "slippery arch": maze("....G....", *["." * 9] * 4, *["...###..."] * 6, slip=0.2),
    "staircase": maze(*("." * (13 - row) + "#" * row for row in range(12, 0, -1)), "G" + "." * 12),
    "two courtyards": maze(
        "." * 15, *["..###.....###.."] * 3, ".......G.......", "." * 15, ".###.#####.###.", "." * 15
    ),
}


def held_out_codes(space):
    place = (space.place - space.place.min(axis=0)) / spacing_of(space.place)
    distances, count, points = cdist(place, place), len(place), place @ [1, 1j]

    def anchors(rng, units):
        return points[:, None] - points[rng.integers(count, size=units)]

    def cauchy_fields(rng, units):
        return 1 / (1 + (draws.landmarks(distances, rng, units) / rng.uniform(1, 4, units)) ** 2)

    def spirals(rng, units):
        offsets = anchors(rng, units)
        return np.cos(np.abs(offsets) / 2 + np.angle(offsets + 0.1)) * np.exp(-np.abs(offsets) / 6)

    def wedges(rng, units):
        return (np.cos(np.angle(anchors(rng, units) + 0.1) - rng.uniform(0, 7, units)) > 0.8) * 1.0

    def boxes(rng, units):
        offsets, sides = anchors(rng, units), rng.uniform(1, 5, (2, units))
        return ((np.abs(offsets.real) < sides[0]) & (np.abs(offsets.imag) < sides[1])) * 1.0

    def ridges(rng, units):
        return np.exp(-np.abs((anchors(rng, units) * np.exp(1j * rng.uniform(0, 7, units))).real))

    def dipoles(rng, units):
        offsets = anchors(rng, units) * np.exp(1j * rng.uniform(0, 7, units))
        return offsets.real * np.exp(-(np.abs(offsets) ** 2) / 12)

    def residual_network(rng, units):
        layer = draws.mixed(draws.unit_power(place), rng, units)
        for _ in range(3):
            layer = layer + draws.mixed(draws.rectified(layer, rng, units), rng, units) / units
        return layer

    def softmax_of_five_signals(rng, units):
        scores = np.exp(
            2 * draws.unit_power(draws.smooth_signals(place, 5, rng, units)) * units**0.5
        )
        return scores / scores.sum(axis=1, keepdims=True)

    def nearest_of_three_beacons(rng, units):
        nearest = draws.landmarks(distances, rng, 3).min(axis=1, keepdims=True)
        return np.exp(-((nearest - rng.uniform(0, nearest.max(), units)) ** 2) / 2)

    def sawtooth_waves(rng, units):
        return (place @ rng.normal(0, 0.15, (2, units)) + rng.random(units)) % 1

    return [
        *(cauchy_fields, spirals, wedges, boxes, ridges, dipoles, residual_network),
        *(softmax_of_five_signals, nearest_of_three_beacons, sawtooth_waves),
    ]


def held_out_symmetric_codes(space, relation, share):
    """Each blind code above, averaged over the classes, beside the next one as it is."""
    kinds, codes = held_out_codes(space), {}
    for kind, other in zip(kinds, [*kinds[1:], kinds[0]], strict=True):
        parts = partial(draws.averaged, kind, relation.labels), other
        draw = partial(draws.summed, parts, (share, 1 - share))
        codes[kind.__name__] = Code(kind.__name__, "averaged", draw, (relation.name,), share)
    return codes
