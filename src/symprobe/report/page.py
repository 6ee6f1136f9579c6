"""What a report is made from, and what it consists of. All text is plain: the template escapes it.

Nothing here imports matplotlib, nor does any module until it draws. An answer is quick that way.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from symprobe.support.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """All that a report sees of an `Outcome`. Each table is also an attribute."""

    kind: str
    tables: Mapping[str, pd.DataFrame]
    arrays: Mapping[str, Array] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = field(default_factory=list)

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables: Mapping[str, pd.DataFrame] = vars(self).get("tables", {})  # none while unpickled
        if name not in tables:
            raise AttributeError(f"There is no table {name!r}. There are: {', '.join(tables)}.")
        return tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]


class Plot:
    """One panel, which can be drawn on any Axes.

    Args:
        name: Its title, unless `draw` sets another.
        draw: Is called with `data` and then the Axes. It labels both axes, and the artists that
            belong in a legend, but makes no legend. Both must pickle.
    """

    def __init__(self, name: str, draw: Callable[..., object], *data: object) -> None:
        self.name, self.draw, self.data = name, draw, data


def plots_by(
    table: pd.DataFrame, keys: list[str], title: str, draw: Callable[..., object], *data: object
) -> list[Plot]:
    """One for each group of rows, which `draw` gets before `data`. The keys fill in `title`."""
    groups = table.groupby(keys, sort=False)
    return [Plot(title.format(*key), draw, rows, *data) for key, rows in groups]


@dataclass(frozen=True, eq=False)
class Chart:
    """One figure. Nothing is drawn until it is wanted.

    Attributes:
        name: Its file name under `figures/`.
        size: The width and height of each panel in inches, without its labels.
        columns: The most panels in a row. By default, as many as fit a page.
        share_y: Whether panels with the same y label get the same limits.
    """

    name: str
    plots: Sequence[Plot]
    size: tuple[float, float] = (2.6, 1.8)
    columns: int | None = None
    share_y: bool = False


class Cell(NamedTuple):
    """A part of a figure, measured from its upper left corner."""

    x: float
    y: float
    width: float
    height: float


class Sheet(NamedTuple):
    """How a figure is divided. Each of `cells` holds one of the first plots, with its labels."""

    size: tuple[float, float]
    cells: Sequence[Cell]
    columns: int
    legend: Cell | None


@dataclass(frozen=True, eq=False)
class Section:
    """A caption with a chart, a table or both. One that has nothing to show is left out.

    Attributes:
        text: The caption, from which alone the chart and the table can be understood.
        terms: The keys of `TERMS` to explain, beside those that the table uses.
        folded: Whether the table is hidden until the reader asks for it.
    """

    title: str
    text: str = ""
    chart: Chart | None = None
    table: pd.DataFrame | None = None
    terms: Sequence[str] = ()
    folded: bool = False

    def __bool__(self) -> bool:
        return bool(self.chart and self.chart.plots) or not (self.table is None or self.table.empty)


@dataclass(frozen=True, eq=False)
class Page:
    """A report, or a part of one. Parts are joined with `+`.

    The report and the terminal both begin with `answer`, `table` and `details`.

    Attributes:
        answer: What a colleague would say: the finding and its size, or else a bound.
        methods: A paragraph that can go into a paper.
        table: The numbers behind the answer, in few enough columns for a phone.
        details: Further results. One that is a `Remark` is not printed.
        terms: The keys of `TERMS` that these use, beside those in the table.
    """

    title: str = ""
    answer: Sequence[str] = ()
    sections: Sequence[Section | None] = ()
    methods: str = ""
    table: pd.DataFrame | None = None
    details: Sequence[str] = ()
    terms: Sequence[str] = ()

    def __add__(self, other: "Page") -> "Page":
        return Page(
            self.title or other.title,
            [*self.answer, *other.answer],
            [*self.sections, *other.sections],
            f"{self.methods} {other.methods}".strip(),
            other.table if self.table is None else self.table,
            [*self.details, *other.details],
            [*self.terms, *other.terms],
        )

    @property
    def charts(self) -> dict[str, Chart]:
        charts = (section.chart for section in self.sections if section)
        return {chart.name: chart for chart in charts if chart and chart.plots}
