"""The report on a user's own representations."""

from collections.abc import Callable

from symprobe.analysis.findings import FEW_UNITS
from symprobe.report.answers import answer_page
from symprobe.report.findings import findings_page
from symprobe.report.page import Page, Results
from symprobe.report.parts import agents, cells, courses, recordings
from symprobe.report.parts.residuals import residuals_page
from symprobe.report.tables import lead_rows


def _prompts(results: Results) -> Page:
    wrapped = "with" if results.facts["settings"]["chat_template"] else "without"
    return Page(
        methods=f"Language models were read at the last token of each prompt, {wrapped} the chat "
        "template. The prompts of one state were repeated measurements, compared only across "
        "different wordings. The controls for their surface were taken from tokens and from "
        "characters: which occur, in which places and in which order, the last few, and how many."
    )


def _encoders(_: Results) -> Page:
    return Page(
        methods="Text encoders were read as each layer's mean over the tokens of a prompt. The "
        "prompts of one state were repeated measurements, compared only across different "
        "wordings, and their tokens and characters were controlled for."
    )


# By the names in a `Source`'s parts, and in the order of the report.
PARTS: dict[str, Callable[[Results], Page]] = {
    "residuals": residuals_page,
    "onsets": courses.onsets,
    "course": courses.checkpoints,
    "pairs": agents.pairs,
    "cells": cells.cells,
    "agreement": recordings.agreement,
    "recording": recordings.sessions,
    "irreps": agents.irreps,
    "outputs": agents.outputs,
    "behaviour": agents.behaviour,
    "abstraction": cells.abstraction,
    "prompts": _prompts,
    "encoders": _encoders,
}


def page(results: Results) -> Page:
    parts = {name: part(results) for name, part in PARTS.items() if name in results.facts["parts"]}
    contrasts, summary = results.contrasts, results.summary
    rows = lead_rows(summary, regional=set(contrasts.source[contrasts.between == "regions"]))
    outputs, onsets = (parts.pop(name, Page()) for name in ("residuals", "onsets"))
    is_symmetry = (rows.verdict == "encoded") & (rows.relation != "policy")
    is_toy = bool(outputs.answer) and (rows.units < FEW_UNITS).all()  # its residuals say it all
    layers = answer_page(results, rows, is_symmetry | (not is_toy))
    if layers.answer and (summary.stage == "training").any():
        layers = Page(answer=["At the last checkpoint:"]) + layers
    own = sum(parts.values(), agents.scores(results))
    # An agent that played is asked about its layers, and a model on samples about its outputs.
    if "score" in summary:
        head, own = onsets + layers, outputs + own
    else:
        head = outputs + onsets + layers
    return Page("Which symmetries are encoded?") + head + findings_page(results, rows, own)
