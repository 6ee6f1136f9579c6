"""Results as text for the terminal, and as figure files and one self-contained HTML page."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextvars import ContextVar
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from symprobe.report.images import drawings
from symprobe.report.page import Page, Results
from symprobe.report.style import VERDICT_COLOURS
from symprobe.report.tables import without_noise
from symprobe.report.terms import EARLIER_TERMS, FINDINGS, RELATIONS, TERMS
from symprobe.report.wording import columns_of, joined, short
from symprobe.support.errors import SymprobeError
from symprobe.support.files import write_text
from symprobe.support.remarks import Remark

MAX_LEAD_ROWS, MAX_TABLE_ROWS, MAX_CELL = 12, 300, 40
COLUMNS_OF_TERMS = ("relation", "verdict", "form")
EARLIER = (
    "An earlier release stored these results. Its effects are regression coefficients and not "
    "shares of variance, and they miss smooth codes. Run the command again for today's measure."
)
SOURCE = "\0"
PARTICULARS = re.compile(r"'[^']*'(, '[^']*')*|/\S+|\d[\d,.]*")
MOST_ALIKE = 3

ON_ANSWER: ContextVar[Callable[[str], None] | None] = ContextVar("on_answer", default=None)
"""A command hears the answer through this, once the tables are safe and before any drawing."""


def page_of(results: Results) -> Page:
    """A command's page is in `report.pages`, and a study has its own."""
    kind, facts = results.kind, results.facts
    homes = [f"symprobe.report.pages.{kind}", f"symprobe.studies.{kind}"]
    if not kind.isidentifier() or not (home := next(filter(find_spec, homes), None)):
        raise SymprobeError(f"There is no report for results of the kind {kind!r}.")
    module = import_module(home if home == homes[0] else f"{home}.page")
    page: Page = module.page(without_noise(results))
    caveats = [EARLIER] if facts.get("earlier_measure") else []
    if without := facts.get("without"):
        caveats.append(f"As asked, this was not controlled for {joined(without, 'or', most=10)}.")
    return page + Page(answer=caveats)


def as_text(results: Results, page: Page) -> str:
    """The answer, its numbers, further results and notes, each as a block of lines."""
    table = [] if page.table is None or page.table.empty else [terminal_table(page.table)]
    details = [line for line in page.details if not isinstance(line, Remark)]
    notes = [
        f"Note: {text}" + (f" The report has {len(others)} more like this." if others else "")
        for text, *others in _notes(results, remarks=False)
    ]
    return "\n\n".join("\n".join(lines) for lines in (page.answer, table, details, notes) if lines)


def as_html(results: Results, page: Page, figures: Path | None = None) -> str:
    """With `figures`, each figure is also saved there as SVG and PDF."""
    import jinja2

    charts = page.charts  # a page without any needs no matplotlib
    drawn = dict(zip(charts, drawings([*charts.values()], figures) if charts else (), strict=True))
    explained: set[str] = set()
    glossary = TERMS | (EARLIER_TERMS if results.facts.get("earlier_measure") else {})
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("symprobe.report"), autoescape=True, trim_blocks=True
    )
    return environment.get_template("report.html").render(
        page=page,
        sections=[section for section in page.sections if section],
        drawn=drawn,
        text_rows=text_rows,
        most_rows=(MAX_LEAD_ROWS, MAX_TABLE_ROWS),
        terms_of=lambda part: _terms(part.terms, part.table, glossary, explained),
        notes=_notes(results, remarks=False),
        remarks=_notes(results, remarks=True),
        departures=results.facts.get("departures"),
        verdict_colours=VERDICT_COLOURS,
    )


def write_report(results: Results, folder: Path) -> None:
    page = page_of(results)
    if announce := ON_ANSWER.get():
        announce(as_text(results, page))
    write_text(folder / "report.html", as_html(results, page, folder / "figures"))


def _notes(results: Results, *, remarks: bool) -> list[list[str]]:
    notes = [note for note in results.notes if isinstance(note, Remark) == remarks]
    return merged(notes, set(results.tables.get("summary", {}).get("source", ())))


def merged(notes: Iterable[str], sources: Collection[str]) -> list[list[str]]:
    """One note for all the sources that it is true of, then any that say the same of other numbers.

    >>> merged(["a lacks 2 states.", "b lacks 2 states."], ["a", "b"])
    [['Each of a and b lacks 2 states.']]
    """
    about: dict[str, list[str]] = defaultdict(list)
    longest_first = sorted(sources, key=len, reverse=True)
    for note in dict.fromkeys(notes):
        name = next((s for s in longest_first if note.startswith((f"{s} ", f"{s}:"))), "")
        about[SOURCE + note.removeprefix(name) if name else note].append(name)
    alike: dict[str, list[str]] = defaultdict(list)
    for pattern, names in about.items():
        subject = names[0] if len(names) == 1 else f"Each of {joined(names, most=len(names))}"
        alike[PARTICULARS.sub("#", pattern)].append(pattern.replace(SOURCE, subject, 1))
    kept = []
    for texts in alike.values():
        kept += [texts] if len(texts) > MOST_ALIKE else [[text] for text in texts]
    return kept


def _terms(
    named: Iterable[str],
    table: pd.DataFrame | None,
    glossary: Mapping[str, str],
    explained: set[str],
) -> tuple[dict[str, str], dict[str, str]]:
    """The terms that are new to the reader, and those explained before. Adds to `explained`."""
    used = list(named)
    if table is not None:
        used += [column for column in table if column in TERMS and column not in RELATIONS]
        used += ["controls"] * ("effect" in table)
        for column in table.columns.intersection(COLUMNS_OF_TERMS):
            for cell in table[column].dropna().unique():
                words = [cell] if column == "relation" else cell.replace(",", "").split()
                used += [word for word in words if word in FINDINGS]
    new = {word: glossary[word] for word in used if word not in explained}
    explained.update(used)
    return new, {word: glossary[word] for word in used if word not in new}


def text_rows(table: pd.DataFrame, most: int) -> list[list[str]]:
    return [[_cell(value) for value in row] for row in table.head(most).to_numpy(object)]


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"
    return str(value)


def terminal_table(table: pd.DataFrame) -> str:
    """
    >>> print(terminal_table(pd.DataFrame({"layer": ["fc1", "critic"], "effect": [0.5, None]})))
    layer   effect
    fc1     0.5
    critic  –
    """
    rows = [list(table.columns), *text_rows(table, MAX_LEAD_ROWS)]
    rows = [[short(cell, MAX_CELL) for cell in row] for row in rows]
    widths = [max(map(columns_of, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (x + " " * (width - columns_of(x)) for x, width in zip(row, widths, strict=True))
        lines.append("  ".join(cells).rstrip())
    if len(table) > MAX_LEAD_ROWS:
        lines.append(f"… and {len(table) - MAX_LEAD_ROWS:,} more rows")
    return "\n".join(lines)
