"""Each generator as a picture: arrows on a task's map, or lines between coordinates."""

from collections.abc import Mapping
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from symprobe.report.maps import ALONE, Map
from symprobe.report.page import Section
from symprobe.report.style import GREY, PALETTE, colour, legend_above, panels
from symprobe.support.types import Array, Ints

MAX_GENERATORS, PANELS_PER_ROW, ARROWS = 6, 4, 6
SIGNS = {1: ("keeps its sign", PALETTE[0], "-"), -1: ("is negated", PALETTE[1], "--")}


def generator_sections(symmetries: pd.DataFrame, arrays: Mapping[str, Array]) -> list[Section]:
    if "images" in arrays:
        text = (
            "On the left, the states of an orbit share a colour. For each generator, arrows lead "
            "from a few states to their images, and the states that it leaves in place are dark."
        )
        return [Section("The generators", text, "generators", partial(_on_the_map, arrays))]
    if (symmetries.kind == "observation").any():
        text = (
            "A line leads from each coordinate, above, to the place that it takes in the image, "
            "below. Coordinates that stay as they are have no line."
        )
        return [Section("The generators", text, "generators", partial(_wiring, symmetries))]
    return []


def _on_the_map(arrays: Mapping[str, Array]) -> Figure:
    task, count = Map(arrays), len(arrays["images"]) + 1
    figure, axes = panels(ceil(count / PANELS_PER_ROW), min(count, PANELS_PER_ROW), 3.0, 3.0)
    for unused in axes.flat[count:]:
        unused.set_axis_off()
    task.by_class(axes.flat[0], "Orbits")
    for number, image in enumerate(arrays["images"], 1):
        _arrows(axes.flat[number], task, image, f"Generator {number}")
    return figure


def _arrows(axes: Any, task: Map, image: Ints, title: str) -> None:
    moved = image != np.arange(len(image))
    task.paint(axes, np.where(moved[:, None], to_rgba(ALONE), to_rgba(GREY)), title)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(moved))[:ARROWS]
    for number, state in enumerate(chosen):
        style = {"arrowstyle": "-|>", "color": colour(number), "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", task.place[image[state]], task.place[state], arrowprops=style)
        axes.plot(*task.place[state], "o", color=colour(number), ms=4, zorder=4)


def _wiring(symmetries: pd.DataFrame) -> Figure:
    moves = symmetries.astype({"from": int, "to": int})
    generators = list(moves.groupby("generator", sort=False))[:MAX_GENERATORS]
    ends = {
        kind: moves[moves.kind == kind][["from", "to"]].to_numpy()
        for kind in ("observation", "action")
    }
    spans = [range(own.min(initial=0), own.max(initial=0) + 1) for own in ends.values()]
    widths = [len(span) + 1 for span in spans]
    width = float(np.clip(0.14 * sum(widths), 2.5, 5.5))
    figure, axes = panels(len(generators), 2, width, 1.5, width_ratios=np.sqrt(widths) ** 1.5)
    for row, (number, own) in zip(axes, generators, strict=True):
        for panel, kind, span in zip(row, ends, spans, strict=True):
            for origin, to, sign in own[own.kind == kind][["from", "to", "sign"]].to_numpy():
                label, shade, dashes = SIGNS[sign]
                panel.plot([origin, to], [1, 0], dashes, color=shade, lw=1.2, label=label)
            panel.plot([*span, *span], np.repeat([0, 1], len(span)), "o", color="k", ms=2.5)
            panel.set(xticks=span[:: ceil(len(span) / 27)], xlim=(span[0] - 0.7, span[-1] + 0.7))
            panel.set(yticks=[], title=f"Generator {number}: {kind}" if panel is row[0] else kind)
            panel.spines[["left", "bottom"]].set_visible(False)
            panel.tick_params(length=0, labelsize=7)
    legend_above(figure)
    return figure
