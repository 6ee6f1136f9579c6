"""The paper's measure for each kind of pair, where states were sampled with their images."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from symprobe.analysis.pairs import CLOSEST_SHARE
from symprobe.report.page import Part, Section
from symprobe.report.style import GREY, colour, legend_above, panels, relation_colour
from symprobe.runs.outcome import Outcome

SHADES = {
    "all": GREY,
    "mirror": relation_colour("mirror"),
    "orbit": relation_colour("orbit"),
    "same action": relation_colour("policy"),
    "similar action": relation_colour("policy"),
    "different action": colour(5),
}
METHODS = (
    " The states were paired with their images under the task's symmetries. Policy labels are "
    "greedy actions, and the value control is the agent's own estimate."
)
CONTINUOUS = f" Of continuous actions, the closest {CLOSEST_SHARE:.0%} of pairs count as similar."


def part(outcome: Outcome) -> Part:
    pairs = outcome.tables["pairs"]
    methods = METHODS + CONTINUOUS if (pairs.pairs == "similar action").any() else METHODS
    return Part(before=[pairs_section(pairs)], methods=methods)


def pairs_section(pairs: pd.DataFrame) -> Section:
    text = (
        "The paper's measure for each kind of pair, averaged over seeds. “All” is what a random "
        "pair gives. The untrained network on the left shows what the input alone produces."
    )
    return Section("Pairs by layer", text, "pairs", partial(_pairs, pairs))


def _pairs(pairs: pd.DataFrame) -> Figure:
    sources = pairs.groupby("source", sort=False)
    figure, axes = panels(len(sources), 2, 4.0, 2.4, sharey=True)
    for row, (source, own) in zip(axes, sources, strict=True):
        layers = list(own.layer.unique())
        for panel, stage in zip(row, ("untrained", "trained"), strict=True):
            rows = own[own.stage == stage]
            rows = rows.assign(x=rows.layer.map(layers.index))
            # Lines join only the layers of one network, so that actor and critics stay apart.
            network = rows.layer.str.extract(r"^(critic\d*|)", expand=False)
            for (kind, _), found in rows.groupby(["pairs", network]):
                panel.plot(
                    found.groupby("x").similarity.mean(), "s-", color=SHADES[kind], ms=4, label=kind
                )
                panel.plot(found.x, found.similarity, ".", color=SHADES[kind], alpha=0.4, ms=4)
            panel.set_xticks(range(len(layers)), layers, rotation=35, ha="right")
            panel.set_title(f"{source}, {stage}")
        row[0].set_ylabel("similarity")
    legend_above(figure)
    return figure
