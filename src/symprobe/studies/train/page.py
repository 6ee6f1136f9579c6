"""The report on one trained agent."""

from symprobe.report.answers import further_details, key_numbers, lead_rows, plain_answers
from symprobe.report.components import components_sections
from symprobe.report.findings import overview_section, standard_sections
from symprobe.report.maps import task_sections
from symprobe.report.page import Page
from symprobe.report.training import (
    competence,
    competence_section,
    policy_sections,
    training_methods,
    unsolved,
)
from symprobe.report.wording import statistics_methods
from symprobe.runs.outcome import Outcome


def page(outcome: Outcome) -> Page:
    summary, training = outcome.tables["summary"], outcome.tables["training"]
    rows = lead_rows(summary, "fc2")
    return Page(
        f"{summary.source.iloc[0]} in {summary.task.iloc[0]}",
        [*unsolved(training), *plain_answers(rows)],
        [
            overview_section(summary),
            *components_sections(outcome, rows),
            *task_sections(outcome.arrays, outcome.facts["actions"]),
            competence_section(outcome),
            *policy_sections(outcome, training),
            *standard_sections(outcome),
        ],
        training_methods(outcome.facts["settings"], summary.source.unique())
        + statistics_methods(summary),
        key_numbers(rows),
        [*further_details(rows), *competence(training)],
    )
