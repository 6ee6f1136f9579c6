"""What agents and other networks add to a report: pairs, outputs, irreps, and a game's frames."""

from collections.abc import Mapping

import pandas as pd

from symprobe.analysis.findings import FEW_UNITS
from symprobe.analysis.relation import CLOSEST_SHARE
from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.report.labels import as_label
from symprobe.report.marks import across, height_of, stacked_shares, through_layers
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section, plots_by
from symprobe.report.style import GREY, colour, colours_for, relation_colour
from symprobe.report.tables import labelled, main_rows
from symprobe.report.wording import first_few, joined
from symprobe.settings.training import SOLVED
from symprobe.support.arrays import Array
from symprobe.support.remarks import Remark

PAIRED = "The states were paired with their images under the symmetries."
ATARI_MIRROR = "The playing field is flipped at full size, and the score is left alone."


def scores(results: Results) -> Page:
    """A warning of the sources that fail at their task, and how well each does where known."""
    unsolved, sentences = [], []
    for _, row in labelled(main_rows(results.summary)).drop_duplicates("label").iterrows():
        if pd.notna(share := row.get("optimal_share")):
            sentences.append(f"{row.label} acts optimally in {share:.1%} of states.")
            if share < SOLVED:
                unsolved.append(row.label)
        elif pd.notna(score := row.get("score")):
            sentences.append(f"{row.label} scores {score:.1f} on average.")
    warning = f"{joined(unsolved)} {'has' if len(unsolved) == 1 else 'have'} not solved the task."
    return Page(answer=[warning] if unsolved else [], details=first_few(sentences, "summary.csv"))


def pairs(results: Results) -> Page:
    """The paper's measure for each kind of pair, where states were sampled with their images."""
    table, methods, plots = results.pairs, PAIRED, []
    if (table.pairs == "different action").any():
        methods += " Policy labels are greedy actions, and the value control is the agent's own."
    if (table.pairs == "similar action").any():
        methods += f" Of continuous actions, the closest {CLOSEST_SHARE:.0%} of pairs are similar."
    for _, own in table[table.stage != "training"].groupby("source", sort=False):
        stages = own.sort_values("stage", ascending=False, kind="stable")
        plots += plots_by(stages, ["source", "stage"], "{}, {}", _pairs, list(own.layer.unique()))
    text = (
        "How alike each kind of pair of states is in each layer, averaged over seeds. “All” is "
        "what a random pair gives. The untrained network shows what the input alone produces."
    )
    chart = Chart("pairs", plots, (3.2, 1.9), columns=2, share_y=True)
    section = Section("Pairs by layer", text, chart, terms=["similarity", "untrained"])
    return Page(sections=[section], methods=methods)


def _pairs(rows: pd.DataFrame, layers: list[str], axes: Axes) -> None:
    shades = dict.fromkeys(("same action", "similar action"), relation_colour("policy"))
    shades |= {"all": GREY, "different action": colour(5)}
    rows = rows.assign(x=rows.layer.map(layers.index))
    for kind, found in rows.groupby("pairs"):
        shade = shades.get(kind, relation_colour(kind))
        means = found.groupby(["x", "layer"], as_index=False).similarity.mean()
        through_layers(axes, means.x, means.similarity, means.layer, ".-", color=shade, label=kind)
        if found.x.duplicated().any():
            axes.plot(found.x, found.similarity, ".", color=shade, alpha=0.4)
    across(axes, layers, "similarity")


def outputs(results: Results) -> Page:
    """How far an agent's layers follow its outputs."""
    keys = ["source", "outputs", "layer", "relation"]
    rows = results.outputs.assign(source=labelled(results.outputs).label).groupby(keys, sort=False)
    means = rows[["units", "cka", "untrained_cka", "predicted", "similarity"]].mean()
    means = means.reset_index().dropna(subset="cka")
    # A narrow layer, such as a dueling stream, is often a part of a head.
    wide = means[means.units >= means.groupby("source").units.transform("max").clip(0, FEW_UNITS)]
    closest = wide[wide.cka == wide.groupby(["source", "outputs"]).cka.transform("max")]
    sentences = [
        f"{row.source} follows its outputs most closely in {row.layer}: CKA {row.cka:.2f} with "
        f"{row.outputs}{f', against {row.untrained_cka:.2f} untrained' * (row.untrained_cka >= 0)}."
        for row in closest.loc[closest.groupby("source", sort=False).cka.idxmax()].itertuples()
    ]
    text = (
        "How far each hidden layer has the geometry of the trained outputs, averaged over "
        "replicates. Dotted lines are an untrained copy's layers against the same outputs. Where "
        "CKA is high, the similarity mostly reflects what the outputs are and how they are scaled. "
        "The table sets the similarity in the layer closest to each set of outputs beside the "
        "similarity in those outputs themselves, which is the prediction."
    )
    names = list(means.outputs.unique())
    plots = plots_by(means.drop_duplicates(keys[:3]), ["source"], "{}", _against_outputs, names)
    table = closest.drop(columns="units").dropna(axis="columns", how="all").round(2)
    section = Section("Layers against outputs", text, Chart("outputs", plots), table, ["CKA"])
    return Page(sections=[section], details=[*map(Remark, first_few(sentences, "outputs.csv"))])


def _against_outputs(rows: pd.DataFrame, names: list[str], axes: Axes) -> None:
    layers = list(rows.layer.unique())
    for name, own in rows.groupby("outputs", sort=False):
        x, shade = own.layer.map(layers.index), colour(names.index(name))
        through_layers(axes, x, own.cka, own.layer, ".-", color=shade, label=as_label(name))
        through_layers(axes, x, own.untrained_cka, own.layer, ":", color=shade, alpha=0.6)
    axes.set_ylim(-0.03, 1.03)
    across(axes, layers, "CKA with the outputs")


def irreps(results: Results) -> Page:
    """Each layer's variance by irreducible representation."""
    table, plots = results.irreps, []
    for (source, condition), own in table.groupby(["source", "condition"], sort=False):
        title = f"{source} ({condition})" if condition else source
        before = (own.step == UNTRAINED_STEP).fillna(False)
        last = own.step.isna() | (own.step == own.groupby("replicate").step.transform("max"))
        for name, rows in (f"{title}, untrained", own[before]), (title, own[last & ~before]):
            if len(rows):
                plots.append(Plot(name, _irrep_shares, rows, table.irrep.unique()))
    text = (
        f"Each layer's variance, split by how it changes under the group {table.group.iloc[0]}. "
        "The invariant part is the same in a state and its images. An odd part changes sign under "
        "the generators marked −, and a 2-D part turns as a vector in a plane does. Every layer "
        "has such shares, so they show how it transforms, and not that it is equivariant."
    )
    chart = Chart("irreps", plots, (3.0, height_of(table.layer.nunique())), columns=2)
    return Page(
        sections=[Section("How the layers transform", text, chart, terms=["group", "generator"])],
        methods="Each layer's variance was divided among the real irreducible representations of "
        "the group by projecting onto its isotypic components, over the states whose orbits were "
        "complete.",
    )


def _irrep_shares(rows: pd.DataFrame, names: list[str], axes: Axes) -> None:
    shares = rows.groupby(["layer", "irrep"], sort=False).share.mean().unstack(sort=False)
    looks = {name: {"fc": shade} for name, shade in colours_for(names, "turbo").items()}
    stacked_shares(axes, shares, looks)


def behaviour(results: Results) -> Page:
    """The pooled agreement of policy and value, which folders from symprobe 0.2 hold."""
    text = (
        "Policy is how often the action in a state's image is the image of its action. For "
        "continuous actions, and for the value, it is 1 if they agree and 0 if they are unrelated. "
        "The mapped score is that of the agent when it sees the images and its actions are mapped "
        "back. Images visited is the share of the images that lie among the analysed states. This "
        "can hide a steady bias in one action, which the residuals of a new probe would show."
    )
    table = results.behaviour.set_index("source").reset_index().round(3)
    return Page(sections=[Section("The symmetry of policy and value", text, table=table)])


def frames_section(arrays: Mapping[str, Array], text: str = ATARI_MIRROR) -> Section:
    plots = [
        Plot(name.removeprefix("example/") + suffix, _frame, frame)
        for name, frames in arrays.items()
        for frame, suffix in zip(frames, ("", ", mirrored"), strict=True)
    ]
    return Section("A frame and its mirror", text, Chart("frames", plots, (1.3, 1.7), columns=6))


def _frame(frame: Array, axes: Axes) -> None:
    axes.imshow(frame, cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()
