"""Further tasks and blind codes for battery.py, most of which no kernel matches."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import symprobe
from symprobe.analysis.controls.path import PathControl
from symprobe.analysis.controls.place import spacing_of
from symprobe.analysis.simulation import draws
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
        linked = PathControl(space).graph[space.graph_nodes][:, space.graph_nodes].toarray()
        np.fill_diagonal(linked, 1)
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


def ring_track():
    """A circular track with a mirror axis that is not one of the camera's."""
    angles = 2 * np.pi * (np.arange(72) + 0.5) / 72
    columns = {"x": 40 * np.cos(angles + 0.4), "y": 40 * np.sin(angles + 0.4)}
    columns |= {
        "neighbours": (np.arange(72) + 1) % 72,
        "mirror": np.minimum(range(72), range(71, -1, -1)),
    }
    return read_states(pd.DataFrame({"state": range(72), **columns}))


def twin_rooms():
    """The second room repeats the first: the symmetry is a shift."""
    y, x = np.indices((7, 16)).reshape(2, -1)
    columns = {"x": x + 3 * (x >= 8), "y": y, "same spot": y * 8 + x % 8}
    return read_states(pd.DataFrame({"state": range(112), **columns}))


SECOND_TASKS = {
    "ring track": ring_track,
    "twin rooms": twin_rooms,
    "corner goal with pillars": maze(
        "G.........", *["..........", "..#..#..#.", ".........."] * 3, slip=0.0
    ),
}


def second_codes(space):
    place = (space.place - space.place.min(axis=0)) / spacing_of(space.place)
    distances, count = cdist(place, place), len(place)

    def centre_and_surround(rng, units):
        squares = draws.landmarks(distances, rng, units) ** 2
        return np.exp(-squares / 4) - 0.5 * np.exp(-squares / 16)

    def gabors(rng, units):
        phases = place @ rng.normal(size=(place.shape[1], units)) + rng.uniform(0, 7, units)
        return draws.fields(distances, 3, rng, units) * np.cos(phases)

    def random_walls(rng, units):
        """Half-planes through random places, as the units of a decision tree are."""
        normals = rng.normal(size=(place.shape[1], units))
        sides = place @ normals
        return (sides > sides[rng.integers(count, size=units), range(units)]).astype(float)

    def polynomials(rng, units):
        x, y = draws.unit_power(place).T[:2]
        return draws.mixed(np.polynomial.polynomial.polyvander2d(x, y, (3, 3)), rng, units)

    def warped_fields(rng, units):
        warped = place + 2 * np.sin(place[:, ::-1] / 3 + rng.uniform(0, 7, place.shape[1]))
        return draws.fields(cdist(warped, warped), 2, rng, units)

    def fields_with_a_gain_map(rng, units):
        gain = np.exp(draws.unit_power(draws.smooth_signals(place, 1, rng, 1)))
        return gain * draws.fields(distances, 2, rng, units)

    def scan_order(rng, units):
        """Slow drift, with the states measured one after another."""
        return rng.normal(size=(count, units)).cumsum(axis=0)

    def heavy_tails(rng, units):
        return rng.standard_t(1.5, (count, units))

    def sparse_spikes(rng, units):
        return (rng.random((count, units)) < 0.01).astype(float)

    def object_vectors(rng, units):
        objects, shifts = (
            place[rng.integers(count, size=2)],
            rng.normal(0, 3, (units, place.shape[1])),
        )
        return sum(np.exp(-(cdist(place, one + shifts) ** 2) / 4) for one in objects)

    return [
        *(centre_and_surround, gabors, random_walls, polynomials, warped_fields),
        *(fields_with_a_gain_map, scan_order, heavy_tails, sparse_spikes, object_vectors),
    ]


def turned_triangle():
    """A triangular arena on a hexagonal lattice, with its three turns."""
    cells = [(a, b, 14 - a - b) for a in range(15) for b in range(15 - a)]
    a, b, _ = np.transpose(cells)
    orbit = [str(min(cell[k:] + cell[:k] for k in range(3))) for cell in cells]
    columns = {"x": a + b / 2, "y": b * np.sqrt(3) / 2, "turn": orbit}
    return read_states(pd.DataFrame({"state": range(len(cells)), **columns}))


THIRD_TASKS = {
    "triangle": turned_triangle,
    "slippery U": maze(*["...#####..."] * 7, "...........", ".....G.....", slip=0.1),
    "comb": maze(*[".#.#.#.#.#.#.#.#."] * 4, "........G........", *[".#.#.#.#.#.#.#.#."] * 4),
}


def third_codes(space):
    place = (space.place - space.place.min(axis=0)) / spacing_of(space.place)
    distances, count, dimensions = cdist(place, place), *place.shape

    def fields_of_own_shapes(rng, units):
        offsets = place[:, None] - place[rng.integers(count, size=units)]
        sheared = np.einsum("sud,ude->sue", offsets, rng.normal(0, 0.4, (units, dimensions, 2)))
        return np.exp(-(sheared**2).sum(axis=2))

    def two_bands(rng, units):
        phases = place @ rng.normal(0, 0.7, (dimensions, 2))
        return draws.rectified(np.hstack([np.sin(phases), np.cos(phases)]), rng, units)

    def attention(rng, units):
        scores = np.exp(-draws.landmarks(distances, rng, 12) / 1.5)
        return draws.mixed(scores / scores.sum(axis=1, keepdims=True), rng, units)

    def thermometers(rng, units):
        axis = rng.integers(dimensions, size=units)
        return (place[:, axis] > rng.uniform(0, place.max(axis=0)[axis])).astype(float)

    def bearings(rng, units):
        dx, dy = np.moveaxis(place[:, None, :2] - rng.uniform(-3, 18, (3, 2)), 2, 0)
        angles = np.arctan2(dy, dx)
        return draws.rectified(np.hstack([np.sin(angles), np.cos(angles)]), rng, units)

    def checkerboards(rng, units):
        squares = (place[:, :2] + rng.uniform(0, 3, 2)) // rng.integers(1, 5)
        return draws.label_code((squares % 2 @ [1, 2]).astype(int), rng, units)

    def remapped_halves(rng, units):
        side = (place @ rng.normal(size=dimensions))[:, None]
        maps = [draws.fields(distances, 2, rng, units) for _ in range(2)]
        return np.where(side > np.median(side), *maps)

    def one_loud_field(rng, units):
        loud = 30 * draws.fields(distances, 3, rng, 1)
        return np.hstack([loud, draws.fields(distances, 1.5, rng, units)])

    def rough_signals(rng, units):
        return draws.mixed(np.exp(-distances / 2) @ rng.normal(size=(count, 6)), rng, units)

    def poisson_counts(rng, units):
        return rng.poisson(0.05 + 2 * draws.fields(distances, 2.5, rng, units)).astype(float)

    return [
        *(fields_of_own_shapes, two_bands, attention, thermometers, bearings, checkerboards),
        *(remapped_halves, one_loud_field, rough_signals, poisson_counts),
    ]


def flipped_strip():
    """A strip that is mirrored in its long axis, with a value that grows along it."""
    y, x = np.indices((6, 22)).reshape(2, -1)
    columns = {"x": 5.0 * x, "y": 5.0 * y, "value": x, "mirror": np.minimum(y, 5 - y) * 22 + x}
    return read_states(pd.DataFrame({"state": range(132), **columns}))


FOURTH_TASKS = {
    "strip": flipped_strip,
    "room with an island": maze(
        ".....G.....", *["." * 11] * 3, *["...#####..."] * 3, *["." * 11] * 3
    ),
    "diamond": maze(
        *(("." * (13 - 2 * abs(row))).center(13, "#") for row in range(-6, 6)),
        "######G######",
    ),
}


def fourth_codes(space):
    place = (space.place - space.place.min(axis=0)) / spacing_of(space.place)
    distances, count, dimensions = cdist(place, place), *place.shape

    def sine_network(rng, units):
        layer = draws.unit_power(place)
        for gain in 5, 2:
            layer = np.sin(gain * draws.mixed(layer, rng, units) / np.sqrt(layer.shape[1]))
        return layer

    def city_block_fields(rng, units):
        return np.exp(-draws.landmarks(cdist(place, place, "cityblock"), rng, units) / 3)

    def rings(rng, units):
        return np.exp(-((draws.landmarks(distances, rng, units) - rng.uniform(1, 6, units)) ** 2))

    def skewed_fields(rng, units):
        ahead = place[:, :1] - place[rng.integers(count, size=units), 0]
        return np.where(ahead < 0, np.exp(ahead.clip(max=0) / 4), 0) * draws.fields(
            distances, 4, rng, units
        )

    def ranks_of_landmarks(rng, units):
        order = draws.landmarks(distances, rng, 7).argsort(axis=1).argsort(axis=1)
        return draws.rectified(order.astype(float), rng, units)

    def hashed_cells(rng, units):
        return draws.label_code(
            (place[:, :2] // 2 @ rng.integers(1, 99, 2) % 17).astype(int), rng, units
        )

    def normalised_fields(rng, units):
        layer = draws.fields(distances, 2, rng, units)
        return layer / layer.sum(axis=1, keepdims=True)

    def two_maps_multiplied(rng, units):
        return draws.hexagonal_grids(place, rng, units) * draws.fields(distances, 5, rng, units)

    def quantised_signals(rng, units):
        return np.sign(draws.smooth_signals(place, 4, rng, units))

    def logarithmic_distances(rng, units):
        beacons = rng.uniform(-5, 25, (5, dimensions))
        return draws.network(np.log(cdist(place, beacons)), 3, rng, units)

    return [
        *(sine_network, city_block_fields, rings, skewed_fields, ranks_of_landmarks, hashed_cells),
        *(normalised_fields, two_maps_multiplied, quantised_signals, logarithmic_distances),
    ]


def diagonal_mirror():
    y, x = np.indices((11, 11)).reshape(2, -1)
    columns = {"x": x, "y": y, "mirror": np.minimum(x, y) * 11 + np.maximum(x, y)}
    return read_states(pd.DataFrame({"state": range(121), **columns}))


FIFTH_TASKS = {
    "diagonal mirror": diagonal_mirror,
    "dumbbell": maze(*[".....#####....."] * 3, ".......G.......", *[".....#####....."] * 3),
    "nested boxes": maze(
        *("...........", "...........", "..###.###..", "..#.....#..", "..#.....#.."),
        *("..#..G..#..", "..#.....#..", "..#######..", "...........", "..........."),
    ),
}


def fifth_codes(space):
    place = (space.place - space.place.min(axis=0)) / spacing_of(space.place)
    distances, count, dimensions = cdist(place, place), *place.shape

    def pooled_fields(rng, units):
        return np.max([draws.fields(distances, 1.5, rng, units) for _ in range(4)], axis=0)

    def chirps(rng, units):
        return np.cos(draws.landmarks(distances, rng, units) ** 2 / rng.uniform(5, 40, units))

    def gated_linear_units(rng, units):
        inputs = np.column_stack([draws.unit_power(place), np.ones(count)])
        return draws.mixed(inputs, rng, units) * draws.rectified(place, rng, units)

    def skewed_lattice(rng, units):
        phases = place @ rng.normal(0, 0.8, (dimensions, 2))
        waves = np.cos(phases[:, :, None] + rng.uniform(0, 7, (2, units)))
        return np.exp(2 * waves.sum(axis=1))

    def dropped_out_fields(rng, units):
        return draws.fields(distances, 4, rng, units) * (rng.random((count, units)) < 0.5)

    return [pooled_fields, chirps, gated_linear_units, skewed_lattice, dropped_out_fields]


ROUNDS = [
    (FIRST_TASKS, first_codes),
    (SECOND_TASKS, second_codes),
    (THIRD_TASKS, third_codes),
    (FOURTH_TASKS, fourth_codes),
    (FIFTH_TASKS, fifth_codes),
]
FURTHER_TASKS = {name: make for tasks, _ in ROUNDS for name, make in tasks.items()}


def further_codes(space):
    return [kind for _, codes in ROUNDS for kind in codes(space)]
