"""How a language model was read."""

from symprobe.report.page import Part
from symprobe.runs.outcome import Outcome


def part(outcome: Outcome) -> Part:
    wrapped = "with" if outcome.facts["settings"]["chat_template"] else "without"
    return Part(
        methods=f" Language models were read at the last token of each prompt, {wrapped} the chat "
        "template. The prompts of one state were repeated measurements, compared only across "
        "different wordings. The controls for their surface were taken from tokens and from "
        "characters: which occur, in which places and in which order, the last few, and how many."
    )
