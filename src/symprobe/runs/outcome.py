"""The one type of result: what every command and function returns, and reports are drawn from."""

import hashlib
import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pandas.api.types import is_numeric_dtype

from symprobe.report.page import Axes, Results
from symprobe.report.render import as_html, as_text, page_of, write_report
from symprobe.runs.folder import FORMAT_VERSION, claim
from symprobe.runs.migrations import migrated
from symprobe.support.files import read_arrays, write_arrays
from symprobe.support.remarks import Remark
from symprobe.support.tables import read_own_table, write_table

DETAILS = "details.safetensors"
MAX_ROWS_AS_TEXT = 5_000


class Outcome(Results):
    """Results that print as their answer, and show as their report in a notebook.

    Each table is also an attribute: `findings`, `summary`, `contrasts`, `training` and so on.

    Attributes:
        kind: The study or command that made it, which decides its report.
        tables: Saved as NAME.csv.
        arrays: Numeric arrays that figures need.
        facts: Anything else that JSON can hold.
        notes: Caveats. Those that call for some action are printed, and the report has all.
    """

    @property
    def plots(self) -> list[str]:
        """The name of every panel of the report, for `plot`."""
        from symprobe.report.figure import plots_of

        return list(plots_of(page_of(self)))

    def plot(self, name: str, ax: Axes | Sequence[Axes] | None = None) -> Any:
        """Draw a plot of the report, in the matplotlib style that is in force.

        Args:
            name: One of `plots`. The part before its slash names the whole figure.
            ax: Where to draw it: an Axes, or for a whole figure one for each panel. Nothing else
                is changed. By default, pyplot makes a new figure.

        Returns:
            The Axes that was drawn on, or for a whole figure a list of them.
        """
        from symprobe.report.figure import plot

        return plot(page_of(self), name, ax)

    def save(self, folder: str | Path) -> Path:
        """Write the tables, figures and report, unless the folder holds something else.

        Returns:
            The path of the report.
        """
        folder = Path(folder)
        with claim(folder, self.kind, self.facts.get("settings", {}), {"results": self._digest()}):
            self.write(folder)
        return folder / "report.html"

    def write(self, folder: Path) -> None:
        """Like `save`, into a folder that the caller has claimed."""
        text_columns = {}
        for name, table in self.tables.items():
            write_table(folder / f"{name}.csv", table)
            text_columns[name] = [column for column in table if not is_numeric_dtype(table[column])]
        stored = {
            "format": FORMAT_VERSION,
            "kind": self.kind,
            "facts": self.facts,
            "notes": self.notes,
            "remarks": [note for note in self.notes if isinstance(note, Remark)],
            "text_columns": text_columns,
        }
        write_arrays(folder / DETAILS, self.arrays, stored)  # last: with it, the tables are whole
        write_report(self, folder)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """What any release wrote to this folder, in today's form."""
        arrays, stored = read_arrays(folder / DETAILS)
        tables = {
            name: read_own_table(folder / f"{name}.csv", columns)
            for name, columns in stored["text_columns"].items()
        }
        for name in tables.keys() & {"findings", "summary"}:  # a CSV file has no integers with gaps
            tables[name] = tables[name].astype({"step": "Int64"})
        tables, facts = migrated(stored.get("format", 1), stored["kind"], tables, stored["facts"])
        notes = [Remark(n) if n in stored.get("remarks", ()) else n for n in stored["notes"]]
        return cls(stored["kind"], tables, arrays, facts, notes)

    def __repr__(self) -> str:
        return as_text(self, page_of(self))

    def _repr_html_(self) -> str:
        page = html.escape(as_html(self, page_of(self)))
        return f'<iframe srcdoc="{page}" style="width:100%;height:40rem;border:0"></iframe>'

    def _digest(self) -> str:
        """Identifies the tables, up to rounding."""
        digest = hashlib.sha256()
        for table in self.tables.values():
            if len(table) <= MAX_ROWS_AS_TEXT:  # text is the same in every version of pandas
                digest.update(table.round(8).to_csv().encode())
            else:
                rows = pd.util.hash_pandas_object(table.round(8), index=False, categorize=False)
                digest.update(rows.to_numpy().tobytes())
        return digest.hexdigest()
