"""Whether a model's outputs obey a symmetry, and the layer in which equivariance is lost."""

from typing import Any

import pandas as pd

from symprobe.report.marks import across, down, estimates, height_of, through_layers
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section
from symprobe.report.style import GREY, colour
from symprobe.report.wording import LONG_NAME, first_few, joined, short
from symprobe.support.remarks import Remark

EXACT, NEARLY = 1e-4, 0.05  # the largest residual, as a share of the outputs' SD
RIGID = 0.9999  # below this, the difference is more than rounding
NEAR_WORST = 0.8  # of the largest residual: outputs that are named with it
STEADY = 0.5  # the share of the squared residual that makes it a bias
SELDOM_VISITED = 0.5
MAX_BARS, MAX_PANELS = 12, 8
RESIDUALS = (
    "The residual is f(x) − g⁻¹f(g·x): the output for a sample, less the output for its image, "
    "mapped back. It is 0 if the model obeys the symmetry. Bars are its root mean square for the "
    "outputs that break it most. Dots are its signed mean with a 95% interval: a steady bias, "
    "where the rest is scatter. A discrete choice counts as 1 if it is made, and else as 0. In the "
    "table, share is the RMS of all outputs over their SD, which is 1.41 if the two are unrelated, "
    "largest is that of the worst output, and bias the part of the squared residual that is steady."
)
LAYERS = (
    "Rigidity is whether a layer turns as a whole when the generator acts. At 1, the images lie "
    "among each other just as the samples do, so the layer is equivariant. Near 0, they do not. It "
    "judges only the part of a layer that moves, so a nearly invariant layer can be near 0 too."
)
UNSEEN = (
    "The share of the samples' images that fall where no sample does, in one coordinate or in a "
    "pair of them. The model plays no part in this."
)
METHODS = (
    "Residuals f(x) − g⁻¹f(g·x) were taken over {}. The intervals of their means treat episodes, "
    "or else 20 stretches of consecutive samples, as independent."
)


def _answers(results: Results) -> list[str]:
    """What a page opens with: any doubt about the map, then the outputs, then the layers."""
    summary = results.equivariance
    paragraphs = []
    for _, row in summary.iterrows():
        subject, symmetry = short(row.source, LONG_NAME), _symmetry(row.generator, summary)
        sentences = _outputs(subject, symmetry, row.dropna(), _own(results, "residuals", row))
        if row.sd:
            sentences += _layers(_own(results, "rigidity", row), obeys=row.largest < EXACT)
        paragraphs.append(" ".join(sentences))
    paragraphs = [*first_few(paragraphs, "equivariance.csv"), *_limit(results)]
    return [*_unseen(results), *paragraphs, *_unlisted(summary)]


def residuals_page(results: Results) -> Page:
    summary, tables = results.equivariance, results.tables
    rows = [row for _, row in summary.head(MAX_PANELS).iterrows()]
    several = summary.generator.nunique() > 1
    titles = [f"{row.source}, {row.generator}" if several else row.source for row in rows]

    def plots(name: str, draw: Any) -> list[Plot]:
        own = zip(titles, (_own(results, name, row) for row in rows), strict=True)
        return [Plot(title, draw, table) for title, table in own if len(table)]

    height = height_of(min(results.residuals.output.nunique(), MAX_BARS))
    chart = Chart("residuals", plots("residuals", _bars), (2.8, height), columns=2)
    table = summary.drop(columns="biased").dropna(axis="columns", how="all").round(3)
    sections = [
        Section("Do the outputs obey the symmetry?", RESIDUALS, chart, table, ["generator"])
    ]
    if layers := plots("rigidity", _rigidity):
        chart = Chart("rigidity", layers, (3.2, 1.6), columns=2, share_y=True)
        sections.append(Section("Where equivariance is lost", LAYERS, chart))
    if "unseen" in tables:
        unseen = tables["unseen"].drop(columns="source").drop_duplicates().round(2)
        sections.insert(0, Section("Does the map fit the samples?", UNSEEN, table=unseen))
    details = [line for _, row in summary.iterrows() for line in _details(row.dropna(), summary)]
    details = first_few(details, "equivariance.csv")
    in_play = any(summary.get("in_play", ()))
    methods = METHODS.format("the agent's greedy play" if in_play else "all the given samples")
    return Page("", _answers(results), sections, methods, details=details)


def _own(results: Results, name: str, row: pd.Series) -> pd.DataFrame:
    if (table := results.tables.get(name)) is None:
        return pd.DataFrame()
    return table[(table.source == row.source) & (table.generator == row.generator)]


def _symmetry(generator: str, summary: pd.DataFrame) -> str:
    if not generator.isdecimal():
        return generator
    return f"generator {generator}" if summary.generator.nunique() > 1 else "the symmetry"


def _outputs(subject: str, symmetry: str, row: pd.Series, residuals: pd.DataFrame) -> list[str]:
    if not row.sd:
        how = "does not obey" if row.rms > EXACT else "only trivially obeys"
        return [f"{subject} gives the same output for every sample, and so {how} {symmetry}."]
    if row.largest < EXACT:
        if row.get("chance") == 0:
            return [f"{subject} obeys {symmetry}, but predicts one class for every sample."]
        return [f"{subject} obeys {symmetry} in all {row.samples:,} samples, up to rounding."]
    verdict = "nearly obeys" if row.largest < NEARLY else "does not obey"
    over = "in its own play" if row.get("in_play") else f"on these {row.samples:,} samples"
    if row.get("chance") and row.changed:  # that is all that matters of discrete choices
        return [
            f"The output of {subject} {verdict} {symmetry}: {over}, {_percent(row.changed)} of its "
            f"predictions change, against {_percent(row.chance)} if they were unrelated."
        ]
    size = f"{_percent(row.share)} of their SD (RMS {_number(row.rms)})"
    sentences = [f"{subject} {verdict} {symmetry}: {over}, its outputs are off by {size}."]
    if row.get("chance") == 0:
        sentences.append("It predicts one class for every sample.")
    elif "changed" in row:
        sentences.append("None of its predictions change.")
    worst = residuals.sort_values("rms", ascending=False, kind="stable")
    worst = worst[worst.rms >= NEAR_WORST * worst.rms.iloc[0]].head(4)
    names = joined([short(name, LONG_NAME) for name in worst.name])
    steady = (worst.offset**2).sum() >= STEADY * (worst.rms**2).sum()
    kind = "a steady bias" if steady else "scatter"
    where = f"largest in {names}, mostly as" if len(residuals) > 1 else "mostly"
    sentences.append(f"The error is {where} {kind}.")
    if len(sure := residuals[residuals.output == row.get("biased")]):
        bias = sure.iloc[0]
        interval = f"[{_number(bias.low)}, {_number(bias.high)}]"
        name = short(bias["name"], LONG_NAME)
        gap = "The largest mean gap between a sample's output and its image's is"
        sentences.append(f"{gap} {_number(bias.offset)} {interval}, in {name}.")
    return sentences


def _layers(layers: pd.DataFrame, obeys: bool) -> list[str]:
    if len(layers) < 2:  # the outputs alone
        return []
    layers = layers.dropna(subset="rigidity").reset_index(drop=True)
    if not len(lost := layers[layers.rigidity < RIGID]):
        why = ", so either the outputs have an offset or their map is wrong"
        return [f"Every layer that was read is equivariant{'' if obeys else why}."]
    where = short(lost.layer.iloc[0], LONG_NAME)
    if obeys:
        return [f"Not every layer is equivariant by itself: the first that is not is {where}."]
    if lost.index[0] == 0:
        return [f"Already its first layer, {where}, is not exactly equivariant."]
    last = short(layers.layer[lost.index[0] - 1], LONG_NAME)
    return [f"It is exactly equivariant up to {last}, and that is lost in {where}."]


def _unlisted(summary: pd.DataFrame) -> list[str]:
    """A model that obeys the map exactly has shown that nothing is missing from it."""
    broken, ends = summary[summary.largest >= EXACT], []
    for kind in ("input", "output"):
        if (column := f"unlisted_{kind}s") in broken and (count := broken[column].max()) > 0:
            ends.append(f"the last {count:,.0f} {kind}s" if count > 1 else f"the last {kind}")
    if not ends:
        return []
    return [
        f"The generators have no row for {' or '.join(ends)}. What they leave out stays in place, "
        "so if their table is too short, these residuals are wrong."
    ]


def _unseen(results: Results) -> list[str]:
    if (table := results.tables.get("unseen")) is None:
        return []
    sentences = []
    for generator, rows in table.drop_duplicates(["generator", "coordinate"]).groupby("generator"):
        names = joined([short(name, LONG_NAME) for name in rows.name], most=8)
        sentences.append(
            f"Check the map: under {_symmetry(generator, results.equivariance)}, up to "
            f"{rows.share.max():.0%} of the images lie where no sample does, in "
            f"coordinate{'s' * (len(rows) > 1)} {names}. Either it is wrong there, or the samples "
            "cover only one side."
        )
    return sentences


def _limit(results: Results) -> list[str]:
    if "passed" not in (summary := results.equivariance):
        return []
    limit = results.facts["settings"]["max_residual"]
    if summary.passed.all():
        return [f"Passed: no residual is over {limit:g} of the outputs' SD."]
    worst = summary.sort_values("largest", ascending=False, na_position="first").iloc[0]
    if not worst.sd:
        return [f"Failed: the output of {worst.source} is constant."]
    return [
        f"Failed: a residual of {worst.source} is {worst.largest:.3g} of its SD, over {limit:g}."
    ]


def _details(row: pd.Series, summary: pd.DataFrame) -> list[str]:
    subject, lines = f"Under {_symmetry(row.generator, summary)}", list[str]()
    if "value" in row:
        moves = f"moves by {_percent(row.value)} of its SD"
        lines.append(Remark(f"{subject}, the value of {row.source} {moves}."))
    if row.get("visited", 1) < SELDOM_VISITED:
        lines.append(
            f"{subject}, only {row.visited:.0%} of the images lie where {row.source} goes. Its "
            "play breaks the symmetry, so the findings compare its states with ones it never met."
        )
    return lines


def _number(number: float) -> str:
    return f"{number:z#.2g}".removesuffix(".") if abs(number) < 100 else f"{number:,.0f}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 or share < 5e-5 else f"{100 * share:.2g}%"


def _bars(residuals: pd.DataFrame, axes: Axes) -> None:
    worst = residuals.nlargest(MAX_BARS, "rms")
    places = range(len(worst))
    axes.barh(places, worst.rms, color=GREY, alpha=0.45, label="RMS")
    look = {"color": colour(0), "label": "signed mean"}
    estimates(axes, places, worst.offset, worst.low, worst.high, **look)
    down(axes, worst.name, "residual")


def _rigidity(layers: pd.DataFrame, axes: Axes) -> None:
    rigidity = layers.rigidity.clip(lower=0)
    through_layers(axes, range(len(layers)), rigidity, layers.layer, ".-", color=colour(0))
    axes.set_ylim(-0.05, 1.05)
    across(axes, layers.layer, "rigidity")
