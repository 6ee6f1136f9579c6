"""Clocks that do not meet, and positions that do not fit the states."""

import numpy as np
from scipy.spatial import KDTree

from symprobe.settings.data import RecordingSettings
from symprobe.sources.recordings.places import Places
from symprobe.sources.recordings.recording import Recording
from symprobe.support.arrays import Floats
from symprobe.support.errors import SymprobeError

MIN_OVERLAP = 0.01
MIN_SPACINGS_COVERED = 1.5
# Over 14 hours in which no unit fires every 5 s are more likely to be 50 s or more in ms.
LONG_SECONDS, SLOW_HZ = 50_000, 0.2
IN_TICKS = "If the times are in milliseconds, pass --recording.clock-rate 1000"
FIT_SAMPLES, FIT_STEPS = 1_500, 12
NEIGHBOURLY = 1.3  # spacings, within which the animal may pass from one place to another
# A better fit leaves at most this share of the squared distance from the maze, and moves it by
# these spacings at its centre or at an edge. Running along the walls accounts for up to half.
MAX_MISS_RATIO, MIN_SHIFT, MIN_EDGE_SHIFT = 0.85, 0.3, 0.55
MAX_SQUEEZE = 1.25  # of one axis against the other, or it would fit a part that was never left
# How far the run on a straight track may lie from its states, at the centre and at an end: so many
# spacings, or so much of its length. Animals turn short of the ends, or lean out, but at both.
TRACK_CENTRE_SLACK, TRACK_END_SLACK = (0.5, 0.025), (1.0, 0.1)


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


def check_path(places: Places, path: Floats, distance: Floats, settings: RecordingSettings) -> None:
    """`path` holds the samples in motion, and `distance` is each one's from the nearest state."""
    centres, (low, high) = places.centres, np.quantile(path, [0.01, 0.99], axis=0)
    misfit = (
        f"The positions miss the maze: the animal moves within {_box(low, high)}, and the "
        f"states lie within {_box(centres.min(axis=0), centres.max(axis=0))}. Give both in "
        "one unit, such as pixels or metres, or place the maze with --recording.corners."
    )
    if (high - low).max() < MIN_SPACINGS_COVERED * places.spacing:
        raise SymprobeError(f"{misfit} If the animal was elsewhere, choose --recording.times.")
    if settings.check_fit and (fit := _better_corners(places, path, settings.corners)):
        raise SymprobeError(
            "The positions miss the maze: they fit it far better if it is shifted, stretched or "
            f"flipped. If the camera's coordinates differ so, pass --recording.corners {fit}. If "
            "the states do lie as given, and the animal ran past or short of them, pass "
            "--recording.no-check-fit."
        )
    # What a narrower reach than one spacing leaves out is the user's choice, and no misfit.
    share_off = np.mean(distance > max(settings.max_distance, 1) * places.spacing)
    if share_off > settings.max_off_maze:
        raise SymprobeError(
            f"{misfit} As it is, {share_off:.0%} of the moving samples are far from every state. "
            "If the animal really was elsewhere, leave those out with --recording.times or "
            "--recording.max-off-maze 1."
        )


def _box(low: Floats, high: Floats) -> str:
    sides = zip("xy", low, high, strict=False)
    return ", ".join(f"{axis} {a:.4g} to {b:.4g}" for axis, a, b in sides)


def _better_corners(places: Places, path: Floats, stated: tuple[float, ...]) -> str:
    """Where the maze's corners lie, if the path clearly says that it is not as `stated`.

    A path that is shifted, stretched or flipped still runs near states, but near the wrong ones.
    """
    if len(path) < FIT_SAMPLES / 10:
        return ""
    floor, spacing = np.unique(places.floor, axis=0), places.spacing
    given = np.array([floor.min(axis=0), floor.max(axis=0)])
    axes = np.linalg.svd(floor - floor.mean(axis=0), full_matrices=False)[2]
    is_straight = len(axes) == 1 or min(np.ptp(floor @ axes[1]), *np.ptp(given, axis=0)) < spacing
    corners = np.reshape(stated or given, (-1, len(axes)))
    if is_straight:
        moved = _fitted_track(floor, axes[0], path, spacing, corners)
    else:
        moved = _fitted_maze(floor, given, path[:: len(path) // FIT_SAMPLES + 1], spacing, corners)
    digits = max(0, 2 - int(np.floor(np.log10(spacing))))
    return "" if moved is None else " ".join(f"{x:.{digits}f}" for x in moved.ravel())


def _fitted_track(
    floor: Floats, axis: Floats, path: Floats, spacing: float, points: Floats
) -> Floats | None:
    """The points, moved as the track must be. Any shift along it fits, so only its ends tell."""
    along, run = floor @ axis, np.quantile(path @ axis, [0.005, 0.995])
    ends = np.array([along.min() - spacing / 2, along.max() + spacing / 2])
    shifts, lengths = run - ends, np.array([spacing, np.ptp(ends)])
    is_centred = abs(shifts.mean()) <= max(lengths * TRACK_CENTRE_SLACK)
    if is_centred and abs(shifts).max() <= max(lengths * TRACK_END_SLACK):
        return None
    centre = (floor[along.argmin()] + floor[along.argmax()]) / 2
    target = np.median(path - np.outer(path @ axis, axis), axis=0) + run.mean() * axis
    return np.asarray(target + (points - centre) * np.ptp(run) / np.ptp(ends))


def _fitted_maze(
    floor: Floats, given: Floats, path: Floats, spacing: float, points: Floats
) -> Floats | None:
    """The points, moved as the maze must be. `given` holds the corners of its box."""
    size = given[1] - given[0]
    ends = floor[KDTree(floor).query_pairs(NEIGHBOURLY * spacing, output_type="ndarray")]
    shares = (np.vstack([floor, *np.linspace(ends[:, 0], ends[:, 1], 6)[1:-1]]) - given[0]) / size

    def fitted(corners: Floats, steps: int = FIT_STEPS) -> tuple[float, Floats]:
        """By iterated closest points. Scaling has a price, as a smaller maze is denser."""
        while True:
            maze = corners[0] + shares * (corners[1] - corners[0])
            distance, nearest = KDTree(maze, balanced_tree=False).query(path)
            if not (steps := steps - 1):
                scales = (abs(corners[1] - corners[0]) / size).clip(1e-9)
                price = np.exp(abs(np.log(scales)).sum())
                miss = price * np.mean(distance.clip(max=2 * spacing) ** 2)
                return miss if scales.max() < MAX_SQUEEZE * scales.min() else np.inf, corners
            # Least squares along each axis, damped in case that the path says nothing about it,
            # and overshooting since each step falls short.
            weights = np.stack([1 - shares[nearest].T, shares[nearest].T], axis=1)
            gram = weights @ weights.swapaxes(1, 2) + len(path) / 200 * np.eye(2)
            pull = weights @ (path - maze[nearest]).T[..., None]
            corners = corners + 1.8 * np.linalg.solve(gram, pull)[..., 0].T

    box = np.quantile(path, [0.01, 0.99], axis=0)
    starts = given, given + (box - given).mean(axis=0), box
    miss, best = min(map(fitted, starts), key=lambda fit: fit[0])
    for rows in [[0, 1], [1, 0]], [[1, 0], [0, 1]], [[1, 1], [0, 0]]:
        if (flipped := fitted(box[rows, [0, 1]]))[0] < MAX_MISS_RATIO * miss:
            miss, best = flipped
    shift = (best - given) / spacing
    is_moved = abs(shift.mean(axis=0)).max() > MIN_SHIFT or abs(shift).max() > MIN_EDGE_SHIFT
    is_better = is_moved and miss < MAX_MISS_RATIO * fitted(given, 1)[0]
    return best[0] + (points - given[0]) / size * (best[1] - best[0]) if is_better else None
