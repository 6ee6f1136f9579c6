"""A job: work that fills one folder, and that can be started again at any time."""

import shutil
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from symprobe.runs.folder import holding
from symprobe.support.errors import SymprobeError
from symprobe.support.files import PARTIAL_SUFFIX, read_json, write_json, write_text

PROGRESS_INTERVAL, CLUSTER_PROGRESS_INTERVAL = 0.5, 10.0
# Gives the folder of the job of this name, or None if it has not finished. While jobs are running,
# it waits for that one.
JobFolders = Callable[[str], Path | None]


@dataclass
class Workspace:
    """What a running job is given. Its folder may hold what an interrupted attempt left.

    Attributes:
        on_cluster: Whether the run's jobs go to other machines, through a shared file system.
    """

    folder: Path
    device: str = "cpu"
    on_cluster: bool = False
    _reported: float = 0.0

    def progress(self, done: float, total: float) -> None:
        """Report progress. Cheap enough to call at every step."""
        interval = CLUSTER_PROGRESS_INTERVAL if self.on_cluster else PROGRESS_INTERVAL
        if time.monotonic() - self._reported > interval:
            self._reported = time.monotonic()
            with suppress(SymprobeError):  # no job should fail for the sake of a progress bar
                write_json(self.folder / "progress.json", done / total)


@dataclass(frozen=True)
class Job:
    """
    Attributes:
        name: Also the name of its folder under `jobs/`.
        work: A module-level function, or a `functools.partial` of one.
        after: Jobs that must finish first.
        steps: Its budget in environment steps or the like, for `--dry-run`.
        minutes: Its estimated cost on one core, where known.
        memory_gb: The most that it needs, if that is much. A function of the device is called
            once the jobs before it have finished.
        downloads: It needs a network and no GPU, so it runs where the command does.
        uses_device: Without it, the job asks a cluster for no GPU.
    """

    name: str
    work: Callable[[Workspace], None]
    after: tuple[str, ...] = ()
    steps: int | None = None
    minutes: float | None = None
    memory_gb: float | Callable[[str], float] | None = None
    downloads: bool = False
    uses_device: bool = True

    def memory_on(self, device: str) -> float | None:
        return self.memory_gb(device) if callable(self.memory_gb) else self.memory_gb


def job_folder(run: Path, name: str) -> Path:
    return run / "jobs" / name


def finished(run: Path, name: str) -> bool:
    return (job_folder(run, name) / "done.json").exists()


def finished_folder(run: Path, name: str) -> Path | None:
    return job_folder(run, name) if finished(run, name) else None


def discard(run: Path, name: str) -> None:
    """It will run again from the start."""
    (job_folder(run, name) / "done.json").unlink(missing_ok=True)
    if job_folder(run, name).exists():
        shutil.rmtree(job_folder(run, name))


def share_done(run: Path, name: str) -> float:
    try:
        return float(read_json(job_folder(run, name) / "progress.json"))
    except SymprobeError:  # not started, or just finished
        return float(finished(run, name))


def run_job(job: Job, run: Path, device: str, on_cluster: bool = False) -> str | None:
    """Do a job in this process unless it is finished. Returns why it failed, if it did."""
    folder = job_folder(run, job.name)
    folder.mkdir(parents=True, exist_ok=True)
    # The worker of a killed command may still be on its way out.
    with holding(folder, wait=True):
        if finished(run, job.name):
            return None
        for leftover in [*folder.rglob(f".*{PARTIAL_SUFFIX}"), folder / "error.txt"]:
            leftover.unlink(missing_ok=True)
        wall, cpu = time.monotonic(), time.process_time()
        try:
            job.work(Workspace(folder, device, on_cluster))
            spent = {"seconds": time.monotonic() - wall, "cpu_seconds": time.process_time() - cpu}
            write_json(folder / "done.json", spent)
        except SymprobeError as error:
            return str(error)
        except Exception as error:
            write_text(folder / "error.txt", traceback.format_exc())
            return f"{error!r}; the traceback is in {folder / 'error.txt'}"
        with suppress(OSError):  # Windows refuses while it is being read
            (folder / "progress.json").unlink()
        return None
