"""A recording in a report: its rate maps, the checks of its data, and agents compared with it."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.controls.place import spacing_of
from symprobe.report.labels import as_label, name_ticks
from symprobe.report.marks import GUIDE, across, boxes, colour_bar
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section
from symprobe.report.style import GREY, colour, colour_map
from symprobe.report.wording import first_few, interval
from symprobe.support.arrays import Array, Floats, Ints

MAX_NAMED_STATES = 16
MAX_MAPS, MAX_RECORDINGS = 18, 6
SAMPLE_METHODS = (
    "Samples were assigned to states by their position or their labels, leaving out immobility, "
    "tracking gaps and samples off the maze. Rates were normalised by each unit's observed "
    "occupancy, and each unit's map was scaled to the same variance. Inner products were taken "
    "only between different passes of {seconds:g} s. The mean effect of {shifts} circular time "
    "shifts, of the whole session and within each pass, was subtracted where it was positive, and "
    "their spread was a floor on the variance."
)
TRIAL_METHODS = (
    "Each unit's activity was averaged {window} of each trial in which it was observed. Inner "
    "products were taken only between different trials, or between different runs where the "
    "trials had any."
)


class RateMaps:
    """Single units' rates in each state of one session: on a plan, on a track, or by condition."""

    def __init__(self, results: Results, name: str) -> None:
        table = results.rate_maps
        self.table = table[table.source == name]
        one = self.table.drop_duplicates("state")
        self.states = one.state.to_numpy()
        self.scale = _texts(one, "scale")[0] or "activity"
        self._routes = np.array(_texts(one, "route"))
        self.centres: Floats = np.empty((len(one), 0))
        if f"{name}/centres" in results.arrays:
            centres = results.arrays[f"{name}/centres"][results.arrays[f"{name}/visited"]]
            self.centres = centres[:, np.ptp(centres, axis=0) > 0]
        self.is_plan = self.centres.shape[1] == 2
        self._order = np.arange(len(one))
        if "state_classes" in results.tables:
            classes = results.state_classes
            classes = classes[classes.source == name].drop_duplicates("state").set_index("state")
            own = classes["class"].reindex(self.states).fillna("")
            self._order = np.argsort(pd.factorize(own)[0], kind="stable")

    def of(self, layer: str | None, unit: str) -> Floats:
        rows = self.table[self.table.unit == unit]
        rows = rows if layer is None else rows[rows.layer == layer]
        return np.asarray(rows.set_index("state").rate.reindex(self.states))

    def draw(
        self, values: Floats, unit: str, title: str, axes: Axes, *, labelled: bool = True
    ) -> None:
        """With `labelled`, states are named and a plan has a colour bar."""
        axes.set_title(title)
        if self.is_plan:
            drawn = self._plan(axes, values)
            if labelled:
                colour_bar(axes, drawn.get_clim(), unit)
            return
        if self.centres.shape[1]:
            self._track(axes, values)
        else:
            axes.bar(range(len(values)), values[self._order], color=colour(0))
            is_named = labelled and len(values) <= MAX_NAMED_STATES
            names = self.states[self._order] if is_named else []
            name_ticks(axes.xaxis, names, fontsize="x-small")
            axes.set_xlabel("states, by class")
        axes.set_ylim(bottom=float(np.nanmin(values, initial=0)))
        axes.set_ylabel(unit)
        axes.locator_params(axis="y", nbins=3)

    def _track(self, axes: Axes, values: Floats) -> None:
        x = self.centres[:, 0]
        for number, (route, rows) in enumerate(self.lanes()):
            rows = rows[np.argsort(x[rows], kind="stable")]
            axes.plot(x[rows], values[rows], color=colour(number), label=as_label(route))
        axes.set_xlabel("place")
        axes.locator_params(axis="x", nbins=3)

    def _plan(self, axes: Axes, values: Floats) -> Any:
        """A plan for each route, side by side."""
        lanes, side = self.lanes(), spacing_of(self.centres)
        columns, stride = math.ceil(math.sqrt(len(lanes))), 1.3 * np.ptp(self.centres, axis=0)
        centres = []
        for number, (route, rows) in enumerate(lanes):
            offset = stride * (number % columns, number // columns)
            centres.append(self.centres[rows] + offset)
            x, y = self.centres.min(axis=0) + offset - side * 0.7
            axes.text(x, y, route, fontsize="xx-small")
        shown = np.concatenate([values[rows] for _, rows in lanes])
        shades = colour_map().with_extremes(bad=GREY)
        drawn = boxes(axes, np.concatenate(centres), side, array=shown, cmap=shades, ec="face")
        drawn.set(clim=(float(np.nanmin(values, initial=0)), None), linewidth=0.4)
        axes.autoscale_view()
        axes.invert_yaxis()
        axes.set_aspect("equal")
        axes.set_axis_off()
        return drawn

    def lanes(self) -> list[tuple[str, Ints]]:
        """The states of each route, which keeps apart those that share a place."""
        if routes := [str(route) for route in dict.fromkeys(self._routes) if route]:
            return [(own, np.flatnonzero(np.isin(self._routes, [own, ""]))) for own in routes]
        place = np.unique(self.centres, axis=0, return_inverse=True)[1]
        rank = pd.Series(place).groupby(place).cumcount().to_numpy()
        return [("", np.flatnonzero(rank == own)) for own in range(rank.max() + 1)]


def _texts(table: pd.DataFrame, column: str) -> list[str]:
    """A table's maps, and those that earlier releases stored, lack some columns."""
    return list(table[column].fillna("")) if column in table else [""] * len(table)


def sessions(results: Results) -> Page:
    text = (
        f"The mean activity of single units in each state: up to {MAX_MAPS}, those with the "
        "highest peaks. Each title has the unit and its peak, which sets the scale. All are in "
        "rate_maps.csv."
    )
    sections = []
    for number, name in enumerate(results.samples.source.unique()[:MAX_RECORDINGS], 1):
        maps = RateMaps(results, name)
        sections.append(Section(f"{name}: rate maps", text, _rate_maps(maps, number)))
        sections.append(_check(results, maps, name, number))
    return Page(sections=sections, methods=_methods(results))


def _methods(results: Results) -> str:
    settings, texts = results.facts["settings"], []
    kinds = set(results.samples.get("kind", ["samples"]))
    if "samples" in kinds:
        seconds, shifts = settings["recording.pass_seconds"], settings["recording.shifts"]
        texts.append(SAMPLE_METHODS.format(seconds=seconds, shifts=shifts))
    if "trials" in kinds:
        window = "from the start to the stop"
        if seconds := settings["recording.window"]:
            event = settings["recording.event"] or "start"
            window = f"from {seconds[0]:g} to {seconds[1]:g} s around the {event}"
        texts.append(TRIAL_METHODS.format(window=window))
    return " ".join(texts)


def _check(results: Results, maps: RateMaps, name: str, number: int) -> Section:
    samples = results.samples
    counts = samples[(samples.source == name) & (samples.samples > 0)]
    kind = next(iter(counts.get("kind", ["samples"])))
    title, text = "occupancy", f"The time that was used in each state, and the fate of all {kind}."
    plots = [Plot("Occupancy", maps.draw, results.arrays[f"{name}/occupancy"], "seconds", "")]
    if f"{name}/path" in results.arrays:
        title = "path and occupancy"
        text = (
            "Dots are the animal's positions, grey if they were left out, and circles are the "
            f"states. Check that the states lie on the path. {text}"
        )
        plots.insert(0, Plot("Path", _path, results.arrays, name))
    table = counts[["fate", "samples"]].rename(columns={"samples": kind})
    return Section(f"{name}: {title}", text, Chart(f"path-{number}", plots, (2.6, 2.3)), table)


def _path(arrays: Mapping[str, Array], name: str, axes: Axes) -> None:
    """On a plan as seen from above, and on a track against time."""
    path, used, centres = (arrays[f"{name}/{part}"] for part in ("path", "used", "centres"))
    along = np.ptp(path, axis=0).argmax()
    is_track = np.count_nonzero(np.ptp(path, axis=0)) < 2
    if is_track:
        times = arrays.get(f"{name}/times", np.arange(len(path)))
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


def _rate_maps(maps: RateMaps, number: int) -> Chart:
    peaks = maps.table.groupby("unit").rate.max().dropna().nlargest(MAX_MAPS)
    layers = maps.table.drop_duplicates("unit").set_index("unit").get("layer")
    has_regions = layers is not None and layers.nunique() > 1
    plots, small = [], partial(maps.draw, labelled=False)
    for unit, peak in peaks.items():
        name = f"{layers[unit]} {unit}" if has_regions else str(unit)
        title = f"{name}: {peak:.3g}{' Hz' if maps.scale == 'Hz' else ''}"
        plots.append(Plot(name, small, maps.of(None, unit), maps.scale, title))
    side = 1.4 if maps.is_plan and len(maps.lanes()) > 1 else 0.95
    size, columns = ((side, side), 6) if maps.is_plan else ((1.2, 0.8), 5)
    return Chart(f"rate-maps-{number}", plots, size, columns)


def agreement(results: Results) -> Page:
    """A recording compared with the other sources."""
    sentences, plots = [], []
    for (brain, source), rows in results.agreement.groupby(["recording", "source"], sort=False):
        for column, suffix in ("agreement", ""), ("beyond_place", ", beyond place"):
            plots.append(Plot(f"{brain} and {source}{suffix}", _agreement, rows, column))
        trained = rows[rows.stage == "trained"].dropna(subset="agreement")
        for row in trained.nlargest(1, "agreement").itertuples():
            sentences.append(
                f"On {row.states} shared states, {brain} agrees best with {row.layer} of "
                f"{source}: r = {interval(row.agreement, row.agreement_low, row.agreement_high)} "
                f"against a ceiling of {row.ceiling:.2f}, and "
                f"{interval(row.beyond_place, row.beyond_place_low, row.beyond_place_high)} beyond "
                "place."
            )
    text = (
        "Whether a layer finds the same states alike as the recording does: the correlation of "
        "their cosines over pairs of shared states, with uncorrected 95% intervals. The dashed "
        "line is the most that the recording's noise allows. Any two spatial codes agree somewhat, "
        "so the second panel removes place and path first."
    )
    chart = Chart("agreement", plots, (3.0, 1.8), columns=2, share_y=True)
    section = Section("Agent against brain", text, chart)
    return Page(sections=[section], details=first_few(sentences, "agreement.csv"))


def _agreement(rows: pd.DataFrame, column: str, axes: Axes) -> None:
    layers = list(rows.layer.unique())
    for stage, own in rows.groupby("stage"):
        shade, offset = (GREY, -0.15) if stage == "untrained" else (colour(0), 0.15)
        x = own.layer.map(layers.index) + offset
        axes.vlines(x, own[f"{column}_low"], own[f"{column}_high"], color=shade)
        axes.plot(x, own[column], "s", color=shade, label=stage)
    axes.axhline(0, **GUIDE)
    if column == "agreement":
        axes.axhline(rows.ceiling.mean(), color=GREY, ls="--")
    across(axes, layers, "correlation")
