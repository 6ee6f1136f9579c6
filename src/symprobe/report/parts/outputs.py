"""How far an agent's layers follow its outputs."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from symprobe.analysis.findings import FEW_UNITS
from symprobe.report.axes import as_label, name_ticks
from symprobe.report.page import Chart, Part, Plot, Section
from symprobe.report.style import colour
from symprobe.report.wording import first_few, labelled
from symprobe.runs.outcome import Outcome

SCORES = ["units", "cka", "untrained_cka", "predicted", "similarity"]
TEXT = (
    "How far each hidden layer has the geometry of the trained outputs, averaged over replicates. "
    "Dotted lines are an untrained copy's layers against the same outputs. Where CKA is high, the "
    "similarity mostly reflects what the outputs are and how they are scaled. The table sets "
    "the similarity in the layer closest to each set of outputs beside the similarity in those "
    "outputs themselves, which is the prediction."
)


def part(outcome: Outcome) -> Part:
    keys = ["label", "outputs", "layer", "relation"]
    means = labelled(outcome.tables["outputs"]).groupby(keys, sort=False)[SCORES].mean()
    means = means.reset_index().dropna(subset="cka")
    if means.empty:
        return Part()
    closest = _closest(means).drop(columns="units")
    table = closest.rename(columns={"label": "source"}).dropna(axis="columns", how="all").round(2)
    names = list(means.outputs.unique())
    layers = means.drop_duplicates(["label", "outputs", "layer"]).groupby("label", sort=False)
    chart = Chart("outputs", [Plot(label, partial(_draw, own, names)) for label, own in layers])
    section = Section("Layers against outputs", TEXT, chart, table, ["CKA"])
    sources = closest.groupby("label", sort=False)
    sentences = [_sentence(rows.loc[rows.cka.idxmax()]) for _, rows in sources]
    return Part(first_few(sentences, "outputs.csv"), after=[section])


def _closest(means: pd.DataFrame) -> pd.DataFrame:
    """Of the wide layers. A narrow one, such as a dueling stream, is often a part of a head."""
    wide_enough = means.groupby("label").units.transform("max").clip(upper=FEW_UNITS)
    eligible = means[means.units >= wide_enough]
    return eligible[eligible.cka == eligible.groupby(["label", "outputs"]).cka.transform("max")]


def _sentence(row: pd.Series) -> str:
    before = "" if pd.isna(row.untrained_cka) else f", against {row.untrained_cka:.2f} untrained"
    return (
        f"{row.label} follows its outputs most closely in {row.layer}: CKA {row.cka:.2f} with "
        f"{row.outputs}{before}."
    )


def _draw(rows: pd.DataFrame, names: list[str], axes: Axes) -> None:
    layers = list(rows.layer.unique())
    for name, own in rows.groupby("outputs", sort=False):
        x, shade = own.layer.map(layers.index), colour(names.index(name))
        axes.plot(x, own.cka, "s-", color=shade, label=as_label(name))
        axes.plot(x, own.untrained_cka, "x:", color=shade, alpha=0.6)
    axes.set(xlim=(-0.5, len(layers) - 0.5), ylim=(-0.03, 1.03), ylabel="CKA with the outputs")
    name_ticks(axes.xaxis, layers)
