"""The report of the geometry study."""

from functools import partial

import pandas as pd

from symprobe.report.findings import grid_section
from symprobe.report.page import Page, Section
from symprobe.report.training import competence, competence_section, training_methods
from symprobe.report.wording import main_rows, statistics_methods
from symprobe.runs.outcome import Outcome
from symprobe.studies.geometry.errors import NETWORK, RELATIONS, mean_errors
from symprobe.studies.geometry.figures import network_names, predicted_against_measured, reversal

REVERSAL = (
    "The paper's measure in the last hidden layer, as an option changes the outputs and leaves the "
    "optimal policy as it is. Dots are seeds, and crosses are seeds that have not solved the task. "
    "Dashed lines are the prediction."
)
PREDICTION = (
    "One point per agent, network and relation. For action values the prediction comes from the "
    "exact solution, before any training. Elsewhere it comes from the agent's trained outputs, "
    "which are a linear function of the layer, so that test is the weaker one."
)
ERRORS = (
    "Mean absolute errors in the paper's measure. solved_error counts only agents that solve the "
    "task. The last two columns count only agents whose option was changed, and compare the "
    "prediction from outputs with its rival: that they look like the plain learner in that task."
)
METHODS = (
    "Advantage learning subtracted α·(V(s) − Q(s, a)) from the targets. With rewards scaled by k, "
    "the weight of PPO's value loss was divided by k. The predicted similarity is the paper's "
    "measure on a network's outputs, side by side and unscaled. That form has no fitted parameter, "
    "and was chosen on DQN and PPO in labyrinth-small. "
)


def page(outcome: Outcome) -> Page:
    predictions, summary = outcome.tables["predictions"], outcome.tables["summary"]
    verdicts = main_rows(summary)
    verdicts = verdicts[verdicts.relation.isin(RELATIONS)]
    return Page(
        "Does the objective decide the pattern, or the outputs?",
        [
            *_reversals(predictions),
            *_accuracy(predictions),
            *competence(outcome.tables["training"]),
        ],
        [
            Section("The reversal", REVERSAL, "reversal", partial(reversal, predictions)),
            Section(
                "Predicted against measured",
                PREDICTION,
                "prediction",
                partial(predicted_against_measured, predictions),
            ),
            Section("Errors", ERRORS, table=outcome.tables["errors"].round(3)),
            competence_section(outcome),
            grid_section(verdicts.assign(source=network_names(verdicts)), "After the controls"),
        ],
        training_methods(outcome.facts["settings"], summary.source.unique())
        + METHODS
        + statistics_methods(summary),
    )


def _reversals(predictions: pd.DataFrame) -> list[str]:
    """For each network, both relations at the two ends of its sweep."""
    sentences = []
    for (_, task, _), rows in predictions.groupby(NETWORK, sort=False):
        measured, predicted = (
            rows.pivot_table(column, ["setting", "condition"], "relation")
            for column in ("similarity", "predicted")
        )
        if len(measured) < 2 or predicted.empty:
            continue
        first, last = measured.iloc[0], measured.iloc[-1]
        changes = ", ".join(f"{name} {first[name]:z.2f} → {last[name]:z.2f}" for name in measured)
        found = "reverses" if _reverses(measured) else "keeps its order"
        agrees = _reverses(measured) == _reverses(predicted)
        conditions = measured.index.get_level_values("condition")
        sentences.append(
            f"{network_names(rows).iloc[0]} in {task}, from {conditions[0]} to {conditions[-1]}: "
            f"the pattern {found}, {'as predicted' if agrees else 'against the prediction'} "
            f"({changes})."
        )
    return sentences


def _reverses(means: pd.DataFrame) -> bool:
    """Whether another relation is highest in the last row than in the first."""
    return bool(means.iloc[0].idxmax() != means.iloc[-1].idxmax())


def _accuracy(predictions: pd.DataFrame) -> list[str]:
    sentences = []
    for held_out, rows in predictions.groupby("held_out"):
        misses = " and ".join(
            f"by {mean_errors(own).error:.2f} from the {kind}"
            for kind, own in rows.groupby("predicted_from")
        )
        where = "was not fixed on" if held_out else "was fixed on"
        sentence = f"On the tasks and learners that it {where}, the prediction misses {misses}."
        if pd.notna((scores := mean_errors(rows)).objective_error):
            sentence += (
                f" Where an option was changed it misses by {scores.outputs_error:.2f}, and the "
                f"objective alone by {scores.objective_error:.2f}."
            )
        sentences.append(sentence)
    return sentences
