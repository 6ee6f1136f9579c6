"""Run whichever jobs are missing, each after the jobs it needs."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Protocol

from symprobe.runs.jobs import PROGRESS_INTERVAL, Job, finished, share_done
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
