"""What the path says of each sample: its direction, where it came from and where it leads."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symprobe.sources.recordings.places import Places
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.types import Array, Bools, Floats, Ints

ROUTE_COLUMNS = ("direction", "previous", "next")
AXES = ("+x", "-x", "+y", "-y")
TRIPS = ("outbound", "inbound")
HEADING_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Route:
    """Samples in time order, each with its nearest `place`."""

    places: Places
    times: Floats
    position: Floats
    velocity: Floats
    place: Ints
    on_maze: Bools
    origin: str | None

    def labels(self, column: str) -> Array:
        """(samples,). One of the ROUTE_COLUMNS, in the words that the states table uses."""
        if column == "direction":
            return self.directions(set(self.places.labels(column)) - {""})
        return self._previous_and_next[column == "next"]

    def directions(self, words: Iterable[str]) -> Array:
        words = sorted(words)
        if set(words) <= set(TRIPS):
            return self._trips()
        if not set(words) <= set(AXES[: 2 * self.velocity.shape[1]]):
            raise SymprobeError(
                f"The directions {listing(words)} cannot be read from this path. Use +x and -x, "
                "+y and -y, or outbound and inbound; or label the recording's samples with them."
            )
        along = np.column_stack([sign * own for own in self.velocity.T for sign in (1, -1)])
        return np.asarray(np.take(AXES, along.argmax(axis=1)))

    def _trips(self) -> Array:
        space = self.places.space
        if self.origin not in space.index or space.links is None:
            raise SymprobeError(
                "Outbound and inbound travel need --recording.origin, such as "
                f"{space.states[0]!r}, and the states' neighbours."
            )
        away = self.places.steps_from(str(self.origin))[self.place]
        growth = change(self.times, away[:, None], HEADING_SECONDS)[:, 0]
        return np.select([growth > 0, growth < 0], TRIPS, "")

    @cached_property
    def _previous_and_next(self) -> tuple[Array, Array]:
        """The landmarks on either side of each sample.

        A stay at a landmark turns where it is farthest from where it began. Up to there the
        animal is still on its way to it, and from there on to the next.
        """
        names, landmark_of_place = self._landmarks()
        samples = np.flatnonzero(self.on_maze & (landmark_of_place[self.place] >= 0))
        at = landmark_of_place[self.place[samples]]
        turns = []
        for stay in np.split(samples, np.flatnonzero(np.diff(at)) + 1) if len(samples) else ():
            depth = np.linalg.norm(self.position[stay] - self.position[stay[0]], axis=1)
            turns.append(stay[depth.argmax()])
        visited = np.array(
            ["", *(names[landmark_of_place[self.place[t]]] for t in turns), ""], object
        )
        passed = np.searchsorted(turns, np.arange(len(self.times)))
        return visited[passed], visited[passed + 1]

    def _landmarks(self) -> tuple[list[str], Ints]:
        """What `previous` and `next` name: single states, or labels such as those of arms."""
        places, space = self.places, self.places.space
        columns = {column: places.labels(column) for column in space.descriptions}
        names = sorted({*columns.get("previous", ()), *columns.get("next", ())} - {""})
        # Only a column that all states of a place agree in can say where something is.
        dividing = {*places.dividing_columns(), *ROUTE_COLUMNS}
        naming = [labels for column, labels in columns.items() if column not in dividing]
        landmark_of_place = np.full(places.tree.n, -1)
        for number, name in enumerate(names):
            labels = next((own for own in (np.array(space.states), *naming) if name in own), None)
            if labels is None:
                raise SymprobeError(
                    f"The states lead to or from {name!r}, which is neither a state's id nor the "
                    "label of some places, as in a column 'arm'."
                )
            landmark_of_place[places.of_state[labels == name]] = number
        return names, landmark_of_place


def change(times: Floats, series: Floats, seconds: float) -> Floats:
    """How much each column changes from `seconds` before each sample to `seconds` after."""
    changes = [
        np.interp(times + seconds, times, column) - np.interp(times - seconds, times, column)
        for column in series.T
    ]
    return np.column_stack(changes)
