"""One unit's rate in each state: on a floor plan, along a track, or by condition."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PolyCollection

from symprobe.analysis.layout import spacing_of
from symprobe.report.style import GREY, colour
from symprobe.runs.outcome import Outcome
from symprobe.support.types import Floats

MAX_NAMED_STATES = 16
# The corner of its place that each of the states there is drawn in.
CORNERS = np.array([[-1, -1], [1, 1], [1, -1], [-1, 1]]) / 4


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

    def of(self, layer: str | None, unit: str) -> pd.Series:
        rows = self.table[self.table.unit == unit]
        rows = rows if layer is None else rows[rows.layer == layer]
        return rows.set_index("state").rate.reindex(self.states)

    def draw(self, axes: Any, values: Floats, *, labelled: bool = False) -> Any:
        """Returns what a colour bar can be made of, if there is a plan."""
        if self.is_plan:
            return self._plan(axes, values)
        if self.centres.shape[1]:
            self._track(axes, values)
        else:
            axes.bar(range(len(values)), values[self._order], color=colour(0))
            is_named = labelled and len(values) <= MAX_NAMED_STATES
            names = self.states[self._order] if is_named else []
            axes.set_xticks(range(len(names)), names, rotation=90, fontsize=6)
        axes.set_ylim(bottom=min(np.nanmin(values, initial=0), 0))
        axes.tick_params(axis="y", labelsize=7)
        return None

    def _track(self, axes: Any, values: Floats) -> None:
        x = self.centres[:, 0]
        lanes = self._routes if any(self._routes) else self._rank_in_place().astype(str)
        for number, lane in enumerate(dict.fromkeys(lanes)):
            rows = np.flatnonzero(lanes == lane)
            rows = rows[np.argsort(x[rows], kind="stable")]
            label = str(lane) if any(self._routes) else None
            axes.plot(x[rows], values[rows], color=colour(number), lw=1.2, label=label)
        axes.tick_params(axis="x", labelsize=7)

    def _plan(self, axes: Any, values: Floats) -> Any:
        place = np.unique(self.centres, axis=0, return_inverse=True)[1]
        side = spacing_of(self.centres)
        is_shared = (np.bincount(place) > 1)[place, None]
        middles = self.centres + is_shared * side * CORNERS[self._rank_in_place() % len(CORNERS)]
        outline = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * side / 2
        squares = middles[:, None] + np.where(is_shared, 0.5, 1)[:, None] * outline
        shades = colormaps["viridis"].with_extremes(bad=GREY)
        drawn = PolyCollection(squares, array=values, cmap=shades, edgecolors="face", lw=0.2)
        drawn.set_clim(vmin=float(np.nanmin(values, initial=0)))
        axes.add_collection(drawn)
        axes.autoscale_view()
        axes.invert_yaxis()
        axes.set_aspect("equal")
        axes.set_axis_off()
        return drawn

    def _rank_in_place(self) -> Any:
        place = np.unique(self.centres, axis=0, return_inverse=True)[1]
        return pd.Series(place).groupby(place).cumcount().to_numpy()


def _texts(table: pd.DataFrame, column: str) -> list[str]:
    """A table's maps, and those that earlier releases stored, lack some columns."""
    return list(table[column].fillna("")) if column in table else [""] * len(table)
