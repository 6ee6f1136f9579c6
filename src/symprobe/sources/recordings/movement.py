"""How an animal moves in each state, as controls: cells for speed or heading know no symmetry."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

from symprobe.analysis.space import StateSpace
from symprobe.sources.recordings.track import Track
from symprobe.support.arrays import Floats, Ints

HARMONICS = 4
SPEED_BUMPS = 8
FIELD_WIDTHS = (0.7, 2.0)  # in spacings
MAX_FIELDS = 200
MAX_LABELS = 12


def with_movement(space: StateSpace, state: Ints, velocity: Floats, seconds: Floats) -> StateSpace:
    """From each sample that is used: its state's row, its (samples, 1 or 2) velocity, its time."""
    shape = len(space.states), len(state)
    time_in = sparse.csr_array((seconds, (state, np.arange(len(state)))), shape)
    occupancy = time_in.sum(axis=1).clip(1e-12)[:, None]

    def by_state(*features: Floats) -> Floats:
        return np.asarray(time_in @ np.column_stack(features) / occupancy)

    speed = np.linalg.norm(velocity, axis=1)
    across = velocity[:, 1] if velocity.shape[1] > 1 else np.zeros(len(speed))
    heading = np.arctan2(across, velocity[:, 0])
    rank = pd.Series(speed).rank(pct=True).to_numpy()
    bumps = np.exp(-0.5 * ((rank[:, None] - np.linspace(0, 1, SPEED_BUMPS)) * SPEED_BUMPS) ** 2)
    profiles = {
        "speed": [by_state(speed), by_state(rank), by_state(bumps)],
        "heading": [
            by_state(np.cos(k * heading), np.sin(k * heading)) for k in range(1, HARMONICS + 1)
        ],
    }
    return replace(space, profiles={**space.profiles, **profiles})


def with_conjunctions(space: StateSpace, track: Track) -> StateSpace:
    """Cells for a place together with a speed, a heading or a route know no symmetry either.

    The controls for each alone do not add up to them.
    """
    places = track.places
    if places is None:
        return space
    features = {
        name: list(space.profiles[name][:harmonics])
        for name, harmonics in (("speed", 1), ("heading", 2))
        if name in space.profiles
    }
    for column in track.dividing:
        labels = places.labels(column)[:, None]
        distinct = sorted(set(labels.ravel()) - {""})[:MAX_LABELS]
        shares = np.where(labels == "", 1 / max(len(distinct), 1), labels == distinct)
        features[column] = list(shares.T[:, :, None])  # each label can have its own number of cells

    centres = places.tree.data[:: math.ceil(places.tree.n / MAX_FIELDS)]
    distances = cdist(places.centres, centres) / places.spacing
    fields = [np.exp(-0.5 * (distances / width) ** 2) for width in FIELD_WIDTHS]
    profiles = {
        f"place by {name}": [_products(one, field) for one in own for field in fields]
        for name, own in features.items()
    }
    return replace(space, profiles={**space.profiles, **profiles})


def _products(first: Floats, second: Floats) -> Floats:
    return np.asarray((first[:, :, None] * second[:, None, :]).reshape(len(first), -1), float)
