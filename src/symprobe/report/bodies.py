"""A body's asymmetries, drawn on its skeleton."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from symprobe.report.page import Chart, Plot, Section
from symprobe.report.style import GREY, colour
from symprobe.support.arrays import Array

CLASSES = ((0.1, "differs by 10% or more", 1), (0.01, "differs by 1% to 10%", 4))
TEXT = (
    "The body with every joint at 0. Lines join the joints, dots are the links' centres of mass, "
    "and the dashed line is the mirror. A gap is the difference between one side's image and the "
    "other side, as a share of the larger value, or for places of the body's size. A link goes by "
    "the name of the joint that carries it. One on the midline is compared with its own image."
)


def audit_sections(audit: pd.DataFrame, arrays: Mapping[str, Array]) -> list[Section]:
    if "bones" not in arrays:
        return []
    plots = [
        Plot(view, partial(_skeleton, arrays["bones"][..., [0, axis]], arrays["gaps"], label))
        for view, axis, label in (("Upright", 2, "height (m)"), ("From above", 1, "along (m)"))
    ]
    return [Section("Where the sides differ", TEXT, Chart("body", plots, (2.6, 2.6)), audit)]


def _skeleton(bones: Array, gaps: Array, label: str, axes: Axes) -> None:
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.6)
    axes.plot(*bones.transpose(2, 1, 0), color=GREY, linewidth=1)
    left = np.ones(len(gaps), bool)
    for least, name, shade in CLASSES:
        if (own := left & (gaps >= least)).any():
            axes.plot(
                *bones[own, 2].T, "o", ms=6, color=colour(shade), label=name, zorder=3 + least
            )
            left &= ~own
    axes.plot(*bones[left, 2].T, "o", ms=3, color=colour(0), label="alike within 1%", zorder=3)
    axes.set(xlabel="across the mirror (m)", ylabel=label)
    axes.set_aspect("equal", "datalim")
