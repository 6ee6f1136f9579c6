"""The paper's measure for each kind of pair, where states were sampled with their images."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from symprobe.analysis.relation import CLOSEST_SHARE
from symprobe.report.axes import name_ticks
from symprobe.report.layers import network_of
from symprobe.report.page import Chart, Part, Plot, Section
from symprobe.report.style import GREY, colour, relation_colour
from symprobe.runs.outcome import Outcome

METHODS = " The states were paired with their images under the symmetries."
POLICY = " Policy labels are greedy actions, and the value control is the agent's own estimate."
CONTINUOUS = f" Of continuous actions, the closest {CLOSEST_SHARE:.0%} of pairs count as similar."


def part(outcome: Outcome) -> Part:
    pairs = outcome.tables["pairs"]
    methods = METHODS + POLICY * bool((pairs.pairs == "different action").any())
    methods += CONTINUOUS * bool((pairs.pairs == "similar action").any())
    return Part(before=[pairs_section(pairs)], methods=methods)


def pairs_section(pairs: pd.DataFrame) -> Section:
    text = (
        "How alike each kind of pair of states is in each layer, averaged over seeds. “All” is "
        "what a random pair gives. The untrained network shows what the input alone produces."
    )
    plots = [
        Plot(
            f"{source}, {stage}", partial(_pairs, own[own.stage == stage], list(own.layer.unique()))
        )
        for source, own in pairs.groupby("source", sort=False)
        for stage in ("untrained", "trained")
        if (own.stage == stage).any()
    ]
    chart = Chart("pairs", plots, (3.2, 1.9), columns=2, share_y=True)
    return Section("Pairs by layer", text, chart, terms=["similarity", "untrained"])


def _pairs(rows: pd.DataFrame, layers: list[str], axes: Axes) -> None:
    rows = rows.assign(x=rows.layer.map(layers.index))
    for (kind, _), found in rows.groupby(["pairs", network_of(rows.layer)]):
        shade = _shade(kind)
        axes.plot(found.groupby("x").similarity.mean(), "s-", color=shade, label=kind)
        axes.plot(found.x, found.similarity, ".", color=shade, alpha=0.4)
    axes.set_ylabel("similarity")
    name_ticks(axes.xaxis, layers)


def _shade(kind: str) -> str:
    if kind in ("same action", "similar action"):
        return relation_colour("policy")
    return {"all": GREY, "different action": colour(5)}.get(kind, relation_colour(kind))
