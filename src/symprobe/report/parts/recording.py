"""A recording's rate maps, and the panels for checking its data."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from symprobe.report.page import Chart, Part, Plot, Section
from symprobe.report.rate_maps import RateMaps
from symprobe.report.style import GREY, colour
from symprobe.runs.outcome import Outcome

MAX_MAPS, MAX_RECORDINGS = 18, 6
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
                f"The mean activity of single units in each state: up to {MAX_MAPS}, those with "
                "the highest peaks. Each title has the unit and its peak, which sets the scale. "
                "All are in rate_maps.csv.",
                _rate_maps(RateMaps(outcome, name), f"rate-maps-{number}"),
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
    title, text = "occupancy", f"The time that was used in each state, and the fate of all {kind}."
    plots = [Plot("Occupancy", partial(_occupancy, outcome, name))]
    if f"{name}/path" in outcome.arrays:
        title = "path and occupancy"
        text = (
            "Dots are the animal's positions, grey if they were left out, and circles are the "
            f"states. Check that the states lie on the path. {text}"
        )
        plots.insert(0, Plot("Path", partial(_path, outcome, name)))
    table = counts[["fate", "samples"]].rename(columns={"samples": kind})
    return Section(f"{name}: {title}", text, Chart(f"path-{number}", plots, (2.6, 2.3)), table)


def _occupancy(outcome: Outcome, name: str, axes: Axes) -> None:
    seconds = outcome.arrays[f"{name}/occupancy"]
    RateMaps(outcome, name).draw(axes, seconds, "seconds", labelled=True)


def _path(outcome: Outcome, name: str, axes: Axes) -> None:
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
        axes.plot(np.full(len(places), path[0, 0]), places, "o", mfc="none", mec=colour(1))
        axes.set(xlabel="time (s)", ylabel="place")
    else:
        axes.plot(*centres.T, "o", mfc="none", mec=colour(1))
        axes.set(aspect="equal", xlabel="x", ylabel="y")
        axes.invert_yaxis()


def _rate_maps(maps: RateMaps, file_name: str) -> Chart:
    peaks = maps.table.groupby("unit").rate.max().dropna().nlargest(MAX_MAPS)
    layers = maps.table.drop_duplicates("unit").set_index("unit").get("layer")
    has_regions = layers is not None and layers.nunique() > 1
    plots = []
    for unit, peak in peaks.items():
        name = f"{layers[unit]} {unit}" if has_regions else str(unit)
        title = f"{name}: {peak:.3g}{' Hz' if maps.scale == 'Hz' else ''}"
        plots.append(Plot(name, partial(_rate_map, maps, unit, title)))
    if maps.is_plan:
        return Chart(file_name, plots, (1.4, 1.4) if maps.has_routes else (0.95, 0.95), columns=6)
    return Chart(file_name, plots, (1.2, 0.8), columns=5)


def _rate_map(maps: RateMaps, unit: str, title: str, axes: Axes) -> None:
    maps.draw(axes, maps.of(None, unit).to_numpy(), maps.scale)
    axes.set_title(title)
