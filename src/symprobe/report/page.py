"""What a report consists of. All text is plain text: the template escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Section:
    """
    Attributes:
        name: The figure's file name under `figures/`.
        draw: Makes the figure. It is called only if figures are wanted.
    """

    title: str
    text: str = ""
    name: str = ""
    draw: Callable[[], Figure] | None = None
    table: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Page:
    """`answer` leads the report and is printed in the terminal. `methods` can go into a paper."""

    title: str
    answer: Sequence[str]
    sections: Sequence[Section]
    methods: str


@dataclass(frozen=True, eq=False)
class Part:
    """What one kind of source adds to a page, with sections `before` and `after` the findings."""

    answer: Sequence[str] = ()
    before: Sequence[Section] = ()
    after: Sequence[Section] = ()
    methods: str = ""
