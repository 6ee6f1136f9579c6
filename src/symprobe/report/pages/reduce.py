"""The report of a reduction."""

from symprobe.report.maps import task_sections
from symprobe.report.page import Page, Section
from symprobe.runs.outcome import Outcome

DEFINITIONS = {
    "homomorphism": "they offer the same set of (reward, distribution over classes), whatever "
    "their actions are called",
    "bisimulation": "each action gives them the same reward and distribution over classes",
    "orbits": "a product of the given symmetries leads from one to the other",
}


def page(outcome: Outcome) -> Page:
    facts, classes = outcome.facts, outcome.tables["classes"]
    notion, tolerance = facts["settings"]["notion"], facts["settings"]["tolerance"]
    answer = [
        f"{facts['task']}: {facts['states']:,} states → {facts['classes']:,} classes by {notion}, "
        f"verified. Pairs of equivalent states: {facts['pairs']:,}."
    ]
    if tolerance:
        answer.append(
            f"States were merged within a tolerance of {tolerance:g}. The lifted optimal policy "
            f"loses at most {facts['value_loss_bound']:.3g} in value, from any state."
        )
    return Page(
        f"The symmetries of {facts['task']}",
        answer,
        [
            *task_sections(outcome.arrays, facts["actions"]),
            Section("Classes", "Every non-terminal state.", table=classes),
            Section(
                "The quotient", "Its states are the classes.", table=outcome.tables["quotient"]
            ),
        ],
        f"Two states were merged when {DEFINITIONS[notion]}. The result was checked against that "
        "definition for every state and action. Values are exact, with discount "
        f"{facts['discount']}.",
    )
