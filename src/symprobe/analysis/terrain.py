"""What the controls need to know of all states together. It is worked out once for every panel."""

from functools import cached_property

import numpy as np

from symprobe.analysis.layout import FloorPlan, slices_of, spacing_of
from symprobe.analysis.paths import Paths, landmarks_of, slowest_modes
from symprobe.analysis.space import StateSpace, value_levels
from symprobe.support.types import Floats, Ints

VALUE_BINS = 12
MODE_BANDS = (2, 5, 10, 16, 24, 40)  # where each band of the graph's slowest modes ends


class Terrain:
    """
    Attributes:
        landmarks: The states that fields are centred on, and that set each quantity's scale.
    """

    def __init__(self, space: StateSpace) -> None:
        self.space, self.landmarks = space, landmarks_of(len(space.states))

    @cached_property
    def strata(self) -> Ints:
        return strata(self.space)

    @cached_property
    def spacing(self) -> float:
        return 1.0 if self.space.place is None else spacing_of(self.space.place)

    @cached_property
    def slices(self) -> list[Ints]:
        return [] if self.space.place is None else slices_of(self.space.place)

    @cached_property
    def plan(self) -> FloorPlan | None:
        return FloorPlan.of(self.space)

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.space, self.landmarks)

    @cached_property
    def mode_bands(self) -> list[Floats]:
        """Each is (states, modes)."""
        bands = np.hsplit(slowest_modes(self.space, MODE_BANDS[-1]), MODE_BANDS[:-1])
        return [band for band in bands if band.size]


def strata(space: StateSpace) -> Ints:
    """The levels of value, or bins of neighbouring levels if it is continuous."""
    if space.value is None:
        return np.zeros(len(space.states), dtype=np.int64)
    levels = value_levels(space.value)
    if not space.continuous_value:
        return levels
    bins = int(np.clip(len(levels) // 10, 1, VALUE_BINS))
    return np.searchsorted(np.quantile(levels, np.arange(1, bins) / bins), levels)
