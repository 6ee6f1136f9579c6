"""Ways to draw a layer. Each function's last two arguments make it a `Draw`."""

from collections.abc import Callable, Sequence

import numpy as np

from symprobe.analysis.geometry.gram import group_means
from symprobe.analysis.relation import classes_of
from symprobe.support.arrays import Array, Floats, Ints

Rng = np.random.Generator
Draw = Callable[[Rng, int], Floats]
"""Gives (states, units), for a number of units."""


def noise_with_gain(states: int, rng: Rng, units: int) -> Floats:
    return (1 + rng.normal(size=(states, units))) * rng.lognormal(sigma=0.5, size=(states, 1))


def label_code(labels: Ints, rng: Rng, units: int) -> Floats:
    """A random vector for each class, and for each unlabelled state."""
    classes = classes_of(labels)
    return rng.normal(size=(classes.max() + 1, units))[classes]


def landmarks(distances: Floats, rng: Rng, units: int) -> Floats:
    return distances[:, rng.integers(distances.shape[1], size=units)]


def fields(distances: Floats, width: float, rng: Rng, units: int) -> Floats:
    return np.asarray(np.exp(-0.5 * (landmarks(distances, rng, units) / width) ** 2))


def stretched_fields(
    place: Floats, widths: tuple[float, float], angle: float | None, rng: Rng, units: int
) -> Floats:
    """All are stretched in one direction, which is drawn unless `angle` gives it."""
    angle = rng.uniform(0, np.pi) if angle is None else angle
    turned = place @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    offsets = (turned[:, None] - turned[rng.integers(len(place), size=units)]) / widths
    return np.asarray(np.exp(-0.5 * (offsets**2).sum(axis=2)))


def hexagonal_grids(place: Floats, rng: Rng, units: int) -> Floats:
    """Three plane waves at 60° to each other, in three modules with their own orientations."""
    module = np.arange(units) % 3
    angles = rng.uniform(0, np.pi, 3)[module] + np.pi / 3 * np.arange(3)[:, None]
    waves = place[:, :1, None] * np.cos(angles) + place[:, -1:, None] * np.sin(angles)
    phases = waves * 2 * np.pi / (5 * 1.4**module) + rng.uniform(0, 2 * np.pi, angles.shape)
    return np.asarray(np.cos(phases).sum(axis=1).clip(0))


def square_grid(place: Floats, rng: Rng, units: int) -> Floats:
    phases = place[:, :, None] * 2 * np.pi / rng.uniform(3, 8)
    return np.asarray(np.cos(phases + rng.uniform(0, 2 * np.pi, (2, units))).sum(axis=1).clip(0))


def boundary_cells(rays: Floats, rng: Rng, units: int) -> Floats:
    """Each prefers a wall at some distance in some direction (Hartley et al. 2000)."""
    angles = 2 * np.pi * np.arange(rays.shape[1]) / rays.shape[1]
    direction = rng.uniform(0, 2 * np.pi, units)
    distance = rng.uniform(0, np.quantile(rays, 0.9), units)
    angular = np.exp(8 * (np.cos(angles[:, None] - direction) - 1))
    radial = np.exp(-0.5 * ((rays[..., None] - distance) / (0.5 + distance / 4)) ** 2)
    return np.asarray((radial * angular).sum(axis=1))


def mixed(features: Floats, rng: Rng, units: int) -> Floats:
    """A random linear layer."""
    return np.asarray(features @ rng.normal(size=(features.shape[1], units)))


def rectified(features: Floats, rng: Rng, units: int) -> Floats:
    """A random ReLU layer."""
    scaled = unit_power(features) * np.sqrt(features.shape[1])
    return np.asarray((mixed(scaled, rng, units) + rng.normal(size=units)).clip(0))


def network(features: Floats, depth: int, rng: Rng, units: int) -> Floats:
    """The last layer of a ReLU network as PyTorch initialises it, on the features as they are."""
    for _ in range(depth):
        bound = 1 / np.sqrt(features.shape[1])
        weights = rng.uniform(-bound, bound, (features.shape[1], units))
        features = (features @ weights + rng.uniform(-bound, bound, units)).clip(0)
    return features


def smooth_signals(place: Floats, count: int, rng: Rng, units: int) -> Floats:
    """A few smooth random fields, mixed into all units."""
    waves = 64
    frequencies = rng.normal(size=(place.shape[1], count * waves)) * 1.5 / place.std(axis=0).max()
    parts = np.cos(place @ frequencies + rng.uniform(0, 2 * np.pi, count * waves))
    return mixed(parts.reshape(len(place), count, waves).sum(axis=2), rng, units)


def copied(draw: Draw, count: int, rng: Rng, units: int) -> Floats:
    """Only this many units are distinct."""
    return draw(rng, count)[:, np.arange(units) % count]


def gated(draw: Draw, labels: Ints, rng: Rng, units: int) -> Floats:
    return draw(rng, units) * (label_code(labels, rng, units) > 0)


def summed(parts: Sequence[Draw], shares: Sequence[float], rng: Rng, units: int) -> Floats:
    """Each part has its share of the variance."""
    scaled = [
        np.sqrt(share) * unit_power(part(rng, units))
        for part, share in zip(parts, shares, strict=True)
    ]
    return np.asarray(sum(scaled))


def averaged(draw: Draw, labels: Ints, rng: Rng, units: int) -> Floats:
    """Each state gets the mean of its class, as in a network that is pooled over a group."""
    classes = classes_of(labels)
    return group_means(draw(rng, units), classes)[classes]


def with_loud_state(draw: Draw, rng: Rng, units: int) -> Floats:
    layer = draw(rng, units).copy()
    layer[rng.integers(len(layer))] *= 100
    return layer


def with_loud_units(draw: Draw, loud: Floats, rng: Rng, units: int) -> Floats:
    return np.hstack([unit_power(draw(rng, units)), 10 * unit_power(loud)])


def from_kernels(kernels: Callable[[], Sequence[Array]], rng: Rng, units: int) -> Floats:
    """Gaussian units with the covariance of one or two of these (states, states) kernels."""
    chosen = [kernels()[number] for number in rng.integers(len(kernels()), size=2)]
    variances, modes = np.linalg.eigh(np.sum([own / np.abs(own).max() for own in chosen], 0, float))
    # Eigenvalues at the level of rounding would add noise that the kernels do not have.
    return mixed(modes * np.sqrt(variances * (variances > 1e-6 * variances[-1])), rng, units)


def unit_power(layer: Floats) -> Floats:
    centred = layer - layer.mean(axis=0)
    return np.asarray(centred / (np.sqrt((centred**2).sum(axis=1).mean()) or 1.0))
