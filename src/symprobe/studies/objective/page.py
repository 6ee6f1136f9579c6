"""The report of the objective study."""

import pandas as pd

from symprobe.report.answers import key_numbers, lead_rows
from symprobe.report.claims import related_states
from symprobe.report.findings import (
    contrasts_section,
    grid_section,
    similarity_section,
    verdicts_section,
)
from symprobe.report.page import Page
from symprobe.report.training import competence, competence_section, training_methods, unsolved
from symprobe.report.wording import joined, main_rows, statistics_methods
from symprobe.runs.outcome import Outcome

HIGH_SIMILARITY = 0.5
RELATIONS = ("mdp", "policy")


def page(outcome: Outcome) -> Page:
    summary, training = outcome.tables["summary"], outcome.tables["training"]
    last = summary[summary.layer.str.endswith("fc2")]
    last = last.assign(source=last.source.where(last.layer == "fc2", last.source + " critic"))
    rows = lead_rows(last.assign(layer="fc2"), relations=RELATIONS)
    return Page(
        f"Does the objective decide the symmetry in {summary.task.iloc[0]}?",
        [*(_answer(own) for _, own in rows.groupby("relation")), *unsolved(training)],
        [
            grid_section(main_rows(last), "Learners against relations, in fc2"),
            competence_section(outcome),
            similarity_section(outcome, RELATIONS),
            verdicts_section(outcome),
            contrasts_section(outcome, "fc2"),
        ],
        training_methods(outcome.facts["settings"], summary.source.unique())
        + "Shaping used the distance to the goal, scaled to 1, as its potential. "
        + statistics_methods(summary),
        key_numbers(rows),
        competence(training),
    )


def _answer(rows: pd.DataFrame) -> str:
    high, encoded = (
        joined(list(rows.label[chosen]), most=len(rows))
        for chosen in (rows.similarity > HIGH_SIMILARITY, rows.verdict == "encoded")
    )
    sentence = (
        f"The last hidden layer makes {related_states(rows.relation.iloc[0])} much alike (a "
        f"similarity above {HIGH_SIMILARITY}) in {high or 'no learner'}. "
    )
    if encoded:
        sentence += f"It groups them beyond what the controls explain in {encoded}."
    else:
        sentence += "In none was it shown to group them beyond what the controls explain."
    if open_cases := (rows.verdict == "inconclusive").sum():
        sentence += f" For {open_cases} of {len(rows)} networks, the data cannot tell."
    return sentence
