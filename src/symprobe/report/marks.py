"""The kinds of plot that sections share. Each draws on one Axes, be it the report's or a user's."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symprobe.report.labels import as_label, inches, make_literal, name_ticks
from symprobe.report.page import Axes
from symprobe.report.style import GREY, colour_map
from symprobe.report.wording import short
from symprobe.support.arrays import Floats

BAR_REACH = 0.08  # how far a colour bar reaches beyond its Axes, as a share of the width
ROW_HEIGHT, LETTERED = 0.21, (0.32, 0.13)  # inches: of a row, and of the least box with a number
CENTRED: dict[str, Any] = {"ha": "center", "va": "center_baseline", "size": "small"}
GUIDE: dict[str, Any] = {"color": GREY, "lw": 0.8}
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def height_of(rows: int) -> float:
    """Of a panel with this many named rows."""
    return float(np.clip(ROW_HEIGHT * rows, 0.4, 4.4))


def across(axes: Axes, names: Sequence[object], ylabel: str = "") -> None:
    """Names along x, such as those of layers, at 0, 1, 2 and so on."""
    axes.set(xlim=(-0.5, len(names) - 0.5), ylabel=ylabel)
    name_ticks(axes.xaxis, names)


def through_layers(axes: Axes, x: Any, y: Any, layers: pd.Series, *form: str, **look: Any) -> None:
    """A line that joins only the layers of one network, so that actor and critics stay apart."""
    networks = np.array([re.findall(r"^critic\d*|", name)[0] for name in layers])
    breaks = np.flatnonzero(networks[1:] != networks[:-1]) + 1
    axes.plot(*np.insert(np.array([x, y], float), breaks, np.nan, axis=1), *form, **look)


def down(axes: Axes, names: Sequence[object], xlabel: str = "", **style: Any) -> None:
    """The same along y, with the first on top."""
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=xlabel)
    name_ticks(axes.yaxis, names, **style)


def count_ticks(axis: Any) -> None:
    """For steps and other large counts: 0, 1M, 2M."""
    from matplotlib.ticker import EngFormatter, MaxNLocator

    axis.set(major_locator=MaxNLocator(4, integer=True), major_formatter=EngFormatter(sep=""))


def bare(axes: Axes) -> None:
    """For a picture, which keeps only its labels."""
    axes.tick_params(length=0)
    axes.grid(False)
    axes.set_frame_on(False)


def estimates(
    axes: Axes, rows: Iterable[float], middle: Any, low: Any, high: Any, **look: Any
) -> None:
    """A dot with its interval in each of these rows, against a line at 0."""
    axes.axvline(0, **GUIDE)
    axes.hlines(list(rows), low, high, color=look["color"])
    axes.plot(middle, list(rows), "o", **look)


def boxes(axes: Axes, centres: Floats, sides: Any, **look: Any) -> Any:
    """Rectangles as one artist, whose cost hardly grows with their number."""
    from matplotlib.collections import PolyCollection

    corners = centres[:, None] + SQUARE * np.broadcast_to(sides, centres.shape)[:, None]
    return axes.add_collection(PolyCollection(list(corners), **look))


def stacked_shares(axes: Axes, shares: pd.DataFrame, looks: Mapping[str, dict[str, Any]]) -> None:
    """A bar for each row of `shares`, divided among the columns that have a look."""
    from matplotlib.colors import to_rgb

    width, height = inches(axes)
    rows, left = np.arange(len(shares)), np.zeros(len(shares))
    for name, look in looks.items():
        if name not in shares or not (lengths := shares[name].fillna(0).to_numpy()).any():
            continue
        centres = np.column_stack([left + lengths / 2, rows])
        sides = np.column_stack([lengths, np.full(len(rows), 0.8)])
        boxes(axes, centres, sides, ec=GREY, lw=0.3, label=as_label(name), **look)
        is_dark = (1 - np.mean(to_rgb(look["fc"]))) * look.get("alpha", 1) > 0.45
        lettering = "white" if is_dark else "black"
        for row in rows[(lengths * width >= LETTERED[0]) & (height / len(rows) >= LETTERED[1])]:
            axes.text(centres[row, 0], row, f"{lengths[row]:.0%}", CENTRED, color=lettering)
        left += lengths
    axes.set_xlim(0, 1)
    down(axes, shares.index, "share of variance")


def cosines(axes: Axes, matrix: Any, limit: float = 1, names: Sequence[str] = ()) -> None:
    """The similarity of each two states."""
    image = axes.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit)
    bare(axes)
    for axis in axes.xaxis, axes.yaxis:
        name_ticks(axis, names, fontsize="x-small")
        axis.set_label_text("states")
    colour_bar(axes, image.get_clim(), "cosine", "RdBu_r")


def colour_bar(axes: Axes, limits: Any, label: str, shades: str | None = None) -> None:
    """Beside the Axes and as a part of it, so that no other Axes of a user's figure moves."""
    if None in limits or not limits[0] < limits[1]:
        return
    # Matplotlib's own colour bar is a mesh, for which the whole figure is rasterised.
    scale = axes.inset_axes((1 + BAR_REACH / 2, 0.15, BAR_REACH / 2, 0.7))
    ramp, extent = np.linspace(0, 1, 64)[:, None], (0, 1, limits[0], limits[1])
    scale.imshow(ramp, colour_map(shades), aspect="auto", origin="lower", extent=extent)
    scale.set(xticks=[], frame_on=False)
    scale.grid(False)
    scale.locator_params(axis="y", nbins=3)
    scale.yaxis.set(ticks_position="right", label_position="right")
    scale.tick_params(labelsize="small")
    make_literal(scale.set_ylabel(short(label), size="small"))
