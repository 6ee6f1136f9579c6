"""A chart in the report's own style, as files and as an image for the page."""

import base64
import io
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib.style

from symprobe.report.figure import drawn
from symprobe.report.page import Chart
from symprobe.report.style import STYLE
from symprobe.support.files import atomic

MAX_PAGES = 2


def images(chart: Chart, folder: Path | None) -> list[dict[str, Any]]:
    """Panels that do not fit a page go on in a further figure, NAME-page-2."""
    pages = [image(chart, folder)]
    while (left := pages[-1]["omitted"]) and len(pages) < MAX_PAGES:
        name = f"{chart.name}-page-{len(pages) + 1}"
        pages.append(image(replace(chart, name=name, plots=chart.plots[-left:]), folder))
    return pages


def image(chart: Chart, folder: Path | None) -> dict[str, Any]:
    """What the template needs to show it. With `folder`, it is also saved as SVG and PDF."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # A name in a script that no installed font has is still text in the SVG, which a browser
        # sets in fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        picture, svg = drawn(chart), io.BytesIO()
        picture.figure.savefig(svg, format="svg", metadata={"Date": None})
        if folder is not None:
            with atomic(folder / f"{chart.name}.svg") as scratch:
                scratch.write_bytes(svg.getvalue())
            with atomic(folder / f"{chart.name}.pdf") as scratch:
                picture.figure.savefig(scratch, format="pdf")
    return {
        "name": chart.name,
        "svg": base64.b64encode(svg.getvalue()).decode(),
        "size": picture.figure.get_size_inches(),
        "legend": picture.legend,
        "columns": picture.columns,
        "cells": list(zip(picture.plots, picture.cells, strict=True)),
        "omitted": len(chart.plots) - len(picture.plots),
    }
