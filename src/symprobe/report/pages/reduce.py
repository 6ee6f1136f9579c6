"""The report of a reduction."""

from collections.abc import Mapping
from typing import Any

from symprobe.report.maps import task_section
from symprobe.report.page import Page, Results, Section
from symprobe.support.errors import listing

DEFINITIONS = {
    "homomorphism": "they offer the same set of (reward, distribution over classes), whatever "
    "their actions are called",
    "bisimulation": "each action gives them the same reward and distribution over classes",
    "orbits": "a product of the given symmetries leads from one to the other",
}


def page(results: Results) -> Page:
    facts, classes = results.facts, results.classes
    notion = facts["settings"]["notion"]
    chance, reward = facts.get("tolerance") or [facts["settings"]["tolerance"]] * 2
    ends = facts.get("terminal", ())
    terminal = f" The terminal ones are {listing(ends, len(ends))}." if ends else ""
    details = [
        f"{facts['states']:,} states → {facts['classes']:,} classes by {notion}, verified. Pairs "
        f"of equivalent states: {facts['pairs']:,}."
    ]
    if chance or reward:
        within = f"{chance:.3g}" if chance == reward else f"{chance:.3g} ({reward:.3g} in reward)"
        details.append(
            f"States were merged within a tolerance of {within}. The lifted optimal policy "
            f"loses at most {facts['value_loss_bound']:.3g} in value, from any state."
        )
    return Page(
        f"The symmetries of {facts['task']}",
        [_answer(facts, is_exact=not (chance or reward))],
        [
            task_section(results),
            Section(
                "Classes",
                f"Each non-terminal state's class, optimal value and optimal actions.{terminal}",
                table=classes,
            ),
            Section(
                "The quotient",
                "The transitions of the reduced task. quotient.csv can be given as a task itself.",
                table=results.quotient,
                terms=["quotient"],
            ),
        ],
        f"Two states were merged when {DEFINITIONS[notion]}. The result was checked against that "
        "definition for every state and action. Values are exact, with discount "
        f"{facts['discount']}.",
        details=details,
        terms=["equivalent states", "class"],
    )


def _answer(facts: Mapping[str, Any], is_exact: bool) -> str:
    task, states, classes = facts["task"], facts["states"], facts["classes"]
    if classes == states:
        notion = facts["settings"]["notion"]
        return f"None of the {states:,} states of {task} can be merged by {notion}."
    merged = f"The {states:,} states of {task} can be merged into {classes:,}"
    if is_exact:
        return f"{merged}, and nothing is lost: solving the smaller task solves the whole one."
    return f"{merged}, if small differences between them are ignored."
