"""Run whichever jobs are missing, each after the jobs it needs."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Protocol

from symprobe.runs.jobs import Job, finished, share_done
from symprobe.runs.local import LocalBackend
from symprobe.settings.execution import Execution

POLL_SECONDS = 0.05

# Called with the number of jobs ended, the number of jobs, and each running job's share done.
Observer = Callable[[int, int, Mapping[str, float]], None]


class Backend(Protocol):
    capacity: int

    def submit(self, job: Job) -> None:
        """Start `run_job` for this job somewhere."""

    def ended(self) -> dict[str, str | None]:
        """The jobs that ended since the last call, each with why it failed, or None."""

    def close(self) -> None:
        """Stop whatever still runs."""


def execute(
    jobs: Sequence[Job], run: Path, execution: Execution, observer: Observer | None = None
) -> dict[str, str]:
    """Returns the jobs that failed, with the reasons. Jobs that wait on one fail with it."""
    waiting = [job for job in jobs if not finished(run, job.name)]
    done = {job.name for job in jobs} - {job.name for job in waiting}
    running: list[str] = []
    failures: dict[str, str] = {}
    if not waiting:
        return failures

    with closing(_backend(run, execution, len(waiting))) as backend:
        while waiting or running:
            for job in list(waiting):
                if failed := failures.keys() & job.after:
                    failures[job.name] = failures[min(failed)]
                    waiting.remove(job)
                elif done.issuperset(job.after) and len(running) < backend.capacity:
                    backend.submit(job)
                    running.append(job.name)
                    waiting.remove(job)
            time.sleep(POLL_SECONDS)
            for name, failure in backend.ended().items():
                running.remove(name)
                if failure is None:
                    done.add(name)
                else:
                    failures[name] = failure
            if observer:
                shares = {name: share_done(run, name) for name in running}
                observer(len(done) + len(failures), len(jobs), shares)
    return failures


def _backend(run: Path, execution: Execution, n_jobs: int) -> Backend:
    kind = import_module("symprobe.runs.slurm").SlurmBackend if execution.slurm else LocalBackend
    backend: Backend = kind(run.resolve(), execution, n_jobs)
    return backend
