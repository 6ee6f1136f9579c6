"""Panels for checking a recording."""

import math
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from symprobe.report.page import Part, Section
from symprobe.report.style import GREY, colour, panels
from symprobe.runs.outcome import Outcome
from symprobe.support.types import Floats

MAX_MAPS, MAX_RECORDINGS = 24, 6
METHODS = (
    " Position samples were assigned to the nearest state, leaving out immobility, tracking gaps "
    "and samples off the maze. Rates were normalised by occupancy, and each unit's map was "
    "scaled to the same variance. Inner products were taken only between different passes of "
    "{seconds:g} s. The mean effect of {shifts} circular time shifts was subtracted where it was "
    "positive, and their spread was a floor on the variance."
)


def part(outcome: Outcome) -> Part:
    settings = outcome.facts["settings"]
    methods = METHODS.format(
        seconds=settings["recording.pass_seconds"], shifts=settings["recording.shifts"]
    )
    return Part(before=_sections(outcome), methods=methods)


def _sections(outcome: Outcome) -> list[Section]:
    samples, sections = outcome.tables["samples"], []
    for number, name in enumerate(samples.source.unique()[:MAX_RECORDINGS], 1):
        counts = samples[(samples.source == name) & (samples.samples > 0)]
        sections += [
            Section(
                f"{name}: path and occupancy",
                "Check that the states (circles) lie on the path. Grey samples were left out.",
                f"path-{number}",
                partial(_path, outcome, name),
                counts[["fate", "samples"]],
            ),
            Section(
                f"{name}: rate maps",
                f"Up to {MAX_MAPS} units, those with the highest peaks. Each has its own scale, up "
                "to the peak in its title. All are in rate_maps.csv.",
                f"rate-maps-{number}",
                partial(_rate_maps, outcome, name),
            ),
        ]
    return sections


def _dots(axes: Any, outcome: Outcome, name: str, values: Floats, size: float) -> Any:
    centres = outcome.arrays[f"{name}/centres"][outcome.arrays[f"{name}/visited"]]
    axes.set(aspect="equal", xticks=[], yticks=[])
    axes.invert_yaxis()
    axes.margins(0.08)
    axes.spines[:].set_visible(False)
    return axes.scatter(
        *centres.T, size / len(centres), values, marker="s", vmin=min(values.min(), 0)
    )


def _path(outcome: Outcome, name: str) -> Figure:
    path, used, centres = (outcome.arrays[f"{name}/{part}"] for part in ("path", "used", "centres"))
    figure, ((left, right),) = panels(1, 2, 3.8, 3.2)
    for chosen, shade in (~used, GREY), (used, colour(0)):
        left.plot(*path[chosen].T, ".", color=shade, ms=1, alpha=0.3, rasterized=True)
    left.plot(*centres.T, "o", mfc="none", mec=colour(1), ms=5)
    left.set(aspect="equal", xlabel="x", ylabel="y")
    left.invert_yaxis()
    figure.colorbar(
        _dots(right, outcome, name, outcome.arrays[f"{name}/occupancy"], 6_000), label="seconds"
    )
    return figure


def _rate_maps(outcome: Outcome, name: str) -> Figure:
    maps = outcome.tables["rate_maps"]
    units = maps[maps.source == name].groupby("unit").rate
    peaks = units.max().nlargest(MAX_MAPS)
    figure, axes = panels(math.ceil(len(peaks) / 8), 8, 1.15, 1.25)
    for panel, (unit, peak) in zip(axes.flat, peaks.items(), strict=False):
        _dots(panel, outcome, name, units.get_group(unit).to_numpy(), 1_200)
        panel.set_title(f"{unit}: {peak:.3g}", fontsize=8)
    for panel in axes.flat[len(peaks) :]:
        panel.set_axis_off()
    return figure
