"""Jobs in processes on this machine."""

import os
import signal
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import loky

from symprobe.runs.jobs import Job, run_job
from symprobe.settings.execution import Execution


class LocalBackend:
    """Each worker is a pool of its own, so that one killed process fails only its own job."""

    def __init__(self, run: Path, execution: Execution, n_jobs: int) -> None:
        self._run, self._device = run, execution.device
        self.capacity: int = min(execution.workers or loky.cpu_count(), n_jobs)
        # Workers are single-threaded unless the user asks for fewer of them than there are cores.
        self._threads = max(1, loky.cpu_count() // execution.workers) if execution.workers else 1
        self._idle: list[loky.ProcessPoolExecutor] = []
        self._busy: dict[str, tuple[loky.ProcessPoolExecutor, Future[str | None]]] = {}

    def submit(self, job: Job) -> None:
        worker = self._idle.pop() if self._idle else self._new_worker()
        self._busy[job.name] = worker, worker.submit(run_job, job, self._run, self._device)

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
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
