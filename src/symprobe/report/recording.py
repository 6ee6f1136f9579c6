"""Panels for checking a recording, and its comparison with other sources."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from symprobe.report.page import Section
from symprobe.report.style import GREY, colour, legend_above, panels
from symprobe.report.wording import interval
from symprobe.runs.results import Results
from symprobe.support.types import Floats

MAX_MAPS, MAX_RECORDINGS = 24, 6
METHODS = (
    " Position samples were assigned to the nearest state, leaving out immobility, tracking gaps "
    "and samples off the maze. Rates were normalised by occupancy, and each unit's map was "
    "scaled to the same variance. Inner products were taken only between different passes of "
    "{seconds:g} s. The mean effect of {shifts} circular time shifts was subtracted where it was "
    "positive, and their spread was a floor on the variance."
)


def recording_sections(results: Results) -> list[Section]:
    samples, sections = results.tables["samples"], []
    for number, name in enumerate(samples.source.unique()[:MAX_RECORDINGS], 1):
        counts = samples[(samples.source == name) & (samples.samples > 0)]
        sections += [
            Section(
                f"{name}: path and occupancy",
                "Check that the states (circles) lie on the path. Grey samples were left out.",
                f"path-{number}",
                partial(_path, results, name),
                counts[["fate", "samples"]],
            ),
            Section(
                f"{name}: rate maps",
                f"Up to {MAX_MAPS} units, those with the highest peaks. Each has its own scale, up "
                "to the peak in its title. All are in rate_maps.csv.",
                f"rate-maps-{number}",
                partial(_rate_maps, results, name),
            ),
        ]
    return sections


def agreement_answers(table: pd.DataFrame) -> list[str]:
    sentences = []
    for (recording, source), rows in (
        table[table.stage == "trained"].dropna(subset="agreement").groupby(["recording", "source"])
    ):
        row = rows.loc[rows.agreement.idxmax()]
        sentences.append(
            f"On {row.states} shared states, {recording} agrees best with {row.layer} of "
            f"{source}: r = {interval(row.agreement, row.agreement_low, row.agreement_high)} "
            f"against a ceiling of {row.ceiling:.2f}, and "
            f"{interval(row.beyond_place, row.beyond_place_low, row.beyond_place_high)} beyond "
            "place."
        )
    return sentences


def agreement_section(table: pd.DataFrame) -> Section:
    text = (
        "The correlation between the recording's cosines and each layer's, over pairs of shared "
        "states, with uncorrected 95% intervals. Any two spatial codes agree somewhat, so the "
        "right panel removes place and path first. The dashed line is the noise ceiling."
    )
    return Section("Agent against brain", text, "agreement", partial(_agreement, table))


def _dots(axes: Any, results: Results, name: str, values: Floats, size: float) -> Any:
    centres = results.arrays[f"{name}/centres"][results.arrays[f"{name}/visited"]]
    axes.set(aspect="equal", xticks=[], yticks=[])
    axes.invert_yaxis()
    axes.margins(0.08)
    axes.spines[:].set_visible(False)
    return axes.scatter(
        *centres.T, size / len(centres), values, marker="s", vmin=min(values.min(), 0)
    )


def _path(results: Results, name: str) -> Figure:
    path, used, centres = (results.arrays[f"{name}/{part}"] for part in ("path", "used", "centres"))
    figure, ((left, right),) = panels(1, 2, 3.8, 3.2)
    for chosen, shade in (~used, GREY), (used, colour(0)):
        left.plot(*path[chosen].T, ".", color=shade, ms=1, alpha=0.3, rasterized=True)
    left.plot(*centres.T, "o", mfc="none", mec=colour(1), ms=5)
    left.set(aspect="equal", xlabel="x", ylabel="y")
    left.invert_yaxis()
    figure.colorbar(
        _dots(right, results, name, results.arrays[f"{name}/occupancy"], 6_000), label="seconds"
    )
    return figure


def _rate_maps(results: Results, name: str) -> Figure:
    maps = results.tables["rate_maps"]
    units = maps[maps.source == name].groupby("unit").rate
    peaks = units.max().nlargest(MAX_MAPS)
    figure, axes = panels(-(-len(peaks) // 8), 8, 1.15, 1.25)
    for panel, (unit, peak) in zip(axes.flat, peaks.items(), strict=False):
        _dots(panel, results, name, units.get_group(unit).to_numpy(), 1_200)
        panel.set_title(f"{unit}: {peak:.3g}", fontsize=8)
    for panel in axes.flat[len(peaks) :]:
        panel.set_axis_off()
    return figure


def _agreement(table: pd.DataFrame) -> Figure:
    couples = table.groupby(["recording", "source"], sort=False)
    figure, axes = panels(len(couples), 2, 3.8, 2.2, sharey=True)
    for row, ((recording, source), rows) in zip(axes, couples, strict=True):
        layers = list(rows.layer.unique())
        for panel, name in zip(row, ("agreement", "beyond_place"), strict=True):
            for stage, own in rows.groupby("stage"):
                shade, offset = (GREY, -0.15) if stage == "untrained" else (colour(0), 0.15)
                x = own.layer.map(layers.index) + offset
                panel.vlines(x, own[f"{name}_low"], own[f"{name}_high"], color=shade)
                panel.plot(x, own[name], "s", color=shade, ms=4, label=stage)
            panel.axhline(0, color=GREY, lw=0.8)
            panel.set_xticks(range(len(layers)), layers, rotation=35, ha="right")
        row[0].axhline(rows.ceiling.mean(), color=GREY, ls="--")
        row[0].set(title=f"{recording} and {source}", ylabel="r")
        row[1].set_title("beyond place")
    legend_above(figure)
    return figure
