"""The report of a reduction."""

from symprobe.report.maps import task_sections
from symprobe.report.page import Page, Section
from symprobe.runs.outcome import Outcome
from symprobe.support.errors import listing

DEFINITIONS = {
    "homomorphism": "they offer the same set of (reward, distribution over classes), whatever "
    "their actions are called",
    "bisimulation": "each action gives them the same reward and distribution over classes",
    "orbits": "a product of the given symmetries leads from one to the other",
}


def page(outcome: Outcome) -> Page:
    facts, classes = outcome.facts, outcome.tables["classes"]
    notion = facts["settings"]["notion"]
    chance, reward = facts.get("tolerance") or [facts["settings"]["tolerance"]] * 2
    ends = facts.get("terminal", ())
    terminal = f" The terminal ones are {listing(ends, len(ends))}." if ends else ""
    answer = [
        f"{facts['task']}: {facts['states']:,} states → {facts['classes']:,} classes by {notion}, "
        f"verified. Pairs of equivalent states: {facts['pairs']:,}."
    ]
    if chance or reward:
        within = f"{chance:.3g}" if chance == reward else f"{chance:.3g} ({reward:.3g} in reward)"
        answer.append(
            f"States were merged within a tolerance of {within}. The lifted optimal policy "
            f"loses at most {facts['value_loss_bound']:.3g} in value, from any state."
        )
    return Page(
        f"The symmetries of {facts['task']}",
        answer,
        [
            *task_sections(outcome.arrays, facts["actions"]),
            Section("Classes", f"Every non-terminal state.{terminal}", table=classes),
            Section(
                "The quotient", "Its states are the classes.", table=outcome.tables["quotient"]
            ),
        ],
        f"Two states were merged when {DEFINITIONS[notion]}. The result was checked against that "
        "definition for every state and action. Values are exact, with discount "
        f"{facts['discount']}.",
    )
