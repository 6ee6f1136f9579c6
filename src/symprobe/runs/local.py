"""Jobs in processes on this machine."""

import math
import os
import signal
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import loky
import psutil

from symprobe.runs.jobs import Job, run_job
from symprobe.settings.execution import Execution


class LocalBackend:
    """Each worker is a pool of its own, so that one killed process fails only its own job."""

    poll_seconds = 0.05

    def __init__(self, run: Path, execution: Execution, gpu_jobs: int | None = None) -> None:
        self._run, self._execution = run, execution
        cores: int = loky.cpu_count()
        self._capacity = execution.workers or min(cores, gpu_jobs or cores)
        self._memory_gb = math.inf if execution.workers else psutil.virtual_memory().available / 1e9
        self._jobs: dict[str, Job] = {}
        # Workers are single-threaded unless the user asks for fewer of them than there are cores.
        self._threads = max(1, cores // execution.workers) if execution.workers else 1
        self._idle: list[loky.ProcessPoolExecutor] = []
        self._busy: dict[str, tuple[loky.ProcessPoolExecutor, Future[str | None]]] = {}

    def has_room(self, job: Job) -> bool:
        if not 0 < len(self._busy) < self._capacity:
            return not self._busy
        together = [job, *(self._jobs[name] for name in self._busy)]
        return sum(j.memory_on(self._execution.device) or 0 for j in together) <= self._memory_gb

    def submit(self, job: Job) -> None:
        worker = self._idle.pop() if self._idle else self._new_worker()
        where = self._run, self._execution.device, self._execution.slurm
        self._busy[job.name] = worker, worker.submit(run_job, job, *where)
        self._jobs[job.name] = job

    def ended(self) -> dict[str, str | None]:
        outcomes: dict[str, str | None] = {}
        for name in [name for name, (_, future) in self._busy.items() if future.done()]:
            worker, future = self._busy.pop(name)
            try:
                outcomes[name] = future.result()
                self._idle.append(worker)
            except loky.BrokenProcessPool:
                outcomes[name] = "its process was killed, perhaps for lack of memory"
                worker.shutdown(kill_workers=True)
        return outcomes

    def close(self) -> None:
        for worker in [*self._idle, *(worker for worker, _ in self._busy.values())]:
            worker.shutdown(kill_workers=True)

    def _new_worker(self) -> loky.ProcessPoolExecutor:
        limits = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        return loky.ProcessPoolExecutor(
            max_workers=1,
            env=dict.fromkeys(limits, str(self._threads)),
            initializer=_follow_parent,
            initargs=(os.getpid(),),
        )


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit when it is gone."""

    def watch() -> None:
        # Not by os.getppid, which on Windows never changes.
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
