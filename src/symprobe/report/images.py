"""Charts in the report's own style, as files and as images for the page."""

import base64
import io
import multiprocessing
import signal
import string
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.text import Text

from symprobe.report.figure import Sheet, blank_figure, draw_chart
from symprobe.report.page import Chart
from symprobe.report.style import STYLE
from symprobe.support.files import atomic
from symprobe.support.threads import is_only_thread

MAX_PAGES = 2
IDLE_SECONDS = 60
USUAL_LETTERS = frozenset(string.printable + "−–×…α→“”")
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
    if folder is None:
        return _draw_all(charts, None, forks)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        (font := Path(scratch, "font.ttf")).write_bytes(_small_font())
        drawn = _draw_all(charts, font, forks)
    for drawing in (drawing for pages in drawn for drawing in pages):
        for ending, content in drawing.files.items():
            with atomic(folder / f"{drawing.name}.{ending}") as path:
                path.write_bytes(content)
    return drawn


def _draw_all(charts: Sequence[Chart], pdf_font: Path | None, forks: int) -> list[list[Drawing]]:
    if (forks := min(forks, len(charts))) > 1:
        for ending in "svg", "pdf":  # once for all forks
            import_module(f"matplotlib.backends.backend_{ending}")
        with multiprocessing.get_context("fork").Pool(forks, _inherit, [charts]) as pool:
            return pool.map(partial(_inherited_pages, pdf_font), range(len(charts)), chunksize=1)
    # Matplotlib has one style for all threads, so beside others drawing gets its own process.
    each = map if is_only_thread() else _painter().map
    return list(each(partial(_pages, pdf_font), charts))


def _inherit(charts: Sequence[Chart]) -> None:
    """A fork has the charts already, so they need not be pickled. Its parent handles Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _INHERITED[:] = charts


def _inherited_pages(pdf_font: Path | None, number: int) -> list[Drawing]:
    return _pages(pdf_font, _INHERITED[number])


def _pages(pdf_font: Path | None, chart: Chart) -> list[Drawing]:
    """Panels that do not fit a page go on in a further figure, NAME-page-2."""
    pages = [_drawing(chart, pdf_font)]
    while (left := pages[-1].omitted) and len(pages) < MAX_PAGES:
        name = f"{chart.name}-page-{len(pages) + 1}"
        pages.append(_drawing(replace(chart, name=name, plots=chart.plots[-left:]), pdf_font))
    return pages


def _drawing(chart: Chart, pdf_font: Path | None) -> Drawing:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # A name in a script that no installed font has is still text in the SVG, which a browser
        # sets in fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        sheet = draw_chart(chart, figure := blank_figure())
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
        files = {"svg": svg.getvalue()}
        if pdf_font:
            for text in figure.findobj(Text):
                if set(text.get_text()) <= USUAL_LETTERS:
                    text.get_fontproperties().set_file(pdf_font)
            figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
            files["pdf"] = pdf.getvalue()
    titles = [own.name for own in chart.plots[: len(sheet.cells)]]
    return Drawing(chart.name, files, sheet, titles, len(chart.plots) - len(titles))


@cache
def _small_font() -> bytes:
    """The report's font with only its usual letters.

    Each PDF embeds the letters that it uses. Picking them from all 6,000 takes longer than drawing.
    """
    from fontTools import subset

    options = subset.Options(hinting=False, legacy_kern=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    whole = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    with subset.load_font(whole, options, dontLoadGlyphNames=True) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text="".join(USUAL_LETTERS))
        subsetter.subset(font)
        font.save(file := io.BytesIO())
    return file.getvalue()


@cache
def _painter() -> Any:
    import loky

    return loky.ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
