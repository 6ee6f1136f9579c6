"""What the Python API returns."""

import html
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from symprobe.report.render import page_of, render, write_report
from symprobe.runs.folder import claim
from symprobe.runs.results import Results, write_results


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """Results that print as their answer, and show as their report in a notebook.

    Each table is an attribute: `findings`, `summary`, `contrasts`, `training` and so on.
    """

    results: Results

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name != "results" and name in self.results.tables:
            return self.results.tables[name]
        raise AttributeError(name)

    @property
    def notes(self) -> list[str]:
        return list(self.results.notes)

    def save(self, folder: str | Path) -> Path:
        """Write the tables, figures and report, unless the folder holds something else."""
        folder = Path(folder)
        settings = self.results.facts.get("settings", {})
        with claim(folder, self.results.kind, settings, {"results": self.results.digest()}):
            write_results(self.results, folder)
            write_report(self.results, folder)
        return folder / "report.html"

    def __repr__(self) -> str:
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([*page_of(self.results).answer, *notes])

    def _repr_html_(self) -> str:
        page = html.escape(render(self.results))
        return f'<iframe srcdoc="{page}" style="width:100%;height:40rem;border:0"></iframe>'
