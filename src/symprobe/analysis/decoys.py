"""Synthetic codes that know nothing of a task's symmetry, and codes with a relation planted."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from symprobe.analysis.controls import path_distances
from symprobe.analysis.space import StateSpace, value_levels
from symprobe.support.types import Floats, Ints

Draw = Callable[[np.random.Generator, int], Floats]
"""Gives states × units, for a number of units."""


def decoys(space: StateSpace) -> dict[str, Draw]:
    """Every decoy that can be built from what `space` knows."""
    found: dict[str, Draw] = {"noise with gain": partial(_noise_with_gain, len(space.states))}
    policy, depth = space.relations.get("policy"), space.relations.get("depth")
    if space.value is not None:
        gaps = np.abs(space.value[:, None] - space.value) / (np.ptp(space.value) or 1.0)
        found["value, broad tuning"] = partial(_fields, gaps, 0.3)
        found["value, narrow tuning"] = partial(_fields, gaps, 0.03)
        if not space.continuous_value:
            found["value, one code per level"] = partial(label_code, value_levels(space.value))
        if policy is not None:
            found["value × action"] = partial(_product, found["value, narrow tuning"], policy)
    if policy is not None:
        found["action"] = partial(label_code, policy)
    if depth is not None:
        found["depth"] = partial(label_code, depth)
    if "walls" in space.controls:
        found["adjacent walls"] = partial(_rectified, space.controls["walls"])
    if space.place is not None:
        distances = cdist(space.place, space.place)
        spacing = float(np.median(np.partition(distances, 1, axis=1)[:, 1])) or 1.0
        for width in (1, 3, 8):
            found[f"place fields, width {width}"] = partial(_fields, distances / spacing, width)
        found["grid cells"] = partial(_grid_cells, space.place / spacing)
        found["coordinates"] = partial(_rectified, space.place)
    if space.links is not None:
        steps = path_distances(space)
        for width in (1, 3, 8):
            found[f"path fields, width {width}"] = partial(_fields, steps, width)
        found["landmark distances"] = partial(_landmarks, steps)
    for parts in (
        ("value, broad tuning", "place fields, width 3"),
        ("value, narrow tuning", "path fields, width 3", "noise with gain"),
        ("action", "place fields, width 3", "landmark distances"),
    ):
        if all(part in found for part in parts):
            name = " + ".join(part.split(",")[0] for part in parts)
            found[name] = partial(_mixture, [found[part] for part in parts])
    return found


def holds(decoy: str, relation: str) -> bool:
    """Whether a decoy is built from the relation, so that `encoded` would be right."""
    return {"policy": "action", "value": "value", "depth": "depth"}.get(relation, "\0") in decoy


def planted(labels: Ints, effect: float, background: Draw) -> Draw:
    """`background` plus a code for the classes that is just strong enough to have this effect."""
    # Centring makes different classes a little unlike, which adds to the effect.
    share = effect * np.mean(labels[:, None] != labels)

    def draw(rng: np.random.Generator, units: int) -> Floats:
        signal, rest = _unit_power(label_code(labels, rng, units)), background(rng, units)
        return np.asarray(np.sqrt(share) * signal + np.sqrt(1 - share) * _unit_power(rest))

    return draw


def label_code(labels: Ints, rng: np.random.Generator, units: int) -> Floats:
    """A random vector for each class, and for each unlabelled state."""
    distinct = np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)
    return rng.normal(size=(distinct.max() + 1, units))[distinct]


def _noise_with_gain(states: int, rng: np.random.Generator, units: int) -> Floats:
    return (1 + rng.normal(size=(states, units))) * rng.lognormal(sigma=0.5, size=(states, 1))


def _fields(distances: Floats, width: float, rng: np.random.Generator, units: int) -> Floats:
    return np.asarray(np.exp(-0.5 * (_landmarks(distances, rng, units) / width) ** 2))


def _landmarks(distances: Floats, rng: np.random.Generator, units: int) -> Floats:
    return distances[:, rng.integers(len(distances), size=units)]


def _grid_cells(place: Floats, rng: np.random.Generator, units: int) -> Floats:
    """Three plane waves at 60° to each other, in three modules with their own orientations."""
    module = np.arange(units) % 3
    angles = rng.uniform(0, np.pi, 3)[module] + np.pi / 3 * np.arange(3)[:, None]
    waves = place[:, :1, None] * np.cos(angles) + place[:, -1:, None] * np.sin(angles)
    phases = waves * 2 * np.pi / (5 * 1.4**module) + rng.uniform(0, 2 * np.pi, angles.shape)
    return np.asarray(np.cos(phases).sum(axis=1).clip(0))


def _rectified(features: Floats, rng: np.random.Generator, units: int) -> Floats:
    """A random ReLU layer."""
    features = _unit_power(features) * np.sqrt(features.shape[1])
    weights = rng.normal(size=(features.shape[1], units))
    return np.asarray((features @ weights + rng.normal(size=units)).clip(0))


def _product(tuning: Draw, labels: Ints, rng: np.random.Generator, units: int) -> Floats:
    return tuning(rng, units) * (label_code(labels, rng, units) > 0)


def _mixture(parts: list[Draw], rng: np.random.Generator, units: int) -> Floats:
    return np.asarray(sum(_unit_power(part(rng, units)) for part in parts))


def _unit_power(code: Floats) -> Floats:
    centred = code - code.mean(axis=0)
    return np.asarray(centred / (np.sqrt((centred**2).sum(axis=1).mean()) or 1.0))
