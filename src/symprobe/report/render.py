"""An outcome as text for the terminal, and as figure files and one self-contained HTML page."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import jinja2
import pandas as pd

from symprobe.report.notes import Note, merged
from symprobe.report.page import Page, Section
from symprobe.report.shares import with_shares
from symprobe.report.tables import MAX_LEAD_ROWS, VERDICT_COLOURS, terminal_table, text_rows
from symprobe.report.terms import FINDINGS, RELATIONS, TERMS
from symprobe.runs.outcome import Outcome
from symprobe.support.errors import SymprobeError
from symprobe.support.files import write_text
from symprobe.support.remarks import Remark

MAX_TABLE_ROWS = 300
COLUMNS_OF_TERMS = ("relation", "verdict", "form")


def page_of(outcome: Outcome) -> Page:
    is_command = find_spec(f"symprobe.report.pages.{_identifier(outcome.kind)}") is not None
    home = "report.pages.{}" if is_command else "studies.{}.page"
    page: Page = own_module(home, outcome.kind).page(outcome)
    return with_shares(page, outcome)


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


def as_text(outcome: Outcome) -> str:
    """The answer, its numbers, further results and notes, each as a block of lines."""
    page = page_of(outcome)
    table = [] if page.table is None or page.table.empty else [terminal_table(page.table)]
    notes = [
        f"Note: {text}" + (f" The report has {len(others)} more like this." if others else "")
        for text, others in _notes(outcome, remarks=False)
    ]
    blocks = page.answer, table, page.details, notes
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def render(outcome: Outcome, figures: Path | None = None) -> str:
    """The report as HTML. With `figures`, each figure is also saved there as SVG and PDF."""
    page = page_of(outcome)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("symprobe.report"), autoescape=True, trim_blocks=True
    )
    explained: set[str] = set()
    lead_terms = _terms(page.terms, page.table, explained)
    sections = [
        _section(section, figures, explained) for section in page.sections if not section.is_empty
    ]
    return environment.get_template("report.html").render(
        page=page,
        table=_table(page.table, MAX_LEAD_ROWS),
        terms=lead_terms,
        sections=sections,
        notes=_notes(outcome, remarks=False),
        remarks=_notes(outcome, remarks=True),
        departures=outcome.facts.get("departures"),
        verdict_colours=VERDICT_COLOURS,
    )


def write_report(outcome: Outcome, folder: Path) -> None:
    write_text(folder / "report.html", render(outcome, folder / "figures"))


def _notes(outcome: Outcome, *, remarks: bool) -> list[Note]:
    summary = outcome.tables.get("summary", pd.DataFrame())
    notes = [note for note in outcome.notes if isinstance(note, Remark) == remarks]
    return merged(notes, set(summary.get("source", ())))


def _section(section: Section, figures: Path | None, explained: set[str]) -> dict[str, Any]:
    return {
        "title": section.title,
        "text": section.text,
        "folded": section.folded,
        "images": _images(section, figures),
        "table": _table(section.table, MAX_TABLE_ROWS),
        "terms": _terms(section.terms, section.table, explained),
    }


def _images(section: Section, figures: Path | None) -> list[dict[str, Any]]:
    if not (section.chart and section.chart.plots):
        return []
    from symprobe.report.images import images  # a page without figures needs no matplotlib

    return images(section.chart, figures)


def _terms(
    named: Iterable[str], table: pd.DataFrame | None, explained: set[str]
) -> dict[str, dict[str, str]]:
    """The terms that are `new` to the reader, and those explained `before`. Adds to `explained`."""
    used = list(named)
    if table is not None:
        used += [column for column in table if column in TERMS and column not in RELATIONS]
        if "effect" in table:
            used.append("controls")
        for column in table.columns.intersection(COLUMNS_OF_TERMS):
            for cell in table[column].dropna().unique():
                words = [cell] if column == "relation" else cell.replace(",", "").split()
                used += [word for word in words if word in FINDINGS]
    terms = {
        "new": {word: TERMS[word] for word in used if word not in explained},
        "before": {word: TERMS[word] for word in used if word in explained},
    }
    explained.update(used)
    return terms


def _table(table: pd.DataFrame | None, most: int) -> dict[str, Any] | None:
    if table is None or table.empty:
        return None
    return {
        "columns": list(table.columns),
        "rows": text_rows(table, most),
        "length": len(table),
        "omitted": max(len(table) - most, 0),
    }
