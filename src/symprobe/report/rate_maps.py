"""One unit's rate in each state: on a floor plan, along a track, or by condition."""

import math

import numpy as np
import pandas as pd
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from symprobe.analysis.controls.place import spacing_of
from symprobe.report.axes import as_label, colour_bar, name_ticks
from symprobe.report.style import GREY, colour
from symprobe.runs.outcome import Outcome
from symprobe.support.arrays import Floats, Ints

MAX_NAMED_STATES = 16
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


class RateMaps:
    """The maps of one session, by `name`."""

    def __init__(self, outcome: Outcome, name: str) -> None:
        table = outcome.tables["rate_maps"]
        self.table = table[table.source == name]
        one = self.table.drop_duplicates("state")
        self.states = one.state.to_numpy()
        self.scale = _texts(one, "scale")[0] or "activity"
        self._routes = np.array(_texts(one, "route"))
        self.centres: Floats = np.empty((len(one), 0))
        if f"{name}/centres" in outcome.arrays:
            centres = outcome.arrays[f"{name}/centres"][outcome.arrays[f"{name}/visited"]]
            self.centres = centres[:, np.ptp(centres, axis=0) > 0]
        self._order = np.arange(len(one))
        if "state_classes" in outcome.tables:
            classes = outcome.tables["state_classes"]
            classes = classes[classes.source == name].drop_duplicates("state").set_index("state")
            own = classes["class"].reindex(self.states).fillna("")
            self._order = np.argsort(pd.factorize(own)[0], kind="stable")

    @property
    def is_plan(self) -> bool:
        return bool(self.centres.shape[1] == 2)

    @property
    def has_routes(self) -> bool:
        return bool(self.centres.size) and len(self._lanes()) > 1

    def of(self, layer: str | None, unit: str) -> pd.Series:
        rows = self.table[self.table.unit == unit]
        rows = rows if layer is None else rows[rows.layer == layer]
        return rows.set_index("state").rate.reindex(self.states)

    def draw(self, axes: Axes, values: Floats, unit: str, *, labelled: bool = False) -> None:
        """With `labelled`, states are named and a plan has a colour bar."""
        if self.is_plan:
            drawn = self._plan(axes, values)
            if labelled:
                colour_bar(axes, drawn, unit)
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
        for number, (route, rows) in enumerate(self._lanes()):
            rows = rows[np.argsort(x[rows], kind="stable")]
            axes.plot(x[rows], values[rows], color=colour(number), label=as_label(route))
        axes.set_xlabel("place")
        axes.locator_params(axis="x", nbins=3)

    def _plan(self, axes: Axes, values: Floats) -> PolyCollection:
        """A plan for each route, side by side."""
        lanes, side = self._lanes(), spacing_of(self.centres)
        columns, stride = math.ceil(math.sqrt(len(lanes))), 1.3 * np.ptp(self.centres, axis=0)
        squares: list[Floats] = []
        for number, (route, rows) in enumerate(lanes):
            offset = stride * (number % columns, number // columns)
            squares.extend(self.centres[rows, None] + offset + side * SQUARE)
            x, y = self.centres.min(axis=0) + offset - side * 0.7
            axes.text(x, y, route, fontsize="xx-small")
        shown = np.concatenate([values[rows] for _, rows in lanes])
        shades = colormaps[rcParams["image.cmap"]].with_extremes(bad=GREY)
        drawn = PolyCollection(squares, array=shown, cmap=shades, edgecolors="face")
        drawn.set(clim=(float(np.nanmin(values, initial=0)), None), linewidth=0.4)
        axes.add_collection(drawn)
        axes.autoscale_view()
        axes.invert_yaxis()
        axes.set_aspect("equal")
        axes.set_axis_off()
        return drawn

    def _lanes(self) -> list[tuple[str, Ints]]:
        """The states of each route, which keeps apart those that share a place."""
        if routes := [str(route) for route in dict.fromkeys(self._routes) if route]:
            return [(own, np.flatnonzero(np.isin(self._routes, [own, ""]))) for own in routes]
        place = np.unique(self.centres, axis=0, return_inverse=True)[1]
        rank = pd.Series(place).groupby(place).cumcount().to_numpy()
        return [("", np.flatnonzero(rank == own)) for own in range(rank.max() + 1)]


def _texts(table: pd.DataFrame, column: str) -> list[str]:
    """A table's maps, and those that earlier releases stored, lack some columns."""
    return list(table[column].fillna("")) if column in table else [""] * len(table)
