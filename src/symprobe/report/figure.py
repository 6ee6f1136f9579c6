"""A chart as a figure of equal cells, which fits a page and can be cut up for a narrow screen.

Margins are estimated from the labels' letters. Matplotlib's own layout would draw everything
several times over to find them.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text

from symprobe.report.axes import BAR_REACH, draw_plot, legend_entries, make_legend_literal
from symprobe.report.lettering import inches_of
from symprobe.report.page import Chart, Plot

# All lengths are in inches.
PAGE_WIDTH, PAGE_HEIGHT = 11.0, 11.0
LEAST_MARGINS = 0.3, 0.4  # beside a panel, and above and below it
GAP, TICK = 0.08, 0.11
LEGEND_WIDTH, LEGEND_HANDLE = 4.4, 0.42


class Box(NamedTuple):
    """Measured from the figure's upper left corner."""

    x: float
    y: float
    width: float
    height: float


class Margins(NamedTuple):
    left: float
    right: float
    top: float
    bottom: float


@dataclass(frozen=True, eq=False)
class Drawn:
    """Each of `cells` holds one of `plots`, with all its labels."""

    figure: Figure
    plots: Sequence[Plot]
    cells: Sequence[Box]
    columns: int
    legend: Box | None


def _grid(chart: Chart, width: float, height: float, page_height: float) -> tuple[int, int]:
    """How many cells of this size fit a page, and in how many columns."""
    columns = min(chart.columns or len(chart.plots), max(int(PAGE_WIDTH / width), 1))
    count = min(len(chart.plots), columns * int(np.clip(page_height / height, 1, len(chart.plots))))
    if chart.columns is None:  # four panels make two rows of two
        columns = math.ceil(count / math.ceil(count / columns))
    return count, min(columns, count)


def drawn(chart: Chart, figure: Figure | None = None, page_height: float = PAGE_HEIGHT) -> Drawn:
    """In the style that is in force, on a new figure or on an empty one that is given.

    Plots for which the page has no room are left out.
    """
    figure = figure or Figure()
    figure.set_layout_engine("none")
    figure.set_size_inches(chart.size)
    least_width, least_height = np.add(chart.size, LEAST_MARGINS)
    plots = chart.plots[: _grid(chart, least_width, least_height, page_height)[0]]
    panels = [figure.add_axes((0, 0, 1, 1)) for _ in plots]
    for plot, axes in zip(plots, panels, strict=True):
        draw_plot(plot, axes)
    if chart.share_y:
        share_limits(panels)

    margins = Margins(*np.max([_margins(axes, chart.size) for axes in panels], axis=0))
    cell_width = margins.left + chart.size[0] + margins.right
    cell_height = margins.top + chart.size[1] + margins.bottom
    count, columns = _grid(chart, cell_width, cell_height, page_height)
    for axes in panels[count:]:
        axes.remove()
    plots, panels = plots[:count], panels[:count]
    legend = _legend(figure, panels)
    top = legend.height if legend else 0.0
    width = max(columns * cell_width, legend.width if legend else 0.0)
    height = top + math.ceil(len(panels) / columns) * cell_height
    figure.set_size_inches(width, height)
    cells = []
    for number, axes in enumerate(panels):
        row, column = divmod(number, columns)
        cell = Box(column * cell_width, top + row * cell_height, cell_width, cell_height)
        x, y = cell.x + margins.left, height - cell.y - cell.height + margins.bottom
        axes.set_position((x / width, y / height, chart.size[0] / width, chart.size[1] / height))
        cells.append(cell)
    return Drawn(figure, plots, cells, columns, legend)


def share_limits(panels: Sequence[Axes]) -> None:
    by_label = defaultdict(list)
    for axes in panels:
        if axes.get_ylabel():
            by_label[axes.get_ylabel()].append(axes)
    for alike in by_label.values():
        limits = [axes.get_ylim() for axes in alike]
        for axes in alike:
            axes.set_ylim(np.min(limits), np.max(limits))


def _margins(axes: Axes, size: tuple[float, float]) -> Margins:
    """Also puts the axis labels in place, which spares matplotlib from measuring the ticks."""
    top = _height(axes.title) + 2 * GAP
    right = 2 * GAP
    for bar in axes.child_axes:
        labels = TICK + _tick_extent(bar.yaxis)[0] + _height(bar.yaxis.label)
        right = BAR_REACH * size[0] + labels + GAP
    if not axes.axison:
        return Margins(2 * GAP, right, top, GAP)
    across, _ = _tick_extent(axes.yaxis)
    overhang, below = _tick_extent(axes.xaxis)
    left, bottom = TICK + across + GAP / 2, TICK + below + GAP / 2
    if axes.get_aspect() == "auto" or axes.get_adjustable() == "datalim":  # it fills its place
        axes.yaxis.set_label_coords(-left / size[0], 0.5)
        axes.xaxis.set_label_coords(0.5, -bottom / size[1])
    left = max(left + _height(axes.yaxis.label), overhang - GAP)
    if not axes.xaxis.get_major_ticks(1)[0].label1.get_rotation():
        right = max(right, overhang - GAP)
    return Margins(left + GAP, right, top, bottom + _height(axes.xaxis.label) + GAP)


def _tick_extent(axis: Axis) -> tuple[float, float]:
    """How far the tick labels reach sideways and downwards."""
    places = axis.get_majorticklocs()
    if not len(places):
        return 0.0, 0.0
    label = axis.get_major_ticks(1)[0].label1
    points, angle = float(label.get_fontsize()), math.radians(label.get_rotation())
    names = axis.get_major_formatter().format_ticks(list(places))
    length = max(inches_of(name, points) for name in names)
    height = max(name.count("\n") + 1 for name in names) * 1.2 * points / 72
    is_centred = axis is axis.axes.xaxis and not angle
    sideways = length / 2 if is_centred else length * math.cos(angle)
    return sideways, length * math.sin(angle) + height * max(math.cos(angle), 0.5)


def _height(text: Text) -> float:
    lines = len(text.get_text().splitlines())
    return lines * 1.25 * float(text.get_fontsize()) / 72


def _legend(figure: Figure, panels: Sequence[Axes]) -> Box | None:
    """One for all panels, above them and no wider than a phone."""
    handles, labels = legend_entries(panels)
    if not labels:
        return None
    points = float(panels[0].xaxis.label.get_fontsize())
    widths = [inches_of(label, points) + LEGEND_HANDLE for label in labels]
    for rows in range(1, len(labels) + 1):
        columns = np.array_split(widths, math.ceil(len(labels) / rows))
        width = sum(column.max() for column in columns)
        if width <= LEGEND_WIDTH:
            break
    spacing = {"columnspacing": 1.0, "handlelength": 1.7, "handletextpad": 0.5}
    legend = figure.legend(
        handles, labels, loc="upper left", ncols=len(columns), fontsize=points, **spacing
    )
    make_legend_literal(legend)
    return Box(0.0, 0.0, width + 2 * GAP, (1.55 * len(columns[0]) + 0.8) * points / 72)
