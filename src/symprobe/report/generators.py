"""Each generator as a picture: arrows on a task's map, or lines between coordinates."""

from collections.abc import Mapping
from functools import partial
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from symprobe.report.maps import ALONE, MAP_SIZE, Map
from symprobe.report.page import Chart, Plot, Section
from symprobe.report.style import GREY, colour, ink
from symprobe.support.arrays import Array, Ints

ARROWS, MAX_TICKS = 6, 18
SIGNS = {1: ("keeps its sign", 0, "-"), -1: ("is negated", 1, "--")}
ON_THE_MAP = (
    "In the first panel, states that the symmetries lead to one another share a colour. Then, for "
    "each generator, arrows lead from a few states to their images. The states that it leaves in "
    "place are dark grey."
)
WIRING = (
    "What each generator does to the coordinates of an observation and of an action. A line leads "
    "from each coordinate, above, to the place that it takes in the image, below. Coordinates that "
    "stay as they are have no line."
)


def generator_sections(symmetries: pd.DataFrame, arrays: Mapping[str, Array]) -> list[Section]:
    if "images" in arrays:
        text, chart = ON_THE_MAP, _on_the_map(arrays)
    elif (symmetries.kind == "observation").any():
        text, chart = WIRING, _wiring(symmetries)
    else:
        return []
    return [Section("The generators", text, chart, terms=["generator"])]


def _on_the_map(arrays: Mapping[str, Array]) -> Chart:
    task = Map(arrays)
    plots = [
        Plot(f"Generator {number}", partial(_arrows, task, image))
        for number, image in enumerate(arrays["images"], 1)
    ]
    return Chart("generators", [Plot("Orbits", task.by_class), *plots], MAP_SIZE)


def _arrows(task: Map, image: Ints, axes: Axes) -> None:
    moved = image != np.arange(len(image))
    task.paint(axes, np.where(moved[:, None], to_rgba(ALONE), to_rgba(GREY)))
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(moved))[:ARROWS]
    for number, state in enumerate(chosen):
        style = {"arrowstyle": "-|>", "color": colour(number), "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", task.place[image[state]], task.place[state], arrowprops=style)
        axes.plot(*task.place[state], "o", color=colour(number), zorder=4)


def _wiring(symmetries: pd.DataFrame) -> Chart:
    moves = symmetries.astype({"from": int, "to": int})
    spans = {}
    for kind in "observation", "action":
        ends = moves[moves.kind == kind][["from", "to"]].to_numpy()
        spans[kind] = range(ends.min(initial=0), ends.max(initial=0) + 1)
    plots = [
        Plot(f"Generator {number}: {kind}", partial(_wires, own[own.kind == kind], span))
        for number, own in moves.groupby("generator", sort=False)
        for kind, span in spans.items()
    ]
    width = float(np.clip(0.2 * len(spans["observation"]), 2.2, 3.7))
    return Chart("generators", plots, (width, 1.1), columns=2)


def _wires(moves: pd.DataFrame, span: range, axes: Axes) -> None:
    for origin, to, sign in moves[["from", "to", "sign"]].to_numpy():
        label, shade, dashes = SIGNS[sign]
        axes.plot([origin, to], [1, 0], dashes, color=colour(shade), label=label)
    axes.plot([*span, *span], np.repeat([0, 1], len(span)), ".", color=ink())
    axes.set(
        xticks=span[:: ceil(len(span) / (MAX_TICKS if len(span) < 100 else MAX_TICKS // 2))],
        xlim=(span[0] - 0.7, span[-1] + 0.7),
    )
    axes.set(yticks=[], xlabel="coordinate")
    axes.set_frame_on(False)
    axes.tick_params(length=0, labelsize="small")
