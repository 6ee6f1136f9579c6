"""The section of a report that shows a game's mirror."""

from collections.abc import Mapping
from functools import partial

from matplotlib.axes import Axes

from symprobe.report.page import Chart, Plot, Section
from symprobe.support.arrays import Array

ATARI = "The playing field is flipped at full size, and the score is left alone."


def frames_sections(arrays: Mapping[str, Array], text: str = ATARI) -> list[Section]:
    plots = [
        Plot(name.removeprefix("example/") + suffix, partial(_frame, frame))
        for name, frames in arrays.items()
        for frame, suffix in zip(frames, ("", ", mirrored"), strict=True)
    ]
    chart = Chart("frames", plots, (1.3, 1.7), columns=6)
    return [Section("A frame and its mirror", text, chart)] if arrays else []


def _frame(frame: Array, axes: Axes) -> None:
    axes.imshow(frame, cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()
