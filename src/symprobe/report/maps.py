"""Tasks drawn as mazes or as graphs, from the arrays of `tasks.picture`."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_rgba, to_rgba_array

from symprobe.report.axes import as_label, colour_bar
from symprobe.report.page import Chart, Plot, Section
from symprobe.report.style import GREY, PALETTE, colour, ink
from symprobe.support.arrays import Array, Floats, Ints

WALL, FLOOR, ALONE = "#3A3A3A", "#FFFFFF", "#E4E4E4"
MAX_NUMBERED, MAX_ARROWED = 130, 16
MAX_NAMED_ACTIONS = 8
MAP_SIZE = 2.4, 2.4


class Map:
    def __init__(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        self.arrays = {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
        self.place, self.terminal = self.arrays["place"], self.arrays["terminal"]

    def paint(self, axes: Axes, colours: Floats) -> None:
        """One RGBA colour per state. Terminal states get a star."""
        x, y = self.place.T
        size = float(np.clip(5_000 / len(x), 6, 400))
        if "floor" in self.arrays:
            image = np.where(self.arrays["floor"][..., None], to_rgba(FLOOR), to_rgba(WALL))
            image[y, x] = np.where(self.terminal[:, None], to_rgba(FLOOR), colours)
            axes.imshow(image, interpolation="none", origin="upper")
        else:
            axes.add_collection(
                LineCollection(list(self.place[self.arrays["links"]]), color=GREY, lw=0.5)
            )
            axes.scatter(x, y, size, colours, edgecolors=WALL, linewidths=0.3, zorder=2)
            if len(x) <= MAX_ARROWED:
                arrow = {"arrowstyle": "->", "color": ink(), "shrinkA": 11, "shrinkB": 11}
                for start, end in self.place[self.arrays["links"]]:
                    axes.annotate("", end, start, arrowprops=arrow)
            axes.margins(0.15 if len(x) < 10 else 0.05)
            axes.invert_yaxis()
        x, y = self.place[self.terminal].T
        axes.scatter(
            x, y, max(size, 70), PALETTE[7], marker="*", edgecolors="k", linewidths=0.5, zorder=3
        )
        axes.set_axis_off()

    def by_class(self, axes: Axes) -> None:
        """Hues step by the golden angle, and lightness in threes, so that neighbours differ."""
        classes = self.arrays["classes"]
        shared = np.bincount(classes) > 1
        rank = np.cumsum(shared)
        colours = colormaps["turbo"](0.1 + rank * 0.618 % 1 * 0.8)
        colours[:, :3] += (1 - colours[:, :3]) * (rank % 3 * 0.25)[:, None]
        colours[~shared] = to_rgba(ALONE)
        self.paint(axes, colours[classes])
        if len(classes) <= MAX_NUMBERED:
            size = "medium" if len(classes) < 30 else 4
            style = {"ha": "center", "va": "center", "fontsize": size, "color": "black"}
            live = ~self.terminal
            for (x, y), label in zip(self.place[live], classes[live], strict=True):
                axes.text(x, y, str(label), style)

    def by_action(self, actions: Ints, names: Sequence[str], axes: Axes) -> None:
        """An action per state, or −1 for a tie."""
        shades = [colour(number) for number in range(len(names))]
        palette = to_rgba_array([*shades, ALONE])
        self.paint(axes, palette[actions])
        if len(names) > MAX_NAMED_ACTIONS:
            return
        for action in np.unique(actions[~self.terminal]):
            label = as_label([*names, "tied"][action])
            axes.plot([], [], "s", color=palette[action], label=label)

    def by_optimal_action(self, names: Sequence[str], axes: Axes) -> None:
        optimal = self.arrays["optimal"]
        single = np.where(optimal.sum(axis=1) == 1, optimal.argmax(axis=1), -1)
        self.by_action(single, names, axes)

    def by_value(self, values: Floats, axes: Axes) -> None:
        """On the scale of the exact values."""
        exact = self.arrays["values"][~self.terminal]
        scale = ScalarMappable(Normalize(exact.min(), exact.max()))
        self.paint(axes, scale.to_rgba(values))
        colour_bar(axes, scale, "value")


def task_sections(arrays: Mapping[str, Array], actions: Sequence[str]) -> list[Section]:
    """The task's picture, if it has one."""
    if "place" not in arrays:
        return []
    task = Map(arrays)
    plots = [
        Plot("Equivalent states", task.by_class),
        Plot("Optimal action", partial(task.by_optimal_action, actions)),
        Plot("Optimal value", partial(task.by_value, arrays["values"])),
    ]
    text = (
        "The task's states, three times. First, equivalent states share a colour, and a state with "
        "no equivalent is grey. Then each has the colour of its optimal action, and of its optimal "
        "value. Stars are terminal states."
    )
    chart = Chart("task", plots, MAP_SIZE, columns=3)
    return [Section("The task", text, chart, terms=["equivalent states", "value"])]
