"""The report on a user's own representations."""

from symprobe.report.findings import standard_sections
from symprobe.report.page import Page, Part
from symprobe.report.render import own_module
from symprobe.report.wording import answers, competence_answers, statistics_methods
from symprobe.runs.outcome import Outcome


def page(outcome: Outcome) -> Page:
    summary = outcome.tables["summary"]
    parts: list[Part] = [
        own_module("report.parts.{}", name).part(outcome) for name in outcome.facts["parts"]
    ]
    return Page(
        "Which symmetries are encoded?",
        [
            *answers(summary),
            *competence_answers(summary),
            *(sentence for part in parts for sentence in part.answer),
        ],
        [
            *(section for part in parts for section in part.before),
            *standard_sections(outcome),
            *(section for part in parts for section in part.after),
        ],
        statistics_methods(summary) + "".join(part.methods for part in parts),
    )
