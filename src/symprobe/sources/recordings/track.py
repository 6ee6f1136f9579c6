"""Where the animal was: position samples assigned to states, and those that are left out."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from symprobe.analysis.join import MIN_STATES
from symprobe.analysis.layout import path_distances
from symprobe.analysis.space import StateSpace
from symprobe.settings.recording import RecordingSettings
from symprobe.sources.recordings.data import Recording
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.types import Bools, Floats, Ints

SPEED_SECONDS = 0.25  # speed is measured from this long before to this long after, past jitter
HEADING_SECONDS = 1.0
MIN_PASSES = 2
MIN_SHARE_ON_MAZE = 0.5


@dataclass(frozen=True, eq=False)
class Track:
    """Samples in time order. Each stands for the time up to halfway to its neighbours.

    Attributes:
        centres: The states in camera coordinates.
        passes: The stretch of time that each sample belongs to.
        counts: Samples by what became of them.
    """

    times: Floats
    position: Floats
    velocity: Floats
    edges: Floats
    centres: Floats
    state: Ints
    passes: Ints
    used: Bools
    counts: dict[str, int]


def follow(recording: Recording, space: StateSpace, settings: RecordingSettings) -> Track:
    if space.place is None:
        raise SymprobeError(
            "A recording needs to know where the states are: give --states an x and a y."
        )
    extent = space.place if space.extent is None else space.extent
    centres = _in_camera(space.place, extent, settings.corners)
    tree = KDTree(centres)
    if not (gaps := tree.query(centres, 2)[0][:, 1]).all():
        twins = listing(space.states[row] for row in np.flatnonzero(gaps == 0).tolist())
        raise SymprobeError(
            f"The states {twins} share a place, so position cannot tell them apart."
        )
    spacing = float(np.median(gaps))

    tracked = np.isfinite(recording.position).all(axis=1) & np.isfinite(recording.times)
    times, first = np.unique(recording.times[tracked], return_index=True)
    if len(times) < 2:
        raise SymprobeError("The recording has no position: every sample is missing.")
    position = recording.position[tracked][first]
    start, stop = recording.clock[[0, -1]].tolist()
    if min(stop, times[-1]) - max(start, times[0]) < 0.01 * max(stop - start, float(np.ptp(times))):
        raise SymprobeError(
            f"The clocks do not overlap, or barely: activity runs from {start:g} to {stop:g}, and "
            f"position from {times[0]:g} to {times[-1]:g}. Put both in seconds, on one clock."
        )
    distance, state = tree.query(position)
    velocity = _change(times, position, SPEED_SECONDS) / (2 * SPEED_SECONDS)
    steps = np.diff(times, prepend=times[0], append=times[-1])
    ranges = np.reshape(settings.times or (-np.inf, np.inf), (-1, 2, 1))
    reasons = {
        "while no activity was recorded": ~recording.covers(times),
        "outside the chosen times": ~((ranges[:, 0] <= times) & (times <= ranges[:, 1])).any(
            axis=0
        ),
        "beside a tracking gap": np.maximum(steps[:-1], steps[1:]) > settings.max_gap,
        "immobile": np.linalg.norm(velocity, axis=1) < settings.min_speed * spacing,
        "off the maze": distance > settings.max_distance * spacing,
        "in another direction": ~_heading(times, velocity, state, space, settings),
    }
    counts = {
        "without a position": int((~tracked).sum()),
        "at a repeated time": int(tracked.sum()) - len(times),
    }
    used = np.ones(len(times), bool)
    for reason, dropped in reasons.items():
        counts[reason] = int((used & dropped).sum())
        if reason == "off the maze" and counts[reason] > MIN_SHARE_ON_MAZE * used.sum():
            raise SymprobeError(
                f"The positions miss the maze: the animal moves within {_box(position[used])}, and "
                f"the states lie within {_box(centres)}. Give the states in camera coordinates, or "
                "place the maze with --recording.corners, or choose --recording.times."
            )
        used &= ~dropped

    edges = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    passes = ((times - times[0]) // settings.pass_seconds).astype(np.int64)
    occupancy = np.bincount(state[used], np.diff(edges)[used], len(centres))
    visits = np.bincount(np.unique([state[used], passes[used]], axis=1)[0], minlength=len(centres))
    visited = (occupancy >= settings.min_occupancy) & (visits >= MIN_PASSES)
    counts["in a rarely visited state"] = int((used & ~visited[state]).sum())
    if visited.sum() < MIN_STATES:
        why = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
        raise SymprobeError(
            f"Only {visited.sum()} states were visited enough. Samples left out: {why}."
        )
    used &= visited[state]
    return Track(
        times,
        position,
        velocity,
        edges,
        centres,
        state,
        passes,
        used,
        {"used": int(used.sum()), **counts},
    )


def _in_camera(place: Floats, extent: Floats, corners: tuple[float, ...]) -> Floats:
    if not corners:
        return place
    top_left, bottom_right, *given = np.reshape(corners, (-1, 2))
    top_right = given[0] if given else np.array([bottom_right[0], top_left[1]])
    shares = (place - extent.min(axis=0)) / np.ptp(extent, axis=0).clip(1e-12)
    return np.asarray(top_left + shares @ [top_right - top_left, bottom_right - top_right])


def _change(times: Floats, series: Floats, seconds: float) -> Floats:
    """How much each column changes from `seconds` before each sample to `seconds` after."""
    changes = [
        np.interp(times + seconds, times, c) - np.interp(times - seconds, times, c)
        for c in series.T
    ]
    return np.column_stack(changes)


def _heading(
    times: Floats, velocity: Floats, state: Ints, space: StateSpace, settings: RecordingSettings
) -> Bools:
    direction = settings.direction
    if direction == "any":
        return np.ones(len(times), bool)
    if direction[0] in "+-":
        along = velocity[:, "xy".index(direction[1])] * (1 if direction[0] == "+" else -1)
        return np.asarray(along >= np.abs(velocity).max(axis=1))
    if settings.origin not in space.index or space.links is None:
        raise SymprobeError(
            f"{direction.capitalize()} travel needs --recording.origin, such as "
            f"{space.states[0]!r}, and the states' neighbours."
        )
    away = path_distances(space)[space.index[str(settings.origin)], state]
    change = _change(times, away[:, None], HEADING_SECONDS)[:, 0]
    return change > 0 if direction == "outbound" else change < 0


def _box(points: Floats) -> str:
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return f"x {left:g} to {right:g}, y {top:g} to {bottom:g}"
