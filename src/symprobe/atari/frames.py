"""The section of a report that shows a game's mirror."""

from collections.abc import Mapping
from itertools import product

from matplotlib.figure import Figure

from symprobe.report.page import Section
from symprobe.report.style import panels
from symprobe.support.types import Array


def frames_sections(arrays: Mapping[str, Array]) -> list[Section]:
    def draw() -> Figure:
        figure, (axes,) = panels(1, 2 * len(arrays), 1.6, 2.0)
        for panel, (name, side) in zip(axes, product(arrays, (0, 1)), strict=True):
            panel.imshow(arrays[name][side], cmap="gray", vmin=0, vmax=255)
            panel.set_title("its mirror" if side else name.removeprefix("example/"))
            panel.set_axis_off()
        return figure

    text = "The playing field is flipped at full size, and the score is left alone."
    return [Section("A frame and its mirror", text, "frames", draw)] if arrays else []
