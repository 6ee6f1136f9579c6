"""Jobs on a Slurm cluster, through submitit.

Outcomes are read from the run folder and the queue. submitit's own need Slurm's accounting, which
not every cluster has, and would have to be unpickled.
"""

import hashlib
import shutil
import subprocess
import time
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from symprobe.runs.jobs import Job, finished, job_folder, run_job
from symprobe.settings.execution import Execution
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_json, write_json

QUEUE_SECONDS = 5.0  # between questions to the controller, which all users share
GRACE_SECONDS = 30.0  # for a job's last file to show on a network file system
MAX_TIMEOUTS = 20
FAILURE = "failure.json"


class Attempt(submitit.helpers.Checkpointable):
    """Being checkpointable, it is queued again when it is pre-empted or runs out of time."""

    def __call__(self, job: Job, run: Path, device: str) -> None:
        if (failure := run_job(job, run, device)) is not None:
            write_json(job_folder(run, job.name) / FAILURE, failure)


class SlurmBackend:
    def __init__(self, run: Path, execution: Execution, n_jobs: int) -> None:
        if shutil.which("sbatch") is None:
            raise SymprobeError("sbatch was not found. Run this on a login node, or drop --slurm.")
        self.capacity: int = execution.workers or n_jobs
        self._run, self._execution = run, execution
        # Names tell this run's jobs from others, also to a later command.
        self._prefix = f"symprobe-{hashlib.sha256(bytes(run)).hexdigest()[:8]}-"
        self._last_seen: dict[str, float] = {}
        self._asked = time.monotonic()
        self._inherited = self._queue("PENDING,CONFIGURING,RUNNING,SUSPENDED")

    def submit(self, job: Job) -> None:
        (job_folder(self._run, job.name) / FAILURE).unlink(missing_ok=True)
        if job.name not in self._inherited:
            self._sbatch(job)
        self._last_seen[job.name] = time.monotonic()

    def ended(self) -> dict[str, str | None]:
        if time.monotonic() - self._asked < QUEUE_SECONDS:
            return {}
        self._asked = time.monotonic()
        try:
            queued = self._queue()
        except SymprobeError:  # a busy controller says nothing about the jobs
            queued = set(self._last_seen)
        outcomes: dict[str, str | None] = {}
        for name, seen in list(self._last_seen.items()):
            folder = job_folder(self._run, name)
            if finished(self._run, name):
                outcomes[name] = None
            elif (folder / FAILURE).exists():
                outcomes[name] = read_json(folder / FAILURE)
            elif name in queued:
                self._last_seen[name] = self._asked
            elif self._asked - seen >= GRACE_SECONDS:
                outcomes[name] = f"Slurm ended it early; its log is in {self._logs(name)}"
        for name in outcomes:
            del self._last_seen[name]
        return outcomes

    def close(self) -> None:
        for name in self._last_seen:
            subprocess.run(["scancel", f"--name={self._prefix}{name}"], check=False)

    def _sbatch(self, job: Job) -> None:
        execution = self._execution
        executor = submitit.SlurmExecutor(self._logs(job.name), max_num_timeout=MAX_TIMEOUTS)
        executor.update_parameters(
            job_name=self._prefix + job.name,
            partition=execution.partition,
            time=execution.minutes,
            cpus_per_task=execution.cpus,
            gres=f"gpu:{execution.gpus}" if execution.gpus else None,
            mem=f"{execution.memory_gb}G" if execution.memory_gb else None,
            signal_delay_s=min(90, 15 * execution.minutes),
            stderr_to_stdout=True,
            setup=[
                f"export {kind}_NUM_THREADS={execution.cpus}" for kind in ("OMP", "MKL", "OPENBLAS")
            ],
            # Since Slurm 22.05, srun does not inherit this from sbatch.
            srun_args=[f"--cpus-per-task={execution.cpus}"],
        )
        device = "cuda" if execution.gpus and execution.device == "cpu" else execution.device
        try:
            executor.submit(Attempt(), job, self._run, device)  # type: ignore[no-untyped-call]
        except FailedJobError as error:
            raise SymprobeError(
                f"Slurm refused the job {job.name}: {str(error).strip()}\n"
                "Check --partition, --minutes, --gpus, --cpus and --memory-gb. If there is a limit "
                "on queued jobs, stay under it with --workers."
            ) from error

    def _logs(self, name: str) -> Path:
        return self._run / "slurm" / name

    def _queue(self, states: str = "") -> set[str]:
        """This run's jobs that are in one of `states`, or else in the queue at all."""
        command = ["squeue", "--me", "--noheader", "--format=%j"]
        if states:
            command.append(f"--states={states}")
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        if answer.returncode:
            raise SymprobeError(f"Slurm does not answer: {answer.stderr.strip()}")
        names = answer.stdout.splitlines()
        return {name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix)}
