"""Tasks drawn as mazes or as graphs, from the arrays of `tasks.picture`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure

from symprobe.report.page import Section
from symprobe.report.style import GREY, PALETTE, legend_above, panels
from symprobe.support.types import Array, Floats, Ints

WALL, FLOOR, ALONE = "#3A3A3A", "#FFFFFF", "#E4E4E4"
MAX_NUMBERED, MAX_ARROWED = 130, 16
MAX_NAMED_ACTIONS = 8


class Map:
    def __init__(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        self.arrays = {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
        self.place, self.terminal = self.arrays["place"], self.arrays["terminal"]

    def paint(self, axes: Any, colours: Floats, title: str = "") -> None:
        """One RGBA colour per state. Terminal states get a star."""
        x, y = self.place.T
        size = float(np.clip(5_000 / len(x), 6, 400))
        if "floor" in self.arrays:
            image = np.where(self.arrays["floor"][..., None], to_rgba(FLOOR), to_rgba(WALL))
            image[y, x] = np.where(self.terminal[:, None], to_rgba(FLOOR), colours)
            axes.imshow(image)
        else:
            axes.add_collection(
                LineCollection(list(self.place[self.arrays["links"]]), color=GREY, lw=0.5)
            )
            axes.scatter(x, y, size, colours, edgecolors=WALL, linewidths=0.3, zorder=2)
            if len(x) <= MAX_ARROWED:
                arrow = {"arrowstyle": "->", "color": WALL, "shrinkA": 11, "shrinkB": 11}
                for start, end in self.place[self.arrays["links"]]:
                    axes.annotate("", end, start, arrowprops=arrow)
            axes.margins(0.15 if len(x) < 10 else 0.05)
            axes.invert_yaxis()
        ends = self.place[self.terminal].T
        axes.scatter(
            *ends, max(size, 70), PALETTE[7], marker="*", edgecolors="k", linewidths=0.5, zorder=3
        )
        axes.set_title(title)
        axes.set_axis_off()

    def by_class(self, axes: Any, title: str = "Equivalent states") -> None:
        """Hues step by the golden angle, and lightness in threes, so that neighbours differ."""
        classes = self.arrays["classes"]
        shared = np.bincount(classes) > 1
        rank = np.cumsum(shared)
        colours = colormaps["turbo"](0.1 + rank * 0.618 % 1 * 0.8)
        colours[:, :3] += (1 - colours[:, :3]) * (rank % 3 * 0.25)[:, None]
        colours[~shared] = to_rgba(ALONE)
        self.paint(axes, colours[classes], title)
        if len(classes) <= MAX_NUMBERED:
            size = 10 if len(classes) < 30 else 4
            for (x, y), label in zip(
                self.place[~self.terminal], classes[~self.terminal], strict=True
            ):
                axes.text(x, y, str(label), ha="center", va="center", fontsize=size)

    def by_action(self, axes: Any, actions: Ints, names: Sequence[str], title: str) -> None:
        """An action per state, or −1 for a tie."""
        palette = to_rgba_array([*(PALETTE[n % len(PALETTE)] for n in range(len(names))), ALONE])
        self.paint(axes, palette[actions], title)
        if len(names) > MAX_NAMED_ACTIONS:
            return
        for action in np.unique(actions[~self.terminal]):
            axes.plot([], [], "s", color=palette[action], label=[*names, "tied"][action])

    def by_optimal_action(self, axes: Any, names: Sequence[str]) -> None:
        optimal = self.arrays["optimal"]
        single = np.where(optimal.sum(axis=1) == 1, optimal.argmax(axis=1), -1)
        self.by_action(axes, single, names, "Optimal action")

    def by_value(self, axes: Any, values: Floats, title: str) -> None:
        """On the scale of the exact values."""
        exact = self.arrays["values"][~self.terminal]
        self.paint(axes, colormaps["viridis"]((values - exact.min()) / (np.ptp(exact) or 1)), title)


def task_sections(arrays: Mapping[str, Array], actions: Sequence[str]) -> list[Section]:
    """The task's picture, if it has one."""

    def draw() -> Figure:
        figure, ((left, middle, right),) = panels(1, 3, 3.2, 3.2)
        task = Map(arrays)
        task.by_class(left)
        task.by_optimal_action(middle, actions)
        task.by_value(right, arrays["values"], "Optimal value")
        legend_above(figure)
        return figure

    text = (
        "On the left, the states of a class share a colour, and a state with no equivalent is "
        "grey. Stars are terminal. On the right, yellow is the highest value."
    )
    return [Section("The task", text, "task", draw)] if "place" in arrays else []
