"""Run whichever jobs are missing, each after the jobs it needs."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import Protocol

from symprobe.runs.jobs import (
    PROGRESS_INTERVAL,
    Job,
    JobFolders,
    finished,
    finished_folder,
    share_done,
)
from symprobe.runs.local import LocalBackend
from symprobe.settings.execution import Execution

# Called with the number of jobs ended, the number of jobs, and each running job's share done.
Observer = Callable[[int, int, Mapping[str, float]], None]


class Backend(Protocol):
    poll_seconds: float

    def has_room(self, job: Job) -> bool:
        """Whether it can take this job now. It always can if it has no other."""

    def submit(self, job: Job) -> None:
        """Start `run_job` for this job somewhere."""

    def ended(self) -> dict[str, str | None]:
        """The jobs that ended since the last call, each with why it failed, or None."""

    def close(self) -> None:
        """Stop whatever still runs."""


def execute(
    jobs: Sequence[Job],
    run: Path,
    execution: Execution,
    observer: Observer | None = None,
    gpu_jobs: int | None = None,
) -> dict[str, str]:
    """Returns the jobs that failed, with the reasons. Jobs that wait on one fail with it.

    `gpu_jobs` is how many fit at once on this machine's GPU, if they use it.
    """
    waiting = [job for job in jobs if not finished(run, job.name)]
    done = {job.name for job in jobs} - {job.name for job in waiting}
    running: list[str] = []
    failures: dict[str, str] = {}
    if not waiting:
        return failures

    observed = 0.0
    with closing(_backend(run.resolve(), execution, gpu_jobs)) as backend:
        while waiting or running:
            for job in list(waiting):
                if failed := failures.keys() & job.after:
                    failures[job.name] = failures[min(failed)]
                    waiting.remove(job)
                elif done.issuperset(job.after) and backend.has_room(job):
                    backend.submit(job)
                    running.append(job.name)
                    waiting.remove(job)
            time.sleep(backend.poll_seconds)
            ended = backend.ended()
            for name, failure in ended.items():
                running.remove(name)
                if failure is None:
                    done.add(name)
                else:
                    failures[name] = failure
            if observer and (ended or time.monotonic() - observed >= PROGRESS_INTERVAL):
                observed = time.monotonic()
                shares = {name: share_done(run, name) for name in running}
                observer(len(done) + len(failures), len(jobs), shares)
    return failures


def _backend(run: Path, execution: Execution, gpu_jobs: int | None) -> Backend:
    if not execution.slurm:
        return LocalBackend(run, execution, gpu_jobs)
    from symprobe.runs.slurm import SlurmBackend

    return SlurmBackend(run, execution)


@contextmanager
def in_background(
    run: Path, run_jobs: Callable[[Observer], None], observer: Observer | None
) -> Iterator[JobFolders]:
    """Call `run_jobs` in a thread, so that the block can analyse the first jobs while others run.

    Its errors reach the block, and the block's errors stop it.
    """
    left = Event()

    def observe(ended: int, total: int, running: Mapping[str, float]) -> None:
        if left.is_set():
            raise CancelledError
        if observer:
            observer(ended, total, running)

    def awaited(name: str) -> Path | None:
        while not (jobs.done() or finished(run, name)):
            wait([jobs], LocalBackend.poll_seconds)
        if jobs.done():
            jobs.result()
        return finished_folder(run, name)

    with ThreadPoolExecutor(1) as thread:
        try:
            jobs = thread.submit(run_jobs, observe)
            yield awaited
            jobs.result()
        finally:
            left.set()
