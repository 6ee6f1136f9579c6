"""`symprobe study NAME`. A study's command is made from its settings when it is asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from symprobe.cli.destination import RESULTS
from symprobe.cli.display import job_progress, reporting
from symprobe.cli.flags import Config, Out, chosen, execution_of, with_flags
from symprobe.settings.base import BaseSettings
from symprobe.settings.execution import Execution
from symprobe.studies.registry import STUDIES, study_settings

DryRun = Annotated[bool, Parameter(negative=(), help="List the jobs and their cost, and stop.")]


def __getattr__(name: str) -> Callable[..., None]:
    if name not in STUDIES:
        raise AttributeError(name)

    @with_flags(settings=study_settings(name, {}), execution=Execution())
    def command(
        *, out: Out = None, config: Config = None, dry_run: DryRun = False, **flags: Any
    ) -> None:
        changes = chosen(config, flags)
        execution = execution_of(changes)
        settings = study_settings(name, changes)
        out = out or RESULTS / (name if settings.preset == "quick" else f"{name}-{settings.preset}")
        if dry_run:
            return _print_plan(name, settings, out)
        from symprobe.api.study import study

        with reporting(job_progress(), out) as observer:
            study(name, out, execution=execution, observer=observer, **changes)

    return command


def _print_plan(name: str, settings: BaseSettings, out: Path) -> None:
    from symprobe.api.study import plan

    jobs = plan(name, settings, out).dropna(axis="columns", how="all")
    whole_steps = {"steps": "{:,.0f}".format}
    print(jobs.to_string(index=False, float_format="{:,.1f}".format, formatters=whole_steps))
    kinds = jobs.groupby(jobs.job.str.split("-").str[0], sort=False)
    for kind, own in [*(kinds if len(kinds) > 1 else ()), ("In all", jobs)]:
        left = own[~own.finished]
        costs = [f"{left.steps.sum():,.0f} steps"] if "steps" in left else []
        costs += [f"about {left.minutes.sum() / 60:,.1f} core-hours"] if "minutes" in left else []
        print(", ".join([f"{kind}: {len(own)} jobs", f"{len(left)} to run", *costs]))
