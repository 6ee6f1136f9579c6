"""A page's plots by name, for users' own figures."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from symprobe.report.axes import draw_plot, legend_entries, make_legend_literal
from symprobe.report.figure import drawn, share_limits
from symprobe.report.page import Chart, Page, Plot
from symprobe.support.errors import SymprobeError, listing

BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def charts_of(page: Page) -> dict[str, Chart]:
    charts = (section.chart for section in page.sections)
    return {chart.name: chart for chart in charts if chart and chart.plots}


def plots_of(page: Page) -> dict[str, Plot]:
    """A figure of one panel has the name of its file. Panels of others are FILE/TITLE."""
    plots: dict[str, Plot] = {}
    for chart in charts_of(page).values():
        for plot in chart.plots:
            title = re.sub(r"[^\w.]+", "-", plot.name.lower()).strip("-")
            name = chart.name if len(chart.plots) == 1 else f"{chart.name}/{title}"
            candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
            plots[next(free for free in candidates if free not in plots)] = plot
    return plots


def plot(page: Page, name: str, ax: Axes | Sequence[Axes] | None) -> Axes | list[Axes]:
    """See `Outcome.plot`."""
    plots, charts = plots_of(page), charts_of(page)
    if name not in plots and name not in charts:
        nearest = get_close_matches(name, [*charts, *plots], n=5) or list(plots)
        advice = f"Try {listing(nearest)}; `plots` lists all." if plots else "There are none."
        raise SymprobeError(f"There is no plot {name!r}. {advice}")
    chart = Chart(name, [plots[name]]) if name in plots else charts[name]
    if ax is None:
        panels = _on_new_figure(chart)
    else:
        panels = _on_given_axes(chart, list(np.ravel(np.array(ax, dtype=object))), list(plots))
    return panels[0] if name in plots else panels


def _on_new_figure(chart: Chart) -> list[Axes]:
    from matplotlib import pyplot as plt  # only here, since importing it chooses a backend

    if len(chart.plots) > 1:
        return drawn(chart, plt.figure(), page_height=np.inf).figure.axes
    return _on_given_axes(chart, [plt.figure(layout="constrained").add_subplot()], [])


def _on_given_axes(chart: Chart, panels: list[Axes], names: Sequence[str]) -> list[Axes]:
    if not all(isinstance(axes, Axes) for axes in panels):
        raise SymprobeError("`ax` must be a matplotlib Axes, or a list of them.")
    if len(panels) < len(chart.plots):
        own = [name for name in names if name.startswith(f"{chart.name}/")]
        raise SymprobeError(
            f"{chart.name!r} has {len(chart.plots)} panels. Give as many axes, or name one of "
            f"{listing(own)}."
        )
    panels = panels[: len(chart.plots)]
    for own_plot, axes in zip(chart.plots, panels, strict=True):
        draw_plot(own_plot, axes)
        handles, labels = legend_entries([axes])
        if labels:
            # A picture fills its Axes, so its legend goes beside it.
            is_picture = not (axes.axison and axes.get_frame_on())
            make_legend_literal(axes.legend(handles, labels, **(BESIDE if is_picture else {})))
    if chart.share_y:
        share_limits(panels)
    return panels
