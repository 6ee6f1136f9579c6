"""The report of the geometry study."""

import pandas as pd

from symprobe.report.findings import grid_section
from symprobe.report.page import Page, Section
from symprobe.report.training import competence, competence_section, training_methods, unsolved
from symprobe.report.wording import main_rows, statistics_methods
from symprobe.runs.outcome import Outcome
from symprobe.studies.geometry.errors import NETWORK, RELATIONS, mean_errors
from symprobe.studies.geometry.figures import network_names, predicted_against_measured, reversal

REVERSAL = (
    "The similarity of equivalent states (mdp) and of states with the same action (policy) in the "
    "last hidden layer, as an option changes the outputs and leaves the optimal policy as it is. "
    "The pattern reverses where the solid lines cross. Dots are seeds, and crosses are seeds that "
    "have not solved the task. Dashed lines are the prediction from the outputs."
)
PREDICTION = (
    "The measured similarity against the one that the outputs predict, with a point for each "
    "agent, network and relation. The form of the prediction was fixed on some tasks and learners, "
    "and the others were held out. For action values the prediction comes from the exact "
    "solution, before any training. Elsewhere it comes from the agent's trained outputs, which "
    "are a linear function of the layer, so that test is the weaker one."
)
ERRORS = (
    "Mean absolute errors of the prediction. solved_error counts only agents that solve the "
    "task. The last two columns count only agents whose option was changed, and compare the "
    "prediction from outputs with its rival: that they look like the plain learner in that task."
)
TERMS = ("mdp", "policy", "advantage learning")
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
    sweeps = _sweeps(predictions)
    return Page(
        "Does the objective decide the pattern, or the outputs?",
        [*_answer(sweeps, predictions), *unsolved(outcome.tables["training"])],
        [
            Section("The reversal", REVERSAL, reversal(predictions), terms=TERMS),
            Section(
                "Predicted against measured", PREDICTION, predicted_against_measured(predictions)
            ),
            Section("Errors", ERRORS, table=outcome.tables["errors"].round(3)),
            competence_section(outcome),
            grid_section(verdicts.assign(source=network_names(verdicts)), "After the controls"),
        ],
        training_methods(outcome.facts["settings"], summary.source.unique())
        + METHODS
        + statistics_methods(summary),
        sweeps,
        [*_accuracy(predictions), *competence(outcome.tables["training"])],
        ["mdp", "policy", "similarity"],
    )


def _answer(sweeps: pd.DataFrame, predictions: pd.DataFrame) -> list[str]:
    """It counts means over seeds, and tests nothing."""
    if sweeps.empty:
        return ["No learner has finished at two settings, so there is nothing to compare."]
    reversed_ones, foreseen = ((sweeps[c] == "yes").sum() for c in ("reverses", "as predicted"))
    sentences = [
        "Each learner's outputs were changed, and its optimal policy was not. In "
        f"{reversed_ones} of {len(sweeps)} cases that changed which states its last hidden layer "
        "makes more alike: equivalent states, or those with the same action. The outputs predicted "
        f"whether it would in {foreseen} of {len(sweeps)}."
    ]
    if pd.notna((scores := mean_errors(predictions)).objective_error):
        sentences.append(
            "In the changed learners, a prediction from the outputs misses the similarity by "
            f"{scores.outputs_error:.2f} on average, and one from the objective alone by "
            f"{scores.objective_error:.2f}."
        )
    return sentences


def _sweeps(predictions: pd.DataFrame) -> pd.DataFrame:
    """For each network, the similarity of both relations at the two ends of its sweep."""
    found = []
    for (_, task, _), rows in predictions.groupby(NETWORK, sort=False):
        measured, predicted = (
            rows.pivot_table(column, ["setting", "condition"], "relation")
            for column in ("similarity", "predicted")
        )
        if len(measured) < 2 or predicted.empty:
            continue
        first, last = measured.iloc[0], measured.iloc[-1]
        found.append(
            {
                "network": f"{network_names(rows).iloc[0]} in {task}",
                "change": f"{first.name[1]} → {last.name[0]:g}",
                **{name: f"{first[name]:z.2f} → {last[name]:z.2f}" for name in measured},
                "reverses": "yes" if _reverses(measured) else "no",
                "as predicted": "yes" if _reverses(measured) == _reverses(predicted) else "no",
            }
        )
    return pd.DataFrame(found)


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
