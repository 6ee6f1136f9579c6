"""Running a study, and redrawing a report."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Unpack, cast

import pandas as pd

from symprobe.api.keywords import takes
from symprobe.report.render import write_report
from symprobe.runs.execute import Observer, execute, in_background
from symprobe.runs.folder import check_free, claim, read_manifest, release_if_empty
from symprobe.runs.jobs import Job, JobFolders, discard, finished, finished_folder
from symprobe.runs.outcome import DETAILS, Outcome
from symprobe.settings.base import BaseSettings, differences, flatten, override
from symprobe.settings.execution import Execution
from symprobe.studies.registry import STUDIES, study_settings
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require
from symprobe.support.threads import one_blas_thread

if TYPE_CHECKING:
    from symprobe.api.options import StudyOptions


class Recipe(Protocol):
    """A study's `recipe` module, or an object like one."""

    def jobs(self, settings: Any) -> list[Job]:
        """Check the settings and list the work. Writes nothing."""

    def outcome(self, settings: Any, folder_of: JobFolders) -> Outcome:
        """Analyse the jobs that have results, asking in their order. At least one does."""


@takes(*(study_settings(name, {}) for name in STUDIES))
def study(
    name: str,
    out: str | Path,
    *,
    execution: Execution | None = None,
    observer: Observer | None = None,
    **options: Unpack["StudyOptions"],
) -> Outcome:
    """Run a study, or finish it if it was interrupted.

    Each study takes the keywords that `symprobe study NAME --help` lists. They override its preset.

    Args:
        name: One of the studies that `symprobe study --help` lists.
        out: The folder for its jobs, tables and report.
        execution: Where its jobs run.
        observer: Is told the jobs ended, all jobs, and the share done of each running one.
    """
    settings = study_settings(name, options)
    inputs = _file_digests(flatten(settings))
    return run_recipe(name, _recipe(name), settings, inputs, Path(out), execution, observer)


def run_recipe(
    name: str,
    recipe: Recipe,
    settings: BaseSettings,
    inputs: Mapping[str, str],
    out: Path,
    execution: Execution | None,
    observer: Observer | None,
) -> Outcome:
    execution = execution or Execution()
    gpu_jobs = _check_execution(execution)
    jobs = recipe.jobs(settings)

    def on_more_seeds(fewer: int) -> None:
        for job in _outgrown(recipe, settings, fewer):
            discard(out, job)
        (out / DETAILS).unlink(missing_ok=True)

    def run_jobs(watcher: Observer | None) -> None:
        if failures := execute(jobs, out, execution, watcher, gpu_jobs):
            release_if_empty(out)
            raise SymprobeError(_failure_message(failures, len(jobs), out))

    with claim(out, name, flatten(settings), inputs, on_more_seeds):
        with ExitStack() as stack:
            # A cluster's jobs are polled rarely, so Ctrl-C would be slow to reach their thread.
            if len(jobs) > 1 and not execution.slurm:
                # The jobs hold the cores, and threads that spin while they wait would slow them.
                stack.enter_context(one_blas_thread())
                folder_of = stack.enter_context(in_background(out.resolve(), run_jobs, observer))
                if any(job.uses_device for job in jobs):
                    stack.enter_context(_torch_on_one_thread())
            else:
                run_jobs(observer)
                folder_of = partial(finished_folder, out.resolve())
            outcome = _outcome(recipe, settings, folder_of)
        outcome.write(out)
    return outcome


def plan(name: str, settings: BaseSettings, out: Path) -> pd.DataFrame:
    """The jobs that a study would run. Refused if the study would be."""
    flat = flatten(settings)
    ours = {"kind": name, "settings": flat, "inputs": _file_digests(flat)}
    fewer = check_free(out, ours, may_grow=True)
    outgrown = _outgrown(_recipe(name), settings, fewer) if fewer else set()
    return pd.DataFrame(
        {
            "job": job.name,
            "after": " ".join(job.after),
            "steps": job.steps,
            "minutes": job.minutes,
            "finished": finished(out, job.name) and job.name not in outgrown,
        }
        for job in _recipe(name).jobs(settings)
    )


def _outgrown(recipe: Recipe, settings: BaseSettings, fewer: int) -> set[str]:
    """The jobs that must run again. If more seeds add no job, then each job covers all seeds."""
    before = {job.name for job in recipe.jobs(override(settings, {"seeds": fewer}))}
    return before if before == {job.name for job in recipe.jobs(settings)} else set()


def redraw(folder: str | Path, out: str | Path | None = None) -> Outcome:
    """Redraw a report from saved results, or from the finished jobs of an unfinished study.

    Args:
        folder: What a command, `study`, `train` or `Outcome.save` wrote.
        out: Write the tables and the report to this folder instead.
    """
    folder = Path(folder)
    manifest = read_manifest(folder)
    saved = (folder / DETAILS).exists()
    outcome = Outcome.read(folder) if saved else _partial_outcome(folder, manifest)
    if out is None or Path(out).resolve() == folder.resolve():
        # No lock: this stores no results, and should work while the study is still running.
        write_report(outcome, folder)
    else:
        outcome.save(out)
    return outcome


def _partial_outcome(folder: Path, manifest: Mapping[str, Any]) -> Outcome:
    name = manifest["kind"]
    if name in STUDIES:
        settings = study_settings(name, manifest["settings"])
        jobs = _recipe(name).jobs(settings)
        missing = [job.name for job in jobs if not finished(folder, job.name)]
        if len(missing) < len(jobs):
            outcome = _outcome(_recipe(name), settings, partial(finished_folder, folder))
            partial_note = f"Partial results. These jobs have not finished: {listing(missing)}."
            return replace(outcome, notes=[partial_note, *outcome.notes]) if missing else outcome
    raise SymprobeError(f"{folder} has no results yet. Run its command again to go on.")


def _recipe(name: str) -> Recipe:
    return cast(Recipe, import_module(f"symprobe.studies.{name}.recipe"))


@contextmanager
def _torch_on_one_thread() -> Iterator[None]:
    import torch  # slow, so the jobs start before it

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _outcome(recipe: Recipe, settings: BaseSettings, folder_of: JobFolders) -> Outcome:
    outcome = recipe.outcome(settings, folder_of)
    facts = {**outcome.facts, "settings": flatten(settings)}
    if outcome.kind in STUDIES:
        published = study_settings(outcome.kind, {"preset": "paper"})
        facts["departures"] = [
            row for row in differences(settings, published) if row[0] != "preset"
        ]
    return replace(outcome, facts=facts)


def _check_execution(execution: Execution) -> int | None:
    """Returns how many jobs fit on this machine's GPU, if they use it."""
    if execution.slurm:
        require("slurm")
        if execution.cluster_gpus:
            from symprobe.agents.devices import check_cuda_build

            check_cuda_build()
    elif execution.device != "cpu":
        from symprobe.agents.devices import jobs_that_fit

        return jobs_that_fit(execution.device)
    return None


def _file_digests(settings: Mapping[str, Any]) -> dict[str, str]:
    """A run must not resume after a file that its settings name has changed."""
    values = [
        x for value in settings.values() for x in (value if isinstance(value, tuple) else [value])
    ]
    digests = {}
    for path in (value for value in values if isinstance(value, str) and os.path.isfile(value)):  # noqa: PTH113
        with Path(path).open("rb") as file:
            digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _failure_message(failures: dict[str, str], n_jobs: int, out: Path) -> str:
    first_with = {reason: name for name, reason in reversed(failures.items())}
    if len(failures) == n_jobs and len(first_with) == 1:
        return min(first_with)
    reasons = [f"  {name}: {reason}" for reason, name in reversed(first_with.items())][:5]
    advice = "Run the same command again to retry them."
    if len(failures) < n_jobs:
        advice += f" The others are kept, and `symprobe report {out}` draws them."
    return "\n".join([f"{len(failures)} of {n_jobs} jobs failed:", *reasons, advice])
