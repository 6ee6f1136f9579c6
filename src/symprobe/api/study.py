"""Running a study, and redrawing a report."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

import pandas as pd

from symprobe.api.outcome import Outcome
from symprobe.report.render import write_report
from symprobe.runs.execute import Observer, execute
from symprobe.runs.folder import claim, read_manifest, release_if_empty
from symprobe.runs.jobs import Job, finished
from symprobe.runs.results import DETAILS, Results, read_results, write_results
from symprobe.settings.base import BaseSettings, differences, flatten
from symprobe.settings.execution import Execution
from symprobe.settings.studies import STUDIES, study_settings
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require


class Recipe(Protocol):
    """A module in `symprobe.studies`, or an object like one."""

    def jobs(self, settings: Any, run: Path) -> list[Job]:
        """Check the settings and list the work. Writes nothing."""

    def results(self, settings: Any, run: Path) -> Results:
        """Analyse the jobs that have finished, of which there is at least one."""


def study(
    name: str,
    out: str | Path,
    *,
    execution: Execution | None = None,
    observer: Observer | None = None,
    **changes: Any,
) -> Outcome:
    """Run a study in the folder `out`, or finish it if it was interrupted.

    `changes` override the preset: `preset="paper"`, `seeds=5`, `dqn={"batch_size": 64}`.
    """
    settings = study_settings(name, changes)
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
    _check_execution(execution)
    jobs = recipe.jobs(settings, out.resolve())
    with claim(out, name, flatten(settings), inputs):
        failures = execute(jobs, out, execution, observer)
        if failures:
            release_if_empty(out)
            raise SymprobeError(_failure_message(failures, len(jobs), out))
        results = _results(recipe, settings, out, [])
        write_results(results, out)
        write_report(results, out)
    return Outcome(results)


def plan(name: str, settings: BaseSettings, out: Path) -> pd.DataFrame:
    """The jobs that a study would run."""
    return pd.DataFrame(
        {
            "job": job.name,
            "after": " ".join(job.after),
            "steps": job.steps,
            "minutes": job.minutes,
            "finished": finished(out, job.name),
        }
        for job in _recipe(name).jobs(settings, out.resolve())
    )


def redraw(folder: str | Path, out: str | Path | None = None) -> Outcome:
    """Redraw a report from saved results, or from the finished jobs of an unfinished study."""
    folder = Path(folder)
    manifest = read_manifest(folder)
    saved = (folder / DETAILS).exists()
    outcome = Outcome(read_results(folder) if saved else _partial_results(folder, manifest))
    if out is None or Path(out).resolve() == folder.resolve():
        # No lock: this stores no results, and should work while the study is still running.
        write_report(outcome.results, folder)
    else:
        outcome.save(out)
    return outcome


def _partial_results(folder: Path, manifest: Mapping[str, Any]) -> Results:
    name = manifest["kind"]
    if name in STUDIES:
        settings = study_settings(name, manifest["settings"])
        jobs = _recipe(name).jobs(settings, folder.resolve())
        missing = [job.name for job in jobs if not finished(folder, job.name)]
        if len(missing) < len(jobs):
            return _results(_recipe(name), settings, folder, missing)
    raise SymprobeError(f"{folder} has no results yet. Run its command again to go on.")


def _recipe(name: str) -> Recipe:
    return cast(Recipe, import_module(f"symprobe.studies.{name}"))


def _results(recipe: Recipe, settings: BaseSettings, run: Path, missing: list[str]) -> Results:
    results = recipe.results(settings, run.resolve())
    notes = [f"Partial results. These jobs have not finished: {listing(missing)}."] * bool(missing)
    facts = dict(results.facts)
    facts["settings"] = flatten(settings)
    if results.kind in STUDIES:
        published = study_settings(results.kind, {"preset": "paper"})
        facts["departures"] = [
            row for row in differences(settings, published) if row[0] != "preset"
        ]
    return replace(results, facts=facts, notes=[*notes, *results.notes])


def _check_execution(execution: Execution) -> None:
    if execution.slurm:
        require("slurm")
    elif execution.device != "cpu":
        from symprobe.agents.devices import check_device

        check_device(execution.device)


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
