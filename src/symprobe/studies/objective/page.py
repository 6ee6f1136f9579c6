"""The report of the objective study."""

from symprobe.report.answers import answer_page
from symprobe.report.findings import numbers_page
from symprobe.report.layers import grid_section, shares_section, similarity_section, views
from symprobe.report.page import Page, Results
from symprobe.report.tables import lead_rows, main_rows
from symprobe.report.terms import related_states
from symprobe.report.training import training_page
from symprobe.report.wording import joined

HIGH_SIMILARITY = 0.5
RELATIONS = ("mdp", "policy")


def page(results: Results) -> Page:
    summary = results.summary
    last = summary[summary.layer.str.endswith("fc2")]
    last = last.assign(source=last.source.where(last.layer == "fc2", last.source + " critic"))
    rows = lead_rows(last.assign(layer="fc2"), relations=RELATIONS)
    own = Page(
        f"Does the objective decide the symmetry in {summary.task.iloc[0]}?",
        [
            f"Before any control, {related_states(relation)} are much alike (a similarity above "
            f"{HIGH_SIMILARITY}) in {joined(own.label, most=len(own))}."
            for relation, own in rows[rows.similarity > HIGH_SIMILARITY].groupby("relation")
        ],
        [
            grid_section(main_rows(last), "Learners against relations, in fc2"),
            shares_section(results, views(summary)),
            similarity_section(results, views(summary, RELATIONS)),
        ],
        "Shaping used the distance to the goal, scaled to 1, as its potential.",
    )
    training = training_page(results, results.training)
    return answer_page(results, rows) + own + training + numbers_page(results, "fc2")
