"""How far an agent's layers follow its outputs."""

import math
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.page import Part, Section
from symprobe.report.style import colour, legend_above, panels
from symprobe.report.wording import labelled
from symprobe.runs.outcome import Outcome

MAX_TICKS = 12
SCORES = ["cka", "untrained_cka", "predicted", "similarity"]
TEXT = (
    "The linear CKA between each hidden layer and the trained outputs, averaged over replicates. "
    "Dotted lines are an untrained copy's layers against the same outputs. Where CKA is high, the "
    "paper's measure mostly reflects what the outputs are and how they are scaled. The table sets "
    "the paper's measure in the layer closest to each set of outputs beside the same measure on "
    "those outputs, which is the prediction."
)


def part(outcome: Outcome) -> Part:
    keys = ["label", "outputs", "layer", "relation"]
    means = labelled(outcome.tables["outputs"]).groupby(keys, sort=False)[SCORES].mean()
    means = means.reset_index().dropna(subset="cka")
    if means.empty:
        return Part()
    closest = means[means.cka == means.groupby(["label", "outputs"]).cka.transform("max")]
    table = closest.rename(columns={"label": "source"}).dropna(axis="columns", how="all").round(2)
    section = Section("Layers against outputs", TEXT, "outputs", partial(_draw, means), table)
    sources = closest.groupby("label", sort=False)
    return Part([_sentence(rows.loc[rows.cka.idxmax()]) for _, rows in sources], after=[section])


def _sentence(row: pd.Series) -> str:
    before = "" if pd.isna(row.untrained_cka) else f", against {row.untrained_cka:.2f} untrained"
    return (
        f"{row.label} follows its outputs most closely in {row.layer}: CKA {row.cka:.2f} with "
        f"{row.outputs}{before}."
    )


def _draw(means: pd.DataFrame) -> Figure:
    sources = means.drop_duplicates(["label", "outputs", "layer"]).groupby("label", sort=False)
    columns, names = min(len(sources), 3), list(means.outputs.unique())
    figure, axes = panels(math.ceil(len(sources) / columns), columns, 3.6, 2.3, sharey=True)
    for panel in axes.flat[len(sources) :]:
        panel.set_axis_off()
    for panel, (label, rows) in zip(axes.flat, sources, strict=False):
        layers = list(rows.layer.unique())
        for name, own in rows.groupby("outputs", sort=False):
            x, shade = own.layer.map(layers.index), colour(names.index(name))
            panel.plot(x, own.cka, "s-", color=shade, ms=4, label=name)
            panel.plot(x, own.untrained_cka, "o:", color=shade, mfc="w", ms=3, lw=1)
        every = math.ceil(len(layers) / MAX_TICKS)
        panel.set_xticks(range(0, len(layers), every), layers[::every], rotation=35, ha="right")
        panel.set(title=label, ylim=(-0.03, 1.03))
    axes[0, 0].set_ylabel("CKA with the outputs")
    legend_above(figure)
    return figure
