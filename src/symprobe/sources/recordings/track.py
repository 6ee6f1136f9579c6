"""What the animal did: samples assigned to states, and clocks or places that do not fit."""

from dataclasses import dataclass

import numpy as np

from symprobe.analysis.join import MIN_STATES
from symprobe.analysis.space import StateSpace
from symprobe.settings.recording import RecordingSettings
from symprobe.sources.recordings.data import Recording, overlaps, ranges_of, within
from symprobe.sources.recordings.labels import SampleLabels
from symprobe.sources.recordings.places import (
    NO_STATE,
    ROUTE_COLUMNS,
    Places,
    Route,
    better_corners,
    change,
)
from symprobe.support.arrays import Array, Bools, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import column_name

SPEED_SECONDS = 0.25  # speed is measured from this long before to this long after, past jitter
MIN_PASSES = 2
STEP_SECONDS = 0.02  # of the samples that stand in where there are only intervals
MAX_STEPS = 2_000_000
MIN_OVERLAP = 0.01
MIN_SPACINGS_COVERED = 1.5
# Over 14 hours in which no unit fires every 5 s are more likely to be 50 s or more in ms.
LONG_SECONDS, SLOW_HZ = 50_000, 0.2
IN_TICKS = "If the times are in milliseconds, pass --recording.clock-rate 1000"


@dataclass(frozen=True, eq=False)
class Track:
    """Samples in time order. Each stands for the time up to halfway to its neighbours.

    Attributes:
        position: (samples, 1 or 2), or None where there are only labels. So is `velocity`.
        dividing: The columns that told apart the states of one place.
        passes: The stretch of time that each sample belongs to.
        counts: Samples by what became of them.
        unknown: Labels that are not states.
    """

    times: Floats
    position: Floats | None
    velocity: Floats | None
    edges: Floats
    places: Places | None
    dividing: list[str]
    state: Ints
    passes: Ints
    used: Bools
    counts: dict[str, int]
    unknown: list[str]


def follow(recording: Recording, space: StateSpace, settings: RecordingSettings) -> Track:
    times, samples, counts = _samples(recording, settings)
    check_clocks(recording, times)
    check_sampling(times, settings)
    edges = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    reasons = _by_time(recording, times, edges, settings)

    places, route, position, velocity = Places.of(space, settings.corners), None, None, None
    if recording.position is not None:
        position = _in_dimensions(recording.position[samples], places)
        velocity = change(times, position, SPEED_SECONDS) / (2 * SPEED_SECONDS)
    if position is not None and velocity is not None and places is not None:
        distance, place = places.tree.query(position)
        on_maze = distance <= settings.max_distance * places.spacing
        route = Route(places, times, position, velocity, place, on_maze, settings.origin)
        reasons["immobile"] = np.linalg.norm(velocity, axis=1) < settings.min_speed * places.spacing
        check_position(route, distance, ~np.any(list(reasons.values()), axis=0), settings)
        reasons["off the maze"] = ~on_maze
    if settings.direction != "any":
        if route is None:
            raise SymprobeError("--recording.direction needs a position, and states with an x.")
        reasons["in another direction"] = (
            route.directions([settings.direction]) != settings.direction
        )

    labels = SampleLabels(recording, samples, times, settings.clock_rate)
    state, dividing, unknown = _states(labels, route, space, column_name(settings.state))
    reasons["in none of the states"] = state == NO_STATE
    used = np.ones(len(times), bool)
    for reason, dropped in reasons.items():
        counts[reason] = int((used & dropped).sum())
        used &= ~dropped

    passes = ((times - times[0]) // settings.pass_seconds).astype(np.int64)
    size = len(space.states)
    occupancy = np.bincount(state[used], np.diff(edges)[used], size)
    visits = np.bincount(np.unique(passes[used] * size + state[used]) % size, minlength=size)
    visited = (occupancy >= settings.min_occupancy) & (visits >= MIN_PASSES)
    counts["in a rarely visited state"] = int((used & ~visited[state]).sum())
    if visited.sum() < MIN_STATES:
        why = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
        raise SymprobeError(
            f"Only {visited.sum()} states were visited enough. Samples left out: {why}."
        )
    used &= visited[state]
    counts = {"used": int(used.sum()), **counts}
    return Track(
        times, position, velocity, edges, places, dividing, state, passes, used, counts, unknown
    )


def _samples(
    recording: Recording, settings: RecordingSettings
) -> tuple[Floats, Ints, dict[str, int]]:
    """The times in order, the sample that each is, and the count of those that are no use."""
    if recording.times is None:
        assert recording.intervals is not None
        ranges = ranges_of(recording.intervals) / settings.clock_rate
        start, stop = np.nanmin(ranges), np.nanmax(ranges)
        step = max(STEP_SECONDS, (stop - start) / MAX_STEPS)
        times = np.arange(start - step / 2, stop + step, step)
        return times, np.arange(len(times)), {}
    tracked = np.isfinite(recording.times)
    if recording.position is not None:
        tracked &= np.isfinite(recording.position).all(axis=1)
    times, first = np.unique(recording.times[tracked], return_index=True)
    if len(times) < 2:
        raise SymprobeError("The recording has no position: every sample is missing.")
    counts = {
        "without a position": int((~tracked).sum()),
        "at a repeated time": int(tracked.sum()) - len(times),
    }
    return times, np.flatnonzero(tracked)[first], counts


def _by_time(
    recording: Recording, times: Floats, edges: Floats, settings: RecordingSettings
) -> dict[str, Bools]:
    steps = np.diff(times, prepend=times[0], append=times[-1])
    chosen = np.reshape(settings.times or (times[0], times[-1]), (-1, 2))
    return {
        "while no activity was recorded": ~recording.covers(times),
        "at invalid times": overlaps(np.column_stack([edges[:-1], edges[1:]]), recording.invalid),
        "outside the chosen times": ~within(np.column_stack([times, times]), chosen),
        "beside a tracking gap": np.maximum(steps[:-1], steps[1:]) > settings.max_gap,
    }


def _in_dimensions(position: Floats, places: Places | None) -> Floats:
    """A track may be given with a constant y on either side."""
    if places is None or places.centres.shape[1] == position.shape[1]:
        return position
    is_planar = position.shape[1] == 2
    if np.ptp((position if is_planar else places.centres)[:, 1]):
        planar, linear = ("position", "states") if is_planar else ("states", "position")
        raise SymprobeError(
            f"There is an x and a y for the {planar}, but only an x for the {linear}. Give both "
            "in the same coordinates."
        )
    if is_planar:
        return position[:, :1]
    return np.column_stack([position, np.full(len(position), places.centres[0, 1])])


def _states(
    labels: SampleLabels, route: Route | None, space: StateSpace, column: str
) -> tuple[Ints, list[str], list[str]]:
    """Each sample's state, the columns that divided places, and the labels that are no states."""
    if column in labels:
        names, name = np.unique(labels.get(column, space.states).astype(str), return_inverse=True)
        rows = np.array([space.index.get(own, NO_STATE) for own in names])
        unknown = [str(own) for own in names[rows == NO_STATE] if own]
        if (rows != NO_STATE).any():
            return rows[name], [c for c in ROUTE_COLUMNS if c in space.descriptions], unknown
        if route is None:
            raise SymprobeError(
                f"The recording's {column!r} holds {listing(unknown) or 'nothing'}, but the "
                f"states' ids look like {listing(space.states[:3])}."
            )
    if route is None:
        raise SymprobeError(
            "A recording needs a position and states with an x, or else labels that name the "
            f"states in a column {column!r}, which --recording.state chooses."
        )
    tags: dict[str, Array] = {}
    for own in route.places.dividing_columns():
        if own in labels:
            tags[own] = labels.get(own, route.places.labels(own))
        elif own in ROUTE_COLUMNS:
            tags[own] = route.labels(own)
    return route.places.states_at(route.place, tags), list(tags), []


def check_clocks(recording: Recording, times: Floats) -> None:
    """`times` are those of the samples or trials, in order."""
    start, stop = recording.clock[[0, -1]].tolist()
    overlap = min(stop, times[-1]) - max(start, times[0])
    if overlap < MIN_OVERLAP * max(stop - start, float(np.ptp(times))):
        raise SymprobeError(
            f"The clocks do not overlap, or barely: activity runs from {start:g} to {stop:g}, and "
            f"behaviour from {times[0]:g} to {times[-1]:g}. Put both in seconds, on one clock."
        )
    if recording.spikes is not None and stop - start > LONG_SECONDS:
        fastest = max(map(len, recording.spikes.values())) / (stop - start)
        if fastest < SLOW_HZ:
            raise SymprobeError(
                f"The recording would last {(stop - start) / 3600:,.0f} hours, with no unit above "
                f"{fastest:.2g} Hz, so its times seem not to be seconds. {IN_TICKS}."
            )


def check_sampling(times: Floats, settings: RecordingSettings) -> None:
    if (step := float(np.median(np.diff(times)))) > settings.max_gap:
        raise SymprobeError(
            f"The samples would be {step:g} s apart, which counts as a gap. {IN_TICKS}. If they "
            f"are seconds, pass --recording.max-gap {2 * step:g}."
        )


def check_position(
    route: Route, distance: Floats, moving: Bools, settings: RecordingSettings
) -> None:
    """`distance` is each sample's from the nearest state."""
    places, centres, position = route.places, route.places.centres, route.position
    low, high = np.quantile(position[moving] if moving.any() else position, [0.01, 0.99], axis=0)
    misfit = (
        f"The positions miss the maze: the animal moves within {_box(low, high)}, and the "
        f"states lie within {_box(centres.min(axis=0), centres.max(axis=0))}. Give both in "
        "one unit, such as pixels or metres"
    )
    if centres.shape[1] == 2:
        misfit += ", or place the maze with --recording.corners"
    if (high - low).max() < MIN_SPACINGS_COVERED * places.spacing:
        raise SymprobeError(f"{misfit}, or choose --recording.times.")
    if settings.check_fit and (fit := better_corners(places, position[moving], settings.corners)):
        raise SymprobeError(
            "The positions miss the maze: they fit it far better if it is shifted, stretched or "
            f"flipped. If the camera's coordinates differ so, pass --recording.corners {fit}. If "
            "the states do lie as given, pass --recording.no-check-fit."
        )
    # What a narrower reach than one spacing leaves out is the user's choice, and no misfit.
    is_far = distance > max(settings.max_distance, 1) * places.spacing
    share_off = (moving & is_far).sum() / max(moving.sum(), 1)
    if share_off > settings.max_off_maze:
        raise SymprobeError(
            f"{misfit}. As it is, {share_off:.0%} of the moving samples are far from every state. "
            "If the animal really was elsewhere, leave those out with --recording.times or "
            "--recording.max-off-maze 1."
        )


def _box(low: Floats, high: Floats) -> str:
    return ", ".join(
        f"{axis} {a:.4g} to {b:.4g}" for axis, a, b in zip("xy", low, high, strict=False)
    )
