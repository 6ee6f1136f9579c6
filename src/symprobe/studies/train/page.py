"""The report on one trained agent."""

from symprobe.report.answers import answer_page
from symprobe.report.findings import findings_page
from symprobe.report.maps import task_section
from symprobe.report.page import Page, Results
from symprobe.report.tables import lead_rows
from symprobe.report.training import policy_section, training_page


def page(results: Results) -> Page:
    summary, rows = results.summary, lead_rows(results.summary, "fc2")
    own = Page(sections=[task_section(results)]) + training_page(results, results.training)
    own += Page(sections=[policy_section(results)])
    title = Page(f"{summary.source.iloc[0]} in {summary.task.iloc[0]}")
    return title + answer_page(results, rows) + findings_page(results, rows, own)
