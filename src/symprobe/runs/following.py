"""Analyse the first jobs of a run while the later ones are still running."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from symprobe.runs.execute import Observer
from symprobe.runs.jobs import finished

# Waits for the job of this name if it is still to come, and says whether it has finished.
Ready = Callable[[str], bool]
POLL_SECONDS = 0.05


@contextmanager
def in_background(
    run: Path, run_jobs: Callable[[Observer], None], observer: Observer | None
) -> Iterator[Ready]:
    """Call `run_jobs` in a thread. Its errors reach the block, and the block's errors stop it."""
    left = Event()

    def observe(ended: int, total: int, running: Mapping[str, float]) -> None:
        if left.is_set():
            raise CancelledError
        if observer:
            observer(ended, total, running)

    def ready(name: str) -> bool:
        while not (jobs.done() or finished(run, name)):
            wait([jobs], POLL_SECONDS)
        if jobs.done():
            jobs.result()
        return finished(run, name)

    with ThreadPoolExecutor(1) as thread:
        try:
            jobs = thread.submit(run_jobs, observe)
            yield ready
            jobs.result()
        finally:
            left.set()
