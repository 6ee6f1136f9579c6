"""Controls for states that share a place."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from symprobe.analysis.space import StateSpace
from symprobe.sources.recordings.track import Track
from symprobe.support.arrays import Floats

FIELD_WIDTHS = (0.7, 2.0)  # in spacings
MAX_FIELDS = 200
MAX_LABELS = 12


def with_conjunctions(space: StateSpace, track: Track) -> StateSpace:
    """Cells for a place and a heading together, or a place and a route, know no symmetry either.

    The controls for each alone do not add up to them.
    """
    places = track.places
    if places is None or not places.twins:
        return space
    features = {}
    if track.velocity is not None:
        velocity, state = track.velocity[track.used], track.state[track.used]
        heading = velocity / np.linalg.norm(velocity, axis=1, keepdims=True).clip(1e-12)
        sums = [np.bincount(state, own, len(space.states)) for own in heading.T]
        samples = np.bincount(state, minlength=len(space.states)).clip(1)
        features["heading"] = [np.column_stack(sums) / samples[:, None]]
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
