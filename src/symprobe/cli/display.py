"""What commands show in the terminal, and where they write by default."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

if TYPE_CHECKING:
    from symprobe.runs.execute import Observer
    from symprobe.runs.outcome import Outcome

RESULTS = Path("results")
MAX_BARS = 12


def save_and_show(outcome: "Outcome", out: Path | None) -> None:
    """By default into results/KIND, or results/KIND-2 and so on if that is taken."""
    kind = outcome.kind
    candidates = (RESULTS / (kind if n == 1 else f"{kind}-{n}") for n in count(1))
    out = out or next(folder for folder in candidates if not folder.exists())
    with working("Drawing"):
        outcome.save(out)
    show(outcome, out)


def show(outcome: object, folder: Path) -> None:
    print(f"{outcome}\n\nReport: {folder / 'report.html'}")


@contextmanager
def working(message: str) -> Iterator[None]:
    with Console(stderr=True).status(message):
        yield


@contextmanager
def job_progress() -> Iterator["Observer"]:
    """Live bars in a terminal; in a log, a line whenever another tenth is done."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as progress:
        overall = progress.add_task("Starting", total=None)
        bars: dict[str, TaskID] = {}
        logged = -1

        def observe(ended: int, total: int, running: Mapping[str, float]) -> None:
            nonlocal logged
            share = (ended + sum(running.values())) / total
            text = f"{ended} of {total} jobs done" if ended < total else "Analysing and drawing"
            progress.update(overall, description=text, completed=share, total=1.0)
            for name in bars.keys() - running.keys():
                progress.remove_task(bars.pop(name))
            for name in list(running)[:MAX_BARS]:
                if name not in bars:
                    bars[name] = progress.add_task(f"  {name}", total=1.0)
                progress.update(bars[name], completed=running[name])
            if not console.is_terminal and int(10 * share) > logged:
                logged = int(10 * share)
                console.print(f"{share:4.0%}  {text}", highlight=False)

        yield observe
