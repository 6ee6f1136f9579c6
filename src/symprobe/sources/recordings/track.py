"""What the animal did: samples assigned to states."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from symprobe.analysis.join import MIN_STATES
from symprobe.analysis.space import StateSpace
from symprobe.settings.data import RecordingSettings
from symprobe.sources.recordings.alignment import check_clocks, check_path, check_sampling
from symprobe.sources.recordings.places import NO_STATE, ROUTE_COLUMNS, Places, Route, change
from symprobe.sources.recordings.recording import (
    ROUNDING,
    Recording,
    left_out,
    overlaps,
    ranges_of,
    sifted,
    within,
)
from symprobe.support.arrays import Array, Bools, Floats, Ints, first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name

SPEED_SECONDS = 0.25  # speed is measured from this long before to this long after, past jitter
MIN_PASSES = 2
STEP_SECONDS = 0.02  # of the samples that stand in where there are only intervals
MAX_STEPS = 2_000_000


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
    steps = np.diff(times, prepend=times[0], append=times[-1])
    chosen = np.reshape(settings.times or (times[0], times[-1]), (-1, 2))
    reasons = {
        "while no activity was recorded": ~recording.covers(times),
        "at invalid times": overlaps(np.column_stack([edges[:-1], edges[1:]]), recording.invalid),
        "outside the chosen times": ~within(np.column_stack([times, times]), chosen),
        "beside a tracking gap": np.maximum(steps[:-1], steps[1:]) > settings.max_gap,
    }
    places, route, position, velocity = Places.of(space, settings.corners), None, None, None
    if recording.position is not None:
        position = _in_dimensions(recording.position[samples], places)
        velocity = change(times, position, SPEED_SECONDS) / (2 * SPEED_SECONDS)
    if position is not None and velocity is not None and places is not None:
        distance, place = places.tree.query(position)
        on_maze = distance <= settings.max_distance * places.spacing
        route = Route(places, times, position, velocity, place, on_maze, settings.origin)
        reasons["immobile"] = np.linalg.norm(velocity, axis=1) < settings.min_speed * places.spacing
        moving = sifted(reasons)[0]
        moving |= not moving.any()
        check_path(places, position[moving], distance[moving], settings)
        reasons["off the maze"] = ~on_maze
    if settings.direction != "any":
        if route is None:
            raise SymprobeError("--recording.direction needs a position, and states with an x.")
        directions = route.directions([settings.direction])
        reasons["in another direction"] = directions != settings.direction

    state, dividing, unknown = _states(recording, samples, times, route, space, settings)
    reasons["in none of the states"] = state == NO_STATE
    used, size = sifted(reasons)[0], len(space.states)
    passes = ((times - times[0]) // settings.pass_seconds).astype(np.int64)
    occupancy = np.bincount(state[used], np.diff(edges)[used], size)
    visits = np.bincount(np.unique(passes[used] * size + state[used]) % size, minlength=size)
    visited = (occupancy >= settings.min_occupancy) & (visits >= MIN_PASSES)
    used, dropped = sifted(reasons | {"in a rarely visited state": ~visited[state]})
    counts = {"used": int(used.sum()), **counts, **dropped}
    if visited.sum() < MIN_STATES:
        raise SymprobeError(
            f"Only {visited.sum()} states were visited enough. Left out: {left_out(counts)}."
        )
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
    times, firsts = np.unique(recording.times[tracked], return_index=True)
    if len(times) < 2:
        raise SymprobeError("The recording has no position: every sample is missing.")
    counts = {
        "without a position": int((~tracked).sum()),
        "at a repeated time": int(tracked.sum()) - len(times),
    }
    return times, np.flatnonzero(tracked)[firsts], counts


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
    recording: Recording,
    samples: Ints,
    times: Floats,
    route: Route | None,
    space: StateSpace,
    settings: RecordingSettings,
) -> tuple[Ints, list[str], list[str]]:
    """Each sample's state, the columns that divided places, and the labels that are no states."""
    given = recording.trials, recording.intervals, recording.labels
    tables = {column: table for table in given if table is not None for column in table.columns}

    def labels(column: str, known: Collection[str]) -> Array:
        if (table := tables[column]) is recording.labels:
            return table.matched(column, known)[samples]
        return _during(table, column, known, times, settings.clock_rate)

    if (column := column_name(settings.state)) in tables:
        name, names = pd.factorize(labels(column, space.states), sort=True)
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
        if own in tables:
            tags[own] = labels(own, set(route.places.labels(own)))
        elif own in ROUTE_COLUMNS:
            tags[own] = route.labels(own)
    return route.places.states_at(route.place, tags), list(tags), []


def _during(table: Table, column: str, known: Collection[str], times: Floats, rate: float) -> Array:
    """(samples,). The label of the interval that each lies in, which is empty if there is none."""
    labels, ranges = table.matched(column, known), ranges_of(table) / rate
    rows = np.flatnonzero((labels != "") & np.isfinite(ranges).all(axis=1))
    rows = rows[np.argsort(ranges[rows, 0], kind="stable")]
    starts, stops = ranges[rows].T
    if (clash := first(starts[1:] < stops[:-1] - ROUNDING)) is not None:
        other = table.lines[rows[clash]]
        raise table.error(rows[clash + 1], f"it overlaps line {other}, and both give a {column}.")
    latest = np.searchsorted(starts, times, side="right") - 1
    is_inside = times < np.append(stops, -np.inf)[latest]
    return np.where(is_inside, np.append(labels[rows], "")[latest], "")
