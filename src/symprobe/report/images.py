"""Charts in the report's own style, as files and as images for the page."""

import base64
import io
import multiprocessing
import signal
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style

from symprobe.report.figure import Sheet, blank_figure, draw_chart
from symprobe.report.page import Chart
from symprobe.report.style import STYLE
from symprobe.support.files import atomic
from symprobe.support.threads import is_only_thread

MAX_PAGES = 2
IDLE_SECONDS = 60
_INHERITED: list[Chart] = []


class Drawing(NamedTuple):
    """One figure's files by their endings, the titles of its panels, and how many more follow."""

    name: str
    files: dict[str, bytes]
    sheet: Sheet
    titles: Sequence[str]
    omitted: int

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.files['svg']).decode()}"


def drawings(charts: Sequence[Chart], folder: Path | None, forks: int) -> list[list[Drawing]]:
    """The pages of each chart. With `folder`, they are also saved there as SVG and PDF.

    Args:
        forks: How many copies of this process may draw side by side. Only a command has any.
    """
    formats = ("svg",) if folder is None else ("svg", "pdf")
    if (forks := min(forks, len(charts))) > 1:
        for ending in formats:  # once for all copies
            import_module(f"matplotlib.backends.backend_{ending}")
        with multiprocessing.get_context("fork").Pool(forks, _inherit, [charts]) as pool:
            drawn = pool.map(partial(_inherited_pages, formats), range(len(charts)), chunksize=1)
    else:
        # Matplotlib has one style for all threads, so beside others drawing gets its own process.
        each = map if is_only_thread() else _painter().map
        drawn = list(each(partial(_pages, formats), charts))
    if folder is not None:
        for drawing in (drawing for pages in drawn for drawing in pages):
            for ending, content in drawing.files.items():
                with atomic(folder / f"{drawing.name}.{ending}") as scratch:
                    scratch.write_bytes(content)
    return drawn


def _inherit(charts: Sequence[Chart]) -> None:
    """A fork has the charts already, so they need not be pickled. Its parent handles Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _INHERITED[:] = charts


def _inherited_pages(formats: tuple[str, ...], number: int) -> list[Drawing]:
    return _pages(formats, _INHERITED[number])


def _pages(formats: tuple[str, ...], chart: Chart) -> list[Drawing]:
    """Panels that do not fit a page go on in a further figure, NAME-page-2."""
    pages = [_drawing(chart, formats)]
    while (left := pages[-1].omitted) and len(pages) < MAX_PAGES:
        name = f"{chart.name}-page-{len(pages) + 1}"
        pages.append(_drawing(replace(chart, name=name, plots=chart.plots[-left:]), formats))
    return pages


def _drawing(chart: Chart, formats: tuple[str, ...]) -> Drawing:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # A name in a script that no installed font has is still text in the SVG, which a browser
        # sets in fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        sheet, files = draw_chart(chart, figure := blank_figure()), {}
        for ending in formats:
            undated = {"Date" if ending == "svg" else "CreationDate": None}
            figure.savefig(file := io.BytesIO(), format=ending, metadata=undated)
            files[ending] = file.getvalue()
    titles = [own.name for own in chart.plots[: len(sheet.cells)]]
    return Drawing(chart.name, files, sheet, titles, len(chart.plots) - len(titles))


@cache
def _painter() -> Any:
    import loky

    return loky.ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
