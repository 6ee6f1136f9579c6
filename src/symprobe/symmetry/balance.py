"""A second test for random play: if it starts evenly, a symmetry must keep its whole course.

This sees rare events, such as which leg touches down, that a model of all transitions passes over.
"""

import numpy as np

from symprobe.support.types import Floats
from symprobe.symmetry.evidence import Evidence
from symprobe.symmetry.experience import Experience, refuted
from symprobe.symmetry.generator import Symmetry

MAX_COORDINATES = 32
EVEN, UNEVEN = 3.0, 6.0  # standard errors


def imbalance(played: Experience, symmetry: Symmetry, tolerance: float) -> Evidence | None:
    """A refutation, if the first states look like their images and later ones do not."""
    if played.states.shape[1] > MAX_COORDINATES:
        return None
    images = symmetry.map_observations(played.observations)
    both = np.array([played.states, images.reshape(len(played), -1)])
    ours, theirs = np.tanh(both / np.sqrt((both**2).mean(axis=(0, 1))).clip(1e-12))
    # The pairs of coordinates, of which one may be the constant that comes last.
    one, other = np.triu_indices(ours.shape[1] + 1)
    ours, theirs = (np.column_stack([own, np.ones(len(own))]) for own in (ours, theirs))
    ours, theirs = (own[:, one] * own[:, other] for own in (ours, theirs))

    starts = np.unique(played.episodes, return_index=True)[1]
    gaps = _standard_gaps(played.episode_sums(ours), played.episode_sums(theirs), tolerance)
    if _standard_gaps(ours[starts], theirs[starts], 0).max() > EVEN or gaps.max() < UNEVEN:
        return None
    worst = int(gaps.argmax())
    pair = sorted({one[worst], other[worst]} - {played.states.shape[1]})
    what = "coordinates {} and {} together" if len(pair) == 2 else "coordinate {}"
    reason = (
        f"Episodes start alike with and without the map, but in {len(starts):,} of them, "
        f"{what.format(*pair)} took other values than in their images, by {gaps[worst]:.0f} "
        "standard errors."
    )
    difference = (ours - theirs)[:, worst]
    row = int((difference * difference.mean()).argmax())
    return refuted(np.nan, played, row, images[row], reason)


def _standard_gaps(ours: Floats, theirs: Floats, tolerance: float) -> Floats:
    """For each column of independent rows: the mean difference beyond the tolerance, in errors."""
    difference = ours - theirs
    excess = np.abs(difference.mean(axis=0)) - tolerance * np.abs(ours).mean(axis=0)
    return np.asarray(excess / (difference.std(axis=0) / np.sqrt(len(ours)) + 1e-9))
