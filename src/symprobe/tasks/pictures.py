"""A kind of symmetry: the flips and quarter turns of pictures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.generator import Symmetry

# Each takes an array, and its axes of rows and of columns.
MOVES: dict[str, Callable[[Array, tuple[int, int]], Array]] = {
    "flip-horizontal": lambda picture, axes: np.flip(picture, axes[1]),
    "flip-vertical": lambda picture, axes: np.flip(picture, axes[0]),
    "quarter-turn": lambda picture, axes: np.rot90(picture, axes=axes),
}
CHANNELS_FIRST, CHANNELS_LAST = (-2, -1), (-3, -2)
CHANNELS = (1, 3, 4)
ASPECT_SLACK = 0.2  # strides round a map's sides


@dataclass(frozen=True)
class PictureMap:
    """One of `MOVES`, for pictures of this shape."""

    name: str
    shape: tuple[int, ...]

    @property
    def axes(self) -> tuple[int, int]:
        return CHANNELS_LAST if has_channels_last(self.shape) else CHANNELS_FIRST

    def __call__(self, picture: Array) -> Array:
        return MOVES[self.name](picture, self.axes)

    def of_output(self, output: Array) -> Array:
        """A map with the picture's proportions, such as a segmentation, moves with it."""
        height, width = np.take(self.shape, self.axes)
        for axes in self.axes, CHANNELS_FIRST, CHANNELS_LAST:
            if output.ndim >= -axes[0]:
                rows, columns = np.take(output.shape, axes)
                if abs(rows * width / (columns * height) - 1) < ASPECT_SLACK:
                    return MOVES[self.name](output, axes)
        return output


def has_channels_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[-1] in CHANNELS and shape[0] not in CHANNELS


def picture_move(name: str, shape: tuple[int, ...], actions: object = None) -> Symmetry:
    """Actions stay as they are, unless they are maps of the picture."""
    if len(shape) < 2:
        raise SymprobeError(f"{name} is for pictures, but each input has the shape {shape}.")
    move = PictureMap(name, shape)
    height, width = np.take(shape, move.axes)
    if name == "quarter-turn" and height != width:
        raise SymprobeError(
            f"A quarter turn needs square pictures, but these are {width} × {height}. Crop them, "
            "which --image-size does for a folder."
        )
    return Symmetry(observations=move, actions=move.of_output)


def picture_generators(names: list[str], shape: tuple[int, ...]) -> list[Symmetry]:
    return [picture_move(name, shape) for name in names]
