"""A recording as it was made: activity and position, each on its own clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symprobe.support.errors import SymprobeError
from symprobe.support.types import Bools, Floats

SILENCE_SECONDS = 30.0  # with no spike from any unit for longer, the recording had paused


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Times are in seconds. Give either `spikes`, or `activity` with `activity_times`.

    Attributes:
        times: When each position was sampled.
        position: Samples × (x, y). NaN marks lost tracking.
        spikes: The spike times of each unit.
        activity: Bins × units, such as calcium traces or rates.
    """

    times: Floats
    position: Floats
    spikes: Mapping[str, Floats] | None = None
    activity: Floats | None = None
    activity_times: Floats | None = None

    def __post_init__(self) -> None:
        if self.position.shape != (len(self.times), 2) or len(self.times) < 2:
            raise SymprobeError(
                f"A recording needs an x and a y for each of its {len(self.times)} times, but its "
                f"position has the shape {self.position.shape}."
            )
        if (self.spikes is None) == (self.activity is None):
            raise SymprobeError("A recording needs either spikes or binned activity.")
        if self.spikes is not None and not any(map(len, self.spikes.values())):
            raise SymprobeError("The recording has no units with spikes.")
        if self.activity is not None:
            bins = len(() if self.activity_times is None else self.activity_times)
            if self.activity.ndim != 2 or len(self.activity) != bins or bins < 2:
                raise SymprobeError(
                    f"Activity must be bins × units, with a time for each bin. Its shape is "
                    f"{self.activity.shape}, and there are {bins} times."
                )
        binned = {"activity": self.activity, "its times": self.activity_times}
        parts: Mapping[str, Any] = self.spikes or binned
        for name, numbers in parts.items():
            if not np.isfinite(numbers).all():
                raise SymprobeError(f"The recording has NaN or infinite numbers in {name!r}.")

    @property
    def units(self) -> list[str]:
        return list(self.spikes or map(str, range(np.shape(self.activity)[1])))  # type: ignore[arg-type]

    @property
    def clock(self) -> Floats:
        """The time of every spike or bin, in order."""
        spikes = np.concatenate(list(self.spikes.values())) if self.spikes else None
        return np.sort(np.asarray(self.activity_times) if spikes is None else spikes)

    def covers(self, times: Floats) -> Bools:
        """Whether activity was being recorded: not before, after or in a pause."""
        clock = self.clock
        steps = np.diff(clock, prepend=-np.inf, append=np.inf)
        typical = float(np.median(steps) if self.spikes is None else np.ptp(clock) / len(clock))
        pause = 2.5 * typical if self.spikes is None else max(SILENCE_SECONDS, 100 * typical)
        before, after = (steps[np.searchsorted(clock, times, side)] for side in ("left", "right"))
        return np.asarray(np.minimum(before, after) <= pause)


def recording(
    activity: ArrayLike | Sequence[ArrayLike] | Mapping[Any, ArrayLike],
    position: ArrayLike,
    *,
    times: ArrayLike | None = None,
    activity_times: ArrayLike | None = None,
) -> Recording:
    """A source for `probe`, from arrays or from pynapple's objects, which carry their own times.

    Args:
        activity: Spike times by unit, as a list, a dict or a TsGroup; or an array of bins × units.
        position: Samples × (x, y).
        times: The time of each position sample, in seconds.
        activity_times: The time of each bin. By default, the same as `times`.
    """
    times = getattr(position, "t", None) if times is None else times
    if times is None:
        raise SymprobeError("Give the time of each position sample, as times=...")
    times, position = np.asarray(times, float), np.asarray(position, float)
    if isinstance(activity, list | tuple):
        activity = dict(enumerate(activity))
    if isinstance(activity, Mapping):
        spikes = {str(unit): np.asarray(getattr(s, "t", s), float) for unit, s in activity.items()}
        return Recording(times, position, spikes)
    bins = getattr(activity, "t", times) if activity_times is None else activity_times
    return Recording(times, position, None, np.asarray(activity, float), np.asarray(bins, float))
