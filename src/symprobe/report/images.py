"""Charts in the report's own style, as files and as images for the page."""

import base64
import io
import multiprocessing
import os
import signal
import string
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from symprobe.report.page import Chart, Sheet
from symprobe.report.style import STYLE
from symprobe.support.files import atomic
from symprobe.support.threads import is_only_thread

MAX_PAGES, MAX_FORKS = 2, 4
IDLE_SECONDS = 60
USUAL_LETTERS = frozenset(string.printable + "−–×…α→“”")
SLOW_IMPORTS = "matplotlib.backends.backend_svg", "matplotlib.backends.backend_pdf"
_TO_PAINTER: ContextVar[Any] = ContextVar("to_painter", default=None)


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


def drawings(charts: Sequence[Chart], folder: Path | None) -> list[list[Drawing]]:
    """The pages of each chart. With `folder`, they are also saved there as SVG and PDF."""
    drawn: list[list[Drawing]] = []
    if pipe := _TO_PAINTER.get():
        with suppress(EOFError, OSError):  # whatever stopped the painter will show itself below
            pipe.send((charts, folder is not None))
            drawn = pipe.recv()
    if not drawn:
        # Matplotlib has one style for all threads, so beside others drawing gets its own process.
        drawn = _draw_all(charts, folder is not None, map if is_only_thread() else _worker().map)
    if folder is not None:
        for drawing in (drawing for pages in drawn for drawing in pages):
            for ending, content in drawing.files.items():
                with atomic(folder / f"{drawing.name}.{ending}") as path:
                    path.write_bytes(content)
    return drawn


@contextmanager
def painter() -> Iterator[None]:
    """A fork that loads matplotlib while the block analyses, and then draws on several cores.

    It is for a process that is symprobe's own and has just begun. Only on Linux is a fork safe.
    """
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" and is_only_thread() else 1
    if cores == 1:
        yield
        return
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(None, _paint, args=(theirs, ours, cores))
    process.start()
    theirs.close()
    token = _TO_PAINTER.set(ours)
    try:
        yield
    finally:
        _TO_PAINTER.reset(token)
        process.terminate()
        process.join()


def _paint(pipe: Any, other_end: Any, cores: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command, which then ends this
    other_end.close()  # so that it also ends if the command is killed
    with suppress(Exception):
        for name in *SLOW_IMPORTS, "symprobe.report.figure":
            import_module(name)
        _small_font()
        charts, with_pdf = pipe.recv()
        with multiprocessing.get_context("fork").Pool(min(cores, len(charts), MAX_FORKS)) as pool:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # by way of ending the pool
            drawn = _draw_all(charts, with_pdf, pool.imap)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        pipe.send(drawn)


def _draw_all(
    charts: Sequence[Chart], with_pdf: bool, each: Callable[..., Any]
) -> list[list[Drawing]]:
    if not with_pdf:
        return list(each(partial(_pages, None), charts))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        (font := Path(scratch, "font.ttf")).write_bytes(_small_font())
        return list(each(partial(_pages, font), charts))


def _pages(pdf_font: Path | None, chart: Chart) -> list[Drawing]:
    """Panels that do not fit a page go on in a further figure, NAME-page-2."""
    pages = [_drawing(chart, pdf_font)]
    while (left := pages[-1].omitted) and len(pages) < MAX_PAGES:
        name = f"{chart.name}-page-{len(pages) + 1}"
        pages.append(_drawing(replace(chart, name=name, plots=chart.plots[-left:]), pdf_font))
    return pages


def _drawing(chart: Chart, pdf_font: Path | None) -> Drawing:
    import matplotlib.style
    from matplotlib.text import Text

    from symprobe.report.figure import blank_figure, draw_chart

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
    from matplotlib import get_data_path

    options = subset.Options(hinting=False, legacy_kern=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    whole = Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    with subset.load_font(whole, options, dontLoadGlyphNames=True) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text="".join(USUAL_LETTERS))
        subsetter.subset(font)
        font.save(file := io.BytesIO())
    return file.getvalue()


@cache
def _worker() -> Any:
    import loky

    return loky.ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
