"""The symmetry of an agent's policy and value themselves."""

from typing import Any

import pandas as pd

from symprobe.report.page import Part, Section
from symprobe.report.wording import first_few
from symprobe.runs.outcome import Outcome

SELDOM_VISITED = 0.5
TEXT = (
    "Whether the agent itself behaves symmetrically. "
    "Policy is how often the action in a state's image is the image of its action. For continuous "
    "actions, and for the value, it is 1 less the mean squared difference over twice the variance: "
    "1 if they agree, and 0 if they are unrelated. The mapped score is that of the agent when it "
    "sees the images and its actions are mapped back, in the same episodes as the score beside "
    "it. Images visited is the share of the images that lie among the analysed states."
)


def part(outcome: Outcome) -> Part:
    table = outcome.tables["behaviour"]
    table = table[["source", *table.columns.drop("source")]]
    groups = list(table.groupby(["source", "generator"], sort=False))
    several = table.generator.nunique() > 1
    sentences = [
        _sentence(f"{source}, under {f'generator {number}' if several else 'the symmetry'}", own)
        for (source, number), own in groups
    ]
    section = Section("The symmetry of policy and value", TEXT, table=table.round(3))
    return Part(first_few(sentences, "behaviour.csv"), after=[section])


def _sentence(subject: str, rows: pd.DataFrame) -> str:
    stages: dict[str, Any] = {row["stage"]: row.dropna() for _, row in rows.iterrows()}
    trained, untrained, parts = stages["trained"], stages.get("untrained", {}), []
    for measure in ("policy", "value"):
        if measure in trained:
            before = f" (untrained {untrained[measure]:z.2f})" if measure in untrained else ""
            parts.append(f"its {measure} agrees at {trained[measure]:z.2f}{before}")
    sentence = f"{subject}: {', and '.join(parts)}."
    if "score" not in trained:
        return sentence
    sentence += (
        f" From the same few starts it scores {trained.mapped_score:.4g} through the map, and "
        f"{trained.score:.4g} directly."
    )
    if trained.images_visited < SELDOM_VISITED:
        sentence += (
            f" Its play breaks the symmetry: only {trained.images_visited:.0%} of the images lie "
            "where it goes, so the findings compare its states with ones that it never met."
        )
    return sentence
