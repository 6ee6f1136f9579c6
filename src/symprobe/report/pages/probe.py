"""The report on a user's own representations."""

from symprobe.report.findings import standard_sections
from symprobe.report.page import Page
from symprobe.report.wording import answers, statistics_methods
from symprobe.runs.results import Results


def page(results: Results) -> Page:
    summary = results.tables["summary"]
    return Page(
        f"Which symmetries of {summary.task.iloc[0] or 'the task'} are encoded?",
        answers(summary),
        standard_sections(results),
        statistics_methods(summary),
    )
