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
from symprobe.runs.outcome import Outcome


def page(outcome: Outcome) -> Page:
    summary, training = outcome.tables["summary"], outcome.tables["training"]
    return Page(
        f"{summary.source.iloc[0]} in {summary.task.iloc[0]}",
        [*competence(training), *answers(summary, "fc2")],
        [
            *task_sections(outcome.arrays, outcome.facts["actions"]),
            competence_section(outcome),
            *policy_sections(outcome, training),
            *standard_sections(outcome),
        ],
        training_methods(outcome.facts["settings"], summary.source.unique())
        + statistics_methods(summary),
    )
