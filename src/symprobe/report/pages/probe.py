"""The report on a user's own representations."""

from symprobe.report import mirror, recording
from symprobe.report.findings import standard_sections
from symprobe.report.page import Page
from symprobe.report.wording import answers, competence_answers, statistics_methods
from symprobe.runs.results import Results


def page(results: Results) -> Page:
    tables, summary = results.tables, results.tables["summary"]
    answer = [*answers(summary), *competence_answers(summary)]
    sections, methods = standard_sections(results), statistics_methods(summary)
    if "pairs" in tables:
        sections.insert(0, mirror.pairs_section(tables["pairs"]))
        methods += mirror.METHODS
    if "samples" in tables:
        sections = [*recording.recording_sections(results), *sections]
        settings = results.facts["settings"]
        methods += recording.METHODS.format(
            seconds=settings["recording.pass_seconds"], shifts=settings["recording.shifts"]
        )
    if "agreement" in tables:
        answer += recording.agreement_answers(tables["agreement"])
        sections.insert(0, recording.agreement_section(tables["agreement"]))
    return Page("Which symmetries are encoded?", answer, sections, methods)
