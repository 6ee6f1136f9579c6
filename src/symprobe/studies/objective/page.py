"""The report of the objective study."""

from symprobe.report.findings import (
    contrasts_section,
    grid_section,
    similarity_section,
    verdicts_section,
)
from symprobe.report.page import Page
from symprobe.report.training import competence, competence_section, training_methods
from symprobe.report.wording import labelled, main_rows, statistics_methods
from symprobe.runs.outcome import Outcome

HIGH_SIMILARITY = 0.5


def page(outcome: Outcome) -> Page:
    summary = outcome.tables["summary"]
    rows = main_rows(summary)
    rows = rows[rows.layer.str.endswith("fc2")]
    rows = rows.assign(source=rows.source.where(rows.layer == "fc2", rows.source + " critic"))
    answer = []
    for relation, found in labelled(rows[rows.relation.isin(("mdp", "policy"))]).groupby(
        "relation"
    ):
        high, encoded = found[found.similarity > HIGH_SIMILARITY], found[found.verdict == "encoded"]
        answer.append(
            f"{relation} in fc2: the paper's measure is above {HIGH_SIMILARITY} for "
            f"{', '.join(high.label) or 'no learner'}. The effect survives the controls for "
            f"{', '.join(encoded.label) or 'no learner'}."
        )
    return Page(
        f"Does the objective decide the symmetry in {summary.task.iloc[0]}?",
        [*answer, *competence(outcome.tables["training"])],
        [
            grid_section(rows, "Learners against relations, in fc2"),
            competence_section(outcome),
            similarity_section(outcome, ("mdp", "policy")),
            verdicts_section(outcome),
            contrasts_section(outcome, "fc2"),
        ],
        training_methods(outcome.facts["settings"], summary.source.unique())
        + "Shaping used the distance to the goal, scaled to 1, as its potential. "
        + statistics_methods(summary),
    )
