"""A finite task in a report: drawn as a maze or as a graph, and how its relations overlap."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symprobe.report.labels import as_label
from symprobe.report.marks import colour_bar
from symprobe.report.page import Axes, Chart, Plot, Results, Section
from symprobe.report.style import GREY, PALETTE, colour, colour_map, ink
from symprobe.report.tables import formatted
from symprobe.support.arrays import Array, Floats, Ints

WALL, FLOOR, ALONE = "#3A3A3A", "#FFFFFF", (0.89, 0.89, 0.89, 1.0)
MAX_NUMBERED, MAX_ARROWED = 130, 16
MAX_NAMED_ACTIONS = 8
MAP_SIZE = 2.4, 2.4


class Map:
    """From the arrays of a task's picture, whose names may have a prefix."""

    def __init__(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        self.arrays = {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
        self.place, self.terminal = self.arrays["place"], self.arrays["terminal"]

    def paint(self, axes: Axes, colours: Any) -> None:
        """One colour per state. Terminal states get a star."""
        from matplotlib.colors import to_rgba, to_rgba_array

        x, y = self.place.T
        size = float(np.clip(5_000 / len(x), 6, 400))
        if "floor" in self.arrays:
            image = np.where(self.arrays["floor"][..., None], to_rgba(FLOOR), to_rgba(WALL))
            image[y, x] = np.where(self.terminal[:, None], to_rgba(FLOOR), to_rgba_array(colours))
            axes.imshow(image, interpolation="none", origin="upper")
        else:
            links = self.place[self.arrays["links"]].astype(float)
            broken = np.pad(links, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
            axes.plot(*broken.reshape(-1, 2).T, color=GREY, lw=0.5, zorder=1)
            axes.scatter(x, y, size, colours, edgecolors=WALL, linewidths=0.3, zorder=2)
            if len(x) <= MAX_ARROWED:
                arrow = {"arrowstyle": "->", "color": ink(), "shrinkA": 11, "shrinkB": 11}
                for start, end in links:
                    axes.annotate("", end, start, arrowprops=arrow)
            axes.margins(0.15 if len(x) < 10 else 0.05)
            axes.invert_yaxis()
        star: dict[str, Any] = {"color": PALETTE[7], "mec": "k", "mew": 0.5, "zorder": 3}
        axes.plot(*self.place[self.terminal].T, "*", ms=max(size, 70) ** 0.5, **star)
        axes.set_axis_off()

    def by_class(self, axes: Axes) -> None:
        """Hues step by the golden angle, and lightness in threes, so that neighbours differ."""
        classes = self.arrays["classes"]
        shared = np.bincount(classes) > 1
        rank = np.cumsum(shared)
        colours = colour_map("turbo")(0.1 + rank * 0.618 % 1 * 0.8)
        colours[:, :3] += (1 - colours[:, :3]) * (rank % 3 * 0.25)[:, None]
        colours[~shared] = ALONE
        self.paint(axes, colours[classes])
        if len(classes) <= MAX_NUMBERED:
            size = "medium" if len(classes) < 30 else 4
            style = {"ha": "center", "va": "center", "fontsize": size, "color": "black"}
            live = ~self.terminal
            for (x, y), label in zip(self.place[live], classes[live], strict=True):
                axes.text(x, y, str(label), style)

    def by_action(self, actions: Ints, names: Sequence[str], axes: Axes) -> None:
        """An action per state, or −1 for a tie."""
        palette = [*map(colour, range(len(names))), ALONE]
        self.paint(axes, [palette[action] for action in actions])
        if len(names) > MAX_NAMED_ACTIONS:
            return
        for action in np.unique(actions[~self.terminal]):
            label = as_label([*names, "tied"][action])
            axes.plot([], [], "s", color=palette[action], label=label)

    def by_value(self, values: Floats, axes: Axes) -> None:
        """On the scale of the exact values."""
        exact = self.arrays["values"][~self.terminal]
        low, high = exact.min(), exact.max()
        self.paint(axes, colour_map()((values - low) / (high - low or 1.0)))
        colour_bar(axes, (low, high), "value")


def task_section(results: Results) -> Section | None:
    """The task's picture, if it has one."""
    if "place" not in (arrays := results.arrays):
        return None
    task, optimal = Map(arrays), arrays["optimal"]
    best = np.where(optimal.sum(axis=1) == 1, optimal.argmax(axis=1), -1)
    plots = [
        Plot("Equivalent states", task.by_class),
        Plot("Optimal action", task.by_action, best, results.facts["actions"]),
        Plot("Optimal value", task.by_value, arrays["values"]),
    ]
    text = (
        "The task's states, three times. First, equivalent states share a colour, and a state with "
        "no equivalent is grey. Then each has the colour of its optimal action, and of its optimal "
        "value. Stars are terminal states."
    )
    chart = Chart("task", plots, MAP_SIZE, columns=3)
    return Section("The task", text, chart, terms=["equivalent states", "value"])


def overlap_section(overlap: pd.DataFrame) -> Section:
    names = (overlap["first"] + " and " + overlap.second).str.removesuffix(" and ")
    columns = {
        "pairs": ("pairs", "{:,}"),
        "of_all": ("of all pairs", "{:.1%}"),
        "of_first": ("of the first's", "{:.1%}"),
        "of_second": ("of the second's", "{:.1%}"),
    }
    table = names.to_frame("related by").join(formatted(overlap, columns))
    text = (
        "How many pairs of states each relation holds, and how many two relations share. Where "
        "they share most, a code for one also scores on the other."
    )
    return Section("Overlap between relations", text, table=table, terms=["relation"])
