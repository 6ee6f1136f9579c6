"""What commands show in the terminal."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
MAX_BARS = 12


@contextmanager
def reporting(progress: AbstractContextManager[T], folder: Path) -> Iterator[T]:
    """Show `progress` until the block has its answer. Print that at once, and at last the path."""
    from symprobe.report.render import ON_ANSWER

    with ExitStack() as hearing, ExitStack() as shown:

        def announce(answer: str) -> None:
            shown.close()
            with suppress(BrokenPipeError):  # a reader who has seen enough still gets the report
                print(answer, flush=True)
            shown.enter_context(working("Drawing"))

        hearing.callback(ON_ANSWER.reset, ON_ANSWER.set(announce))
        yield shown.enter_context(progress)
    print(f"\nReport: {folder / 'report.html'}")


def working(message: str) -> AbstractContextManager[Any]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(message)


@contextmanager
def job_progress() -> Iterator[Callable[[int, int, Mapping[str, float]], None]]:
    """Live bars in a terminal; in a log, a line whenever another tenth is done."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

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
        bars: dict[str, Any] = {}
        logged = -1

        def observe(ended: int, total: int, running: Mapping[str, float]) -> None:
            nonlocal logged
            share = (ended + sum(running.values())) / total
            text = f"{ended} of {total} jobs done" if ended < total else "Analysing"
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
