"""What an agent sees in each state."""

import math
from dataclasses import dataclass

import numpy as np

from symprobe.settings.training import View
from symprobe.support.arrays import Floats, Ints
from symprobe.support.errors import SymprobeError, within_memory
from symprobe.tasks.finite.load import TaskLike, load_task
from symprobe.tasks.finite.task import Task

GOAL_PIXEL = 0.299
MAX_NUMBERS = 50_000_000


@dataclass(frozen=True)
class Scenes:
    """Observations as one background, and the few places where each state differs from it.

    An image has a pixel of all its channels at each place. Otherwise each number is a place.

    Attributes:
        shape: Of one observation.
        background: Places × channels.
        state: With `place` and `pixel`, one row for each difference.
    """

    n_states: int
    shape: tuple[int, ...]
    background: Floats
    state: Ints
    place: Ints
    pixel: Floats

    @classmethod
    def of(cls, observations: Floats) -> "Scenes":
        count, shape = len(observations), observations.shape[1:]
        channels = shape[0] if len(shape) == 3 else 1
        pixels = np.moveaxis(observations, 1, -1).reshape(count, -1, channels)
        # A number that most states have at a place is the median there.
        background = np.quantile(pixels, 0.5, axis=0, method="lower")
        state, place = (pixels != background).any(axis=2).nonzero()
        return cls(count, shape, background, state, place, pixels[state, place])

    @property
    def are_images(self) -> bool:
        return len(self.shape) == 3

    @property
    def size(self) -> int:
        """The numbers that `dense` holds for all states."""
        return self.n_states * math.prod(self.shape)

    def dense(self, states: Ints | None = None) -> Floats:
        """The observations of all states, or of some distinct ones."""
        states = np.arange(self.n_states) if states is None else states
        row = np.full(self.n_states, -1)
        row[states] = np.arange(len(states))
        shown = row[self.state] >= 0
        pixels = np.tile(self.background, (len(states), 1, 1))
        pixels[row[self.state[shown]], self.place[shown]] = self.pixel[shown]
        channels_last = pixels.reshape(len(states), *self.shape[1:], self.shape[0])
        return np.ascontiguousarray(np.moveaxis(channels_last, -1, 1))


def scenes(task: Task, view: View | None = None) -> Scenes:
    """The task's own observations, 1×H×W images of a maze, or one-hot."""
    if task.observations is not None:
        return Scenes.of(task.observations)
    view, count = view or View(), task.mdp.n_states
    states = np.arange(count)
    if task.floor is None or task.pixel is None:
        off = np.zeros((count, 1), np.float32)
        return Scenes(count, (count,), off, states, states, off + 1)
    x, y = task.pixel.T
    places = np.ravel_multi_index((y, x), task.floor.shape)
    empty = task.floor.astype(np.float32).reshape(-1, 1)
    empty[places[task.mdp.terminal]] = GOAL_PIXEL
    agent = np.full((count, 1), view.agent_pixel, np.float32)
    if view.subtract_background:
        empty, agent = np.zeros_like(empty), agent - empty[places]
    return Scenes(count, (1, *task.floor.shape), empty, states, places, agent)


@within_memory()
def observe(task: TaskLike, view: View | None = None) -> Floats:
    """One row per state: the task's own observations, a 1×H×W image of a maze, or one-hot."""
    task = load_task(task)
    if task.observations is not None:
        return task.observations
    seen = scenes(task, view)
    if seen.size > MAX_NUMBERS:
        raise SymprobeError(
            f"The observations of {task.name}'s {seen.n_states:,} states would hold {seen.size:,} "
            f"numbers, over the limit of {MAX_NUMBERS:,}. Supply smaller observations, or use its "
            "quotient."
        )
    return seen.dense()
