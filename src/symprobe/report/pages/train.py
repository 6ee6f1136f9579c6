"""The report on one trained agent."""

from symprobe.report.findings import standard_sections
from symprobe.report.maps import task_sections
from symprobe.report.page import Page
from symprobe.report.training import (
    competence,
    competence_section,
    policy_sections,
    training_methods,
)
from symprobe.report.wording import answers, statistics_methods
from symprobe.runs.results import Results


def page(results: Results) -> Page:
    summary, training = results.tables["summary"], results.tables["training"]
    return Page(
        f"{summary.source.iloc[0]} in {summary.task.iloc[0]}",
        [*competence(training), *answers(summary, "fc2")],
        [
            *task_sections(results.arrays, results.facts["actions"]),
            competence_section(results),
            *policy_sections(results, training),
            *standard_sections(results),
        ],
        training_methods(results.facts["settings"], summary.source.unique())
        + statistics_methods(summary),
    )
