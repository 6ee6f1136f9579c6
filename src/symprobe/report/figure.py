"""A chart as a figure of equal cells, which fits a page and can be cut up for a narrow screen.

The margins are measured once, and hold for every format. Plots can also go on a user's own axes.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from symprobe.report.labels import LEVEL_NAME, fit, hide_covered, inches, make_literal, thin_numbers
from symprobe.report.page import Cell, Chart, Page, Plot, Sheet
from symprobe.report.wording import short_names
from symprobe.support.errors import SymprobeError, listing

# All lengths are in inches.
PAGE_WIDTH, PAGE_HEIGHT = 11.0, 11.0
LEAST_MARGINS = 0.3, 0.4  # beside a panel, and above and below it
GAP = 0.08
TITLE_OVERHANG = 0.2  # by which a title may be wider than its Axes
LEGEND_WIDTH = 4.4  # that of a phone
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def draw_chart(chart: Chart, figure: Figure, page_height: float = PAGE_HEIGHT) -> Sheet:
    """On an empty figure, in the style in force. Plots that do not fit a page are left out."""
    figure.set(layout_engine="none", size_inches=chart.size)
    size = np.array(chart.size)
    most, _ = _grid(chart, size + LEAST_MARGINS, page_height)
    panels = [figure.add_axes((0, 0, 1, 1)) for _ in range(most)]
    _draw(chart, panels)

    extents = np.array([axes.get_tightbbox() for axes in panels]) / figure.dpi
    before, after = -extents[:, 0].min(axis=0), extents[:, 1].max(axis=0) - size
    before, after = before.clip(0) + GAP, after.clip(0) + GAP
    cell_width, cell_height = before + size + after
    shown, columns = _grid(chart, (cell_width, cell_height), page_height)
    for axes in panels[shown:]:
        axes.remove()
    legend = _legend(figure, panels[:shown])
    _, _, least_width, top = legend or Cell(0, 0, 0, 0)
    whole = max(columns * cell_width, least_width), top + math.ceil(shown / columns) * cell_height
    figure.set_size_inches(whole)
    cells = []
    for number, axes in enumerate(panels[:shown]):
        row, column = divmod(number, columns)
        cells.append(Cell(column * cell_width, top + row * cell_height, cell_width, cell_height))
        corner = np.add((cells[-1].x, whole[1] - cells[-1].y - cell_height), before)
        axes.set_position((*(corner / whole), *(size / whole)))
    return Sheet(whole, cells, columns, legend)


def blank_figure() -> Figure:
    """With a canvas that can measure text, at a resolution that does not round its size."""
    return FigureCanvasAgg(Figure(dpi=144)).figure


def _grid(chart: Chart, cell: Any, page_height: float) -> tuple[int, int]:
    """How many cells of this size fit a page, and in how many columns."""
    width, height = cell
    columns = min(chart.columns or len(chart.plots), max(int(PAGE_WIDTH / width), 1))
    shown = min(len(chart.plots), columns * int(np.clip(page_height / height, 1, len(chart.plots))))
    if chart.columns is None:  # four panels make two rows of two
        columns = math.ceil(shown / math.ceil(shown / columns))
    return shown, min(columns, shown)


def _draw(chart: Chart, panels: Sequence[Axes]) -> None:
    by_label = defaultdict(list)
    for own, axes in zip(chart.plots, panels, strict=False):
        own.draw(*own.data, axes)
        if chart.share_y and axes.get_ylabel():
            by_label[axes.get_ylabel()].append(axes)
        title, (width, height) = axes.set_title(axes.get_title() or own.name), inches(axes)
        for text, room in (title, width), (axes.xaxis.label, width), (axes.yaxis.label, height):
            fit(text, room + TITLE_OVERHANG)
        for text in title, axes.xaxis.label, axes.yaxis.label, *axes.texts:
            make_literal(text)
        hide_covered(axes)
        thin_numbers(axes.xaxis)
    for alike in by_label.values():
        limits = [axes.get_ylim() for axes in alike]
        for axes in alike:
            axes.set_ylim(np.min(limits), np.max(limits))


def _add_legend(owner: Axes | Figure, panels: Sequence[Axes], **style: Any) -> Any:
    """With one handle for each label of the panels. None if they have no label."""
    entries: dict[str, Any] = {}
    for axes in panels:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    if not entries:
        return None
    legend = owner.legend(list(entries.values()), short_names(entries, LEVEL_NAME), **style)
    for text in legend.get_texts():
        make_literal(text)
    return legend


def _legend(figure: Figure, panels: Sequence[Axes]) -> Cell | None:
    """One for all panels, above them and in as many columns as fit."""
    spacing = {"columnspacing": 1.0, "handlelength": 1.7, "handletextpad": 0.5, "borderaxespad": 0}
    columns = 5
    while legend := _add_legend(figure, panels, loc="upper left", ncols=columns, **spacing):
        width, height = legend.get_window_extent().size / figure.dpi
        if width <= LEGEND_WIDTH or columns == 1:
            return Cell(0, 0, width + GAP, height)
        columns = max(int(min(columns, len(legend.texts)) * LEGEND_WIDTH / width), 1)
        legend.remove()
    return None


def plots_of(page: Page) -> dict[str, Plot]:
    """A figure of one panel has the name of its file. Panels of others are FILE/TITLE."""
    plots: dict[str, Plot] = {}
    for chart in page.charts.values():
        for own in chart.plots:
            title = re.sub(r"[^\w.]+", "-", own.name.lower()).strip("-")
            name = chart.name if len(chart.plots) == 1 else f"{chart.name}/{title}"
            candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
            plots[next(free for free in candidates if free not in plots)] = own
    return plots


def plot(page: Page, name: str, ax: Axes | Sequence[Axes] | None) -> Axes | list[Axes]:
    """See `Outcome.plot`."""
    plots, charts = plots_of(page), page.charts
    if name not in plots and name not in charts:
        nearest = get_close_matches(name, [*charts, *plots], n=5) or list(plots)
        advice = f"Try {listing(nearest)}; `plots` lists all." if plots else "There are none."
        raise SymprobeError(f"There is no plot {name!r}. {advice}")
    chart = Chart(name, [plots[name]]) if name in plots else charts[name]
    if ax is None:
        from matplotlib import pyplot as plt  # only here, since importing it chooses a backend

        if name not in plots:
            draw_chart(chart, figure := plt.figure(), page_height=np.inf)
            return figure.axes
        ax = plt.figure(layout="constrained").add_subplot()
    panels = list(np.ravel(np.array(ax, dtype=object)))[: len(chart.plots)]
    if not all(isinstance(axes, Axes) for axes in panels):
        raise SymprobeError("`ax` must be a matplotlib Axes, or a list of them.")
    if len(panels) < len(chart.plots):
        own = listing([own for own in plots if own.startswith(f"{name}/")])
        raise SymprobeError(
            f"{name!r} has {len(chart.plots)} panels. Give as many axes, or name one of {own}."
        )
    _draw(chart, panels)
    for axes in panels:
        # A picture fills its Axes, so its legend goes beside it.
        is_picture = not (axes.axison and axes.get_frame_on())
        _add_legend(axes, [axes], **(BESIDE if is_picture else {}))
    return panels[0] if name in plots else panels
