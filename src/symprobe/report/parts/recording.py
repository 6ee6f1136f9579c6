"""A recording's rate maps, and the panels for checking its data."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from symprobe.report.page import Part, Section
from symprobe.report.rate_maps import RateMaps
from symprobe.report.style import GREY, colour, legend_above, panels
from symprobe.runs.outcome import Outcome

MAX_MAPS, MAX_RECORDINGS = 24, 6
SAMPLE_METHODS = (
    " Samples were assigned to states by their position or their labels, leaving out immobility, "
    "tracking gaps and samples off the maze. Rates were normalised by each unit's observed "
    "occupancy, and each unit's map was scaled to the same variance. Inner products were taken "
    "only between different passes of {seconds:g} s. The mean effect of {shifts} circular time "
    "shifts, of the whole session and within each pass, was subtracted where it was positive, and "
    "their spread was a floor on the variance."
)
TRIAL_METHODS = (
    " Each unit's activity was averaged {window} of each trial in which it was observed. Inner "
    "products were taken only between different trials, or between different runs where the "
    "trials had any."
)


def part(outcome: Outcome) -> Part:
    samples, maps, checks = outcome.tables["samples"], [], []
    for number, name in enumerate(samples.source.unique()[:MAX_RECORDINGS], 1):
        maps.append(
            Section(
                f"{name}: rate maps",
                f"Up to {MAX_MAPS} units, those with the highest peaks. Each has its own scale, up "
                "to the peak in its title. All are in rate_maps.csv.",
                f"rate-maps-{number}",
                partial(_rate_maps, outcome, name),
            )
        )
        checks.append(_check(outcome, name, number))
    return Part(before=maps, after=checks, methods=_methods(outcome))


def _methods(outcome: Outcome) -> str:
    settings, text = outcome.facts["settings"], ""
    kinds = set(outcome.tables["samples"].get("kind", ["samples"]))
    if "samples" in kinds:
        text += SAMPLE_METHODS.format(
            seconds=settings["recording.pass_seconds"], shifts=settings["recording.shifts"]
        )
    if "trials" in kinds:
        window = "from the start to the stop"
        if seconds := settings["recording.window"]:
            event = settings["recording.event"] or "start"
            window = f"from {seconds[0]:g} to {seconds[1]:g} s around the {event}"
        text += TRIAL_METHODS.format(window=window)
    return text


def _check(outcome: Outcome, name: str, number: int) -> Section:
    samples = outcome.tables["samples"]
    counts = samples[(samples.source == name) & (samples.samples > 0)]
    kind = next(iter(counts.get("kind", ["samples"])))
    title, text = "occupancy", "The time that was used in each state."
    if f"{name}/path" in outcome.arrays:
        title = "path and occupancy"
        text = "Check that the states lie on the path. Grey samples were left out."
    return Section(
        f"{name}: {title}",
        text,
        f"path-{number}",
        partial(_occupancy, outcome, name),
        counts[["fate", "samples"]].rename(columns={"samples": kind}),
    )


def _occupancy(outcome: Outcome, name: str) -> Figure:
    has_path = f"{name}/path" in outcome.arrays
    figure, (axes,) = panels(1, 2 if has_path else 1, 3.8, 3.0 if has_path else 2.0)
    if has_path:
        _path(axes[0], outcome, name)
    seconds = outcome.arrays[f"{name}/occupancy"]
    if drawn := RateMaps(outcome, name).draw(axes[-1], seconds, labelled=True):
        figure.colorbar(drawn, label="seconds")
    else:
        axes[-1].set_ylabel("seconds")
    legend_above(figure)
    return figure


def _path(axes: Any, outcome: Outcome, name: str) -> None:
    """On a plan as seen from above, and on a track against time."""
    path, used, centres = (outcome.arrays[f"{name}/{part}"] for part in ("path", "used", "centres"))
    along = np.ptp(path, axis=0).argmax()
    is_track = np.count_nonzero(np.ptp(path, axis=0)) < 2
    if is_track:
        times = outcome.arrays.get(f"{name}/times", np.arange(len(path)))
        path = np.column_stack([times, path[:, along]])
    for chosen, shade in (~used, GREY), (used, colour(0)):
        axes.plot(*path[chosen].T, ".", color=shade, ms=1, alpha=0.3, rasterized=True)
    if is_track:
        places = centres[:, along : along + 1].ravel()
        axes.plot(np.full(len(places), path[0, 0]), places, "o", mfc="none", mec=colour(1), ms=4)
        axes.set(xlabel="time (s)", ylabel="place")
    else:
        axes.plot(*centres.T, "o", mfc="none", mec=colour(1), ms=5)
        axes.set(aspect="equal", xlabel="x", ylabel="y")
        axes.invert_yaxis()


def _rate_maps(outcome: Outcome, name: str) -> Figure:
    maps = RateMaps(outcome, name)
    peaks = maps.table.groupby("unit").rate.max().dropna().nlargest(MAX_MAPS)
    layers = maps.table.drop_duplicates("unit").set_index("unit").get("layer")
    has_regions = layers is not None and layers.nunique() > 1
    is_small = maps.is_plan and not maps.has_routes
    columns, width = min(len(peaks), 8 if is_small else 6), 1.15 if is_small else 1.5
    height = 1.7 if maps.is_plan and maps.has_routes else 1.25
    figure, axes = panels(math.ceil(len(peaks) / columns), columns, width, height)
    for panel, (unit, peak) in zip(axes.flat, peaks.items(), strict=False):
        maps.draw(panel, maps.of(None, unit).to_numpy())
        region = f"{layers[unit]} " if has_regions else ""
        panel.set_title(
            f"{region}{unit}: {peak:.3g}{' Hz' if maps.scale == 'Hz' else ''}", fontsize=8
        )
    for panel in axes.flat[len(peaks) :]:
        panel.set_axis_off()
    if not maps.is_plan:
        figure.supylabel(maps.scale, fontsize=9)
        figure.supxlabel("place" if maps.centres.size else "states, by class", fontsize=9)
    legend_above(figure)
    return figure
