"""`symprobe report`."""

from pathlib import Path

from symprobe.cli.display import show, working


def report(folder: Path, /, *, out: Path | None = None) -> None:
    """Redraw a report from saved results.

    Parameters
    ----------
    folder
        The folder that a command wrote. An unfinished study is drawn from its finished jobs.
    out
        Write the tables and the report to this folder instead.
    """
    from symprobe.api.study import redraw

    with working("Drawing"):
        outcome = redraw(folder, out)
    show(outcome, out or folder)
