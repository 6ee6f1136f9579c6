"""Results to figure files and one self-contained HTML page."""

import base64
import io
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import jinja2
import matplotlib
import pandas as pd

from symprobe.report.page import Page, Section
from symprobe.report.style import STYLE, VERDICT_COLOURS
from symprobe.runs.outcome import Outcome
from symprobe.support.errors import SymprobeError
from symprobe.support.files import atomic, write_text

MAX_TABLE_ROWS = 300


def page_of(outcome: Outcome) -> Page:
    is_command = find_spec(f"symprobe.report.pages.{_identifier(outcome.kind)}") is not None
    home = "report.pages.{}" if is_command else "studies.{}.page"
    page: Page = own_module(home, outcome.kind).page(outcome)
    return page


def own_module(home: str, name: str) -> ModuleType:
    """One of symprobe's modules, by a name that may come from a stored file."""
    try:
        return import_module(f"symprobe.{home.format(_identifier(name))}")
    except ModuleNotFoundError as error:
        raise SymprobeError(f"There is no report for results of the kind {name!r}.") from error


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise SymprobeError(f"There is no report for results of the kind {name!r}.")
    return name


def render(outcome: Outcome, figures: Path | None = None) -> str:
    """The report as HTML. With `figures`, each figure is also saved there as SVG and PDF."""
    page = page_of(outcome)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("symprobe.report"), autoescape=True, trim_blocks=True
    )
    sections = [
        {"section": section, "image": _image(section, figures), "table": _table(section.table)}
        for section in page.sections
    ]
    return environment.get_template("report.html").render(
        page=page,
        sections=sections,
        notes=outcome.notes,
        departures=outcome.facts.get("departures"),
        verdict_colours=VERDICT_COLOURS,
    )


def write_report(outcome: Outcome, folder: Path) -> None:
    write_text(folder / "report.html", render(outcome, folder / "figures"))


def _image(section: Section, figures: Path | None) -> str | None:
    if section.draw is None:
        return None
    with matplotlib.rc_context(STYLE):
        figure, svg = section.draw(), io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        if figures is not None:
            figure.set_layout_engine("none")  # the first drawing settled the layout
            with atomic(figures / f"{section.name}.svg") as scratch:
                scratch.write_bytes(svg.getvalue())
            with atomic(figures / f"{section.name}.pdf") as scratch:
                figure.savefig(scratch, format="pdf")
    return base64.b64encode(svg.getvalue()).decode()


def _table(table: pd.DataFrame | None) -> dict[str, Any] | None:
    if table is None or table.empty:
        return None
    rows = table.head(MAX_TABLE_ROWS).itertuples(index=False)
    return {
        "columns": list(table.columns),
        "rows": [[_cell(value) for value in row] for row in rows],
        "omitted": max(len(table) - MAX_TABLE_ROWS, 0),
    }


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"
    return str(value)
