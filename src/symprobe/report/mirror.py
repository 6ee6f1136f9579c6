"""Sections on tasks whose symmetry is a mirror."""

from collections.abc import Mapping
from functools import partial
from itertools import product

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from symprobe.report.page import Section
from symprobe.report.style import GREY, colour, legend_above, panels, relation_colour
from symprobe.report.training import band
from symprobe.support.types import Array

SHADES = {
    "all": GREY,
    "mirror": relation_colour("mirror"),
    "same action": relation_colour("policy"),
    "different action": colour(5),
}
METHODS = (
    " The states were paired with their mirror images. Policy labels are greedy actions, and the "
    "value control is the agent's own estimate."
)


def pairs_section(pairs: pd.DataFrame) -> Section:
    text = (
        "The paper's measure for each kind of pair, averaged over seeds. “All” is what a random "
        "pair gives. The untrained network on the left shows what the input alone produces."
    )
    return Section("Pairs by layer", text, "pairs", partial(_pairs, pairs))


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


def returns_sections(
    training: pd.DataFrame, title: str = "Training", name: str = "training"
) -> list[Section]:
    def draw() -> Figure:
        names, conditions = (list(training[c].unique()) for c in ("source", "condition"))
        tasks = list(training.task.unique())
        figure, axes = panels(len(tasks), len(names), 3.0, 2.0, sharey="row")
        for (task, source, condition), runs in training.groupby(["task", "source", "condition"]):
            panel = axes[tasks.index(task), names.index(source)]
            shade = GREY if condition == "scratch" else colour(conditions.index(condition))
            band(panel, runs, "step", "return", shade, condition)
            panel.set(title=f"{source}: {task}", xlabel="steps", ylabel="return")
            panel.xaxis.set_major_formatter(EngFormatter())
        legend_above(figure)
        return figure

    text = "Means over seeds, with 95% bands where there are several."
    return [Section(title, text, name, draw)] if len(training) else []


def _pairs(pairs: pd.DataFrame) -> Figure:
    sources = pairs.groupby("source", sort=False)
    figure, axes = panels(len(sources), 2, 4.0, 2.4, sharey=True)
    for row, (source, own) in zip(axes, sources, strict=True):
        layers = list(own.layer.unique())
        for panel, stage in zip(row, ("untrained", "trained"), strict=True):
            rows = own[own.stage == stage].assign(
                x=lambda t, order=layers: t.layer.map(order.index)
            )
            # Lines join only the layers of one network, so that actor and critic stay apart.
            for (kind, _), found in rows.groupby(["pairs", rows.layer.str.startswith("critic")]):
                panel.plot(
                    found.groupby("x").similarity.mean(), "s-", color=SHADES[kind], ms=4, label=kind
                )
                panel.plot(found.x, found.similarity, ".", color=SHADES[kind], alpha=0.4, ms=4)
            panel.set_xticks(range(len(layers)), layers, rotation=35, ha="right")
            panel.set_title(f"{source}, {stage}")
        row[0].set_ylabel("similarity")
    legend_above(figure)
    return figure
