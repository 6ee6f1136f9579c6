"""What plots share on their one Axes, be it the report's or the user's."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.legend import Legend
from matplotlib.ticker import AutoLocator, EngFormatter, MaxNLocator

from symprobe.report.fonts import make_literal
from symprobe.report.lettering import MAX_NAME, fitted, inches_of, short, short_names
from symprobe.report.page import Plot

LINE_SPACING = 1.25  # the least distance between names on an axis, in font sizes
SLANT = 40  # degrees
TITLE_OVERHANG = 0.2  # inches by which a title may be wider than its Axes
NUMBER_WIDTH = 0.6  # inches for each number along the x axis
BAR_REACH = 0.08  # how far a colour bar reaches beyond its Axes, as a share of the width
LONG_NAME = 36  # letters, for names that are set level


def draw_plot(plot: Plot, axes: Axes) -> None:
    plot.draw(axes)
    width, height = inches(axes)
    if isinstance(axes.xaxis.get_major_locator(), AutoLocator):  # it expects numbers of 3 digits
        axes.locator_params(axis="x", nbins=max(int(width / NUMBER_WIDTH), 2))
    points = float(axes.title.get_fontsize())
    title = axes.set_title(fitted(axes.get_title() or plot.name, width + TITLE_OVERHANG, points))
    for label, room in (axes.xaxis.label, width), (axes.yaxis.label, height):
        label.set_text(fitted(label.get_text(), room + TITLE_OVERHANG, float(label.get_fontsize())))
    for text in title, axes.xaxis.label, axes.yaxis.label, *axes.texts:
        make_literal(text)


def inches(axes: Axes) -> tuple[float, float]:
    box = axes.get_position(original=True).transformed(axes.figure.transSubfigure)
    return box.width / axes.figure.dpi, box.height / axes.figure.dpi


def name_ticks(axis: Axis, names: Iterable[object], **style: Any) -> None:
    """Names at 0, 1, 2 and so on: shortened, slanted and thinned out as far as they must be."""
    is_x = axis is axis.axes.xaxis
    labels = short_names(list(names), MAX_NAME if is_x else LONG_NAME)
    label = axis.get_major_ticks(1)[0].label1
    label.update(style)
    points = float(label.get_fontsize())
    room = inches(axis.axes)[0 if is_x else 1] / max(len(labels), 1)
    line = LINE_SPACING * points / 72
    if is_x and any(inches_of(name, points) > 0.92 * room for name in labels):
        rotation = SLANT if room * math.sin(math.radians(SLANT)) >= 0.85 * line else 90
        style |= {"rotation": rotation, "ha": "right", "va": "center", "rotation_mode": "anchor"}
        axis.set_tick_params(pad=0.7 * points)
    every = math.ceil(0.85 * line / room)
    ticks = axis.set_ticks(range(0, len(labels), every), labels[::every], **style)
    for tick in ticks:
        make_literal(tick.label1)


def count_ticks(axis: Axis) -> None:
    """For steps and other large counts: 0, 1M, 2M."""
    axis.set_major_locator(MaxNLocator(4, integer=True))
    axis.set_major_formatter(EngFormatter(sep=""))


def colour_bar(axes: Axes, drawn: ScalarMappable, label: str) -> None:
    """Beside the Axes and as a part of it, so that no other Axes of a user's figure moves."""
    low, high = drawn.get_clim()
    if low is None or high is None or not low < high:
        return
    # Matplotlib's own colour bar is a mesh, for which the whole figure is rasterised.
    scale = axes.inset_axes((1 + BAR_REACH / 2, 0.15, BAR_REACH / 2, 0.7))
    shades = np.linspace(0, 1, 64)[:, None]
    extent = 0, 1, low, high
    scale.imshow(shades, drawn.get_cmap(), aspect="auto", origin="lower", extent=extent)
    scale.set(xticks=[], frame_on=False)
    scale.grid(False)
    scale.yaxis.set(major_locator=MaxNLocator(3), ticks_position="right", label_position="right")
    scale.tick_params(labelsize="small")
    scale.set_ylabel(short(label), size="small")
    make_literal(scale.yaxis.label)


def legend_entries(panels: Iterable[Axes]) -> tuple[list[Any], list[str]]:
    """One handle for each label."""
    entries: dict[str, Any] = {}
    for axes in panels:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    return list(entries.values()), short_names(list(entries), LONG_NAME)


def as_label(name: object) -> str:
    """Matplotlib leaves a label that begins with an underscore out of the legend."""
    return f" {name}" if str(name).startswith("_") else str(name)


def make_legend_literal(legend: Legend) -> None:
    for text in legend.get_texts():
        make_literal(text)
