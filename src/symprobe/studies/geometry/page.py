"""The report of the geometry study."""

import pandas as pd

from symprobe.report.findings import numbers_page
from symprobe.report.layers import grid_section, shares_section, views
from symprobe.report.marks import GUIDE
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section, plots_by
from symprobe.report.style import ink, relation_colour
from symprobe.report.tables import main_rows
from symprobe.report.training import training_page
from symprobe.settings.training import SOLVED
from symprobe.studies.geometry.errors import NETWORK, RELATIONS, mean_errors
from symprobe.studies.geometry.settings import OPTIONS
from symprobe.support.remarks import Remark

MARKERS = "os^vDP*X"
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
    "and was chosen on DQN and PPO in labyrinth-small."
)


def page(results: Results) -> Page:
    predictions, summary = results.predictions, results.summary
    verdicts = main_rows(summary)
    verdicts = verdicts[verdicts.relation.isin(RELATIONS)]
    sweeps = _sweeps(predictions)
    own = Page(
        "Does the objective decide the pattern, or the outputs?",
        _answer(sweeps, predictions),
        [
            Section("The reversal", REVERSAL, _reversal(predictions), terms=TERMS),
            Section("Predicted against measured", PREDICTION, _against_measured(predictions)),
            Section("Errors", ERRORS, table=results.errors.round(3)),
            grid_section(verdicts.assign(source=_network_names(verdicts)), "After the controls"),
            shares_section(results, views(summary)),
        ],
        METHODS,
        sweeps,
        [*map(Remark, _accuracy(predictions))],
        ["mdp", "policy", "similarity"],
    )
    return own + training_page(results, results.training) + numbers_page(results)


def _answer(sweeps: pd.DataFrame, predictions: pd.DataFrame) -> list[str]:
    """It counts means over seeds, and tests nothing."""
    if sweeps.empty:
        return ["No learner has finished at two settings, so there is nothing to compare."]
    reversed_ones, foreseen = ((sweeps[c] == "yes").sum() for c in ("reverses", "as predicted"))
    sentences = [
        f"In {reversed_ones} of {len(sweeps)} cases, changing a learner's outputs, and not its "
        "optimal policy, reversed which states its last hidden layer makes more alike: equivalent "
        f"states, or those with the same action. The outputs foretold the result in {foreseen}."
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
                "network": f"{_network_names(rows).iloc[0]} in {task}",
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


def _network_names(rows: pd.DataFrame) -> pd.Series:
    """The learner's name, with "actor" or "critic" if it has a network for each."""
    critic = rows.layer != "fc2"
    two = rows.source.isin(("sac", "ppo-separate"))
    return rows.source.mask(two, rows.source + critic.map({True: " critic", False: " actor"}))


def _reversal(predictions: pd.DataFrame) -> Chart:
    """A panel per network and task. A learner that ran in every task fills a row."""
    tasks = predictions.groupby("source").task.transform("nunique")
    ordered = predictions.assign(tasks=tasks, name=_network_names(predictions))
    ordered = ordered.sort_values(["tasks", "name"], ascending=[False, True], kind="stable")
    plots = plots_by(ordered, ["name", "task"], "{}: {}", _draw_sweep)
    return Chart("reversal", plots, (2.4, 1.6), columns=3, share_y=True)


def _draw_sweep(rows: pd.DataFrame, axes: Axes) -> None:
    values = sorted(rows.setting.unique())
    rows = rows.assign(x=rows.setting.map(values.index))
    for relation, own in rows.groupby("relation"):
        shade, solved = relation_colour(relation), own.optimal_share >= SOLVED
        means = own.groupby("x")[["similarity", "predicted"]].mean()
        axes.plot(means.similarity, color=shade, label=relation)
        axes.plot(means.predicted, "--", color=shade, lw=1, label=f"{relation}, predicted")
        axes.plot(own.x[solved], own.similarity[solved], ".", color=shade, ms=5, alpha=0.6)
        axes.plot(own.x[~solved], own.similarity[~solved], "x", color=shade, ms=4)
    axes.set_xticks(range(len(values)), [f"{value:g}" for value in values])
    axes.set(xlabel=OPTIONS[rows.option.iloc[0]].title, ylabel="similarity")


def _against_measured(predictions: pd.DataFrame) -> Chart:
    """A column for where the form was fixed and one for the rest; a row per kind of prediction."""
    tasks = list(predictions.task.unique())
    scores = predictions[["predicted", "similarity"]]
    limits = min(scores.min(axis=None), 0) - 0.05, 1.05
    plots = [
        Plot(f"{'Held out' if held_out else 'Fixed on'}, {kind}", _against, rows, tasks, limits)
        for (kind, held_out), rows in predictions.groupby(["predicted_from", "held_out"])
    ]
    return Chart("prediction", plots, (2.6, 2.4), columns=2)


def _against(rows: pd.DataFrame, tasks: list[str], limits: tuple[float, float], axes: Axes) -> None:
    axes.axline((0, 0), slope=1, **GUIDE)
    markers = {task: MARKERS[number % len(MARKERS)] for number, task in enumerate(tasks)}
    for (relation, task), own in rows.groupby(["relation", "task"]):
        shade = relation_colour(relation)
        axes.plot(own.predicted, own.similarity, markers[task], color=shade, mfc="none", mew=0.7)
    for relation in rows.relation.unique():
        axes.plot([], [], color=relation_colour(relation), lw=4, label=relation)
    for task in rows.task.unique():
        axes.plot([], [], markers[task], color=ink(), mfc="none", label=task)
    error = f"mean error {mean_errors(rows).error:.2f}"
    axes.text(0.05, 0.95, error, va="top", transform=axes.transAxes)
    axes.set(xlabel="predicted similarity", ylabel="measured similarity", xlim=limits, ylim=limits)
